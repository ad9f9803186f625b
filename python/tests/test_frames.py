import doctest
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, RATES, ROOT, T, alternate, command, long_frame

from dynainfer import DataError, DynaInfer, SettingError
from dynainfer._frames import _texts


def test_a_frame_gives_what_the_command_gives_for_its_file(frame, frame_model, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    command("fit", tmp_path / "data.csv", "--out", tmp_path / "run")
    labels = pd.read_csv(tmp_path / "run/labels.csv", index_col="trajectory").env
    pd.testing.assert_series_equal(frame_model.labels_, labels.rename_axis("id"))
    printed = command("predict", tmp_path / "run", tmp_path / "data.csv", "--out", "-", "--until", 8).stdout
    got = frame_model.forecast(frame, until=8, band=0.9)
    pd.testing.assert_frame_equal(got, pd.read_csv(io.StringIO(printed)), check_dtype=False)
    assert DynaInfer().fit(tmp_path / "data.csv").equations_ == frame_model.equations_


@pytest.mark.parametrize(
    "ids",
    [
        list(range(20, 8, -1)),
        [i / 2 for i in range(12)],
        pd.Categorical(list("lkjihgfedcba")),
        pd.date_range("2020", periods=12),
        ['a,"b"', "#c", "=1+1", "é;ü", "d\ne", " f", "007", "7", "g\\", "h|i", "j\tk", "l"],
    ],
)
def test_ids_come_back_as_they_were(frame_model, x, ids):
    labels = frame_model.predict(long_frame(x, ids=ids))
    pd.testing.assert_index_equal(labels.index, pd.Index(ids, name="id"))
    assert labels.tolist() == frame_model.labels_.tolist()


@pytest.mark.parametrize(
    "t",
    [
        pd.Index(range(25)),
        pd.date_range("2024-01-31", periods=25, freq="D"),
        pd.date_range("2024-03-30 12:00", periods=25, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-01-31", periods=25, freq="250ms"),
        pd.timedelta_range(0, periods=25, freq="90min"),
    ],
)
def test_times_come_back_as_they_were(x, t):
    frame = long_frame(x, t).set_index(["id", "t"])
    fitted = DynaInfer(**QUICK).fit(frame)
    got = fitted.forecast(frame.groupby("id").head(5), until=t[-1])
    pd.testing.assert_frame_equal(got[["size"]], frame, rtol=0.02)
    assert (fitted.segments_["to"] == t[-1]).all() and fitted.segments_["from_earliest"].isna().all()


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin", "Asia/Kathmandu"])
@pytest.mark.parametrize("step", ["1D", "1799750ms", "1001ns"])
def test_dates_are_spelled_as_pandas_spells_them(zone, step):
    dates = pd.date_range("2024-10-26 23:00", periods=12, freq=step, tz=zone)
    assert _texts(dates.array) == [str(date) for date in dates]
    assert _texts(dates.array[:0]) == []


def test_columns_are_chosen_by_name(x):
    frame = long_frame(x).rename(columns={"t": "Day"}).sample(frac=1, random_state=0)
    number = frame.pop("id").str[1:].astype(int)
    frame = frame.assign(site=number // 4, plot=(number % 4).map("wxyz".__getitem__), notes=[[]] * len(frame))
    frame["size"] = frame["size"].astype("Float64").mask(frame["Day"] == 1)
    fitted = DynaInfer(id=["site", "plot"], time="Day", **QUICK).fit(frame, number % 2)
    assert fitted.channels_ == ["size"] and fitted.summary_["ari"] == 1
    assert alternate(fitted.labels_.sort_index()) and fitted.labels_.index.names == ["site", "plot"]
    assert fitted.predict_proba(frame).idxmax(axis=1).tolist() == fitted.labels_.tolist()
    assert fitted.evaluate(frame, fitted.labels_.sort_index())["ari"] == 1
    assert list(fitted.segments_)[:4] == ["site", "plot", "from", "to"]


def test_wide_frames(x):
    by_rows = DynaInfer(wide="rows", **QUICK).fit(pd.DataFrame(x, index=range(100, 112), columns=T))
    assert by_rows.labels_.index.tolist() == list(range(100, 112)) and alternate(by_rows.labels_)
    by_columns = DynaInfer(wide="columns", **QUICK).fit(pd.DataFrame(x.T, index=T, columns=list("abcdefghijkl")))
    assert by_columns.labels_.index.tolist() == list("abcdefghijkl") and alternate(by_columns.labels_)


def test_times_beside_a_frame_or_series(frame_model, x):
    want = frame_model.labels_.tolist()
    assert frame_model.predict(pd.DataFrame(x, index=range(5, 17)), t=T).to_dict() == dict(enumerate(want, 5))
    assert frame_model.predict([pd.Series(row) for row in x], t=T).tolist() == want
    assert frame_model.predict([pd.Series(row, index=T, name=i) for i, row in enumerate(x)]).tolist() == want
    zoned = pd.date_range("2024", periods=25, freq="h", tz="Asia/Tokyo")
    assert DynaInfer(**QUICK).fit(x, t=zoned).segments_["from"][0] == np.datetime64("2023-12-31T15:00")


def test_a_list_of_frames(frame_model, x):
    parts = [pd.DataFrame({"size": row[: 10 + i]}, index=pd.Index(T[: 10 + i], name="t")) for i, row in enumerate(x)]
    assert frame_model.predict(parts).tolist() == frame_model.labels_.tolist()
    for got, want in zip(frame_model.forecast(parts), parts, strict=True):
        pd.testing.assert_frame_equal(got[["size"]], want, rtol=0.01)
    plain = [part.reset_index() for part in parts]
    for got, want in zip(frame_model.forecast(plain), plain, strict=True):
        pd.testing.assert_frame_equal(got[["t", "size"]], want, rtol=0.01)


def test_doses():
    x = np.array(
        [(1 + i / 9) * np.exp(-RATES[i % 2] * T) + (T > 2) * 2 * np.exp(RATES[i % 2] * (2 - T)) for i in range(12)]
    )
    frame = long_frame(x)
    doses = frame[frame.t == 2].assign(size=np.nan, amount=4.0)  # on rows of their own
    fitted = DynaInfer(**QUICK).fit(both := pd.concat([frame, doses]), dose="amount")
    assert alternate(fitted.labels_) and fitted.inputs_ == ["amount"] and "<svg" in fitted.report().html
    assert fitted.forecast(both)["size"].to_numpy() == pytest.approx(x.ravel(), abs=0.02)
    assert fitted.vector_field([1.0], fitted.labels_["p0"]) == pytest.approx([-RATES[0]], rel=0.02)


def test_rates_by_name(frame_model, frame):
    rates = frame_model.vector_field(frame.head(25), frame_model.labels_["p0"])
    assert rates["size"].to_numpy() == pytest.approx(
        RATES[0] * (frame["size"] * (1 - frame["size"] / 10))[:25], abs=0.01
    )


def test_the_report_is_of_the_data_as_it_was_fitted(frame):
    changing = frame.copy()
    fitted, twin = DynaInfer(**QUICK).fit(changing), DynaInfer(**QUICK).fit(frame)
    changing.loc[:, "size"] = np.arange(len(frame), dtype=float)
    charts = [re.findall(r"<svg.*?</svg>", own.report().html, re.DOTALL) for own in (fitted, twin)]
    assert charts[0] and charts[0] == charts[1]


def test_errors_are_the_commands(frame, tmp_path):
    for kind, bad, options in [
        (DataError, frame.drop(columns="t"), {}),
        (DataError, frame.assign(size=frame["size"].astype(object).mask(frame.index == 7, "much")), {}),
        (DataError, frame, {"id": "plot"}),
        (SettingError, frame, {"envs": 13}),
        (SettingError, frame, {"net": "deep"}),
    ]:
        bad.to_csv(path := tmp_path / "bad.csv", index=False)
        flags = [f"--{name}={value}" for name, value in options.items()]
        printed = command("fit", path, "--out", tmp_path / "run", *flags, check=False).stderr.splitlines()[-1]
        with pytest.raises(kind) as raised:
            DynaInfer(**options).fit(bad)
        assert str(raised.value) == printed.removeprefix("dynainfer: ").removeprefix(f"{path}: ")
    with pytest.raises(DataError, match="empty"):
        DynaInfer().fit(frame[:0])
    with pytest.raises(TypeError, match="colour"):
        DynaInfer().fit(frame, colour="red")


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/python.md").read_text()
    command(*re.search(r"`dynainfer (simulate .*?)`", manual)[1].split())
    first, *rest = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(first.splitlines()) == 5
    exec(first, names := {})  # noqa: S102
    assert "*prey*predator" in capsys.readouterr().out and names["model"].summary_["ari"] == 1
    for example in rest:
        exec(example, names)  # noqa: S102


def test_the_notebook_shows_what_the_package_does(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "docs/examples", tmp_path / "examples"))
    cells = re.findall(r"```pycon\n(.*?)```", Path("notebook.md").read_text(encoding="utf-8"), re.DOTALL)
    notebook = doctest.DocTestParser().get_doctest("\n".join(cells), {}, "notebook", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(notebook)
    assert tried and not failed


def test_the_examples_files_are_those_of_their_simulation(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/examples/simulate.py"], cwd=tmp_path, check=True)
    stored = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs/examples").glob("*.csv")}
    assert stored == {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
