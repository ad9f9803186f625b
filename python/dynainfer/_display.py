"""What a terminal or a notebook shows: a fit's progress, and its report."""

from __future__ import annotations

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

# A quicker fit shows no progress unless it is asked to.
QUIET_SECONDS = 0.5


class Progress(NamedTuple):
    """How far a fit has come."""

    stage: str
    fraction: float  # of the whole fit; never falls
    envs: int
    loss: float


@contextmanager
def watcher(wanted: bool | Callable[[Progress], object] | None) -> Iterator[Callable[[Progress], object]]:
    """Gives the user's callback, or one that keeps a line on standard error."""
    if callable(wanted):
        yield wanted
        return
    start, width = time.monotonic(), 0
    if wanted is None:
        start += QUIET_SECONDS
        wanted = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)

    def show(at: Progress) -> None:
        nonlocal width
        if wanted and time.monotonic() >= start:
            line = f"{at.fraction:4.0%} {at.stage}: {at.envs} env{'s' * (at.envs != 1)}, loss {at.loss:.2e}"
            width = max(width, len(line))
            print("\r" + line.ljust(width), end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if width:
            print("\r" + " " * width + "\r", end="", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Report:
    """A fit's report.html, which a notebook shows inline."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        # The frame keeps the page's style and the notebook's apart.
        return (
            '<iframe title="DynaInfer report" sandbox style="width: 100%; height: 720px; border: 0; resize: vertical"'
            f' srcdoc="{html.escape(self.html)}"></iframe>'
        )
