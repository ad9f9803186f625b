import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import ENDLESS, T

from dynainfer import DynaInfer, DynaInferError, _process

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")
PATIENCE = 30  # seconds


def pids():
    return {child.process.pid for child in _process._pool.children}


@contextmanager
def script(text, folder):
    """Runs a program in a process group of its own. Its children, too, hold its standard error."""
    start = f"""
import os, signal, sys, time, numpy as np, dynainfer
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job inherits as ignored
t = np.arange(10.0)
x = np.exp(-np.outer([0.1, 0.2, 0.1, 0.2], t)) * np.c_[1:5]
def started(at, once=[]):
    if not once:
        once.append(print("started", flush=True))
endless = dynainfer.DynaInfer(progress=started, **{ENDLESS})
quick = dynainfer.DynaInfer(envs=2, net="poly", degree=1)
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {"cwd": folder, "env": os.environ | {"TMPDIR": str(folder)}, "start_new_session": True, "text": True}
    with subprocess.Popen([sys.executable, "-c", start + text], **pipes, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()
    assert not list(Path(folder).iterdir())


def test_calls_share_one_process(model, x):
    _process._pool.close()
    model.predict(x, t=T)
    (first,) = pids()
    with pytest.raises(ValueError):
        model.predict(x, t=T[::-1])
    model.vector_field([1.0], 0)
    assert pids() == {first}


def test_threads_get_their_own_answers_while_a_fit_runs(model, x):
    running, finished = threading.Event(), threading.Event()

    def watch(at):
        running.set()
        if finished.wait(PATIENCE):
            raise InterruptedError

    with ThreadPoolExecutor(5) as threads:
        fit = threads.submit(DynaInfer(progress=watch, threads=1, **ENDLESS).fit, x, t=T)
        assert running.wait(PATIENCE)
        got = list(threads.map(lambda i: model.forecast(x[[i % 12]], t=T)[0], range(60)))
        finished.set()
        assert isinstance(fit.exception(PATIENCE), InterruptedError)
    assert (got == model.forecast(x, t=T)[[i % 12 for i in range(60)]]).all()


@posix
def test_a_process_that_dies_is_replaced(model, x):
    _process._pool.close()
    with pytest.raises(DynaInferError, match="was killed"):
        DynaInfer(progress=lambda at: os.kill(*pids(), signal.SIGKILL), **ENDLESS).fit(x, t=T)
    model.predict(x, t=T)
    (idle,) = pids()
    os.kill(idle, signal.SIGKILL)
    os.waitid(os.P_PID, idle, os.WEXITED | os.WNOWAIT)
    assert (model.predict(x, t=T) == model.labels_).all() and idle not in pids()


@posix
def test_ctrl_c_stops_a_fit_and_no_more(tmp_path):
    text = """
quick.fit(x)
try:
    endless.fit(x)
except KeyboardInterrupt:
    print(hasattr(endless, "labels_"), len(dynainfer._process._pool.children), end=" ")
    print(len(quick.predict(x)), "<svg" in quick.report().html)
"""
    with script(text, tmp_path) as process:
        assert process.stdout.readline() == "started\n"
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("False 0 4 True\n", "")


@posix
def test_a_fork_works_alone_and_keeps_no_child_alive(tmp_path):
    text = """
want = quick.fit(x).forecast(x)
fork = os.fork()
same = all((quick.forecast(x[i % 4, None]) == want[i % 4]).all() for i in range(100))
if fork == 0:
    os._exit(0 if same and quick.report().html else 1)
assert same and os.waitpid(fork, 0)[1] == 0
if os.fork() == 0:  # outlives its parent, but lets go of standard error
    os.close(2)
    sys.stdin.read()
    os._exit(0)
endless.set_params(progress=lambda at: (started(at), time.sleep(60)), threads=1).fit(x)
"""
    with script(text, tmp_path) as process:
        assert process.stdout.readline() == "started\n"
        process.kill()
        # Standard error ends only when the child has.
        assert select.select([process.stderr], [], [], PATIENCE)[0] and process.stderr.read() == ""


@posix
def test_an_idle_child_ends_with_its_parent(tmp_path):
    text = """
quick.fit(x)
if os.fork() == 0:
    os.close(2)
    print("forked", flush=True)
    sys.stdin.read()
os._exit(0)
"""
    with script(text, tmp_path) as process:
        assert process.stdout.readline() == "forked\n"
        assert select.select([process.stderr], [], [], PATIENCE)[0] and process.stderr.read() == ""
