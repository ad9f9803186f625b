"""What a fit leaves beside its model."""

from __future__ import annotations

from typing import Any

from ._data import Source
from ._process import Array, Frame
from ._request import Model


def segments_of(source: Source, reply: Frame, model: Model) -> Any:
    """The table of segments.csv."""
    a = {name.removeprefix("segment/"): values for name, values in reply.under("segment/").items()}
    span = {name: source.times(reply, a[name]) for name in ("from", "to")}
    bounds = {name: source.times(reply, a[name]) for name in ("from_earliest", "from_latest")}
    found = {"env": model.envs[a["env"]], "probability": a["probability"]}
    return source.table(reply, a["trajectory"], span | found | bounds)


class Run:
    """The files of a run folder. A fit's are made when they are first wanted, and take the place of its data."""

    def __init__(self, model: Model, reply: Frame, source: Source) -> None:
        self.model, self.inputs = model, source.head.get("paths", [])
        self.made = reply.under("file/")
        self.request: Frame | None = None
        if "record" in reply.arrays:
            self.request = Frame({"op": "files", "data": source.head}, source.arrays | reply.under("record"))

    def files(self) -> dict[str, Array]:
        if (request := self.request) is not None:
            self.made = self.model.call(*request).arrays
            self.request = None
        return self.made

    def __getstate__(self) -> dict[str, Any]:
        """A pickle must open in later releases, so it has the files and not the program's private record."""
        self.files()
        return self.__dict__
