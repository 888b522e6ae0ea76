"""The base class of all kernels."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, Self

import numpy as np

from kernreg._contracts.errors import KernelError
from kernreg._contracts.evaluator import Evaluator, require_finite
from kernreg._contracts.gram import KernelGram
from kernreg._contracts.parameters import Parametrised
from kernreg._contracts.samples import Array, Domain, Samples, as_samples, count, moments


class Kernel(Parametrised):
    """A similarity of two samples. Subclass it as a dataclass and write `gram`.

    Everything that a kernel knows, what it learns in `fit` included, belongs in its fields:
    they are what is cloned, searched over and saved.
    """

    _error = KernelError
    __array_ufunc__ = None  # A NumPy number on the left leaves the operation to us.

    def gram(self, X: Samples, Z: Samples) -> Array:
        """Return the len(X) x len(Z) matrix of values, real or complex.

        X and Z are rows of what `prepare` returned. By default, a table of numbers arrives as
        a float64 (or complex128) array and anything else as a list. Several threads may call
        this at once.
        """
        raise KernelError(f"{type(self).__name__} must define gram(self, X, Z).")

    def prepare(self, X: Samples) -> Any:
        """Encode a data set once, as a list, an array or a CSR matrix with a row for each sample.

        A sample's encoding must not depend on the other samples.
        """
        return X

    prepare.is_identity = True  # type: ignore[attr-defined]

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        """Return a copy that holds what is learnt from the training data.

        By default, that is the number for a field `gamma` of "scale" or "auto".
        """
        gamma = getattr(self, "gamma", None)
        if not isinstance(gamma, str) or gamma not in ("scale", "auto"):
            return self._replace()
        return self._replace(gamma=self._learn_gamma(gamma, as_samples(X), sample_weight))

    @property
    def valid(self) -> bool | None:
        """Whether Mercer's condition holds for these parameters on all data; None if unknown."""
        return None

    @property
    def domain(self) -> Domain | None:
        """The samples that the kernel is meant for; None if it does not say."""
        return None

    @property
    def accepts_sparse(self) -> bool:
        """Whether sparse input stays a CSR matrix. Otherwise it is made dense."""
        return False

    def feature_dimension(self, n_features: int) -> float | None:
        """The dimension of the smallest feature space, `math.inf`, or None if unknown."""
        return None

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """Return the kernel's own values between X and Z (or X itself), checked."""
        return require_finite(self._own_values(as_samples(X), Z), self)

    def real(self, X: Any, Z: Any = None) -> Array:
        """Return the real part of the values in float64, which is what solvers get."""
        if self._pairwise:
            return np.array(self(X).real, dtype=float)
        X = as_samples(X)
        Z = X if Z is None else as_samples(Z)
        evaluator = self._evaluator(Z)
        B = evaluator.encode(Z)
        A = B if X is Z else evaluator.encode(X)
        return require_finite(evaluator.block(A, np.arange(count(X)), B, np.arange(count(Z))), self)

    def diag(self, X: Any) -> Array:
        """Return the real part of k(x, x) for each sample."""
        if self._pairwise:
            return self.real(X).diagonal().copy()
        X = as_samples(X)
        return KernelGram.of(self._evaluator(X), X).diagonal()

    # The algebra's classes are kernels themselves, so they are imported on use.

    def __add__(self, other: "Kernel | float") -> "Kernel":
        from kernreg._contracts.algebra import Shifted, Sum

        if isinstance(other, Kernel):
            return Sum.of(self, other)
        if not isinstance(other, Number):
            return NotImplemented
        return Shifted(self._replace(), other) if other else self._replace()

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from kernreg._contracts.algebra import Product, Scaled

        if isinstance(other, Kernel):
            return Product.of(self, other)
        return Scaled(self._replace(), other) if isinstance(other, Number) else NotImplemented

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        from kernreg._contracts.algebra import Raised

        return Raised(self._replace(), exponent)

    def normalized(self) -> "Kernel":
        """Return the kernel k(x, z) / sqrt(k(x, x) k(z, z))."""
        from kernreg._contracts.algebra import Normalized

        return Normalized(self._replace())

    def on_columns(self, columns: Iterable[int]) -> "Kernel":
        """Return this kernel on the given columns of a table, counted from 0."""
        from kernreg._contracts.algebra import OnColumns

        chosen: Any = list(columns) if isinstance(columns, Iterable) else columns
        return OnColumns(self._replace(), chosen)

    # What follows is for kernreg's own use.

    @property
    def _pairwise(self) -> bool:
        """Whether a row of data holds relations to the training rows, instead of features.

        `gram(X, Z)` then maps X entry by entry, and ignores Z.
        """
        return False

    @property
    def _proven(self) -> bool:
        """Whether validity is a theorem about our own code, and not a plugin's claim."""
        return bool(self.valid) and type(self).__module__.startswith("kernreg._kernels.")

    @property
    def _dear(self) -> bool:
        """Whether a value costs much more than a call, so that none should be wasted."""
        return False

    def _evaluator(self, reference: Samples) -> Evaluator:
        """The route to real values against `reference`: the training rows or support vectors."""
        return Evaluator(self)

    def _own_values(self, X: Samples, Z: Any = None) -> Array:
        evaluator = Evaluator(self)
        A = evaluator.encode(X)
        if self._pairwise:
            return self.gram(A, None)
        return evaluator.own_values(A, A if Z is None else evaluator.encode(as_samples(Z)))

    def _learn_gamma(self, rule: str, X: Samples, weights: Array | None) -> float:
        if isinstance(X, list):
            raise KernelError(
                f'gamma="{rule}" needs rows of numbers, and these samples are not. '
                f"Give {type(self).__name__} a number for gamma."
            )
        if rule == "auto":
            return float(1 / X.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance = moments(X, weights)
            spread = variance.sum() + np.sum(np.abs(mean - mean.mean()) ** 2)
        if not spread < 1e300 or (spread < 1e-300 and 0 < abs(X).max() < 1e-100):
            raise KernelError('The variance for gamma="scale" is beyond float64. Scale the data.')
        constant = np.sqrt(spread) <= 4 * np.finfo(float).eps * np.hypot.reduce(np.abs(mean))
        return 1.0 if constant else float(1 / spread)
