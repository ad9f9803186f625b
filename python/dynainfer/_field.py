"""An environment's dynamics as a function."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._errors import DataError
from ._process import Array
from ._request import Model, is_pandas


@dataclass(frozen=True)
class VectorField:
    """dx/dt as f(t, x), which is the form that SciPy's solve_ivp takes."""

    model: Model
    env: str
    u: Any

    def __call__(self, t: Any, x: Any) -> Any:
        info, u = self.model.info, self.u(t) if callable(self.u) else self.u
        if is_pandas(x):
            return self._of_named(t, x, u)
        states = np.asarray(x, np.float64)
        rows = _rows("x", states, len(info["channels"]) + info["hidden"], info["grid"])
        if u is None and 0 < info["doses"] == len(info["inputs"]):  # the field is that between doses
            u = np.zeros((info["doses"], *info["grid"]))
        if (u is None) == bool(info["inputs"]):
            raise DataError(f"the model's inputs, which u gives, are: {', '.join(info['inputs']) or 'none'}")
        arrays = {"x": rows, "t": _for_each("t", np.asarray(t, np.float64).reshape(-1), len(rows))}
        if u is not None:
            inputs = _rows("u", np.asarray(u, np.float64), len(info["inputs"]), info["grid"])
            arrays["u"] = _for_each("u", inputs, len(rows))
        return self.model.call({"op": "rate", "env": self.env}, arrays).arrays["rates"].reshape(states.shape)

    def _of_named(self, t: Any, x: Any, u: Any) -> Any:
        """Takes a frame's columns, or a series' entries, by the model's names if it has them."""
        channels, inputs, names = self.model.info["channels"], self.model.info["inputs"], x.axes[-1]
        if u is None and inputs and all(name in names for name in inputs):
            u = x[inputs]
        if any(name in names for name in channels) and not self.model.info["hidden"]:
            if missing := [name for name in channels if name not in names]:
                raise DataError(f"x lacks the model's states {missing}")
            x = x[channels]
        return type(x)(VectorField(self.model, self.env, u)(t, x.to_numpy(np.float64)), *x.axes)


def _rows(name: str, values: Array, channels: int, grid: list[int]) -> Array:
    sample = (channels, *grid)
    size = math.prod(sample)
    if size not in (1, values.size) and values.shape[-len(sample) :] != sample and values.shape[-1:] != (size,):
        raise DataError(f"{name} has shape {values.shape}, but must end in {sample}")
    return values.reshape(-1, size)


def _for_each(name: str, values: Array, count: int) -> Array:
    if len(values) not in (1, count):
        raise DataError(f"{name} is given for {len(values)} states, but x has {count}")
    return values if len(values) == count else np.repeat(values, count, axis=0)
