"""Kernels that compare two rows feature by feature."""

import math
from dataclasses import dataclass

import numpy as np

from kernreg._base.parameters import require_number, require_whole
from kernreg._base.samples import VECTORS, Array, Samples
from kernreg._kernel_api.compiled.steps import GAUSSIANS, MANHATTAN
from kernreg._kernel_api.formula import FormulaKernel, Value, require_one_for_each_column
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernels.checks import Widths, require_gamma, require_tables, require_widths
from kernreg._kernels.radial import Gaussian


class ValidOnVectors(Kernel):
    """A kernel that is PSD on real vectors of any dimension."""

    valid = True
    domain = VECTORS


class Featurewise(FormulaKernel):
    """A valid formula of a sum over features that is compiled for dense, real rows only."""

    valid = True
    accepts_sparse = False

    @property
    def _ignores_zero_columns(self) -> bool:
        return self._is_compiled and self._scale() is None


@dataclass
class Laplacian(Featurewise):
    """The kernel "laplacian": exp(-gamma sum |x_i - z_i|).

    Parameters
    ----------
    gamma : float, one float for each column, or {"scale", "auto"}, default=1.0
        The larger, the more local the kernel. `fit` turns "scale" into
        1 / (n_features * X.var()), and "auto" into 1 / n_features.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("laplacian", gamma=0.25)([[0, 0]], [[1, 3]]).round(3)
    array([[0.368]])
    """

    gamma: Widths | str = 1.0

    _geometry, _per_column = MANHATTAN, ("gamma", 1)

    def __post_init__(self) -> None:
        require_gamma(self)

    @staticmethod
    def formula(distance: Value, gamma: float) -> Value:
        return np.exp(-gamma * distance)

    def feature_dimension(self, n_features: int) -> float:
        return 1 if self.gamma == 0 else math.inf


@dataclass
class Anova(Featurewise):
    """The kernel "anova": (sum exp(-gamma (x_i - z_i)^2))^degree.

    Parameters
    ----------
    gamma : float, one float for each column, or {"scale", "auto"}, default=1.0
        The larger, the more local the kernel. `fit` turns "scale" into
        1 / (n_features * X.var()), and "auto" into 1 / n_features.
    degree : int, default=2
        The most features that interact.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("anova")([[0, 0]], [[0, 1]]).round(3)
    array([[1.871]])
    """

    gamma: Widths | str = 1.0
    degree: int = 2

    _geometry, _per_column = GAUSSIANS, ("gamma", 0.5)
    _ignores_zero_columns = False

    def __post_init__(self) -> None:
        require_gamma(self)
        require_whole(self, "degree")

    @staticmethod
    def formula(total: Value, degree: float) -> Value:
        return total**degree

    def _geometry_parameters(self) -> list[float]:
        return self._arguments(("gamma",), 0)


@dataclass
class Periodic(ValidOnVectors):
    """The kernel "periodic": exp(-2 sum sin^2(pi (x_i - z_i) / period) / length_scale^2).

    The sum runs over features. The same formula of the Euclidean distance is indefinite in
    two dimensions.

    Parameters
    ----------
    period : float, default=1.0
        The difference in a feature after which the values repeat.
    length_scale : float, or one float for each column, default=1.0
        The smaller, the narrower the peak in each period.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("periodic", period=24)([[1]], [[13], [25]]).round(3)
    array([[0.135, 1.   ]])
    """

    period: float = 1.0
    length_scale: Widths = 1.0

    def __post_init__(self) -> None:
        require_number(self, "period", 0, strict=True)
        require_widths(self, "length_scale", strict=True)

    def gram(self, X: Samples, Z: Samples) -> Array:
        require_tables(self, X, Z)
        require_one_for_each_column(self, "length_scale", X)
        gamma = 0.5 / np.square(self.length_scale, dtype=float)
        on_circles = Gaussian(gamma=np.tile(gamma, 2).tolist() if gamma.ndim else float(gamma))
        return on_circles.gram(self._wound(X), self._wound(Z))

    def _wound(self, X: Array) -> Array:
        """Each feature as a point on the unit circle, where a chord is twice the formula's sine."""
        angles = 2 * math.pi / self.period * np.fmod(X, self.period)
        return np.hstack([np.cos(angles), np.sin(angles)])

    def feature_dimension(self, n_features: int) -> float:
        return math.inf

    @property
    def _ignores_zero_columns(self) -> bool:
        return type(self) is Periodic and np.ndim(self.length_scale) == 0
