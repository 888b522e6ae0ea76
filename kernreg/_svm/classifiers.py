"""Classification: one problem for each pair of classes, and a vote."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from kernreg._base.errors import InputError, as_input_error
from kernreg._base.samples import Array, Samples
from kernreg._native import core
from kernreg._svm.arguments import seed_from
from kernreg._svm.calibration_folds import calibration_folds
from kernreg._svm.dataset import Dataset
from kernreg._svm.docstrings import documented
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.fitted import model_of
from kernreg._svm.shortcuts import answers_from_values, row_by_row
from kernreg._svm.training_data import TrainingData, training_data
from kernreg._training.dual import Dual
from kernreg._training.model import Classes
from kernreg._training.probability import probabilities
from kernreg._training.problems import Labels, Problems
from kernreg._training.standard_form import pair_problems


@answers_from_values
@documented
@dataclass(kw_only=True, repr=False, eq=False)
class KernelClassifier(ClassifierMixin, KernelMachine):  # type: ignore[misc]
    """A machine for classes. It solves the dual of two classes for every pair, and the pairs vote.

    `formulate` gets the rows of all pairs end to end, with labels of -1 and +1. Each row has one
    variable, which runs from 0 towards its label's sign. A `total` is one number, or one a pair.

    Parameters
    ----------
    {parameters}
    {classifier_parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> import kernreg, numpy as np
    >>> class WideMargin(kernreg.KernelClassifier):
    ...     def formulate(self, data):
    ...         most = data.weights * data.y
    ...         return kernreg.Dual(-2 * data.y, np.minimum(most, 0), np.maximum(most, 0), total=0)
    >>> WideMargin().fit([[0], [1], [5]], ["a", "b", "c"]).predict([[4]]).tolist()
    ['c']
    """

    __module__ = "kernreg"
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
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._decide(X, self._predictions)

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
        sigmoids = self._classes.sigmoids
        return np.empty(0) if sigmoids is None else sigmoids[0]

    @property
    def probB_(self) -> Array:
        """The offset of each pair's sigmoid; empty without `probability=True`."""
        sigmoids = self._classes.sigmoids
        return np.empty(0) if sigmoids is None else sigmoids[1]

    @cached_property
    def slacks_(self) -> Array | list[Array] | None:
        """Each row's hinge loss; with several classes, a list with an array for each pair."""
        findings = model_of(self).findings
        return findings.primal.slacks.split() if findings and findings.primal else None

    @property
    def _classes(self) -> Classes:
        return cast(Classes, model_of(self).classes)

    def _decisions(self, values: Array) -> Array:
        if len(self.classes_) == 2:
            return values[:, 0]
        return self._votes(values, True) if self.decision_function_shape == "ovr" else values

    def _predictions(self, values: Array) -> Array:
        if len(self.classes_) == 2:
            return self.classes_[(values[:, 0] > 0).astype(np.intp)]  # type: ignore[no-any-return]
        votes = self._votes(values, self.break_ties)
        if (order := self._classes.libsvm_order) is not None:  # In a tie, the first there wins.
            return self.classes_[order[votes[:, order].argmax(axis=1)]]  # type: ignore[no-any-return]
        return self.classes_[votes.argmax(axis=1)]  # type: ignore[no-any-return]

    def _probabilities(self, values: Array) -> Array:
        sigmoids, order = self._classes.sigmoids, self._classes.libsvm_order
        if sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        k = len(self.classes_)
        return probabilities(-values if k == 2 else values, sigmoids, k, order)

    def _votes(self, values: Array, with_confidence: bool) -> Array:
        by_pair = np.ascontiguousarray(values.T)
        votes, confidence = core.count_votes(by_pair, len(self.classes_), with_confidence)
        if not with_confidence:
            return votes.T
        # Squashed into (-1/3, 1/3), confidence orders ties and never outweighs a vote.
        return (votes + confidence / (3 * (np.abs(confidence) + 1))).T  # type: ignore[no-any-return]

    def _pose(self, data: Dataset) -> Problems:
        classes, codes = data.classes
        if len(classes) < 2:
            weighted = (
                " with a positive weight. Invalid input - all samples with positive weights "
                "belong to the same class"
            )
            raise InputError(
                "The number of classes has to be greater than one; got 1 class"
                f"{weighted if len(codes) < data.intake.total else ''}."
            )
        labels = Labels(classes, codes, self._weigh_classes(data))
        # Each pair of classes i < j, over its rows in their order. Class j has the sign +1.
        edges, rows, signs = core.list_pairs(codes.argsort(kind="stable"), np.bincount(codes))
        seen = training_data(
            signs,
            (data.weights * labels.class_weights[codes])[rows],
            None if data.groups is None else data.groups[rows],
            lambda: data.kernel.diag(data.X)[rows],
            edges,
        )
        problems = pair_problems(self._dual(seen), edges, rows, signs, data.weights, labels)
        if not self._calibrates:
            return problems
        folds, warnings = calibration_folds(data, problems.batch, seed_from(self.random_state))
        return replace(problems, folds=folds, warnings=warnings)

    def _weigh_classes(self, data: Dataset) -> Array:
        if self.class_weight is None:
            return np.ones(len(data.classes[0]))
        with as_input_error():
            if isinstance(self.class_weight, str):
                totals = np.bincount(data.classes[1], data.weights)
                weights: Array = totals.mean() / totals
            else:  # A key may name a class whose rows all have weight 0.
                labels = np.unique(data.all_y)
                weights = compute_class_weight(
                    dict(self.class_weight), classes=labels, y=data.all_y
                )
                weights = weights[labels.searchsorted(data.classes[0])]
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise InputError(
                f"Each class weight must be a finite number above 0, not {self.class_weight}. "
                "To leave a class out, drop its rows or give them a sample_weight of 0."
            )
        return weights


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class SVC(KernelClassifier):
    """C-support vector classification, with scikit-learn's arguments and attributes.

    For each pair of classes it maximises `sum(a) - a'Qa/2` subject to `0 <= a <= C` and
    `y'a = 0`, where `Q[i, j] = y[i] y[j] k(x[i], x[j])`. The pairs then vote.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error. `inf` is a hard margin.
    {fit_intercept}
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
    fit_intercept: bool = True

    @row_by_row
    def formulate(self, data: TrainingData) -> Dual:
        most, total = self.C * data.weights * data.y, 0 if self.fit_intercept else None
        return Dual(p=-data.y, lower=np.minimum(most, 0), upper=np.maximum(most, 0), total=total)


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(KernelClassifier):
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

    def formulate(self, data: TrainingData) -> Dual:
        lower, upper = data.weights * np.minimum(data.y, 0), data.weights * np.maximum(data.y, 0)
        first, second = -data.sum(lower), data.sum(upper)
        most = 2 * np.minimum(first, second) / (first + second)
        if self.nu > most.min() * (1 + 1e-12):
            raise InputError(
                f"The specified nu is infeasible: {self.nu} is above twice the smaller class's "
                f"share of a pair of classes, {most.min():.6g}. Lower nu, or use "
                'class_weight="balanced".',
                way_out={"class_weight": "balanced"},
            )
        size = np.minimum(self.nu, most) * (first + second)
        return Dual(0, lower, upper, total=0, absolute_total=size, intercept="margin")
