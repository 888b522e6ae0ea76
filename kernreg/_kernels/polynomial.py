"""Powers of the inner product <x, z>, which conjugates z for complex samples."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from kernreg._base.errors import KernelError
from kernreg._base.parameters import require_number
from kernreg._base.samples import EPS, Array, Samples, as_samples, densified, is_complex, moments
from kernreg._kernel_api.formula import DotProductKernel, Value, follows_formula
from kernreg._kernels.checks import Widths, require_gamma

# A base below this share of coef0 is 0 but for rounding. Where negative bases give 0, it could
# otherwise leave a matrix of nothing but noise, which NuSVC would scale up and fit.
CANCELLED = 8 * EPS


def inner_products(X: Samples, Z: Samples) -> Array:
    return np.asarray(densified(X @ Z.conj().T))


@dataclass
class Linear(DotProductKernel):
    """The kernel "linear": <x, z>.

    An estimator with this kernel has a weight vector, `coef_`.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("linear")([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    valid = True

    @staticmethod
    def formula(dot: Value) -> Value:
        return dot

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        X, Z = as_samples(X), as_samples(Z)
        return inner_products(X, Z) if is_complex(X) or is_complex(Z) else super().gram(X, Z)

    def default_grid(self, X: Samples) -> dict[str, list[Any]]:
        return {"C": [0.001, 0.01, 0.1, 1, 10]}

    def feature_dimension(self, n_features: int) -> float:
        return n_features

    @property
    def _is_inner_product(self) -> bool:
        return type(self) is Linear  # A subclass may have another formula.


@dataclass
class Fidelity(DotProductKernel):
    """The kernel "fidelity": |<x, z>|^2, which ignores each sample's global phase.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("fidelity")([[1, 0]], [[0.5j, 0.5]])
    array([[0.25]])
    """

    valid = True

    @staticmethod
    def formula(dot: Value) -> Value:
        return dot * dot

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        X, Z = as_samples(X), as_samples(Z)
        if is_complex(X) or is_complex(Z):
            return np.abs(inner_products(X, Z)) ** 2
        return super().gram(X, Z)

    def feature_dimension(self, n_features: int) -> float:
        """For real samples; complex ones have n_features^2."""
        return math.comb(n_features + 1, 2)


@dataclass
class Polynomial(DotProductKernel):
    """The kernel "poly": (gamma <x, z> + coef0)^degree.

    It is PSD for a whole degree and coef0 >= 0. A fractional power of a negative base t is
    complex, with real part |t|^degree cos(pi degree).

    Parameters
    ----------
    degree : float, default=3
        Any real number from 0 up.
    gamma : float, one float for each column, or {"scale", "auto"}, default=1.0
        The factor of the inner product. `fit` turns "scale" into
        1 / (n_features * X.var()), and "auto" into 1 / n_features.
    coef0 : float, default=1.0
        The constant, which weighs the lower powers.
    center : bool, default=False
        Whether to subtract the training data's mean from every sample.
    mean : ndarray of shape (n_features,), optional
        That mean, which `fit` learns.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("poly", degree=2.5)([[1, 1]], [[1, 2]])
    array([[32.]])
    """

    degree: float = 3
    gamma: Widths | str = 1.0
    coef0: float = 1.0
    center: bool = False
    mean: Array | None = field(default=None, repr=False, compare=False)

    _per_column = "gamma", 0.5

    def __post_init__(self) -> None:
        require_gamma(self)
        require_number(self, "degree", 0)
        require_number(self, "coef0")
        if not isinstance(self.center, bool | np.bool_):
            raise KernelError(f"center must be True or False, not {self.center!r}.")

    @staticmethod
    def formula(dot: Value, gamma: float, coef0: float, degree: float) -> Value:
        """The real part of the power."""
        base = gamma * dot + coef0
        if degree.is_integer():
            return base**degree
        # The 1/2 trick: the real part is exactly 0 on negative bases, as cos(pi / 2) is not.
        if degree % 1 == 0.5:
            return np.where(base < CANCELLED * abs(coef0), 0.0, base) ** degree
        return abs(base) ** degree * np.where(base < 0, math.cos(math.pi * (degree % 2)), 1.0)

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        X, Z = as_samples(X), as_samples(Z)
        if is_complex(X) or is_complex(Z):
            if not self._whole:
                raise KernelError(
                    f"Complex samples need a whole degree, not {self.degree}: a fractional power "
                    "has a branch cut. Use a whole degree, or the fidelity kernel."
                )
            with np.errstate(over="ignore", invalid="ignore"):
                return self._bases(X, Z) ** int(self.degree)
        real = super().gram(X, Z)
        if self._whole:
            return real
        depth = np.maximum(-self._bases(X, Z), 0)
        if not depth.any():
            return real
        values = real.astype(complex)
        with np.errstate(over="ignore"):
            np.power(depth, self.degree, out=values.imag, where=depth > 0)
        values.imag *= math.sin(math.pi * self.degree)
        return values

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        if not self.center:
            return super().fit(X, sample_weight)
        mean, variance = moments(as_samples(X), sample_weight)
        gamma = float(1 / (variance.sum() or 1)) if self.gamma == "scale" else self.gamma
        return DotProductKernel.fit(self._copied_with(mean=mean, gamma=gamma), X, sample_weight)

    @property
    def valid(self) -> bool | None:
        if self.degree == 0 or (self._whole and self.coef0 >= 0):
            return True
        # Degree 1 with a negative coef0 is still conditionally PSD.
        return None if self.degree == 1 or self.gamma == 0 else False

    def default_grid(self, X: Samples) -> dict[str, list[Any]]:
        return {"C": [0.01, 0.1, 1, 10], "degree": [2, 3, 4], "coef0": [0, 1]}

    def feature_dimension(self, n_features: int) -> float:
        if self.gamma == 0:
            return 1
        if not self._whole:
            return math.inf
        homogeneous = self.coef0 == 0
        return math.comb(n_features + int(self.degree) - homogeneous, int(self.degree))

    @property
    def _learns(self) -> bool:
        return type(self).fit is not Polynomial.fit or self.center or isinstance(self.gamma, str)

    @property
    def _is_real(self) -> bool:
        return self._whole

    @property
    def _whole(self) -> bool:
        return float(self.degree).is_integer()

    def _origin(self) -> Array | None:
        if self.center and self.mean is None:
            raise KernelError("With center=True, call fit(X) first, which learns the mean.")
        return self.mean if self.center else None

    def _bases(self, X: Samples, Z: Samples) -> Array:
        origin = self._origin()
        if origin is not None:
            X, Z = densified(X) - origin, densified(Z) - origin
        if (scale := self._scale()) is not None:
            self._require_table(X)
            X = X @ sparse.diags_array(scale**2)
        return self._arguments(("gamma",), 0)[0] * inner_products(X, Z) + self.coef0
