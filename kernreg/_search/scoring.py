"""Scoring a fold. The commonest scores skip scikit-learn's checks, which outlast a small fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline

from kernreg._base import foreign
from kernreg._base.samples import Array
from kernreg._held_out.job import FittedFold, Needs, View
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.wrappers import unwrap

# Each returns None in the cases for which scikit-learn has a rule or a warning of its own.
Metric = Callable[[Array, Array], Any]


def _accuracy(truth: Array, predicted: Array) -> Any:
    return np.count_nonzero(truth == predicted) / len(truth)


def _balanced_accuracy(truth: Array, predicted: Array) -> Any:
    classes, codes = np.unique(truth, return_inverse=True)
    if len(classes) < 2 or not np.isin(predicted, classes).all():
        return None
    return np.mean(np.bincount(codes, truth == predicted) / np.bincount(codes))


def _r2(truth: Array, predicted: Array) -> Any:
    spread = np.sum((truth - truth.mean()) ** 2)
    return 1 - np.sum((truth - predicted) ** 2) / spread if spread > 0 else None


OF_LABELS: dict[str | None, Metric] = {
    None: _accuracy,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
}
OF_NUMBERS: dict[str | None, Metric] = {
    None: _r2,
    "r2": _r2,
    "neg_mean_squared_error": lambda truth, predicted: -np.mean((truth - predicted) ** 2),
    "neg_mean_absolute_error": lambda truth, predicted: -np.mean(np.abs(truth - predicted)),
}


@dataclass(frozen=True, eq=False)
class Scoring:
    """Called with a fitted fold, it gives the score of the held-out rows."""

    scoring: Any  # As the user gave it.
    scorers: Any  # As scikit-learn has read it.
    params: dict[str, Any]  # Routed to the scorers, for all rows.
    error_score: Any

    def __call__(self, fold: FittedFold) -> Any:
        return self.of(fold, held_out=True)

    def of(self, fold: FittedFold, held_out: bool) -> Any:
        view, split = fold.view(held_out), fold.split
        if not self.params and (score := self._directly(view)) is not None:
            return float(score)
        rows = split.test if held_out else split.train
        given = foreign.check_method_params(range(split.n_rows), self.params, rows)
        return foreign.score(*view, self.scorers, given, self.error_score)

    @property
    def needs(self) -> Needs:
        """scikit-learn's own scorers only ask for the rows' predictions."""
        if isinstance(self.scoring, str | None):
            return "labels" if self.scoring in OF_LABELS else "values"
        if not isinstance(self.scoring, dict | list | tuple | set):
            return "models"
        each = self.scoring.values() if isinstance(self.scoring, dict) else self.scoring
        return "values" if all(isinstance(name, str | None) for name in each) else "models"

    def _directly(self, view: View) -> Any:
        svm = unwrap(view.estimator).svm
        if not (isinstance(self.scoring, str | None) and isinstance(svm, KernelMachine)):
            return None
        is_classifier = isinstance(svm, ClassifierMixin)
        metric = (OF_LABELS if is_classifier else OF_NUMBERS).get(self.scoring)
        usual = (ClassifierMixin if is_classifier else RegressorMixin).score
        if metric is None or (self.scoring is None and not _scores_by(view.estimator, usual)):
            return None
        truth = np.asarray(view.y)
        if truth.ndim != 1 or not len(truth) or not _are_plain(truth, is_classifier):
            return None
        try:
            predicted = view.estimator.predict(view.X)
        except Exception:  # The scorer meets it again, and follows `error_score`.
            return None
        if np.shape(predicted) != truth.shape or not _are_plain(predicted, is_classifier):
            return None
        return metric(truth if is_classifier else truth.astype(float), predicted)


def _scores_by(estimator: Any, method: Any) -> bool:
    """Whether its `score` is this method, or a plain pipeline's call of it."""
    while type(estimator) is Pipeline:
        estimator = estimator.steps[-1][1]
    return getattr(type(estimator), "score", None) is method


def _are_plain(values: Array, are_labels: bool) -> bool:
    if values.dtype.kind == "f":
        whole = not are_labels or (values == values.round()).all()
        return bool(np.isfinite(values).all() and whole)
    if values.dtype == object:
        return are_labels and all(type(value) is str for value in values)
    return values.dtype.kind in ("biuU" if are_labels else "iu")
