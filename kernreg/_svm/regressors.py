"""Regression within a tube."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array

from kernreg._base.errors import Advising, InputError
from kernreg._base.samples import Array, Samples
from kernreg._svm.dataset import Dataset
from kernreg._svm.docstrings import documented
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.formulations import epsilon_regression, nu_regression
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


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVR(RegressorMixin, BaseSVM):  # type: ignore[misc]
    C: float = 1.0

    def predict(self, X: Samples) -> Array:
        """Return the predicted targets.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame, or sequence of objects
            For a precomputed kernel, a row of values against all training rows for each sample.
        """
        return self._decide(X, self._predictions)

    def _read_target(self, y: Array) -> Array:
        if y.dtype.kind in "biuf" and np.isfinite(y).all():
            return y.astype(float)
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")  # type: ignore[no-any-return]


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class SVR(BaseSVR):
    """Epsilon-support vector regression, with scikit-learn's arguments and attributes.

    Errors of at most `epsilon` cost nothing, and larger ones `C` for each unit.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit of error outside the tube. `inf` allows none.
    epsilon : float, default=0.1
        Half the width of the tube, in the units of the target.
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
    epsilon: float = 0.1

    def _formulate(self, data: Dataset) -> Problems:
        batch = epsilon_regression(data.y, data.weights, self.C, self.epsilon)
        return Problems(batch, data.weights, warnings=tuple(tube_warnings(data.y, self.epsilon)))


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(BaseSVR):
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
    nu: float = 0.5

    def _formulate(self, data: Dataset) -> Problems:
        if math.inf == self.C:
            raise InputError("NuSVR has no solution at C=inf. Use a finite C.")
        batch = nu_regression(data.y, data.weights, self.C, self.nu)
        return Problems(batch, data.weights)
