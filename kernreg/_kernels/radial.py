"""Kernels of the Euclidean distance."""

import math
from dataclasses import dataclass
from typing import Any

from kernreg._base.samples import Samples
from kernreg._kernel_api.compiled.formula import DistanceKernel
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
        return None if self._precomputed else True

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


@dataclass
class RationalQuadratic(DistanceKernel):
    """(1 + |x - z|^2 / (2 alpha length_scale^2))^-alpha"""

    length_scale: float = 1.0
    alpha: float = 1.0
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        self._require_number("length_scale", 0, strict=True)
        self._require_number("alpha", 0, strict=True)
        require_metric(self)

    @staticmethod
    def formula(d2: float, length_scale: float, alpha: float) -> float:
        return math.exp(-alpha * math.log1p(d2 / (2 * alpha * length_scale * length_scale)))

    @property
    def valid(self) -> bool | None:
        return None if self._precomputed else True

    def feature_dimension(self, n_features: int) -> float:
        return math.inf


@dataclass
class Power(DistanceKernel):
    """-|x - z|^beta, which is conditionally PSD up to beta = 2 and indefinite beyond"""

    beta: float = 1.0
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        self._require_number("beta", 0, strict=True)
        require_metric(self)

    def default_grid(self, X: Samples) -> dict[str, list[Any]]:
        return {"beta": [0.5, 1, 1.5]}

    @staticmethod
    def formula(d2: float, beta: float) -> float:
        return -math.sqrt(d2) if beta == 1 else -math.pow(d2, beta / 2)

    @property
    def valid(self) -> bool | None:
        return None if self.beta <= 2 or self._precomputed else False
