import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dynainfer import DynaInfer

ROOT = Path(__file__).resolve().parents[2]
T = np.arange(25) * 0.25
RATES = (0.8, 1.4)
CAPACITY = 10.0
# Settings for a fit of a few milliseconds, where only the plumbing is under test.
QUICK = {"envs": 2, "net": "poly", "degree": 2, "hidden": 0}
# Settings for one that would take hours.
ENDLESS = {"preset": "paper-lv", "envs": 2, "steps": 10**8}


def logistic(start, rate, t):
    return CAPACITY / (1 + (CAPACITY / start - 1) * np.exp(-rate * t))


def growth(count=12, t=T, rates=RATES, seed=0):
    """Curves as [trajectory, time], which take the rates in turn."""
    starts = np.random.default_rng(seed).uniform(0.5, 3, count)
    return np.array([logistic(start, rates[i % len(rates)], t) for i, start in enumerate(starts)])


def long_frame(x, t=T, ids=None):
    ids = [f"p{i}" for i in range(len(x))] if ids is None else ids
    return pd.DataFrame({"id": pd.Index(ids).repeat(len(t)), "t": list(t) * len(x), "size": x.ravel()})


def alternate(labels):
    labels = list(labels)
    return labels[0] != labels[1] and labels == [labels[i % 2] for i in range(len(labels))]


def command(*args, check=True):
    return subprocess.run(["dynainfer", *map(str, args)], capture_output=True, text=True, check=check)


@pytest.fixture(scope="session")
def x():
    return growth()


@pytest.fixture(scope="session")
def model(x):
    return DynaInfer().fit(x, t=T)


@pytest.fixture(scope="session")
def frame(x):
    return long_frame(x)


@pytest.fixture(scope="session")
def frame_model(frame):
    return DynaInfer().fit(frame)
