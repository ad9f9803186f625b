"""The estimator."""

from __future__ import annotations

import copy
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, overload

import numpy as np

from ._data import Source, absolute, text
from ._display import Progress, Report, watcher
from ._errors import DataError, DynaInferError, DynaInferWarning, SettingError, not_fitted
from ._field import VectorField
from ._process import Array, Frame, Head, call
from ._request import Model, is_pandas, number, settings_of, source_of, time_text, whole
from ._run import Run, segments_of
from ._settings import ADAPT_SETTINGS, COLUMNS, SETTINGS, Settings

# The kinds of finding that put a whole fit in doubt.
GRAVE_FINDINGS = ("max-time", "no-skill", "unstable", "continuum")


@dataclass(kw_only=True, repr=False, eq=False)
class DynaInfer(Settings):
    """Finds the environments of trajectories, and learns the dynamics of each.

    The parameters are the flags of "dynainfer fit", and what is None is chosen from the data.

    X is an array of [trajectory, time, channel, grid...] or [trajectory, time]; a list with an array, a frame or
    a series for each trajectory; a frame; or the paths of files. Results are of the same kind. Arrays come with
    times t and inputs u. Every method that takes X also takes the parameters that name columns, and:

        channels, inputs    names for those of arrays
        label, pin, group   a value for each trajectory, or a mapping from ids

    A fitted estimator has:

        labels_             each trajectory's environment
        classes_            the environments: numbers, or the names of pins
        equations_          {environment: {state: rate}}, in text that SymPy parses
        parameters_         a table of each environment's parameters or measures, with 95% intervals
        explanation_        what "dynainfer explain --json" prints: parameters with intervals, and fixed points
        segments_           the table of segments.csv
        trajectories_       the ids, in the order of labels_
        findings_           sentences to read before trusting the fit
        summary_            the content of summary.json
        channels_, inputs_  the model's names
    """

    progress: bool | Callable[[Progress], object] | None = None
    """show progress (default: on a terminal and in a notebook), or pass it to a function"""

    def fit(self, X: Any, y: Any = None, *, t: Any = None, u: Any = None, **columns: Any) -> Self:
        """Fits to X. y holds true labels, which are read only for the ARI and under assign="oracle"."""
        own = {name: getattr(self, name) for name in COLUMNS}
        settings = {name: getattr(self, name) for name in SETTINGS} | {"dose": columns.pop("dose", self.dose)}
        return self._learn(None, X, y, t, u, own | columns, settings)

    def fit_predict(self, X: Any, y: Any = None, *, t: Any = None, u: Any = None, **columns: Any) -> Any:
        """Fits to X, and returns labels_."""
        return self.fit(X, y, t=t, u=u, **columns).labels_

    def adapt(self, X: Any, y: Any = None, *, t: Any = None, u: Any = None, **options: Any) -> Self:
        """Returns a new estimator that also covers X. The known environments forecast exactly as before.

        It takes the settings of "dynainfer adapt", of which envs counts the new environments.
        """
        settings = {name: options.pop(name) for name in ADAPT_SETTINGS if name in options}
        settings = {"seed": self.seed, "max_time": self.max_time} | settings
        return type(self)(**self.get_params())._learn(self._fitted(), X, y, t, u, self._repeated() | options, settings)

    def _learn(self, base: Model | None, X: Any, y: Any, t: Any, u: Any, columns: Head, settings: Head) -> Self:
        if y is not None and t is None and np.ndim(y) == 1 and isinstance(X, np.ndarray) and X.shape[1:2] == (len(y),):
            given = np.asarray(y)
            if given.dtype.kind in "fMm" and (given[1:] > given[:-1]).all():
                raise DataError("the second argument is for labels, but looks like times; give those as t=")
        source = source_of(X, t, u, columns if y is None else columns | {"label": y}, base, self.wide)
        head = self._head("fit", source) | {"settings": settings_of(settings), "title": source.title}
        with watcher(self.progress) as show:

            def relay(at: Any) -> None:
                stage, fraction, envs, loss = at
                show(Progress(stage, float(fraction), envs, np.nan if loss is None else float(loss)))

            reply = base.call(head, source.arrays, relay) if base else call(Frame(head, source.arrays), None, relay)
        self._keep(reply, source)
        for finding in self.summary_["findings"]:
            if finding["kind"] in GRAVE_FINDINGS:
                warnings.warn(finding["text"], DynaInferWarning, stacklevel=3)
        return self

    def _keep(self, reply: Frame, source: Source) -> None:
        """Takes what a fit or a stored run has. A model's file alone has no labels, and an old run no segments."""
        model = self._model = Model(reply)
        self._run, self._explained = Run(model, reply, source), Head()
        self.classes_: Array = model.envs
        self.channels_: list[str] = model.info["channels"]
        self.inputs_: list[str] = model.info["inputs"]
        if "env" in reply.arrays:
            self.labels_: Any = source.column(reply, "env", model.envs[reply.arrays["env"]])
            self.trajectories_: Any = source.ids(reply)
        if "segment/env" in reply.arrays:
            self.segments_: Any = segments_of(source, reply, model)
        if "summary" in reply.head:
            self.summary_: dict[str, Any] = reply.head["summary"]
            self.findings_: list[str] = [finding["text"] for finding in self.summary_.get("findings") or []]

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise not_fitted()
        return self._model

    def _repeated(self) -> Head:
        """The model remembers its columns, but not what belongs to the files."""
        return {"encoding": self.encoding}

    def _head(self, op: str, source: Source) -> Head:
        threads = whole("threads", self.threads, 0)
        return {"op": op, "data": source.head, "threads": threads}

    def _ask(self, op: str, X: Any, t: Any, u: Any, columns: Head, prefix: Any, **query: Any) -> tuple[Source, Frame]:
        model = self._fitted()
        source = source_of(X, t, u, self._repeated() | columns, model, self.wide, extends=op == "forecast")
        return source, model.call(
            self._head(op, source) | query | {"prefix": whole("prefix", prefix, 1)}, source.arrays
        )

    def predict(self, X: Any, *, t: Any = None, u: Any = None, prefix: int | None = None, **columns: Any) -> Any:
        """The environment of each trajectory, from all its samples or from the first prefix."""
        source, reply = self._ask("assign", X, t, u, columns, prefix)
        _warn_of_doubts(reply)
        return source.column(reply, "env", self.classes_[reply.arrays["env"]])

    def predict_proba(self, X: Any, *, t: Any = None, u: Any = None, prefix: int | None = None, **columns: Any) -> Any:
        """A row for each trajectory, with the probability of each of classes_."""
        source, reply = self._ask("probabilities", X, t, u, columns, prefix)
        return source.matrix(reply, self.classes_, reply.arrays["probabilities"])

    def assignments(self, X: Any, *, t: Any = None, u: Any = None, prefix: int | None = None, **columns: Any) -> Any:
        """The table of "dynainfer assign", without the attributes."""
        source, reply = self._ask("assign", X, t, u, columns, prefix)
        a = reply.arrays
        table = {"env": self.classes_[a["env"]]} | {name: a[name] for name in ("loss", "margin", "probability")}
        flags = {name: a[name] > 0 for name in ("unexplained", "switches")}
        return source.table(reply, np.arange(len(a["env"])), table | flags)

    def segments(self, X: Any, *, t: Any = None, u: Any = None, **columns: Any) -> Any:
        """A row for each part of a trajectory that is under one environment, as in segments_."""
        return segments_of(*self._ask("assign", X, t, u, columns, None), self._model)

    def forecast(
        self,
        X: Any,
        *,
        t: Any = None,
        u: Any = None,
        prefix: int | None = None,
        until: Any = None,
        env: int | str | None = None,
        band: float | None = None,
        **columns: Any,
    ) -> Any:
        """Forecasts each trajectory from its first samples, at all of its times or up to until.

        t may be longer than the states. With a band, such as 0.9, a frame gains columns, and arrays give a Forecast.
        """
        query = {"env": text(env), "band": number("band", band or 0), "until": time_text(until)}
        source, reply = self._ask("forecast", X, t, u, columns, prefix, **query)
        _warn_of_doubts(reply)
        return source.forecast(reply, self.classes_[reply.arrays["env"]], band is not None)

    def evaluate(
        self, X: Any, y: Any = None, *, t: Any = None, u: Any = None, prefix: int | None = None, **columns: Any
    ) -> dict[str, Any]:
        """The scores of "dynainfer eval --json"."""
        scores: Head = self._ask("evaluate", X, t, u, {"label": y} | columns, prefix)[1].head["scores"]
        return scores

    def score(self, X: Any, y: Any = None, *, t: Any = None, u: Any = None, **columns: Any) -> float:
        """Minus the mean squared error of forecasts, so that more is better."""
        scores = self.evaluate(X, y, t=t, u=u, **columns)
        error = scores["mse_after_prefix"] if scores["mse_last_value"] else scores["mse"]
        return -np.inf if error is None else -float(error)

    @overload
    def vector_field(self, *, env: int | str | None = None, u: Any = None) -> Callable[[Any, Any], Any]: ...
    @overload
    def vector_field(self, x: Any, env: int | str | None = None, *, t: Any = 0.0, u: Any = None) -> Any: ...
    def vector_field(self, x: Any = None, env: int | str | None = None, *, t: Any = 0.0, u: Any = None) -> Any:
        """dx/dt in an environment at states of [..., channel]; or without x, the function f(t, x) for solve_ivp.

        Hidden states follow the measured ones. The inputs u may be a function of time.
        """
        model = self._fitted()
        if env is None and len(model.envs) > 1:
            raise SettingError(f"--env: the model has {len(model.envs)} environments; name one of classes_ with env=")
        field = VectorField(model, text(model.envs[0] if env is None else env), u)
        return field if x is None else field(t, x)

    def _explain(self) -> Head:
        model = self._fitted()
        if not self._explained:
            self._explained.update(model.call({"op": "explain"}).head)
        return self._explained

    def _equations(self, notation: str) -> dict[Any, dict[str, Any]]:
        rates = self._explain()["notations"]
        return {
            env: {r["state"]: r[notation] for r in own} for env, own in zip(self.classes_.tolist(), rates, strict=True)
        }

    @property
    def explanation_(self) -> dict[str, Any]:
        explanation: Head = copy.deepcopy(self._explain()["explanation"])
        return explanation

    @property
    def parameters_(self) -> Any:
        rows = [
            (env, name, *(np.nan if e[key] is None else e[key] for key in ("value", "low", "high")))
            for env, own in zip(self._fitted().envs, self._explain()["explanation"]["environments"], strict=True)
            for name, e in ((own["parameters"] or {}) | own.get("measures", {})).items()
        ]
        name = f"U{max((len(row[1]) for row in rows), default=1)}"
        kinds = [("env", self.classes_.dtype), ("parameter", name), ("value", float), ("low", float), ("high", float)]
        table = np.array(rows, kinds).view(np.recarray)
        return sys.modules["pandas"].DataFrame(table) if is_pandas(getattr(self, "labels_", None)) else table

    @property
    def equations_(self) -> dict[Any, dict[str, str]]:
        return self._equations("sympy")

    def equations(self, form: Literal["text", "latex", "sympy"] = "text") -> dict[Any, dict[str, Any]]:
        """{environment: {state: rate}}, as short text, LaTeX or SymPy expressions. Without a law, no state has one."""
        if form not in ("text", "latex", "sympy"):
            raise SettingError(f"the form {form!r} is not one of text, latex, sympy")
        found = self._equations(form)
        if form != "sympy":
            return found
        from sympy import sympify

        return {env: {state: sympify(rate) for state, rate in own.items()} for env, own in found.items()}

    def report(self) -> Report:
        """The fit's report, which a notebook shows inline."""
        self._fitted()
        if (page := self._run.files().get("file/report.html")) is None:
            raise DynaInferError("this model was loaded without a report; load its run folder")
        return Report(page.tobytes().decode())

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes a run folder, or the model alone if the path ends in .npz. force replaces another run."""
        model, path = self._fitted(), absolute(path)
        files = {} if path.lower().endswith(".npz") else self._run.files()
        if not files and not path.lower().endswith(".npz"):
            raise DynaInferError("this model was loaded without its run, so it can be saved only as a .npz file")
        model.call({"op": "save", "path": path, "force": bool(force), "data": {"paths": self._run.inputs}}, files)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a run folder or a model.npz, whether Python, the command or Go wrote it."""
        loaded = cls()
        loaded._keep(call(Frame({"op": "load", "path": absolute(path)}, {})), Source({}, [], {}, {}))
        return loaded

    # scikit-learn's protocol, without importing it: that takes a second, and it is optional.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise SettingError(f"DynaInfer has no parameter {unknown[0]!r}")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(three_d_array=True, allow_nan=True)
        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False), input_tags=inputs)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def _repr_html_(self) -> str | None:
        has_report = self.__sklearn_is_fitted__() and "file/report.html" in self._run.files()
        return self.report()._repr_html_() if has_report else None


load = DynaInfer.load


def _warn_of_doubts(reply: Frame) -> None:
    for name, doubt in {
        "unexplained": "no environment explains {} of {} trajectories; adapt can add environments",
        "out_of_range": "{} of {} forecasts leave the range of the training data",
    }.items():
        if name in reply.arrays and (count := np.count_nonzero(reply.arrays[name])):
            warnings.warn(doubt.format(count, len(reply.arrays[name])), DynaInferWarning, stacklevel=3)
