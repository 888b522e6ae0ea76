"""The base class of all kernels."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, Self, cast

import numpy as np

from kernreg._base.errors import KernelError
from kernreg._base.parameters import Parametrised
from kernreg._base.samples import Array, Domain, Samples, as_samples, count, moments
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._kernel_api.unlisted import unlisted
from kernreg._plugins import registry

_WIDTHS = {"gamma": (1 / 16, 1 / 4, 1, 4, 16)} | dict.fromkeys(
    ("length_scale", "scale", "sigma"), (4, 2, 1, 1 / 2, 1 / 4)
)


class Kernel(Parametrised):
    """A similarity of two samples. Subclass it as a dataclass and write `gram`.

    Everything that a kernel knows, what it learns in `fit` included, belongs in its fields:
    they are what is cloned, searched over and saved.
    """

    _kind, _error = "kernel", KernelError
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

    def default_grid(self, X: Samples) -> dict[str, list[Any]]:
        """Return the values that `kernreg tune` tries on X, by field, the smoothest first.

        The kernel has been fitted to X. A key "C" replaces the usual values of C. By default,
        a field `gamma`, `length_scale`, `scale` or `sigma` is varied around its value.
        """
        grid = {}
        for name, usual in self.get_params(deep=False).items():
            if name in _WIDTHS and isinstance(usual, int | float) and usual > 0:
                if name == "length_scale" and not isinstance(X, list):
                    usual *= float(np.sqrt(moments(X, None)[1].sum())) or 1  # The data's radius.
                # Rounded, so that the printed value is the very one that was tried.
                grid[name] = [float(f"{usual * multiple:.2g}") for multiple in _WIDTHS[name]]
        return grid

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """Return the kernel's own values between X and Z (or X itself), checked."""
        return require_finite(self._own_values(as_samples(X), Z), self)

    def real(self, X: Any, Z: Any = None) -> Array:
        """Return the real part of the values in float64, which is what solvers get."""
        if self._precomputed:
            return np.array(self(X).real, dtype=float)
        X = as_samples(X)
        Z = X if Z is None else as_samples(Z)
        evaluator = self._evaluator(Z)
        B = evaluator.encode(Z)
        A = B if X is Z else evaluator.encode(X)
        return require_finite(evaluator.block(A, np.arange(count(X)), B, np.arange(count(Z))), self)

    def diag(self, X: Any) -> Array:
        """Return the real part of k(x, x) for each sample."""
        if self._precomputed:
            return self.real(X).diagonal().copy()
        X = as_samples(X)
        return KernelGram.of(self._evaluator(X), X).diagonal()

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return cast(Kernel, unlisted("sum").of(self, other))
        if not isinstance(other, Number):
            return NotImplemented
        return self._wrapped("shifted", other) if other else self._replace()

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return cast(Kernel, unlisted("product").of(self, other))
        return self._wrapped("scaled", other) if isinstance(other, Number) else NotImplemented

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        return self._wrapped("raised", exponent)

    def normalized(self) -> "Kernel":
        """Return the kernel k(x, z) / sqrt(k(x, x) k(z, z))."""
        return self._wrapped("normalized")

    def on_columns(self, columns: Iterable[int]) -> "Kernel":
        """Return this kernel on the given columns of a table, counted from 0."""
        chosen = list(columns) if isinstance(columns, Iterable) else columns
        return self._wrapped("on_columns", chosen)

    # What follows is for kernreg's own use.

    def _wrapped(self, name: str, *arguments: object) -> "Kernel":
        return cast(Kernel, unlisted(name)(self._replace(), *arguments))

    @property
    def _precomputed(self) -> bool:
        """Whether a row of data holds relations to the training rows, instead of features.

        `gram(X, Z)` then maps X entry by entry, and ignores Z.
        """
        return False

    @property
    def _proven(self) -> bool:
        """Whether validity is a theorem about our own code, and not a plugin's claim."""
        return bool(self.valid) and registry.is_built_in(type(self))

    @property
    def _is_inner_product(self) -> bool:
        """Whether the samples are their own features, so that a model has a weight vector."""
        return False

    @property
    def _expensive(self) -> bool:
        """Whether a value costs much more than a call, so that none should be wasted."""
        return False

    def _evaluator(self, reference: Samples) -> Evaluator:
        """The route to real values against `reference`: the training rows or support vectors."""
        return Evaluator(self)

    def _own_values(self, X: Samples, Z: Any = None) -> Array:
        evaluator = Evaluator(self)
        A = evaluator.encode(X)
        if self._precomputed:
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


def get_kernel(name: str, /, **params: object) -> Kernel:
    """Return a new kernel by its name, or by `distribution:name`."""
    return registry.create("kernel", name, params)  # type: ignore[no-any-return]


def register_kernel(name: str, cls: type[Kernel] | str) -> None:
    """Register a kernel class in this process. Doing so again under one name replaces it."""
    registry.register("kernel", name, cls)
