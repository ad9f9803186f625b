import pickle

import numpy as np
import pytest
import sympy
from conftest import CAPACITY, QUICK, RATES, T, alternate, growth, logistic
from scipy.integrate import solve_ivp

from dynainfer import DataError, DynaInfer, DynaInferError, DynaInferWarning, SettingError


def test_labels_and_probabilities(model):
    assert isinstance(model.labels_, np.ndarray) and alternate(model.labels_)
    new = growth(6, seed=1)
    assert model.predict(new, t=T).tolist() == model.labels_[:6].tolist()
    p = model.predict_proba(new, t=T)
    assert p.shape == (6, 2) and np.allclose(p.sum(1), 1)
    assert model.classes_[p.argmax(1)].tolist() == model.labels_[:6].tolist()
    assert np.allclose(model.predict_proba(new, t=T, prefix=1), 0.5)
    assert np.allclose(model.assignments(new, t=T).probability, p.max(1))


def test_forecasts_follow_the_closed_form(model):
    new = growth(4, seed=2)
    assert model.forecast(new, t=T) == pytest.approx(new, rel=0.01)
    assert model.forecast(new[..., None], t=T).shape == (4, len(T), 1)
    assert model.forecast(new[:, :5], t=T) == pytest.approx(new, rel=0.01)
    f = model.forecast(new[:, :5], t=T[:5], until=T[-1], band=0.9)
    assert f.x == pytest.approx(new, rel=0.01) and np.allclose(f.t, T)
    assert (f.lower <= f.x).all() and (f.x <= f.upper).all() and (f.lower < f.upper).any()
    forced = model.forecast(new[:1], t=T, env=model.labels_[1], prefix=1)
    assert forced[0] == pytest.approx(logistic(new[0, 0], RATES[1], T), rel=0.01)


def test_unequal_lengths_keep_their_order(model, x):
    lengths = [25, 3, 12, 25, 7, 16, 4, 20, 9, 25, 5, 15]
    parts = [row[:n] for row, n in zip(x, lengths, strict=True)]
    for t in (T, [T[:n] for n in lengths]):
        assert alternate(DynaInfer(**QUICK).fit_predict(parts, t=t))
        for got, want in zip(model.forecast(parts, t=t), parts, strict=True):
            assert got == pytest.approx(want, rel=0.01)
    padded = np.ma.masked_array(x + 100 * (np.arange(25) >= np.c_[lengths]), np.arange(25) >= np.c_[lengths])
    assert model.predict(padded, t=T).tolist() == model.labels_.tolist()


@pytest.mark.parametrize("t", [T, T**1.5 / 2.5])
def test_later_arrays_have_the_times_of_the_fit(t, tmp_path):
    x = growth(t=t)
    DynaInfer(**QUICK).fit(x, t=t).save(tmp_path / "model.npz")
    stored = DynaInfer.load(tmp_path / "model.npz")
    assert stored.forecast(x[:, :20]) == pytest.approx(x[:, :20], rel=0.02)
    assert stored.forecast([x[0, :9]])[0] == pytest.approx(x[0, :9], rel=0.02)


def test_times_are_not_made_up_after_uneven_ones():
    times = [T ** (1 + i / 30) for i in range(8)]
    x = np.array([logistic(1 + i / 9, RATES[i % 2], t) for i, t in enumerate(times)])
    with pytest.raises(DataError, match="give t"):
        DynaInfer(**QUICK).fit(x, t=np.array(times)).predict(x)


def test_dates(x):
    t = np.datetime64("2024-03-01") + np.arange(len(T)).astype("m8[h]")
    fitted = DynaInfer(**QUICK).fit(list(x), t=t)
    f = fitted.forecast(x[:, :5], t=t[:5], until=t[-1], band=0)
    assert (f.t == t).all() and f.x == pytest.approx(x, rel=0.02)
    assert (fitted.segments_["to"] == t[-1]).all()


def test_equations_are_the_true_ones(model):
    (state,) = model.channels_
    for env, rate in zip(model.labels_[:2], RATES, strict=True):
        law = model.equations("sympy")[env][state]
        assert law == sympy.sympify(model.equations_[env][state])
        coefficients = [float(c) for c in sympy.Poly(law, sympy.Symbol(state)).all_coeffs()]
        assert coefficients == pytest.approx([-rate / CAPACITY, rate, 0], rel=0.01)
        assert "x0^2" in model.equations()[env][state] and "x_{0}" in model.equations("latex")[env][state]
    assert model.explanation_["kind"] == "law"


def test_the_users_own_equation_as_text_or_file(x, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "law.txt").write_text(law := "N' = r*N*(1 - N/K)")
    for equation in (law, "law.txt", tmp_path / "law.txt"):
        fitted = DynaInfer(equation=equation, envs=2).fit(x, t=T, channels="N")
        rates = [env["parameters"]["r"]["value"] for env in fitted.explanation_["environments"]]
        assert sorted(rates) == pytest.approx(RATES, rel=0.01)
    assert "<svg" in fitted.report().html


def test_scipy_integrates_the_field(model):
    env = model.labels_[1]
    solved = solve_ivp(model.vector_field(env=env), (0, T[-1]), [1.0], t_eval=T, rtol=1e-5)
    assert solved.y[0] == pytest.approx(logistic(1, RATES[1], T), rel=0.005)
    at = np.linspace(1, 8, 6).reshape(2, 3, 1)
    assert model.vector_field(at, env) == pytest.approx(RATES[1] * at * (1 - at / CAPACITY), rel=0.005)
    with pytest.raises(SettingError, match="2 environments"):
        model.vector_field([1.0])
    with pytest.raises(SettingError, match="no environment"):
        model.vector_field([1.0], 7)


def test_curves_with_no_law():
    noise = np.random.default_rng(0).normal(0, 0.02, (24, len(T)))
    x = np.exp(-((T - np.resize([2, 4], (24, 1))) ** 2)) + noise
    fitted = pickle.loads(pickle.dumps(DynaInfer(net="clock").fit(x, t=T)))
    assert alternate(fitted.labels_) and (fitted.predict_proba(x).argmax(1) == fitted.labels_).all()
    assert fitted.forecast(x, prefix=12) == pytest.approx(x, abs=0.1)
    assert fitted.equations_ == {0: {}, 1: {}} and len(fitted.segments(x)) == 24
    with pytest.raises(DynaInferError, match="law"):
        fitted.vector_field([1.0], 0)


def test_inputs_and_names():
    levels, starts = np.random.default_rng(0).uniform(1, 4, (2, 12, 1))
    x = levels + (starts - levels) * np.exp(-np.resize(RATES, 12)[:, None] * T)
    u = np.broadcast_to(levels, x.shape)
    fitted = DynaInfer(**QUICK).fit(x, t=T, u=u, channels="heat", inputs=["oven"])
    assert (fitted.channels_, fitted.inputs_) == (["heat"], ["oven"]) and alternate(fitted.labels_)
    assert fitted.forecast(list(x[:, :4]), t=T, u=list(u))[3] == pytest.approx(x[3], rel=0.01)
    field = fitted.vector_field(env=fitted.labels_[0], u=lambda t: [t])
    assert field(3.0, [2.0]) == pytest.approx([RATES[0]], rel=0.01)
    with pytest.raises(DataError, match="oven"):
        fitted.vector_field([2.0], 0)


def test_labels_pins_and_groups(x):
    fitted = DynaInfer(**QUICK).fit(x, np.arange(12) % 2, t=T, pin={0: "slow", 1: "fast"})
    assert fitted.labels_.tolist() == ["slow", "fast"] * 6 and fitted.summary_["ari"] == 1
    assert set(fitted.equations_) == {"slow", "fast"}
    assert len(set(fitted.assignments(x, t=T, group=["all"] * 12).env)) == 1


def test_adapt_adds_an_environment_and_keeps_the_rest(model, x):
    new = growth(6, rates=[2.2], seed=3)
    with pytest.warns(DynaInferWarning, match="no environment explains 6 of 6"):
        model.predict(new, t=T)
    adapted = model.adapt(new, t=T, envs=1)
    assert len(model.classes_) == 2 and len(adapted.classes_) == 3
    assert set(adapted.labels_) == {adapted.classes_[2]}
    assert adapted.forecast(new, t=T) == pytest.approx(new, rel=0.02)
    assert (adapted.forecast(x, t=T, env=0, prefix=1) == model.forecast(x, t=T, env=0, prefix=1)).all()
    assert "<svg" in adapted.report().html


def test_segments_find_a_change(model):
    t, before = np.arange(60) * 0.05, logistic(1, RATES[0], 1.5)
    changing = np.where(t <= 1.5, logistic(1, RATES[0], t), logistic(before, RATES[1], t - 1.5))
    data = np.array([logistic(1, RATES[1], t), changing])
    found = model.segments(data, t=t)
    assert found.trajectory.tolist() == [0, 1, 1] and found.env.tolist() == model.labels_[[1, 0, 1]].tolist()
    assert found["from"] == pytest.approx([0, 0, 1.5], abs=0.11) and found["to"][2] == t[-1]
    assert model.predict_proba(data, t=t)[1] == pytest.approx([0.5, 0.5], abs=0.05)
    assert model.segments_.env.tolist() == model.labels_.tolist()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (T, {}, r"shape \(25,\)"),
        ([], {}, "no trajectories"),
        (None, {}, "X has shape"),
        (np.zeros((0, 5)), {}, "shape"),
        ([1.0, 2.0], {}, r"X\[0\] has no samples"),
        ([np.ones((5, 2)), np.ones((5, 3))], {}, r"X\[1\] has shape"),
        ([["a", "b"]], {}, "real numbers"),
        (growth() + 0j, {}, "not supported"),
        (growth(), {"t": T[:5]}, "25 time samples"),
        (list(growth()), {"t": T[:5]}, "5 times"),
        (list(growth()), {"t": 0.5}, "dt"),
        (growth(), {"t": T[::-1]}, "times must increase"),
        (growth(), {"y": T}, "t="),
        (growth(), {"y": [0, 1]}, "2 labels for 12"),
        (growth(), {"pin": {12: "a"}}, "no such trajectory"),
        (growth() * np.inf, {}, "infinite"),
    ],
)
def test_bad_data_is_named(data, options, message):
    with pytest.raises(DataError, match=message):
        DynaInfer(**QUICK).fit(data, **options)


def test_parameters_are_a_table_with_or_without_a_law(x):
    table = DynaInfer(equation="N' = r*N*(1 - N/K)").fit(x, t=T).parameters_
    rates = table[table.parameter == "r"]
    assert list(rates.env) == [0, 1] and np.allclose(rates.value, RATES, rtol=0.01) and (rates.low < rates.high).all()
    assert "x0: last level" in DynaInfer(terms="none", envs=2).fit(x, t=T).parameters_.parameter
    assert len(DynaInfer(**QUICK).fit(x, t=T).parameters_) == 0
