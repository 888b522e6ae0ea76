"""The hyperbolic tangent, which is no valid kernel but is widely used as one."""

import math
from dataclasses import dataclass

import numpy as np

from kernreg._base.parameters import require_number
from kernreg._kernel_api.formula import DotProductKernel, Value
from kernreg._kernels.checks import Widths, require_gamma


@dataclass
class Sigmoid(DotProductKernel):
    """The kernel "sigmoid": tanh(gamma <x, z> + coef0), which is indefinite.

    Parameters
    ----------
    gamma : float, one float for each column, or {"scale", "auto"}, default=1.0
        The factor of the inner product. `fit` turns "scale" into
        1 / (n_features * X.var()), and "auto" into 1 / n_features.
    coef0 : float, default=0.0
        The constant.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("sigmoid", gamma=0.5)([[1, 1]], [[2, 0]]).round(3)
    array([[0.762]])
    """

    gamma: Widths | str = 1.0
    coef0: float = 0.0

    _per_column = "gamma", 0.5

    def __post_init__(self) -> None:
        require_gamma(self)
        require_number(self, "coef0")

    @staticmethod
    def formula(dot: Value, gamma: float, coef0: float) -> Value:
        return np.tanh(gamma * dot + coef0)

    @property
    def valid(self) -> bool | None:
        return None if self.gamma == 0 else False

    def feature_dimension(self, n_features: int) -> float:
        return math.inf
