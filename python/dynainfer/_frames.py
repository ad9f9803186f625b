"""pandas in and out. This is imported only for data that is already pandas'."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ._data import Source, text
from ._process import Array, Frame, Head


class Table(Source):
    """A frame, which is read as the command reads a table."""

    title = "a data frame"

    def __init__(self, frame: Any, options: Head, facts: Mapping[str, Any], wide: object) -> None:
        index = _index_columns(frame, options, wide)
        columns = [*index.items(), *((_name(label), values) for label, values in frame.items())]
        by_trajectory, options = {}, dict(options)
        for role, values in facts.items():
            if isinstance(values, Mapping) or (isinstance(values, pd.Series) and not values.index.equals(frame.index)):
                by_trajectory[role] = {_id_text(key): value for key, value in values.items()}
            elif np.shape(values) == (len(frame),) and wide != "columns":
                options[role] = _unused(role, [name for name, _ in columns])
                columns.append((options[role], pd.Series(values)))
            else:
                by_trajectory[role] = values
        encoded = [_encode(name, values) for name, values in columns]
        super().__init__({"columns": [head for head, _ in encoded]}, [a for _, a in encoded], options, by_trajectory)
        self.columns = {name.strip(): values for name, values in columns}
        self.labels = {_name(label).strip(): label for label in frame.columns}
        self.indexed = set(index)
        self.index: Any = None  # a table has one reply

    def ids(self, reply: Frame) -> Any:
        if self.index is None:
            self.index = self._find_ids(reply)
        return self.index

    def _find_ids(self, reply: Frame) -> Any:
        """The ids with the values and types that the frame has."""
        layout, found = reply.head["columns"], reply.head["ids"]
        names = layout.get("id") or ["trajectory"]
        if layout.get("wide") == "columns" or not all(name in self.columns for name in names):
            return pd.Index([self.labels.get(own, own) for own in found], name="trajectory", tupleize_cols=False)
        if len(names) == 1:
            known = pd.Index(self.columns[names[0]].unique(), name=names[0])
        else:
            known = pd.MultiIndex.from_arrays([self.columns[name] for name in names], names=names).unique()
        positions = {_id_text(key): i for i, key in enumerate(known.tolist())}
        if all(own in positions for own in found):
            return known.take([positions[own] for own in found])
        return pd.Index(found, name="/".join(names))

    def column(self, reply: Frame, name: str, values: Array) -> Any:
        return pd.Series(values, self.ids(reply), name=name)

    def matrix(self, reply: Frame, names: Array, values: Array) -> Any:
        return pd.DataFrame(values, self.ids(reply), pd.Index(names, name="env"))

    def table(self, reply: Frame, trajectories: Array, columns: dict[str, Any]) -> Any:
        ids = self.ids(reply).take(trajectories)
        front = {_unused(name, list(columns)): ids.get_level_values(i).array for i, name in enumerate(ids.names)}
        return pd.DataFrame(front | columns)

    def times(self, reply: Frame, values: Array) -> Any:
        layout = reply.head["columns"]
        times = super().times(reply, values)
        dtype = getattr(self.columns.get(layout.get("time")), "dtype", times.dtype)
        if reply.head["dated"] and (hasattr(dtype, "tz") or layout.get("zone")):
            zone = getattr(dtype, "tz", None) or datetime.timezone(datetime.timedelta(seconds=layout["zone"]))
            times = pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).array
        if dtype.kind == times.dtype.kind or (dtype.kind + times.dtype.kind == "if" and not np.isnan(values).any()):
            same = times.astype(getattr(dtype, "numpy_dtype", dtype))
            return same if ((same == times) | np.isnan(values)).all() else times
        return times

    def forecast(self, reply: Frame, envs: Array, detailed: bool) -> Any:
        """The command's table, under the frame's kind of index."""
        a, layout = reply.arrays, reply.head["columns"]
        time, rows = layout.get("time") or "t", np.repeat(np.arange(len(envs)), a["lengths"])
        columns = {time: self.times(reply, a["t"])}
        channels = list(enumerate(reply.head["channels"]))
        for name, values in [
            *((name, a["x"][:, c]) for c, name in channels),
            *((f"{name}_{end}", a[end][:, c]) for c, name in channels for end in ("lower", "upper") if end in a),
            ("env", envs[rows]),
            ("probability", a["probability"][rows]),
            ("out_of_range", a["out_of_range"][rows] > 0),
        ]:
            columns[_unused(name, list(columns))] = values
        table = self.table(reply, rows, columns)
        keys = [name for name in [*layout.get("id", []), time] if name in self.indexed and name in table]
        return table.set_index(keys) if keys and not layout.get("wide") else table


class Tables(Table):
    """A list with a frame for each trajectory."""

    title = "data frames"

    def __init__(self, frames: list[Any], options: Head, facts: Mapping[str, Any]) -> None:
        joined = pd.concat(frames)
        self.key = _unused("trajectory", [*joined.columns, *joined.index.names])
        joined[self.key] = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
        super().__init__(joined, options | {"id": [self.key]}, facts, None)

    def forecast(self, reply: Frame, envs: Array, detailed: bool) -> Any:
        table = super().forecast(reply, envs, detailed).drop(columns=self.key)
        ends = np.cumsum(reply.arrays["lengths"]).tolist()
        parts = [table.iloc[start:end].copy() for start, end in pairwise([0, *ends])]
        if isinstance(table.index, pd.RangeIndex):
            for part in parts:
                part.index = pd.RangeIndex(len(part))
        return parts


def _name(label: Any) -> str:
    return ".".join(filter(None, map(text, label))) if isinstance(label, tuple) else text(label)


def _id_text(key: Any) -> str:
    return "/".join(map(_id_text, key)) if isinstance(key, tuple) else text(key).strip()


def _unused(name: str, taken: list[Any]) -> str:
    """Numbers a name that comes again, as the command's tables do."""
    unique, n = name, 1
    while unique in taken:
        unique = f"{name}_{(n := n + 1)}"
    return unique


def _index_columns(frame: Any, options: Head, wide: object) -> dict[str, Any]:
    """The levels of the index that have names, or that can only be the time or the id."""
    index, names = frame.index, {_name(label).lower() for label in frame.columns}
    lacks_time = "time" not in options and not names & {"t", "time"}
    lacks_id = "id" not in options and not names & {"id", "trajectory"}
    columns = {}
    for level, name in enumerate(index.names):
        values = index.get_level_values(level)
        if name is None and level == 0 and lacks_id and (index.nlevels > 1 or (wide == "rows" and _numeric(frame))):
            name = "trajectory"
        elif name is None and lacks_time and (values.dtype.kind in "fMm" or isinstance(values, pd.PeriodIndex)):
            name = "time"
        if name is not None and name not in frame.columns:
            columns[_name(name)] = values
    return columns


def _numeric(frame: Any) -> bool:
    return all(dtype.kind in "fiu" for dtype in frame.dtypes)


def _encode(name: str, values: Any) -> tuple[Head, Array]:
    """Numbers go as they are, and all else as positions among its distinct texts."""
    if values.dtype.kind == "f":
        return {"name": name}, values.to_numpy(np.float64, copy=True, na_value=np.nan)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "i":
        return {"name": name}, values.to_numpy(np.int64, copy=True)
    try:
        codes, levels = values.array.factorize()
    except TypeError:  # such as lists in cells
        codes, levels = values.astype(str).array.factorize()
    return {"name": name, "levels": _texts(levels)}, codes.astype(np.int64)


def _texts(levels: Any) -> list[str]:
    """text of each. A log has as many dates as rows, so those are spelled without an object for each."""
    if not isinstance(levels, pd.arrays.DatetimeArray) or levels.nanosecond.any():
        return [text(level) for level in levels.tolist()]
    local = levels.tz_localize(None).to_numpy().astype("M8[us]")
    _, first, zone_of = np.unique(local - levels.to_numpy("M8[us]"), return_index=True, return_inverse=True)
    zones = [text(levels[i].replace(microsecond=0))[len("2024-01-31 13:45:00") :] for i in first]
    return [
        date.replace("T", " ").removesuffix(".000000") + zones[zone]
        for date, zone in zip(np.datetime_as_string(local).tolist(), zone_of.tolist(), strict=True)
    ]
