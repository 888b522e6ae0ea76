"""The hyperbolic tangent, which is no valid kernel but is widely used as one."""

import math
from dataclasses import dataclass

from kernreg._kernel_api.compiled.formula import DotProductKernel
from kernreg._kernels.checks import require_gamma


@dataclass
class Sigmoid(DotProductKernel):
    """tanh(gamma <x, z> + coef0)"""

    gamma: float | str = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        require_gamma(self)
        self._require_number("coef0")

    @staticmethod
    def formula(dot: float, gamma: float, coef0: float) -> float:
        return math.tanh(gamma * dot + coef0)

    @property
    def valid(self) -> bool | None:
        return None if self.gamma == 0 else False

    def feature_dimension(self, n_features: int) -> float:
        return math.inf
