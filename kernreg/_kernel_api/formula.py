"""Kernels given as a scalar formula of a sum over features, such as the dot product."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from kernreg._base.errors import InputError, KernelError
from kernreg._base.samples import VECTORS, Array, Domain, Samples, as_samples, is_complex, moments
from kernreg._kernel_api.compiled.formula_evaluator import formula_values
from kernreg._kernel_api.compiled.recording import formula_of, parameter_names, recorded
from kernreg._kernel_api.compiled.steps import DISTANCE, DOT, SHIFT_INVARIANT, Program, View
from kernreg._kernel_api.compiled.symbol import Symbol
from kernreg._kernel_api.kernel import Kernel

Value: TypeAlias = Any  # What a formula computes with: a number, or the symbol that records it.
Function = TypeVar("Function", bound=Callable[..., Any])


def follows_formula(method: Function) -> Function:
    """Declare that the real part of what this method returns is what the tiles compute."""
    vars(method)["follows_formula"] = True
    return method


class FormulaKernel(Kernel):
    """A formula of the sum over features that `_geometry` names."""

    _geometry: ClassVar[str]
    # A field that may hold a value for each column, and the power of it that scales the column.
    _per_column: ClassVar[tuple[str, float] | None] = None

    @property
    def domain(self) -> Domain | None:
        # A subclass's own prepare() may turn any samples into vectors.
        return VECTORS if type(self).prepare is Kernel.prepare else None

    @property
    def accepts_sparse(self) -> bool:
        return True

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        return formula_values(self, as_samples(X), as_samples(Z))

    def _origin(self) -> Array | None:
        """A point to subtract from all samples first."""
        return None

    def _scale(self) -> Array | None:
        """A factor for each column, with which the formula's own parameter becomes 1."""
        name, power = self._per_column or ("", 0)
        values = getattr(self, name, None)
        return np.array(values, float) ** power if isinstance(values, list | tuple) else None

    def _arguments(self, names: tuple[str, ...], features: int) -> list[float]:
        scaled = self._per_column[0] if self._per_column and self._scale() is not None else None
        return [1.0 if name == scaled else formula_argument(self, name) for name in names]

    def _require_table(self, X: Samples) -> None:
        require_table(self, X, real=self._geometry not in (DOT, DISTANCE))
        if self._per_column:
            require_one_for_each_column(self, self._per_column[0], X)

    @property
    def _is_compiled(self) -> bool:
        # A subclass with a gram() or prepare() of its own has left the formula behind.
        ours = hasattr(self.gram, "follows_formula") and type(self).prepare is Kernel.prepare
        return ours and not self._precomputed

    @property
    def _is_real(self) -> bool:
        return True

    @property
    def _gamma_power(self) -> float | None:
        name, power = self._per_column or ("", 0)
        suits = name == "gamma" and self._geometry in SHIFT_INVARIANT and self._is_compiled
        return power if suits else None

    def _emit(self, program: Program, view: View) -> Symbol:
        formula = formula_of(self, "")
        view = view.placed(self._origin(), self._scale())
        value, features = program.geometry(self, view, *self._geometry_parameters())
        parameters = self._arguments(parameter_names(formula), features)
        return recorded(formula, value, parameters, type(self).__name__)

    def _geometry_parameters(self) -> list[float]:
        return []


class DotProductKernel(FormulaKernel):
    """A kernel f(<x, z>), which kernreg compiles and tiles.

    Write a static method `formula(dot, ...)` of one number, with operators and NumPy's functions.
    Its further arguments name attributes of the kernel, and arrive as floats.

    Examples
    --------
    >>> import kernreg
    >>> class Square(kernreg.DotProductKernel):
    ...     @staticmethod
    ...     def formula(dot):
    ...         return dot * dot
    >>> Square()([[1, 2]], [[3, 4]])
    array([[121.]])
    """

    __module__ = "kernreg"
    _geometry = DOT


class DistanceKernel(FormulaKernel):
    """A kernel f(|x - z|^2), which kernreg compiles and tiles.

    Write a static method `formula(d2, ...)` of the squared Euclidean distance, with operators and
    NumPy's functions. Its further arguments name attributes of the kernel, and arrive as floats.
    With a field `metric` that is "precomputed", the input is a matrix of distances instead.

    Examples
    --------
    >>> import kernreg
    >>> class Inverse(kernreg.DistanceKernel):
    ...     @staticmethod
    ...     def formula(d2):
    ...         return 1 / (1 + d2)
    >>> Inverse()([[0, 0]], [[0, 3]])
    array([[0.1]])
    """

    __module__ = "kernreg"
    _geometry = DISTANCE

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        if not self._precomputed:
            return super().gram(X, Z)
        distances = np.asarray(X, dtype=float)
        if (distances < 0).any():
            raise InputError(
                'With metric="precomputed", X holds distances, which cannot be negative. '
                'For a matrix of similarities, use kernel="precomputed".'
            )
        # Each distance is that of a point on a line from the origin.
        values = super().gram(np.zeros((1, 1)), distances.reshape(-1, 1))
        return values.reshape(distances.shape)

    @property
    def _precomputed(self) -> bool:
        return getattr(self, "metric", None) == "precomputed"

    @property
    def _proven(self) -> bool:
        return super()._proven and not self._precomputed

    def _learn_gamma(self, rule: str, X: Samples, weights: Array | None) -> float:
        if not self._precomputed:
            return super()._learn_gamma(rule, X, weights)
        if rule == "auto":
            raise KernelError(
                'gamma="auto" needs features. With distances, use "scale" or a number.'
            )
        # For points with features, half the mean squared distance is their total variance.
        mean_square = np.average(moments(X * X, weights)[0], weights=weights)
        return float(2 / mean_square) if mean_square > 0 else 1.0


def formula_argument(kernel: Kernel, name: str) -> float:
    value: Any = getattr(kernel, name, None)
    if isinstance(value, int | float | np.integer | np.floating):
        return float(value)
    learnt = (
        " Call fit(X) first, which learns it, or use kernreg.KernelMatrix."
        if isinstance(value, str)
        else ""
    )
    raise KernelError(
        f"The formula of {type(kernel).__name__} needs a real number for {name!r}, "
        f"and the kernel has {value!r}.{learnt}"
    )


def require_one_for_each_column(kernel: Kernel, name: str, X: Samples) -> None:
    values = getattr(kernel, name, None)
    if isinstance(values, list | tuple) and len(values) != X.shape[1]:
        raise InputError(
            f"{name} of {type(kernel).__name__} has {len(values)} values, and the samples have "
            f"{X.shape[1]} columns. Give one value for each column, or a single number."
        )


def require_table(kernel: Any, X: Samples, *, real: bool = True) -> None:
    if isinstance(X, list) or X.shape[1] == 0:
        raise InputError(f"{kernel!r} needs a two-dimensional table of numbers, a row a sample.")
    if real and is_complex(X):
        raise InputError(
            f"{kernel!r} needs real numbers. Give real and imaginary parts columns of their own."
        )
