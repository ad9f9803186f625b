import io
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, ROOT, command, long_frame

import dynainfer
from dynainfer import DataError, DynaInfer

RELEASED_RUN = ROOT / "testdata/runs/v1"


def test_a_saved_run_is_the_commands(frame, frame_model, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    command("fit", tmp_path / "data.csv", "--out", theirs := tmp_path / "theirs")
    pickle.loads(pickle.dumps(frame_model)).save(ours := tmp_path / "ours")
    assert {path.name for path in ours.iterdir()} == {path.name for path in theirs.iterdir()}
    for table in theirs.glob("*.csv"):
        assert (ours / table.name).read_text() == table.read_text()
    assert json.loads(command("explain", ours, "--json").stdout) == frame_model.explanation_
    assert (
        command("assign", ours, tmp_path / "data.csv").stdout == command("assign", theirs, tmp_path / "data.csv").stdout
    )


def test_a_run_loads_whole(x, tmp_path):
    frame = long_frame(x, pd.date_range("2024", periods=25, freq="h"), ids=[f"=p{i}" for i in range(12)])
    fitted = DynaInfer(**QUICK).fit(frame)
    fitted.save(tmp_path)
    loaded = dynainfer.load(tmp_path)
    assert dict(zip(loaded.trajectories_, loaded.labels_, strict=True)) == fitted.labels_.to_dict()
    segments = pd.DataFrame(loaded.segments_).rename(columns={"trajectory": "id"})
    pd.testing.assert_frame_equal(segments, fitted.segments_, check_dtype=False)
    assert loaded.summary_ == fitted.summary_ and loaded.report() == fitted.report()
    pd.testing.assert_frame_equal(loaded.forecast(frame), fitted.forecast(frame), check_exact=True)


def test_saving_replaces_nothing_unasked(model, x, tmp_path):
    model.save(run := tmp_path / "run")
    for path in (run, run / "model.npz"):
        with pytest.raises(FileExistsError, match="--force"):
            model.save(path)
    np.savez(data := tmp_path / "data.npz", x=x[..., None], t=np.arange(25))
    other = DynaInfer(**QUICK | {"envs": 1}).fit(data)
    with pytest.raises(FileExistsError, match="input"):
        other.save(data, force=True)
    data.unlink()
    other.save(run, force=True)
    assert len(dynainfer.load(run).classes_) == 1


def test_what_cannot_be_loaded(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        dynainfer.load(tmp_path / "absent")
    run = shutil.copytree(RELEASED_RUN / "run", tmp_path / "run")
    (run / "labels.csv").write_text("trajectory,env\na,seventh\n")
    with pytest.raises(DataError, match="labels.csv.*seventh"):
        dynainfer.load(run)
    (run / "model.npz").write_bytes(b"PK")
    with pytest.raises(DataError, match="model.npz"):
        dynainfer.load(run)


def test_a_run_of_the_first_release(tmp_path):
    run = RELEASED_RUN / "run"
    loaded, data = dynainfer.load(run), pd.read_csv(RELEASED_RUN / "data.csv")
    labels = pd.read_csv(run / "labels.csv")
    assert loaded.labels_.tolist() == labels.env.tolist() == loaded.predict(data).tolist()
    assert loaded.trajectories_.tolist() == labels.trajectory.tolist()
    assert loaded.summary_ == json.loads((run / "summary.json").read_text())
    assert loaded.report().html == (run / "report.html").read_text()
    want = pd.read_csv(RELEASED_RUN / "forecast.csv")
    pd.testing.assert_frame_equal(loaded.forecast(data), want, rtol=1e-4, check_dtype=False)
    assert loaded.equations_.keys() == set(labels.env)
    loaded.save(tmp_path)
    for name in ("model.npz", "labels.csv", "history.csv", "summary.json", "report.html"):
        assert (tmp_path / name).read_bytes() == (run / name).read_bytes()
    assert pd.read_csv(io.StringIO(command("assign", tmp_path, RELEASED_RUN / "data.csv").stdout)).env.equals(
        labels.env
    )


@pytest.mark.filterwarnings("ignore::dynainfer.DynaInferWarning")
def test_models_of_the_first_release():
    paths = list(ROOT.glob("testdata/models/v1*/*.forecast.npz"))
    assert len(paths) >= 10
    for path in paths:
        model = dynainfer.load(str(path).replace(".forecast", ""))
        with np.load(path) as stored:
            t, want = stored["t"], stored["forecast"]
            shape = (1, len(t), -1, *model._model.info["grid"])
            u = stored["u"].reshape(shape) if model.inputs_ else None
            got = model.forecast(stored["x"].reshape(shape), t=t, u=u, prefix=1, env=model.classes_[-1])
        assert got.ravel() == pytest.approx(want.ravel(), abs=2e-5 * abs(want).max()), path.name
        assert not hasattr(model, "labels_") and model._repr_html_() is None
