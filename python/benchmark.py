"""Times what Python adds to a fit, and repeated calls. Run it where the wheel is installed, with pandas."""

import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from dynainfer import DynaInfer


def best(call: Callable[[], object]) -> str:
    return f"{1000 * min(timeit.repeat(call, number=20, repeat=5)) / 20:.2f} ms"


def added(model: DynaInfer, data: Any, t: Any) -> str:
    """All but the seconds that the fit counts for itself, so reading the data is included."""
    start = time.perf_counter()
    seconds = model.fit(data, t=t).summary_["seconds"]
    return f"{1000 * (time.perf_counter() - start - seconds):.1f} ms on {seconds:.2f} s"


def measure(kind: str, data: Any, one: Any, t: Any) -> None:
    model = DynaInfer(progress=False)
    print(f"{kind}: fits add", ", ".join(added(model, data, t) for _ in range(3)))
    print(f"  predict {best(lambda: model.predict(one, t=t))}, of all {best(lambda: model.predict(data, t=t))}")
    print(f"  forecast {best(lambda: model.forecast(one, t=t))}")
    print(f"  vector_field {best(lambda: model.vector_field([1.5, 1.5], 0))}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["dynainfer", "simulate", "lv", "--format", "csv", "--out", folder], check=True)
        frame = pd.read_csv(Path(folder, "lv_train.csv"))
    times = frame["t"].unique()
    x = frame[["prey", "predator"]].to_numpy().reshape(-1, len(times), 2)
    measure("arrays", x, x[:1], times)
    measure("a frame", frame, frame[: len(times)], None)
