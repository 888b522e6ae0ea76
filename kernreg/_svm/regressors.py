"""Regression within a tube."""

import math
from dataclasses import dataclass
from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._svm.dataset import Dataset
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.formulations import Formulation, epsilon_regression, nu_regression


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVR(RegressorMixin, BaseSVM):  # type: ignore[misc]
    C: float = 1.0

    def predict(self, X: Any) -> Array:
        """Return the predicted targets."""
        return self._decide(X, lambda values: values[:, 0])

    def _read_target(self, y: Array) -> Array:
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")  # type: ignore[no-any-return]


@dataclass(kw_only=True, repr=False, eq=False)
class SVR(BaseSVR):
    """Epsilon-support vector regression, with scikit-learn's arguments and attributes.

    Errors of at most `epsilon` cost nothing, and larger ones `C` for each unit.
    """

    epsilon: float = 0.1

    def _formulate(self, data: Dataset) -> list[Formulation]:
        return [epsilon_regression(data.y, data.weights, self.C, self.epsilon)]


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(BaseSVR):
    """Nu-support vector regression, with scikit-learn's arguments and attributes.

    The tube's width is found so that at most the share `nu` of the rows lies outside it.
    """

    nu: float = 0.5

    def _formulate(self, data: Dataset) -> list[Formulation]:
        if math.inf == self.C:
            raise InputError("NuSVR has no solution at C=inf. Use a finite C.")
        return [nu_regression(data.y, data.weights, self.C, self.nu)]
