"""Classification: one problem for each pair of classes, and a vote."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from kernreg._base.errors import InputError, as_input_error
from kernreg._base.samples import Array
from kernreg._svm.dataset import Dataset
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.fitting import Outcome
from kernreg._svm.formulations import Formulation, c_classification, nu_classification


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVC(ClassifierMixin, BaseSVM):  # type: ignore[misc]
    probability: bool = False
    class_weight: dict[Any, float] | str | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False

    def decision_function(self, X: Any) -> Array:
        """Return decision values in scikit-learn's layout and signs.

        With two classes, a vector that is positive for `classes_[1]`. With more, a column for
        each class ("ovr"), or for each pair i < j ("ovo"), where positive means class i.
        """

        def finish(values: Array) -> Array:
            if len(self.classes_) == 2:
                return values[:, 0]
            return self._votes(values, True) if self.decision_function_shape == "ovr" else values

        return self._decide(X, finish)

    def predict(self, X: Any) -> Array:
        """Return the class that wins the most pairs."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")

        def finish(values: Array) -> Array:
            if len(self.classes_) == 2:
                return (values[:, 0] > 0).astype(np.intp)
            return self._votes(values, self.break_ties).argmax(axis=1)  # type: ignore[no-any-return]

        winners = self._decide(X, finish)
        return self.classes_[winners]

    def _votes(self, values: Array, with_confidence: bool) -> Array:
        k = len(self.classes_)
        votes, confidence = np.zeros((2, k, len(values)))
        pairs = values.T
        for i in range(k - 1):
            own, pairs = pairs[: k - 1 - i], pairs[k - 1 - i :]
            wins = own > 0
            votes[i] += wins.sum(axis=0)
            votes[i + 1 :] += ~wins
            if with_confidence:
                confidence[i] += own.sum(axis=0)
                confidence[i + 1 :] -= own
        # Squashed into (-1/3, 1/3), confidence orders ties and never outweighs a vote.
        return (votes + confidence / (3 * (np.abs(confidence) + 1))).T  # type: ignore[no-any-return]

    def _pair(self, rows: Array, signs: Array, weights: Array) -> Formulation:
        raise NotImplementedError

    def _read_target(self, y: Array) -> Array:
        if y.dtype.kind not in "biuU":  # Those are labels whatever they hold.
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        return y

    def _formulate(self, data: Dataset) -> list[Formulation]:
        if self.probability not in (False, "deprecated"):
            raise InputError(
                "probability=True is not supported, and scikit-learn has deprecated it. "
                "Use sklearn.calibration.CalibratedClassifierCV(model, ensemble=False)."
            )
        self.classes_, labels = data.classes
        if len(self.classes_) < 2:
            raise InputError(
                "The number of classes has to be greater than one; got 1 class"
                f"{' with a positive weight' if len(data.rows) < data.total else ''}."
            )
        self.class_weight_ = self._weigh_classes(data)
        weights = data.weights * self.class_weight_[labels]
        members = [np.flatnonzero(labels == label) for label in range(len(self.classes_))]
        formulations = []
        for i, j in combinations(range(len(members)), 2):
            rows = np.sort(np.concatenate([members[i], members[j]]))
            formulations.append(
                self._pair(rows, np.where(labels[rows] == j, 1.0, -1.0), weights[rows])
            )
        return formulations

    def _weigh_classes(self, data: Dataset) -> Array:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        given = self.class_weight
        if not isinstance(given, str) and len(data.rows) < data.total:
            given = {label: given.get(label, 1.0) for label in self.classes_.tolist()}
        with as_input_error():
            weights: Array = compute_class_weight(given, classes=self.classes_, y=data.y)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise InputError(
                f"Each class weight must be a finite number above 0, not {self.class_weight}. "
                "To leave a class out, drop its rows or give them a sample_weight of 0."
            )
        return weights

    def _arrange(
        self, data: Dataset, formulations: Sequence[Formulation], outcomes: Sequence[Outcome]
    ) -> tuple[Array, Array, Array, Array]:
        k = len(self.classes_)
        # A pair's own positive class is j. With several classes, scikit-learn's is i.
        sign = 1.0 if k == 2 else -1.0
        coefficients = np.zeros((k - 1, len(data.y)))
        for (i, j), pair, outcome in zip(
            combinations(range(k), 2), formulations, outcomes, strict=True
        ):
            coefficients[np.where(pair.signs > 0, i, j - 1), pair.rows] = (
                sign * outcome.coefficients
            )
        used = np.flatnonzero(coefficients.any(axis=0))
        labels = data.classes[1][used]
        support = used[np.argsort(labels, kind="stable")]
        intercepts = sign * np.array([outcome.intercept for outcome in outcomes])
        chosen = np.ascontiguousarray(coefficients[:, support]) + 0.0
        return support, np.bincount(labels, minlength=k), chosen, intercepts

    def _describe(
        self, data: Dataset, formulations: Sequence[Formulation], outcomes: Sequence[Outcome]
    ) -> None:
        self.n_iter_ = np.array([outcome.n_iter for outcome in outcomes])
        margins, slacks, self.primal_objective_ = [], [], 0.0
        for pair, outcome in zip(formulations, outcomes, strict=True):
            norm = outcome.squared_norm
            margins.append(2 / math.sqrt(norm) if norm > 0 else math.inf if norm == 0 else math.nan)
            slacks.append(np.maximum(1 - pair.signs * outcome.fitted_values, 0))
            self.primal_objective_ += _primal_objective(pair, outcome, slacks[-1])
        binary = len(outcomes) == 1
        self.margin_ = margins[0] if binary else np.array(margins)
        self.slacks_ = data.widened(slacks[0]) if binary else slacks


def _primal_objective(pair: Formulation, outcome: Outcome, slacks: Array) -> float:
    """|w|^2 / 2 + C sum(slacks); for the others, the dual value plus the duality gap."""
    certificate, soft = outcome.certificate, np.isfinite(pair.upper)
    if certificate.duality_gap is not None and (pair.per_margin or not soft.all()):
        return certificate.objective + certificate.duality_gap
    if pair.per_margin:
        return math.nan
    return outcome.squared_norm / 2 + float(np.sum(pair.upper[soft] * slacks[soft]))


@dataclass(kw_only=True, repr=False, eq=False)
class SVC(BaseSVC):
    """C-support vector classification, with scikit-learn's arguments and attributes.

    It maximises `sum(a) - a'Qa/2` subject to `0 <= a <= C` and `y'a = 0`, for each pair of
    classes. `C=inf` is a hard margin. The manual's page on estimators lists all arguments.
    """

    C: float = 1.0

    def _pair(self, rows: Array, signs: Array, weights: Array) -> Formulation:
        return c_classification(rows, signs, weights, self.C)


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(BaseSVC):
    """Nu-support vector classification, with scikit-learn's arguments and attributes.

    `nu` bounds the share of margin errors from above, and of support vectors from below.
    """

    nu: float = 0.5

    def _pair(self, rows: Array, signs: Array, weights: Array) -> Formulation:
        return nu_classification(rows, signs, weights, self.nu)
