"""Kernels of the Euclidean distance."""

import math
from dataclasses import dataclass

from kernreg._contracts.formula import DistanceKernel
from kernreg._kernels.checks import require_gamma, require_metric


@dataclass
class _Radial(DistanceKernel):
    gamma: float | str = 1.0
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        require_gamma(self)
        require_metric(self)

    @property
    def valid(self) -> bool | None:
        return None if self._pairwise else True

    def feature_dimension(self, n_features: int) -> float:
        return 1 if self.gamma == 0 else math.inf


@dataclass
class Gaussian(_Radial):
    """exp(-gamma |x - z|^2)"""

    @staticmethod
    def formula(d2: float, gamma: float) -> float:
        return math.exp(-gamma * d2)


@dataclass
class Exponential(_Radial):
    """exp(-gamma |x - z|), with the Euclidean norm"""

    @staticmethod
    def formula(d2: float, gamma: float) -> float:
        return math.exp(-gamma * math.sqrt(d2))
