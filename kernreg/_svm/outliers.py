"""Outlier detection from one class."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import OutlierMixin

from kernreg._base.samples import Array, Samples
from kernreg._svm.dataset import Dataset
from kernreg._svm.docstrings import documented
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.formulations import one_class
from kernreg._training.problems import Problems, at_highest


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, BaseSVM):  # type: ignore[misc]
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
    nu: float = 0.5

    _has_target: ClassVar[bool] = False

    def decision_function(self, X: Samples) -> Array:
        """Return values that are negative for outliers.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return self._decide(X, self._decisions)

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
        return self._decide(X, self._predictions)

    def _decisions(self, values: Array) -> Array:
        return values[:, 0]

    def _predictions(self, values: Array) -> Array:
        return np.where(values[:, 0] >= 0, 1, -1)

    def _formulate(self, data: Dataset) -> Problems:
        return Problems(one_class(data.weights, self.nu), data.weights, at_highest)
