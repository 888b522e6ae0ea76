"""Outlier detection from one class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from kernreg._base.errors import Advising
from kernreg._base.samples import Array, Samples
from kernreg._matrices.kinds import matrix_type
from kernreg._svm.dataset import Dataset
from kernreg._svm.docstrings import documented
from kernreg._svm.estimator import KernelMachine, require_diagonal
from kernreg._svm.fitted import model_of
from kernreg._svm.shortcuts import answers_from_values
from kernreg._svm.training_data import TrainingData
from kernreg._training.copies import equal_rows
from kernreg._training.dual import Dual
from kernreg._training.model import Model
from kernreg._training.problems import Problems

# Far more than nu is twice as many, and so many more as a share and as a number of rows.
MORE_IN_SHARE, MORE_IN_ROWS = 0.05, 10


class FalseAlarms(Advising, UserWarning):
    """Far more than the share nu of new, normal rows will be flagged."""


@answers_from_values
@dataclass(kw_only=True, repr=False, eq=False)
class OutlierDetector(OutlierMixin, KernelMachine):  # type: ignore[misc]
    nu: float = 0.5

    def decision_function(self, X: Samples) -> Array:
        """Return values that are negative for outliers.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return super().predict(X)

    def score_samples(self, X: Samples) -> Array:
        """Return the decision values without their offset.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return self.decision_function(X) + self.offset_  # type: ignore[no-any-return]

    def predict(self, X: Samples) -> Array:
        """Return +1 for inliers and -1 for outliers.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _cautions(self, data: Dataset, model: Model) -> list[Warning]:
        """A support vector that is left out falls outside the boundary, and no other row does.

        So their share is the leave-one-out estimate of the false alarms, and takes no refit.
        """
        findings, n = model.findings, len(data.weights)
        if not (findings and findings.certificate.converged):
            return []
        outside = findings.alpha.values[data.intake.rows] > 0
        most = self.nu + max(self.nu, MORE_IN_SHARE, MORE_IN_ROWS / n)
        if np.average(outside, weights=data.weights) <= most:
            return []
        if found := equal_rows(data.X, has_columns=matrix_type(data.kernel, data.X).has_samples):
            first, are_copies = found  # A row that repeats by nature is held inside by its twin.
            outside &= are_copies | (np.bincount(first)[first] == 1)
        if (share := np.average(outside, weights=data.weights)) <= most:
            return []
        message = (
            f"About {share:.0%} of new rows like the training rows will be flagged as outliers, "
            f"although nu={self.nu:g}: that many are support vectors, so the boundary follows "
            "these very rows. Use a wider kernel (a lower gamma) or more rows, or set a threshold "
            "on the held-out values of kernreg.cross_val_predict."
        )
        return [FalseAlarms(message, way_out={"gamma": ...})]


@answers_from_values
@documented
@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierDetector):
    """Unsupervised outlier detection, with scikit-learn's arguments and attributes.

    At most about the share `nu` of the training rows lies outside the learnt region.

    Parameters
    ----------
    nu : float, default=0.5
        Bounds the share of outliers from above, and of support vectors from below.
    {parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `decision_function` is `score_samples - offset_`.
    n_iter_ : int
        The backend's own count of iterations.
    {attributes}

    Examples
    --------
    >>> from kernreg import OneClassSVM
    >>> model = OneClassSVM(gamma=0.1, nu=0.1).fit([[0], [0.4], [0.5], [0.6], [1]])
    >>> model.predict([[0.5], [9]]).tolist()
    [1, -1]
    """

    __module__ = "kernreg"

    def formulate(self, data: TrainingData) -> Dual:
        total = self.nu * data.weights.sum()
        return Dual(p=0, lower=0, upper=data.weights, total=total, intercept="highest")

    def _own_attributes(self, model: Model) -> dict[str, Any]:
        return {"offset_": -model.expansion.intercepts}


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class SVDD(OutlierDetector):
    """Support vector data description (Tax and Duin, 2004): a small ball around the rows.

    The ball lies in the kernel's feature space, and at most about the share `nu` of the training
    rows is outside it. Where k(x, x) is constant, as for `rbf`, the boundary is `OneClassSVM`'s.

    Parameters
    ----------
    nu : float, default=0.5
        Bounds the share of outliers from above, and of support vectors from below.
    {parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        Minus the squared radius. `score_samples` is minus the squared distance to the centre.
    n_iter_ : int
        The backend's own count of iterations.
    {attributes}

    Examples
    --------
    >>> from kernreg import SVDD
    >>> model = SVDD(kernel="linear", nu=0.1).fit([[1], [2], [3], [5]])
    >>> model.predict([[4], [6]]).tolist(), model.offset_.round(2).tolist()
    ([1, -1], [-4.0])
    """

    __module__ = "kernreg"

    def formulate(self, data: TrainingData) -> Dual:
        most = data.weights / (self.nu * data.weights.sum())
        return Dual(p=-data.diagonal / 2, lower=0, upper=most, total=1, intercept="highest")

    def decision_function(self, X: Samples) -> Array:
        """Return the squared radius minus the squared distance to the centre, `2 f(x) - k(x, x)`.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            Samples like those of `fit`.
        """
        return 2 * super().decision_function(X) - self.diagonal(X)  # type: ignore[no-any-return]

    @cached_property
    def offset_(self) -> Array:
        """Minus the squared radius, which is `c'Kc + 2 intercept`."""
        expansion = model_of(self).expansion
        sums = expansion.decide(expansion.vectors, np.asarray)[:, 0] - expansion.intercepts
        return -(expansion.coefficients @ sums + 2 * expansion.intercepts)  # type: ignore[no-any-return]

    def _pose(self, data: Dataset) -> Problems:
        require_diagonal(self, data.kernel)
        return super()._pose(data)
