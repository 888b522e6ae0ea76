"""Classification: one problem for each pair of classes, and a vote."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from kernreg._base.errors import InputError, as_input_error
from kernreg._base.samples import Array, Samples
from kernreg._qp.batch import Batch
from kernreg._svm.dataset import Dataset
from kernreg._svm.docstrings import documented
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.formulations import c_classification, class_pairs, nu_classification
from kernreg._svm.solved import Solved


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVC(ClassifierMixin, BaseSVM):  # type: ignore[misc]
    probability: bool = False
    class_weight: dict[Hashable, float] | Literal["balanced"] | None = None
    decision_function_shape: Literal["ovr", "ovo"] = "ovr"
    break_ties: bool = False

    def decision_function(self, X: Samples) -> Array:
        """Return decision values in scikit-learn's layout and signs.

        With two classes, a vector that is positive for `classes_[1]`. With more, a column for
        each class ("ovr"), or for each pair i < j ("ovo"), where positive means class i.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return self._decide(X, self._decisions)

    def predict(self, X: Samples) -> Array:
        """Return the class that wins the most pairs.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return self._decide(X, self._predictions)

    @cached_property
    def slacks_(self) -> Array | list[Array]:
        """Each row's hinge loss; with several classes, a list with an array for each pair."""
        return np.split(self._slacks, self._solutions[1][1:-1])

    def _decisions(self, values: Array) -> Array:
        if len(self.classes_) == 2:
            return values[:, 0]
        return self._votes(values, True) if self.decision_function_shape == "ovr" else values

    def _predictions(self, values: Array) -> Array:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if len(self.classes_) == 2:
            return self.classes_[(values[:, 0] > 0).astype(np.intp)]
        return self.classes_[self._votes(values, self.break_ties).argmax(axis=1)]  # type: ignore[no-any-return]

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

    def _pairs(self, labels: Array, weights: Array) -> Batch:
        raise NotImplementedError

    def _read_target(self, y: Array) -> Array:
        if y.dtype.kind not in "biuU":  # Those are labels whatever they hold.
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        return y

    def _formulate(self, data: Dataset) -> Batch:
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
        return self._pairs(labels, data.weights * self.class_weight_[labels])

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
        self, data: Dataset, batch: Batch, coefficients: Array, intercepts: Array
    ) -> tuple[Array, Array, Array, Array]:
        k, labels = len(self.classes_), data.classes[1]
        # A pair's own positive class is j. With several classes, scikit-learn's is i.
        sign, (i, j) = 1.0 if k == 2 else -1.0, class_pairs(k)
        table = np.zeros((len(labels), k - 1))
        places = np.where(batch.signs > 0, batch.repeat(i), batch.repeat(j - 1))
        table[batch.rows, places] = sign * coefficients + 0.0
        used = np.flatnonzero(table.any(axis=1))
        support = used[labels[used].argsort(kind="stable")]
        sizes = np.bincount(labels[used], minlength=k)
        return support, sizes, np.ascontiguousarray(table[support].T), sign * intercepts

    def _describe(
        self, data: Dataset, batch: Batch, solved: Solved, intercepts: Array, scales: Array
    ) -> None:
        values = (solved.sums + batch.repeat(intercepts)) * batch.repeat(scales)
        norms = scales**2 * batch.reduce(np.add, batch.signs * solved.alpha * solved.sums)
        with np.errstate(divide="ignore", invalid="ignore"):
            margins = 2 / np.sqrt(norms + 0.0)
        self.n_iter_, self._slacks = solved.n_iter, np.maximum(1 - batch.signs * values, 0)
        self.primal_objective_ = _primal_objective(batch, solved, norms, self._slacks)
        self.margin_ = float(margins[0]) if len(batch) == 1 else margins
        self.__dict__.pop("slacks_", None)
        if len(batch) == 1:
            self.slacks_ = data.widened(self._slacks)


def _primal_objective(batch: Batch, solved: Solved, norms: Array, slacks: Array) -> float:
    """|w|^2 / 2 + C sum(slacks); for the others, the dual value plus the duality gap."""
    soft = np.isfinite(batch.upper)
    if batch.per_margin or not soft.all():
        from_dual = float(np.sum(solved.objective + solved.duality_gap))
        if batch.per_margin or not math.isnan(from_dual):
            return from_dual
    return float(norms.sum() / 2 + np.sum(batch.upper[soft] * slacks[soft]))


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class SVC(BaseSVC):
    """C-support vector classification, with scikit-learn's arguments and attributes.

    For each pair of classes it maximises `sum(a) - a'Qa/2` subject to `0 <= a <= C` and
    `y'a = 0`, where `Q[i, j] = y[i] y[j] k(x[i], x[j])`. The pairs then vote.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error. `inf` is a hard margin.
    {parameters}
    {classifier_parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from kernreg import SVC
    >>> model = SVC(C=10).fit([[-1, -1], [-2, -1], [1, 1], [2, 1]], ["a", "a", "b", "b"])
    >>> model.predict([[-0.8, -1]]).tolist(), model.certificate_.converged
    (['a'], True)
    """

    __module__ = "kernreg"
    C: float = 1.0

    def _pairs(self, labels: Array, weights: Array) -> Batch:
        return c_classification(labels, weights, self.C)


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(BaseSVC):
    """Nu-support vector classification, with scikit-learn's arguments and attributes.

    As `SVC`, but the trade-off is set by a share of the rows instead of a cost.

    Parameters
    ----------
    nu : float, default=0.5
        Bounds the share of margin errors from above, and of support vectors from below.
    {parameters}
    {classifier_parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from kernreg import NuSVC
    >>> model = NuSVC().fit([[-1, -1], [-2, -1], [1, 1], [2, 1]], ["a", "a", "b", "b"])
    >>> model.predict([[-0.8, -1]]).tolist()
    ['a']
    """

    __module__ = "kernreg"
    nu: float = 0.5

    def _pairs(self, labels: Array, weights: Array) -> Batch:
        return nu_classification(labels, weights, self.nu)
