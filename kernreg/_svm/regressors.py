"""Regression: within a tube, or of a quantile."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from kernreg._base.errors import Advising, InputError
from kernreg._base.samples import Array, Samples
from kernreg._svm.dataset import Dataset
from kernreg._svm.docstrings import documented
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.shortcuts import answers_from_values, row_by_row
from kernreg._svm.training_data import TrainingData
from kernreg._training.dual import Dual
from kernreg._training.problems import Problems


class ConstantModel(Advising, UserWarning):
    """All targets lie inside the tube, so the model ignores X."""


def tube_warnings(y: Array, epsilon: float) -> list[Warning]:
    """A warning if the targets vary, yet one constant is within `epsilon` of them all."""
    if not 0 < (span := np.ptp(y)) <= 2 * epsilon:
        return []
    message = (
        f"The targets span only {span:.3g}, so a constant is within epsilon={epsilon:g} of them "
        "all. The model is that constant, and has no support vectors. Scale the targets, as "
        f"TransformedTargetRegressor does, or lower epsilon to about {y.std() / 10:.1g}."
    )
    return [ConstantModel(message, way_out={"epsilon": ...})]


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class SVR(RegressorMixin, KernelMachine):  # type: ignore[misc]
    """Epsilon-support vector regression, with scikit-learn's arguments and attributes.

    Errors of at most `epsilon` cost nothing, and larger ones `C` for each unit.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit of error outside the tube. `inf` allows none.
    epsilon : float, default=0.1
        Half the width of the tube, in the units of the target.
    {fit_intercept}
    {parameters}

    Attributes
    ----------
    n_iter_ : int
        The backend's own count of iterations.
    {attributes}

    Examples
    --------
    >>> from kernreg import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2).tolist()
    [7.0]
    """

    __module__ = "kernreg"
    C: float = 1.0
    epsilon: float = 0.1
    fit_intercept: bool = True

    @row_by_row
    def formulate(self, data: TrainingData) -> Dual:
        most, total = self.C * data.weights, 0 if self.fit_intercept else None
        return Dual(p=-data.y, lower=-most, upper=most, total=total, absolute_cost=self.epsilon)

    def _pose(self, data: Dataset) -> Problems:
        found = tube_warnings(data.y, self.epsilon) if self.fit_intercept else []
        return replace(super()._pose(data), warnings=tuple(found))


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(RegressorMixin, KernelMachine):  # type: ignore[misc]
    """Nu-support vector regression, with scikit-learn's arguments and attributes.

    The tube's width is found so that at most the share `nu` of the rows lies outside it.

    Parameters
    ----------
    nu : float, default=0.5
        Bounds the share of rows outside the tube from above, and of support vectors from below.
    C : float, default=1.0
        The cost of each unit of error outside the tube.
    {parameters}

    Attributes
    ----------
    n_iter_ : int
        The backend's own count of iterations.
    {attributes}

    Examples
    --------
    >>> from kernreg import NuSVR
    >>> model = NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2).tolist()
    [7.0]
    """

    __module__ = "kernreg"
    C: float = 1.0
    nu: float = 0.5

    def formulate(self, data: TrainingData) -> Dual:
        if math.inf == self.C:
            raise InputError("NuSVR has no solution at C=inf. Use a finite C.")
        most, size = self.C * data.weights, self.C * self.nu * data.weights.sum()
        return Dual(p=-data.y, lower=-most, upper=most, total=0, absolute_total=size)


@answers_from_values
@documented
@dataclass(kw_only=True, repr=False, eq=False)
class QuantileSVR(RegressorMixin, KernelMachine):  # type: ignore[misc]
    """Quantile regression with the pinball loss (Takeuchi, Le, Sears and Smola, 2006).

    In training, at most the share `quantile` of the rows lies below the curve, and at most the
    share `1 - quantile` above it.

    Parameters
    ----------
    quantile : float, default=0.5
        Between 0 and 1. A target above the curve costs `quantile` for each unit, and one below it
        `1 - quantile`.
    C : float, default=1.0
        A factor for that cost.
    {parameters}

    Attributes
    ----------
    n_iter_ : int
        The backend's own count of iterations.
    {attributes}

    Examples
    --------
    >>> from kernreg import QuantileSVR
    >>> X, y = [[0]] * 5 + [[1]] * 5, [0, 1, 2, 3, 4, 10, 11, 12, 13, 14]
    >>> QuantileSVR(kernel="linear", quantile=0.9, C=100).fit(X, y).predict([[1]]).round(2)
    array([14.])
    """

    __module__ = "kernreg"
    quantile: float = 0.5
    C: float = 1.0

    @row_by_row
    def formulate(self, data: TrainingData) -> Dual:
        most = self.C * data.weights
        return Dual(
            p=-data.y, lower=(self.quantile - 1) * most, upper=self.quantile * most, total=0
        )

    def score(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D^2, the share of the best constant's pinball loss that the model saves.

        R^2 would reward a curve for lying near the mean, and so mislead a search.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        """
        from sklearn.metrics import d2_pinball_score

        options = {"sample_weight": sample_weight, "alpha": self.quantile}
        return float(d2_pinball_score(y, self.predict(X), **options))
