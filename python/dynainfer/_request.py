"""Python's arguments as the parts of a request."""

from __future__ import annotations

import datetime
import json
import operator
import os
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._data import FACTS, Clock, Files, Given, Ragged, Source, Stack, absolute, is_path, text
from ._errors import DataError, SettingError
from ._process import Array, Frame, Head, call
from ._settings import COLUMNS


class Model:
    """A model as the program stores it, and what it says of itself."""

    def __init__(self, reply: Frame) -> None:
        self.key, self.arrays, self.info = uuid.uuid4().hex, reply.under("model/"), reply.head["model"]
        names = self.info["envs"]
        numbered = all(
            name.isascii() and name.isdigit() and len(name) < 19 and name == str(int(name)) for name in names
        )
        self.envs: Array = np.array([int(name) for name in names] if numbered else names)
        self.clock = Clock(self.info["step"], json.loads(self.info["times"] or "null"))

    def call(
        self, head: Head, arrays: dict[str, Array] | None = None, progress: Callable[[Any], object] | None = None
    ) -> Frame:
        return call(Frame(head | {"model": self.key}, arrays or {}), self.arrays, progress)


def settings_of(values: Mapping[str, Any]) -> dict[str, str]:
    """Settings as the text of flags, so that the command's checks apply."""

    def spelled(name: str, value: Any) -> str:
        if name == "equation" and is_path(value) and ("=" not in str(value) or os.path.exists(value)):
            return absolute(value)
        if isinstance(value, datetime.timedelta):
            return f"{value.total_seconds():f}"
        return (
            ("\n" if name == "equation" else ",").join(map(str, value))
            if isinstance(value, list | tuple)
            else str(value)
        )

    return {name.replace("_", "-"): spelled(name, value) for name, value in values.items() if value is not None}


def whole(name: str, value: Any, least: int) -> int:
    """The program takes 0 for None."""
    if value is None:
        return 0
    if not hasattr(value, "__index__") or not least <= operator.index(value) < 2**31:
        raise SettingError(f"--{name}: {value!r} is not a whole number from {least} up")
    return operator.index(value)


def number(name: str, value: Any) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not np.isfinite(value):
        raise SettingError(f"--{name}: {value!r} is not a number")
    return float(value)


def time_text(value: Any) -> str | None:
    """NumPy's own spelling depends on the unit, and may lack the minutes."""
    if isinstance(value, np.datetime64):
        return str(value.astype("M8[us]"))
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's'):f}s"
    return None if value is None else text(value)


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def _names(value: Any) -> list[str]:
    return [text(name) for name in (value if np.ndim(value) else [value])]


def _option(name: str, value: Any) -> Any:
    if name not in COLUMNS:
        raise TypeError(f"unexpected keyword argument {name!r}")
    if COLUMNS[name] is list:
        return _names(value)
    if COLUMNS[name] is float:
        return number(name, value)
    if name == "map":
        if not is_path(value):
            raise SettingError("--map: give the path of a file, or merge the table into the frame")
        return absolute(value)
    return "auto" if name == "wide" and value is True else text(value)


def source_of(
    data: Any, t: Any, u: Any, keywords: Mapping[str, Any], model: Model | None, wide: object, extends: bool = False
) -> Source:
    """Sorts out the kind of the data. wide is how the estimator was told to read tables."""
    given = {name: value for name, value in keywords.items() if value is not None}
    names: Head = {key: np.array(_names(given.pop(key))) for key in ("channels", "inputs") if key in given}
    facts = {role: given.pop(role) for role in FACTS if role in given and not np.isscalar(given[role])}
    options = {name: _option(name, value) for name, value in given.items()}
    parts = list(data) if isinstance(data, list | tuple) else None
    every = [data] if parts is None else parts
    if not every:
        raise DataError("the data has no trajectories")
    timed = not (t is None or isinstance(t, str))
    if timed and is_pandas(data) and np.shape(t) == data.shape[1:]:  # [trajectory, time]
        data, t, timed, options = data.set_axis(t, axis=1), None, False, options | {"wide": "rows"}
    if not (all(map(is_path, every)) or (all(map(is_pandas, every)) and not (timed and parts))):
        if t is not None and (np.isscalar(t) or getattr(t, "ndim", 1) == 0):
            raise DataError(f"t is {t!r}, but needs the time of each sample; give a step as dt=")
        clock = model.clock if model is not None and "dt" not in options else Clock(options.get("dt", 1.0))
        listed = parts is not None or (isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1)
        return (Ragged if listed else Stack)(data, Given(t, u, names, clock, extends), options, facts)

    if timed or u is not None or names:
        raise DataError(
            "frames and files have their own times, inputs and names, which time=, input= and state= choose;"
            " to give t, u, channels or inputs, pass arrays, as from X.to_numpy()"
        )
    if t is not None:
        options["time"] = t
    if is_path(every[0]):
        return Files(every, options, facts)
    from ._frames import Table, Tables

    state = "value" if model is None else model.info["channels"][0]  # of a series, whose name may be its id
    frames = [part if part.ndim == 2 else part.to_frame(state) for part in (parts or [data])]
    return Tables(frames, options, facts) if parts else Table(frames[0], options, facts, options.get("wide", wide))
