"""Kernels of the Euclidean distance."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.parameters import require_number
from kernreg._base.samples import Samples
from kernreg._kernel_api.formula import DistanceKernel, Value
from kernreg._kernels.checks import Widths, require_gamma, require_metric, require_widths


class ValidOnPoints(DistanceKernel):
    """A kernel that is PSD in any dimension. Distances that are given may fit in none."""

    @property
    def valid(self) -> bool | None:
        return None if self._precomputed else True

    def feature_dimension(self, n_features: int) -> float:
        return math.inf


@dataclass
class _Radial(ValidOnPoints):
    gamma: Widths | str = 1.0
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        require_gamma(self)
        require_metric(self)

    def feature_dimension(self, n_features: int) -> float:
        return 1 if self.gamma == 0 else math.inf


@dataclass
class Gaussian(_Radial):
    """The kernel "rbf": exp(-gamma |x - z|^2).

    Parameters
    ----------
    gamma : float, one float for each column, or {"scale", "auto"}, default=1.0
        The larger, the more local the kernel. `fit` turns "scale" into
        1 / (n_features * X.var()), and "auto" into 1 / n_features.
    metric : {"euclidean", "precomputed"}, default="euclidean"
        With "precomputed", X is a matrix of distances to the training samples.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("rbf", gamma=0.04)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    _per_column = "gamma", 0.5

    @staticmethod
    def formula(d2: Value, gamma: float) -> Value:
        return np.exp(-gamma * d2)


@dataclass
class Exponential(_Radial):
    """The kernel "exponential": exp(-gamma |x - z|), with the Euclidean norm.

    Parameters
    ----------
    gamma : float, one float for each column, or {"scale", "auto"}, default=1.0
        The larger, the more local the kernel. `fit` turns "scale" into
        1 / (n_features * X.var()), and "auto" into 1 / n_features.
    metric : {"euclidean", "precomputed"}, default="euclidean"
        With "precomputed", X is a matrix of distances to the training samples.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("exponential", gamma=0.2)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    _per_column = "gamma", 1

    @staticmethod
    def formula(d2: Value, gamma: float) -> Value:
        return np.exp(-gamma * np.sqrt(d2))


@dataclass
class RationalQuadratic(ValidOnPoints):
    """The kernel "rational_quadratic": (1 + |x - z|^2 / (2 alpha length_scale^2))^-alpha.

    Parameters
    ----------
    length_scale : float, or one float for each column, default=1.0
        The distance over which the kernel falls off.
    alpha : float, default=1.0
        The smaller, the heavier the tail. The limit for a large alpha is Gaussian.
    metric : {"euclidean", "precomputed"}, default="euclidean"
        With "precomputed", X is a matrix of distances to the training samples.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("rational_quadratic")([[0, 0]], [[1, 1]])
    array([[0.5]])
    """

    length_scale: Widths = 1.0
    alpha: float = 1.0
    metric: str = "euclidean"

    _per_column = "length_scale", -1

    def __post_init__(self) -> None:
        require_widths(self, "length_scale", strict=True)
        require_number(self, "alpha", 0, strict=True)
        require_metric(self)

    @staticmethod
    def formula(d2: Value, length_scale: float, alpha: float) -> Value:
        return np.exp(-alpha * np.log1p(d2 * (0.5 / alpha / length_scale / length_scale)))


@dataclass
class Power(DistanceKernel):
    """The kernel "power": -|x - z|^beta.

    Parameters
    ----------
    beta : float, default=1.0
        Above 0. The kernel is conditionally PSD up to 2, and indefinite beyond.
    metric : {"euclidean", "precomputed"}, default="euclidean"
        With "precomputed", X is a matrix of distances to the training samples.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("power")([[0, 0]], [[3, 4]])
    array([[-5.]])
    """

    beta: float = 1.0
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        require_number(self, "beta", 0, strict=True)
        require_metric(self)

    def default_grid(self, X: Samples) -> dict[str, list[Any]]:
        return {"beta": [0.5, 1, 1.5]}

    @staticmethod
    def formula(d2: Value, beta: float) -> Value:
        return -(d2 ** (beta / 2))

    @property
    def valid(self) -> bool | None:
        return None if self.beta <= 2 or self._precomputed else False
