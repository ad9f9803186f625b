import html
import pickle
import subprocess
import sys

import numpy as np
import pytest
from conftest import QUICK, T, alternate, growth
from sklearn.base import clone, is_clusterer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from dynainfer import DynaInfer, DynaInferWarning, SettingError


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_own_checks(check):
    getattr(estimator_checks, check)("DynaInfer", DynaInfer())


def test_a_clone_has_the_parameters_and_not_the_fit(x):
    fitted = DynaInfer(seed=3, **QUICK).fit(x, t=T)
    check_is_fitted(fitted)
    fresh = clone(fitted)
    assert fresh.get_params() == fitted.get_params() and is_clusterer(fresh)
    assert repr(fresh) == "DynaInfer(envs=2, seed=3, net='poly', degree=2, hidden=0)"
    assert not hasattr(fresh, "labels_") and not hasattr(fresh, "equations_")
    with pytest.raises(NotFittedError):
        fresh.predict(x)
    assert fresh.set_params(envs=1).fit(x, t=T).summary_["settings"]["seed"] == 3 and len(fresh.classes_) == 1


def test_pipelines_and_searches(x):
    pipeline = make_pipeline(FunctionTransformer(np.exp), DynaInfer(**QUICK)).fit(np.log(x), dynainfer__t=T)
    assert alternate(pipeline.predict(np.log(growth(seed=5))))
    search = GridSearchCV(DynaInfer(dt=T[1], **QUICK), {"envs": [1, 2]}, cv=2, error_score="raise").fit(x)
    assert search.best_params_ == {"envs": 2}


def test_a_pickle_works_in_another_process_without_the_optional_packages(model, x):
    program = """
import pickle, sys
sys.modules.update(dict.fromkeys(["pandas", "sklearn", "sympy", "scipy"]))
model, x, t = pickle.load(sys.stdin.buffer)
again = type(model)().fit(list(x), t=t)
assert again.equations_ == model.equations_ and not hasattr(type(model)(), "equations_")
pickle.dump((model.labels_, model.forecast(x, t=t), model.report().html), sys.stdout.buffer)
"""
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", program],
        input=pickle.dumps((model, x, T)),
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0 and not done.stderr, done.stderr.decode()
    labels, forecast, page = pickle.loads(done.stdout)
    assert (
        (labels == model.labels_).all() and (forecast == model.forecast(x, t=T)).all() and page == model.report().html
    )


def test_progress(x, capsys):
    seen = []
    DynaInfer(progress=seen.append, **QUICK).fit(x, t=T)
    assert seen[0].fraction < 1 and (seen[-1].stage, seen[-1].fraction, seen[-1].envs) == ("done", 1, 2)
    DynaInfer(**QUICK).fit(x, t=T)
    assert capsys.readouterr().err == ""
    DynaInfer(progress=True, **QUICK).fit(x, t=T)
    assert "100% done: 2 envs" in capsys.readouterr().err


def test_a_fit_that_was_cut_short_warns(x):
    with pytest.warns(DynaInferWarning) as caught:
        fitted = DynaInfer(preset="paper-lv", envs=2, steps=10**8, max_time=0.2).fit(x, t=T)
    assert "cut the fit short" in str(caught[0].message) and str(caught[0].message) in fitted.findings_


@pytest.mark.parametrize(
    "settings", [{"envs": 0}, {"envs": 2.5}, {"threads": -1}, {"dt": "fast"}, {"max_time": "soon"}]
)
def test_bad_settings_are_named(x, settings):
    with pytest.raises(SettingError, match="--" + next(iter(settings)).replace("_", "-")):
        DynaInfer(**settings).fit(x)


def test_a_notebook_shows_the_report_in_a_frame(model):
    page, shown = model.report().html, model._repr_html_()
    assert "2 environments" in page and DynaInfer()._repr_html_() is None
    assert shown.count("<") == 2 and html.unescape(shown.split('srcdoc="')[1].split('"')[0]) == page
