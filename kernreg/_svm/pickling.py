"""What a pickle or a skops file holds of an estimator: plain data, and no spare training row.

The keys are in users' pickles, so they never change. Those of the model are the fitted
attributes, and the private ones that `_state_of` writes.
"""

from dataclasses import fields
from typing import Any, SupportsIndex

import numpy as np
from sklearn.base import BaseEstimator

from kernreg._base.samples import count, take
from kernreg._driver.start import Start
from kernreg._expansion.expansion import Expansion
from kernreg._matrices.kinds import expansion_of
from kernreg._mercer.deferred import DeferredReport
from kernreg._mercer.examiner import SAMPLE_ROWS
from kernreg._mercer.report import MercerReport, Verdict
from kernreg._plugins import registry
from kernreg._plugins.by_name import packed, unpacked
from kernreg._qp.certificate import Certificate
from kernreg._svm.fitted import model_of, set_fitted
from kernreg._training.model import Classes, Findings, Model, PerProblem, Primal

# Over all class pairs. A Mercer check of so few takes milliseconds, so it is made on the spot.
CHECKED_ROWS = 300
_PARTS = ("kernel", "solver")
_LEFT_OUT = {
    *("kernel_", "support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"),
    "_model",
}
_PRIVATE = {
    *("_decision", "_expansion", "_mercer", "_solutions", "_slacks", "_sigmoids"),
    *("_libsvm_order", "_largest_set", "_status", "_watch"),
}


class Pickled(BaseEstimator):  # type: ignore[misc]
    _model: Model  # Once it is fitted.

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        make, arguments, state, *rest = super().__reduce_ex__(protocol)
        # An unfitted estimator may be on its way to a worker that has not seen our notebook.
        if not self.__sklearn_is_fitted__() and (carried := registry.export_local()):
            state = state | {"_registered": carried}
        return make, arguments, state, *rest

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key not in _LEFT_OUT}
        state |= {key: packed(state[key]) for key in _PARTS if key in state}
        return state | _state_of(model_of(self)) if self.__sklearn_is_fitted__() else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state | {key: unpacked(state[key]) for key in _PARTS if key in state}
        pid, carried = state.pop("_registered", (None, None))
        if type(carried) is dict:  # It is code. A skops file cannot spell a dict with such keys.
            registry.inherit(pid, carried)
            state["kernel"] = registry.name_as_sent("kernel", state["kernel"], carried)
        super().__setstate__({key: value for key, value in state.items() if key not in _PRIVATE})
        if "_expansion" in state:
            state = _from_first_layout(state)
        if "_decision" in state:
            set_fitted(self, _model_from(state))


def check_on_support(expansion: Expansion) -> MercerReport | DeferredReport:
    """The Mercer check of a model whose other training rows are gone."""
    if not (size := count(expansion.vectors)):
        return MercerReport(Verdict.PSD, exhaustive=False)
    rows = np.arange(0, size, -(-size // SAMPLE_ROWS))
    sample = expansion.vectors if len(rows) == size else take(expansion.vectors, rows)
    return DeferredReport(
        expansion.kernel, sample, np.r_[np.arange(len(rows)), -1], np.array([0, len(rows) + 1])
    )


def _state_of(model: Model) -> dict[str, Any]:
    state: dict[str, Any] = {"_decision": packed(model.expansion.__getstate__())}
    if classes := model.classes:
        state |= {"_sigmoids": classes.sigmoids, "_libsvm_order": classes.libsvm_order}
    if not (findings := model.findings):
        return state
    report, start = _known_report(findings.mercer), findings.start
    state |= {
        "_mercer": report and report.__getstate__(),
        "certificate_": vars(findings.certificate),
        "_largest_set": findings.working_set,
    }
    if start:
        state["_solutions"] = start.alpha, start.edges, start.bounds
    else:  # It came from a model file.
        state["alpha_"] = findings.alpha.split()
    if findings.primal:
        state["_slacks"] = findings.primal.slacks.values
    return state


def _model_from(state: dict[str, Any]) -> Model:
    expansion, classes = expansion_of(**unpacked(state["_decision"])), None
    if "classes_" in state:
        classes = Classes(state["classes_"], state.get("_sigmoids"), state.get("_libsvm_order"))
    columns = state.get("n_features_in_"), state.get("feature_names_in_")
    findings = _findings_from(state, expansion) if state["certificate_"] else None
    return Model(expansion, state["shape_fit_"][0], *columns, classes, state["route_"], findings)


def _findings_from(state: dict[str, Any], expansion: Expansion) -> Findings:
    start, primal = Start(*state["_solutions"]) if "_solutions" in state else None, None
    if start and "alpha_" not in state:
        alpha = PerProblem(start.alpha, start.edges)
    else:
        alpha = PerProblem.of(state["alpha_"])
    if "margin_" in state:
        flat = "slacks_" not in state
        slacks = (
            PerProblem(state["_slacks"], alpha.edges) if flat else PerProblem.of(state["slacks_"])
        )
        margins = np.atleast_1d(state["margin_"])
        primal = Primal(state["class_weight_"], margins, slacks, state["primal_objective_"])
    return Findings(
        certificate=Certificate(**state["certificate_"]),
        solver=state["solver_"],
        mercer=_report(state["_mercer"], expansion),
        rank=state["rank_"],
        n_iter=np.atleast_1d(state["n_iter_"]),
        alpha=alpha,
        primal=primal,
        start=start,
        working_set=state.get("_largest_set"),
    )


def _from_first_layout(state: dict[str, Any]) -> dict[str, Any]:
    """The first release stored objects, and each problem's solution apart."""
    old = state["_expansion"]
    state = state | {
        "_decision": {field.name: getattr(old, field.name) for field in fields(Expansion)},
        "certificate_": vars(state["certificate_"]),
    }
    if "_solutions" in state:
        alphas, bounds = zip(*state["_solutions"], strict=True)
        state["_solutions"] = *PerProblem.of(alphas), np.array(bounds)
    return state


def _known_report(report: MercerReport | DeferredReport) -> MercerReport | None:
    if isinstance(report, MercerReport):
        return report
    due = report.known or len(report.rows) <= CHECKED_ROWS
    return report.report if due or "report" in vars(report) else None


def _report(state: Any, expansion: Expansion) -> MercerReport | DeferredReport:
    if state is None:
        return check_on_support(expansion)
    if isinstance(state, MercerReport | DeferredReport):
        return state
    report = object.__new__(MercerReport)
    report.__setstate__(state)
    return report
