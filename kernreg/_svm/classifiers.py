"""Classification: one problem for each pair of classes, and a vote."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from kernreg._base.errors import InputError, as_input_error
from kernreg._base.samples import Array, Samples, spans
from kernreg._driver.fitting import Fit
from kernreg._driver.solved import Solved
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.source import Source
from kernreg._qp.batch import Batch
from kernreg._svm.cross_fitting import deal, values_in_own_pairs, without_each_fold
from kernreg._svm.dataset import Dataset
from kernreg._svm.docstrings import documented
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.expansion import Expansion
from kernreg._svm.formulations import (
    c_classification,
    class_pairs,
    intercepts_and_scales,
    nu_classification,
)
from kernreg._svm.pair_loops import add_votes, fill_table, find_support, measure_margins
from kernreg._svm.probability import fit_sigmoids, probabilities


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVC(ClassifierMixin, BaseSVM):  # type: ignore[misc]
    probability: bool = False
    class_weight: dict[Hashable, float] | Literal["balanced"] | None = None
    decision_function_shape: Literal["ovr", "ovo"] = "ovr"
    break_ties: bool = False

    _sigmoids = cast(Array | None, None)  # The rows A and B, if the model has probabilities.
    _libsvm_order = cast(
        Array | None, None
    )  # Of the classes, if the model was read from LIBSVM's file.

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
        self._require_one_way_to_vote()
        return self._decide(X, self._predictions)

    def _require_one_way_to_vote(self) -> None:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")

    @property
    def _calibrates(self) -> bool:
        return self.probability not in (False, "deprecated")  # That is scikit-learn's default.

    def _asks_for_probabilities(self) -> bool:
        if not self._calibrates:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_asks_for_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Samples) -> Array:
        """Return a probability for each of `classes_`. It needs `probability=True`.

        Near a boundary, the likeliest class may differ from the one that `predict` gives.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return self._decide(X, self._probabilities)

    @available_if(_asks_for_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Samples) -> Array:
        """Return the logarithms of `predict_proba`, which are all finite.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return np.log(self._decide(X, self._probabilities))

    @property
    def probA_(self) -> Array:
        """The slope of each pair's sigmoid; empty without `probability=True`."""
        check_is_fitted(self)
        return np.empty(0) if self._sigmoids is None else self._sigmoids[0]

    @property
    def probB_(self) -> Array:
        """The offset of each pair's sigmoid; empty without `probability=True`."""
        check_is_fitted(self)
        return np.empty(0) if self._sigmoids is None else self._sigmoids[1]

    @cached_property
    def slacks_(self) -> Array | list[Array]:
        """Each row's hinge loss; with several classes, a list with an array for each pair."""
        return np.split(self._slacks, self._solutions[1][1:-1])

    def _decisions(self, values: Array) -> Array:
        if len(self.classes_) == 2:
            return values[:, 0]
        return self._votes(values, True) if self.decision_function_shape == "ovr" else values

    def _predictions(self, values: Array) -> Array:
        self._require_one_way_to_vote()  # A search comes here without `predict`.
        if len(self.classes_) == 2:
            return self.classes_[(values[:, 0] > 0).astype(np.intp)]
        votes = self._votes(values, self.break_ties)
        if (order := self._libsvm_order) is not None:  # Of equal classes, the first there wins.
            return self.classes_[order[votes[:, order].argmax(axis=1)]]  # type: ignore[no-any-return]
        return self.classes_[votes.argmax(axis=1)]  # type: ignore[no-any-return]

    def _probabilities(self, values: Array) -> Array:
        if self._sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        k = len(self.classes_)
        return probabilities(-values if k == 2 else values, self._sigmoids, k, self._libsvm_order)

    def _votes(self, values: Array, with_confidence: bool) -> Array:
        k, n = len(self.classes_), len(values)
        votes, confidence = np.zeros((k, n)), np.zeros((k, n if with_confidence else 0))
        add_votes(np.ascontiguousarray(values.T), votes, confidence)
        if not with_confidence:
            return votes.T
        # Squashed into (-1/3, 1/3), confidence orders ties and never outweighs a vote.
        return (votes + confidence / (3 * (np.abs(confidence) + 1))).T  # type: ignore[no-any-return]

    def _pairs(self, labels: Array, weights: Array) -> Batch:
        raise NotImplementedError

    def _read_target(self, y: Array) -> Array:
        whole = y.dtype.kind == "f" and (np.abs(y) < 2**15).all() and (y == y.round()).all()
        if not whole and y.dtype.kind not in "biuU":  # Those are labels whatever they hold.
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        return y

    def _formulate(self, data: Dataset) -> Batch:
        self.classes_, labels = data.classes
        if len(self.classes_) < 2:
            weighted = (
                " with a positive weight. Invalid input - all samples with positive weights "
                "belong to the same class"
            )
            raise InputError(
                "The number of classes has to be greater than one; got 1 class"
                f"{weighted if len(data.rows) < data.total else ''}."
            )
        self.class_weight_ = self._weigh_classes(data)
        return self._pairs(labels, data.weights * self.class_weight_[labels])

    def _weigh_classes(self, data: Dataset) -> Array:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        with as_input_error():
            if isinstance(self.class_weight, str):
                totals = np.bincount(data.classes[1], data.weights)
                weights: Array = totals.mean() / totals
            else:  # A key may name a class whose rows all have weight 0.
                labels = np.unique(data.all_y)
                weights = compute_class_weight(
                    dict(self.class_weight), classes=labels, y=data.all_y
                )
                weights = weights[labels.searchsorted(self.classes_)]
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise InputError(
                f"Each class weight must be a finite number above 0, not {self.class_weight}. "
                "To leave a class out, drop its rows or give them a sample_weight of 0."
            )
        return weights

    def _source(self, kernel: Kernel, data: Dataset, threads: int) -> Source:
        source = super()._source(kernel, data, threads)
        if self._calibrates and self.rank is None and not source.kernel._proven:
            source.hold(self.cache_size * 2**20, centre=True)  # The fit and its folds check it.
        return source

    def _calibrate(self, data: Dataset, fit: Fit, solved: Solved) -> list[Warning]:
        self._sigmoids = self._libsvm_order = None
        if not self._calibrates:
            return []
        batch, labels = fit.batch, data.classes[1]
        folds = deal(labels, fit.plan.seed)
        crossed = without_each_fold(fit, solved, labels, folds)
        answers = crossed.solve()
        by_row = self._held_out_values(data, crossed, answers, folds)
        values = by_row[batch.rows, _opponents(batch, len(self.classes_))]
        weights = data.weights[batch.rows]
        self._sigmoids = fit_sigmoids(values, batch.signs < 0, weights, batch.edges)
        if not solved.converged.all():
            return []  # The fit's own warning says what to do.
        behind = "The model is certified, but not the folds behind its probabilities. "
        return [] if answers.converged.all() else [self._not_converged(answers, behind)]

    def _held_out_values(self, data: Dataset, fit: Fit, solved: Solved, folds: Array) -> Array:
        """Each row's value against each other class. In a pair, positive means the first class."""
        batch, source, labels = fit.batch, fit.shared.source, data.classes[1]
        k, pairs = len(self.classes_), len(self._expansion.intercepts)
        intercepts, scales = intercepts_and_scales(batch, solved)
        coefficients = solved.coefficients * batch.repeat(scales)
        intercepts = (intercepts + solved.additions) * scales
        found = np.empty((len(labels), k - 1))
        for fold, own in enumerate(spans(len(batch), pairs)):
            variables = batch.spanned(own)
            parts = self._arrange(data, batch.part(own), coefficients[variables], intercepts[own])
            model, held = Expansion(source.kernel, [], *parts), np.flatnonzero(folds == fold)
            found[held] = values_in_own_pairs(model, source.gram, held, labels)
        return -found if k == 2 else found

    def _arrange(
        self, data: Dataset, batch: Batch, coefficients: Array, intercepts: Array
    ) -> tuple[Array, Array, Array, Array]:
        k, labels = len(self.classes_), data.classes[1]
        sizes, columns = np.zeros(k, np.int32), np.empty(len(labels), np.intp)
        support = find_support(batch.rows, coefficients, labels, sizes)
        columns[support], table = np.arange(len(support)), np.zeros((k - 1, len(support)))
        fill_table(batch.edges, batch.rows, batch.signs, coefficients, columns, table)
        # A pair's own positive class is j. With several classes, scikit-learn's is i.
        return support, sizes, table, intercepts if k == 2 else -intercepts

    def _describe(
        self, data: Dataset, batch: Batch, solved: Solved, intercepts: Array, scales: Array
    ) -> None:
        self._slacks, margins = np.empty(len(batch.rows)), np.empty(len(batch))
        answer = solved.alpha, solved.sums, intercepts, scales
        primal, soft = measure_margins(
            batch.edges, batch.signs, batch.upper, *answer, self._slacks, margins
        )
        if batch.per_margin or not soft:  # With no cost for slack: the dual value plus the gap.
            from_dual = float(np.sum(solved.objective + solved.duality_gap))
            primal = from_dual if batch.per_margin or not math.isnan(from_dual) else primal
        self.n_iter_, self.primal_objective_ = solved.n_iter, primal
        self.margin_ = float(margins[0]) if len(batch) == 1 else margins
        self.__dict__.pop("slacks_", None)
        if len(batch) == 1:
            self.slacks_ = data.widened(self._slacks)


def _opponents(batch: Batch, classes: int) -> Array:
    """For each variable, its pair's other class, counted without the variable's own class."""
    i, j = class_pairs(classes)
    return np.where(batch.signs > 0, batch.repeat(i), batch.repeat(j - 1))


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
