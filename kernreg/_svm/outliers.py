"""Outlier detection from one class."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import OutlierMixin

from kernreg._base.samples import Array
from kernreg._svm.dataset import Dataset
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.expansion import Expansion
from kernreg._svm.formulations import Formulation, one_class


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, BaseSVM):  # type: ignore[misc]
    """Unsupervised outlier detection, with scikit-learn's arguments and attributes.

    At most about the share `nu` of the training rows lies outside the learnt region.
    """

    nu: float = 0.5

    _has_target: ClassVar[bool] = False

    def decision_function(self, X: Any) -> Array:
        """Return values that are negative for outliers."""
        return self._decide(X, lambda values: values[:, 0])

    def score_samples(self, X: Any) -> Array:
        """Return the decision values without their offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """Return +1 for inliers and -1 for outliers."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _formulate(self, data: Dataset) -> list[Formulation]:
        return [one_class(data.weights, self.nu)]

    def _install(self, expansion: Expansion) -> None:
        super()._install(expansion)
        self.offset_ = -expansion.intercepts
