"""The same fit with several backends, side by side."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_regressor

from kernreg._base.errors import BrokenPluginError, InputError, SolverError
from kernreg._base.samples import Array, Samples
from kernreg._compare.reference import Libsvm
from kernreg._compare.timed_fit import (
    Solvers,
    Trial,
    final_step,
    labelled,
    run_trial,
    unused_label,
    warning_once,
)
from kernreg._mercer.report import MercerReport
from kernreg._svm.arguments import choose_kernel
from kernreg._svm.classifiers import KernelClassifier

# The default tolerances, as multiples of the estimator's tol.
OBJECTIVE_TOLS = 10
DECISION_TOLS = 50
PATIENCE = 10.0  # Seconds. A longer fit is not repeated for the sake of its imports.

_COLUMNS = {
    "time": ("time (s)", ".3f"),
    "n_iter": ("iterations", ","),
    "objective": ("objective", ".9g"),
    "kkt_gap": ("KKT gap", ".1e"),
    "n_support": ("support", ","),
    "decision_difference": ("decision diff", ".1e"),
    "largest_set": ("working set", ","),
}


@dataclass(frozen=True, kw_only=True)
class Row:
    """What one backend did. If it failed, `error` says why and the numbers are None.

    Attributes
    ----------
    solver : str
        The backend's name, with any settings that differ from its defaults.
    time : float or None
        Seconds for the whole fit, without imports and compilation.
    n_iter : int or None
        The backend's own iterations, summed over class pairs.
    objective : float or None
        The dual objective, from the certificate.
    kkt_gap : float or None
        The largest violation of the optimality conditions, from the certificate.
    n_support : int or None
        The number of support vectors.
    objective_difference : float or None
        The largest relative difference of the objective from any backend that converged.
    decision_difference : float or None
        The same, absolute, for the decision values of the training rows.
    converged : bool
        Whether the certificate accepts the answer.
    error : str or None
        Why the backend failed.
    largest_set : int or None
        The size that its working sets reached; None if it was handed each problem whole.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> row = kernreg.compare(kernreg.SVC(), X, y, ["smo"]).rows[0]
    >>> row.solver, row.converged, row.error
    ('smo', True, None)
    """

    solver: str
    time: float | None = None
    n_iter: int | None = None
    objective: float | None = None
    kkt_gap: float | None = None
    n_support: int | None = None
    objective_difference: float | None = None
    decision_difference: float | None = None
    converged: bool = False
    error: str | None = None
    largest_set: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A row for each backend, and the tolerances that they were held to. It prints as a table.

    Attributes
    ----------
    rows : tuple of Row
        What each backend did, in the order in which they were named.
    objective_rtol : float
        How far objectives may differ, relative to their size.
    decision_atol : float
        How far decision values may differ.
    agree : bool
        Whether every backend converged, to objectives and decision values within tolerance.
    faults : list of str
        Each reason why they do not agree.
    mercer : MercerReport or None
        The Mercer report of the fits; None if every backend failed.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> comparison = kernreg.compare(kernreg.SVC(), X, y, ["smo", "osqp"])
    >>> comparison.faults
    []
    >>> comparison.to_frame().solver.tolist()
    ['smo', 'osqp']
    """

    rows: tuple[Row, ...]
    objective_rtol: float
    decision_atol: float
    _model: Any = field(default=None)
    _reference: str | None = None  # The label of LIBSVM's row.

    @property
    def agree(self) -> bool:
        """Whether every backend converged, to objectives and decision values within tolerance."""
        return not self.faults

    @property
    def faults(self) -> list[str]:
        """Each reason why the backends do not agree, as a sentence."""
        faults = [
            f"{row.solver} failed: {row.error}" if row.error else f"{row.solver} did not converge."
            for row in self.rows
            if not (row.converged or self._excused(row))
        ]
        for what, name, limit in (
            ("Objectives", "objective_difference", "objective_rtol"),
            ("Decision values", "decision_difference", "decision_atol"),
        ):
            worst = np.max([0.0, *(getattr(row, name) for row in self.rows if row.converged)])
            if not worst <= getattr(self, limit):
                faults.append(
                    f"{what} differ by {worst:.3g}, above {limit}={getattr(self, limit):g}."
                )
        return faults

    def _excused(self, row: Row) -> bool:
        """LIBSVM keeps its matrix in single precision, so it may be right and still miss `tol`."""
        return (
            row.solver == self._reference
            and any(other.converged for other in self.rows)
            and row.objective_difference is not None
            and row.objective_difference <= self.objective_rtol
            and row.decision_difference is not None
            and row.decision_difference <= self.decision_atol
        )

    @property
    def mercer(self) -> MercerReport | None:
        """The Mercer report of the fits; None if every backend failed."""
        return None if self._model is None else self._model.mercer_

    def to_frame(self) -> pd.DataFrame:
        """Return the rows as a pandas DataFrame."""
        return pd.DataFrame([asdict(row) for row in self.rows])

    def __repr__(self) -> str:
        table = backend_table(self.rows)
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in table
        ]
        verdict = (
            f"The backends agree: objectives within {self.objective_rtol:g} (relative), "
            f"decision values within {self.decision_atol:g}."
            if self.agree
            else "The backends do not agree."
        )
        notes = [
            f"{row.solver} is within these tolerances, but its KKT gap is above tol."
            for row in self.rows
            if not row.converged and self._excused(row)
        ]
        return "\n".join([*lines, verdict, *self.faults, *notes])


def backend_table(rows: Sequence[Row], without: Sequence[str] = ()) -> list[list[str]]:
    """The first row is the header."""
    shown = [name for name in _COLUMNS if name not in without]

    def cell(row: Row, name: str) -> str:
        value = getattr(row, name)
        return "-" if row.error else "whole" if value is None else format(value, _COLUMNS[name][1])

    header = ["solver", *(_COLUMNS[name][0] for name in shown)]
    return [header, *([row.solver, *(cell(row, name) for name in shown)] for row in rows)]


def compare(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike | None = None,
    solvers: Solvers = None,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    objective_rtol: float | None = None,
    decision_atol: float | None = None,
    reference: bool = False,
) -> Comparison:
    """Fit a copy of `estimator` with each backend, and say whether they agree.

    A backend that fails gets a row that says why. Bad data or arguments raise, as in `fit`.

    Parameters
    ----------
    estimator : estimator
        Any `KernelMachine`, alone or inside a `Pipeline` (imbalanced-learn's too) or a
        `TransformedTargetRegressor`. It is left as it is.
    X : array-like, sparse matrix or sequence of samples
        The training samples, as for `fit`.
    y : array-like of shape (n_samples,), default=None
        Labels or targets; None for an outlier detector.
    solvers : list of str or Solver, default=None
        The backends, as names or configured instances. By default, all that are installed.
    sample_weight : array-like of shape (n_samples,), default=None
        In a pipeline, the weights go to the SVM alone.
    groups : array-like of shape (n_samples,), default=None
        Likewise, for a machine that reads them.
    objective_rtol : float, default=None
        How far objectives may differ, relative to their size. By default, 10 times `tol`.
    decision_atol : float, default=None
        How far decision values on X may differ. By default, 50 times `tol`.
    reference : bool, default=False
        Whether to add a row "libsvm": LIBSVM through scikit-learn, trained on the same matrix and
        judged by the same certificate. If the dual is none of LIBSVM's five, the row says so.

    Returns
    -------
    Comparison
        A row for each backend, and the verdict. It prints as a table.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> kernreg.compare(kernreg.SVC(C=10), X, y, ["smo", "osqp"]).agree
    True
    """
    for name, value in {"objective_rtol": objective_rtol, "decision_atol": decision_atol}.items():
        if value is not None and not (isinstance(value, Real) and value >= 0):
            raise InputError(f"{name} must be None or a number from 0 up, not {value!r}.")
    if not isinstance(reference, bool | np.bool_):
        raise InputError(f"reference must be True or False, not {reference!r}.")
    backends, libsvm = labelled(solvers), None
    with warning_once():
        svm, X, y = final_step(estimator, X, y)
        choose_kernel(svm, quiet=True)  # A broken kernel is no backend's fault.
        if isinstance(svm, KernelClassifier):  # Votes jump where a pair's value crosses 0.
            svm = clone(svm).set_params(decision_function_shape="ovo")
        # A subclass's own fit may take no groups.
        data = (X, y, sample_weight) if groups is None else (X, y, sample_weight, groups)
        trials = {
            label: run_trial(svm, solver, data, PATIENCE) for label, solver in backends.items()
        }
        errors = [trial.error for trial in trials.values() if trial.error is not None]
        if len(errors) == len(trials):
            for error in errors:
                if not isinstance(error, SolverError | BrokenPluginError):
                    raise error
        if reference:
            libsvm = unused_label(Libsvm.name, trials)
            whole = clone(svm).set_params(working_set=None)
            solver = Libsvm(is_regressor(svm), svm.shrinking, svm.cache_size)
            trials[libsvm] = run_trial(whole, solver, data, PATIENCE)
    models = [trial.model for trial in trials.values() if trial.error is None]
    return Comparison(
        _rows(trials, X),
        OBJECTIVE_TOLS * svm.tol if objective_rtol is None else objective_rtol,
        DECISION_TOLS * svm.tol if decision_atol is None else decision_atol,
        models[0] if models else None,
        libsvm,
    )


def _rows(trials: dict[str, Trial], X: Any) -> tuple[Row, ...]:
    models = {label: trial.model for label, trial in trials.items() if trial.error is None}
    values = {label: decision_values(model, X) for label, model in models.items()}
    references = [label for label in models if models[label].certificate_.converged] or list(models)
    rows = []
    for label, trial in trials.items():
        measures = trial.measures
        if label in models:
            measures["objective_difference"] = max(
                _objective_difference(models[label], models[other]) for other in references
            )
            measures["decision_difference"] = max(
                float(np.abs(values[label] - values[other]).max()) for other in references
            )
        rows.append(Row(solver=label, **measures))
    return tuple(rows)


def decision_values(model: Any, X: Any) -> Array:
    return np.asarray(getattr(model, "decision_function", model.predict)(X))


def _objective_difference(one: Any, other: Any) -> float:
    """Relative to the larger one; near 0, to tol * sum(alpha), which is all that tol resolves."""
    a, b = one.certificate_.objective, other.certificate_.objective
    resolution = one.tol * max(float(np.hstack(model.alpha_).sum()) for model in (one, other))
    return float(abs(a - b) / (max(abs(a), abs(b), resolution) or math.inf))
