"""The child process that does the work, and the frames that it speaks (Go's internal/bridge).

A child holds nothing that cannot be sent again, so one whose call is interrupted is simply ended.
It ends too when its input does, and so with this process.
"""

from __future__ import annotations

import atexit
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from _dynainfer_command import BINARY

from ._errors import BY_KIND, DynaInferError

Array = NDArray[Any]
Head = dict[str, Any]

# Each thread that calls while the others are busy gets a child of its own, and so many are kept.
MOST_IDLE = 8


class Frame(NamedTuple):
    head: Head
    arrays: dict[str, Array]

    def under(self, prefix: str) -> dict[str, Array]:
        return {name: array for name, array in self.arrays.items() if name.startswith(prefix)}


def find_binary() -> str:
    """The wheel's own program. A checkout has none, and uses the one on the path."""
    found = BINARY if os.path.exists(BINARY) else shutil.which("dynainfer")
    if found is None:
        raise DynaInferError(f"the program is neither at {BINARY} nor on the path; install the wheel")
    return os.path.abspath(found)


class Child:
    def __init__(self) -> None:
        # Pipes without buffers can be closed in a fork, whatever another thread was doing with them.
        self.process = subprocess.Popen(
            [find_binary(), "serve"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=os.path.abspath(os.sep),  # so as to keep no folder of the user's busy
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.input, self.output = cast(io.FileIO, self.process.stdin), cast(io.FileIO, self.process.stdout)

    def ask(self, request: Frame, progress: Callable[[Any], object] | None) -> Frame:
        self._send(request)
        while "progress" in (reply := self._receive()).head:
            if progress is not None:
                progress(reply.head["progress"])
        return reply

    def _send(self, frame: Frame) -> None:
        entries = [{"name": name, "type": a.dtype.str, "shape": a.shape} for name, a in frame.arrays.items()]
        text = json.dumps({"head": frame.head, "arrays": entries}, allow_nan=False).encode()
        parts: list[bytes | memoryview] = [
            len(text).to_bytes(4, "little") + text,
            *(_bytes_of(a) for a in frame.arrays.values()),
        ]
        if sum(map(len, parts)) <= io.DEFAULT_BUFFER_SIZE:  # so that the child wakes once
            parts = [b"".join(parts)]
        try:
            for part in parts:
                rest = memoryview(part)
                while rest:
                    rest = rest[self.input.write(rest) :]
        except OSError:
            raise self._ended() from None

    def _receive(self) -> Frame:
        length = self._read("<u4", [1])[0]
        header = json.loads(self._read("u1", [length]).tobytes())
        return Frame(header["head"], {e["name"]: self._read(e["type"], e["shape"]) for e in header["arrays"]})

    def _read(self, dtype: str, shape: list[int]) -> Array:
        array = np.empty(shape, dtype)
        rest = _bytes_of(array)
        while rest:
            if not (count := self.output.readinto(rest)):
                raise self._ended()
            rest = rest[count:]
        return array

    def _ended(self) -> DynaInferError:
        self.close()
        status = self.process.returncode
        cause = "was killed, perhaps for lack of memory" if status == -9 else f"ended with status {status}"
        return DynaInferError(f"the dynainfer process {cause}; any message of its own is on standard error")

    def close(self) -> None:
        """Ends the child, which first finishes any files that it is writing."""
        self.input.close()
        self.output.close()
        self.process.wait()


def _bytes_of(array: Array) -> memoryview:
    return array.ravel().view(np.uint8).data


class Pool:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.children: set[Child] = set()
        self.idle: list[Child] = []

    def take(self) -> Child:
        with self.lock:
            while self.idle:
                if (child := self.idle.pop()).process.poll() is None:
                    return child
                self.end(child)
            self.children.add(child := Child())
            return child

    def give_back(self, child: Child) -> None:
        with self.lock:
            if len(self.idle) < MOST_IDLE:
                self.idle.append(child)
                return
        self.end(child)

    def end(self, child: Child) -> None:
        child.close()
        self.children.discard(child)

    def close(self) -> None:
        with self.lock:
            while self.idle:
                self.end(self.idle.pop())

    def disown(self) -> None:
        """Leaves the children to the parent of a fork. Its copies of their pipes would keep them alive."""
        for child in self.children:
            child.input.close()
            child.output.close()
            child.process.returncode = 0  # not this process's to wait for
        self.lock, self.children, self.idle = threading.RLock(), set(), []


_pool = Pool()
atexit.register(_pool.close)
if sys.platform != "win32":
    os.register_at_fork(
        before=lambda: _pool.lock.acquire(), after_in_parent=lambda: _pool.lock.release(), after_in_child=_pool.disown
    )


def call(
    request: Frame, model: dict[str, Array] | None = None, progress: Callable[[Any], object] | None = None
) -> Frame:
    """Returns the reply to a request. The model's arrays are sent only to a child that lacks them."""
    child = _pool.take()
    try:
        reply = child.ask(request, progress)
        if model and reply.head.get("kind") == "model":
            reply = child.ask(Frame(request.head, request.arrays | model), progress)
    except BaseException:
        _pool.end(child)
        raise
    _pool.give_back(child)
    if "error" in reply.head:
        raise BY_KIND.get(reply.head["kind"], DynaInferError)(reply.head["error"])
    return reply
