"""What a pickle or a skops file holds of an estimator: plain data, and no spare training row."""

from dataclasses import fields
from typing import Any, SupportsIndex

import numpy as np
from sklearn.base import BaseEstimator

from kernreg._base.samples import count, take
from kernreg._mercer.deferred import DeferredReport
from kernreg._mercer.report import MercerReport, Verdict
from kernreg._mercer.source import SAMPLE_ROWS
from kernreg._plugins import registry
from kernreg._plugins.by_name import packed, unpacked
from kernreg._qp.certificate import Certificate
from kernreg._svm.expansion import Expansion

# Over all class pairs. A Mercer check of so few takes milliseconds, so it is made on the spot.
CHECKED_ROWS = 300
_PARTS = ("kernel", "solver")
_LEFT_OUT = {
    *("kernel_", "support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"),
    *("_expansion", "_status", "_watch"),
}


class Pickled(BaseEstimator):  # type: ignore[misc]
    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        make, arguments, state, *rest = super().__reduce_ex__(protocol)
        # An unfitted estimator may be on its way to a worker that has not seen our notebook.
        if not self.__sklearn_is_fitted__() and (carried := registry.export_local()):
            state = state | {"_registered": carried}
        return make, arguments, state, *rest

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key not in _LEFT_OUT}
        state |= {key: packed(state[key]) for key in _PARTS if key in state}
        if not self.__sklearn_is_fitted__():
            return state
        decision = {field.name: getattr(self._expansion, field.name) for field in fields(Expansion)}
        report = self._mercer and _known_report(self._mercer)
        return state | {
            "_decision": packed(decision),
            "_mercer": report and report.__getstate__(),
            "certificate_": self.certificate_ and vars(self.certificate_),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state | {key: unpacked(state[key]) for key in _PARTS if key in state}
        pid, carried = state.pop("_registered", (None, None))
        if type(carried) is dict:  # It is code. A skops file cannot spell a dict with such keys.
            registry.inherit(pid, carried)
            state["kernel"] = registry.name_as_sent("kernel", state["kernel"], carried)
        expansion = None
        if "_expansion" in state:  # The first release stored the object.
            old = state.pop("_expansion")
            if "_solutions" in state:
                alphas, bounds = zip(*state["_solutions"], strict=True)
                edges = np.cumsum([0, *map(len, alphas)])
                state["_solutions"] = np.concatenate(alphas), edges, np.array(bounds)
            expansion = Expansion(*(getattr(old, field.name) for field in fields(Expansion)))
        elif "_decision" in state:
            expansion = Expansion(**unpacked(state.pop("_decision")))
            if state["certificate_"]:  # A converted model has neither.
                state["_mercer"] = _report(state["_mercer"], expansion)
                state["certificate_"] = Certificate(**state["certificate_"])
        super().__setstate__(state)
        if expansion:
            self._install(expansion)


def check_on_support(expansion: Expansion) -> MercerReport | DeferredReport:
    """The Mercer check of a model whose other training rows are gone."""
    if not (size := count(expansion.vectors)):
        return MercerReport(Verdict.PSD, exhaustive=False)
    rows = np.arange(0, size, -(-size // SAMPLE_ROWS))
    sample = expansion.vectors if len(rows) == size else take(expansion.vectors, rows)
    return DeferredReport(
        expansion.kernel, sample, np.r_[np.arange(len(rows)), -1], np.array([0, len(rows) + 1])
    )


def _known_report(report: MercerReport | DeferredReport) -> MercerReport | None:
    if isinstance(report, MercerReport):
        return report
    due = report.known or len(report.rows) <= CHECKED_ROWS
    return report.report if due or "report" in vars(report) else None


def _report(state: dict[str, Any] | None, expansion: Expansion) -> MercerReport | DeferredReport:
    if state is None:
        return check_on_support(expansion)
    report = object.__new__(MercerReport)
    report.__setstate__(state)
    return report
