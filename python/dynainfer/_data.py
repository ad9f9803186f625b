"""Data on its way to the command's readers, and results on their way back to its form."""

from __future__ import annotations

import datetime
import io
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._errors import DataError
from ._process import Array, Frame, Head

# Each is a column's name, a value for each trajectory, or a mapping from ids.
FACTS = ("label", "pin", "group")


class Forecast(NamedTuple):
    """Forecasts of arrays. The first four are arrays or lists, as the data was."""

    t: Any
    x: Any
    lower: Any  # None under band=0
    upper: Any
    env: Array
    probability: Array
    out_of_range: Array


def text(value: Any) -> str:
    """An id, a name or a label as the program writes it. A missing one is empty."""
    if type(value) in (str, int):  # nearly all
        return str(value)
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def absolute(path: Any) -> str:
    """The child is in another folder, and no shell has expanded a ~."""
    return os.path.abspath(os.path.expanduser(os.fsdecode(path)))


class Source:
    """A copy of the data as a part of a request. Its results are NumPy's, and its series come as lists."""

    title = "arrays"
    bare = False  # the data has no axis of channels

    def __init__(self, head: Head, arrays: list[Array], options: Head, facts: Mapping[str, Any]) -> None:
        self.head = head | {"options": options} | {role: _facts(role, values) for role, values in facts.items()}
        self.arrays = {f"data/{i}": array for i, array in enumerate(arrays)}

    def ids(self, reply: Frame) -> Any:
        return np.array(reply.head["ids"]) if "ids" in reply.head else np.arange(len(reply.arrays["env"]))

    def column(self, reply: Frame, name: str, values: Array) -> Any:
        """A value for each trajectory."""
        return values

    def matrix(self, reply: Frame, names: Array, values: Array) -> Any:
        """A row for each trajectory."""
        return values

    def table(self, reply: Frame, trajectories: Array, columns: dict[str, Any]) -> Any:
        """Rows that each belong to a trajectory."""
        columns = {"trajectory": self.ids(reply)[trajectories]} | columns
        return np.rec.fromarrays(list(columns.values()), dtype=[(name, a.dtype) for name, a in columns.items()])

    def times(self, reply: Frame, values: Array) -> Any:
        """The program counts dates and durations in seconds."""
        if not reply.head["columns"].get("time_format"):
            return values
        ticks = np.where(np.isnan(values), np.iinfo(np.int64).min, np.round(values * 1e6))  # the least is NaT
        return ticks.astype(np.int64).view("M8[us]" if reply.head["dated"] else "m8[us]")

    def series(self, values: Array, lengths: Array) -> Any:
        """The joined samples of all trajectories, set apart."""
        return np.split(values, np.cumsum(lengths)[:-1])

    def forecast(self, reply: Frame, envs: Array, detailed: bool) -> Any:
        a = reply.arrays

        def states(name: str) -> Any:
            return self.series(a[name][:, 0] if self.bare else a[name], a["lengths"]) if name in a else None

        if not detailed:
            return states("x")
        t = self.series(self.times(reply, a["t"]), a["lengths"])
        return Forecast(t, states("x"), states("lower"), states("upper"), envs, a["probability"], a["out_of_range"] > 0)


def _facts(role: str, values: Any) -> Head:
    if isinstance(values, Mapping):
        return {"byID": {text(key): text(value) for key, value in values.items()}}
    if np.ndim(values) != 1:
        raise DataError(f"the {role}s have shape {np.shape(values)}, but need one value for each trajectory")
    return {"all": [text(value) for value in values]}


class Files(Source):
    def __init__(self, paths: list[Any], options: Head, facts: Mapping[str, Any]) -> None:
        super().__init__({"paths": [absolute(path) for path in paths]}, [], options, facts)
        self.title = ", ".join(os.path.basename(path) for path in paths[:3]) + ", ..." * (len(paths) > 3)


def _numbers(name: str, values: Any) -> Array:
    """Masked values and None become NaN. The reader judges the type."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype != object:
            return array
        if name == "t" and array.size and hasattr(array.flat[0], "year"):
            if getattr(array.flat[0], "tzinfo", None):  # NumPy has no zones
                array = np.vectorize(lambda v: v.astimezone(datetime.UTC).replace(tzinfo=None), "O")(array)
            return array.astype("M8[us]")
        return array.astype("m8[us]" if name == "t" and array.size and hasattr(array.flat[0], "days") else float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} is not an array of numbers: {error}") from None


def _padded(rows: list[Array], length: int) -> Array:
    dtype = np.result_type(*{row.dtype for row in rows})
    dtype = dtype if dtype.kind in "fMm" else np.result_type(dtype, float)
    out = np.full((len(rows), length, *rows[0].shape[1:]), "NaT" if dtype.kind in "Mm" else np.nan, dtype)
    for into, row in zip(out, rows, strict=True):
        into[: len(row)] = row
    return out


def _archive(arrays: Mapping[str, Any]) -> Array:
    file = io.BytesIO()
    np.savez(file, **{name: array for name, array in arrays.items() if array is not None})
    return np.frombuffer(file.getbuffer(), np.uint8)


class Clock(NamedTuple):
    """The times of data that brings none: those that a model was fitted at, or even steps."""

    step: float = 1.0
    fitted: list[float] | None = None

    def times(self, samples: int) -> Array:
        if self.fitted is None:
            return np.arange(samples) * self.step
        if samples > len(self.fitted):
            raise DataError(f"give t: the times that the model was fitted at say nothing of {samples} samples")
        return np.array(self.fitted[:samples])


class Given(NamedTuple):
    """What comes with arrays of states."""

    t: Any
    u: Any
    names: Head  # the arrays "channels" and "inputs"
    clock: Clock
    extends: bool  # times past the states ask for forecasts there


class Stack(Source):
    """An array of [trajectory, time], then perhaps a channel and a grid."""

    def __init__(self, states: Any, given: Given, options: Head, facts: Mapping[str, Any]) -> None:
        x, t, u = (
            None if v is None else _numbers(name, v) for name, v in zip("Xtu", (states, *given[:2]), strict=True)
        )
        if x is None or x.ndim < 2:
            raise DataError(
                f"X has shape {np.shape(states)}, but needs [trajectory, time] or [trajectory, time, channel]"
            )
        self.bare = x.ndim == 2
        if given.extends and t is not None and t.ndim and t.shape[-1] > x.shape[1] and len(x):
            x = _padded(list(x), t.shape[-1])
        if t is None and given.clock.fitted is not None:
            t = given.clock.times(x.shape[1])
        elif t is None:
            options = {"dt": given.clock.step} | options
        if u is not None and u.ndim == 2:
            u = u[..., None]
        archive = _archive({"x": x[..., None] if self.bare else x, "t": t, "u": u} | given.names)
        super().__init__({"archives": 1}, [archive], options, facts)

    def series(self, values: Array, lengths: Array) -> Array:
        if lengths.min() == lengths.max():
            return values.reshape(len(lengths), lengths[0], *values.shape[1:])
        return _padded(super().series(values, lengths), lengths.max())


class Ragged(Source):
    """A list with an array of [time], [time, channel] or [time, channel, grid...] for each trajectory."""

    def __init__(self, states: Any, given: Given, options: Head, facts: Mapping[str, Any]) -> None:
        x = _alike("X", states, len(states))
        self.bare = x[0].ndim == 1
        t = _times_of(x, given)
        u = None if given.u is None else _alike("u", given.u, len(x))
        buckets: dict[int, list[int]] = {}  # by length, so that padding at most doubles the data
        for i, times in enumerate(t):
            buckets.setdefault(len(times).bit_length(), []).append(i)
            for name, own in {"X": x[i]}.items() if u is None else {"X": x[i], "u": u[i]}.items():
                if len(own) != len(times) and not (given.extends and name == "X" and len(own) < len(times)):
                    raise DataError(f"{name}[{i}] has {len(own)} samples, but there are {len(times)} times for it")

        def archive(members: list[int]) -> Array:
            length = max(len(t[i]) for i in members)
            series = {
                key: _padded([rows[i] for i in members], length) for key, rows in {"x": x, "u": u}.items() if rows
            }
            series = {key: a[..., None] if a.ndim == 2 else a for key, a in series.items()}
            return _archive(
                series | {"t": _padded([t[i] for i in members], length), "trajectory": members} | given.names
            )

        super().__init__({"archives": len(buckets)}, [archive(members) for members in buckets.values()], options, facts)


def _alike(name: str, values: Any, count: int) -> list[Array]:
    rows = [_numbers(name, row) for row in values]
    if len(rows) != count:
        raise DataError(f"{name} has {len(rows)} arrays, but there are {count} trajectories")
    for i, row in enumerate(rows):
        if row.ndim == 0 or row.size == 0:
            raise DataError(f"{name}[{i}] has no samples; {name} needs an array for each trajectory")
        if row.dtype.kind not in ("biufMm" if name == "t" else "biuf"):
            raise DataError(f"{name}[{i}] has the type {row.dtype}, but needs real numbers")
        if row.shape[1:] != rows[0].shape[1:]:
            raise DataError(
                f"{name}[{i}] has shape {row.shape} and {name}[0] has {rows[0].shape}; only their lengths may differ"
            )
    return rows


def _times_of(x: list[Array], given: Given) -> list[Array]:
    """Each trajectory's times. Of those that all share, a shorter one has the first."""
    longest = max(map(len, x))
    if given.t is not None and np.ndim(next(iter(given.t), 0)) > 0:
        return _alike("t", given.t, len(x))
    shared = given.clock.times(longest) if given.t is None else _numbers("t", given.t)
    if given.extends and len(shared) > longest:
        return [shared] * len(x)
    return [shared[: len(own)] for own in x]
