"""Kernels given as a scalar formula of the dot product or of the squared distance."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError, KernelError
from kernreg._base.lazy import lazy
from kernreg._base.samples import (
    VECTORS,
    Array,
    Domain,
    Samples,
    as_samples,
    canonical_csr,
    count,
    densified,
    is_complex,
    moments,
    spans,
)
from kernreg._base.threads import spread, usable
from kernreg._kernel_api.evaluator import Evaluator
from kernreg._kernel_api.kernel import Kernel
from kernreg._plugins.registry import is_built_in

Function = TypeVar("Function", bound=Callable[..., Any])

# Wide data with at most this share of non-zeros is quicker as a sparse matrix.
SPARSE_DENSITY = 0.3
SPARSE_WIDTH = 48
# Nanoseconds in one task: enough to be worth waking a thread for, and little enough for Ctrl-C.
SHORTEST_TASK, LONGEST_TASK = 1.5e5, 5e7


def follows_formula(gram: Function) -> Function:
    """Declare that the real part of what this `gram` returns is the formula's value."""
    vars(gram)["follows_formula"] = True
    return gram


class FormulaKernel(Kernel):
    """What the dot-product and the distance kernels share."""

    _of_distance: ClassVar[bool]

    @property
    def domain(self) -> Domain | None:
        # A subclass's own prepare() may turn any samples into vectors.
        return VECTORS if type(self).prepare is Kernel.prepare else None

    @property
    def accepts_sparse(self) -> bool:
        return True

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        X, Z = as_samples(X), as_samples(Z)
        evaluator = FormulaEvaluator(self, Z, as_complex=is_complex(X))
        A, B = evaluator.encode(X), evaluator.encode(Z)
        return evaluator.block(A, np.arange(count(X)), B, np.arange(count(Z)))

    def _formula(self) -> Callable[..., float]:
        if not hasattr(self, "formula"):
            raise KernelError(f"{type(self).__name__} must define a static method formula().")
        return self.formula  # type: ignore[no-any-return]

    def _origin(self) -> Array | None:
        """A point to subtract from all samples first."""
        return None

    def _evaluator(self, reference: Samples) -> Evaluator:
        # A subclass with a gram() or prepare() of its own has left the formula behind.
        ours = hasattr(self.gram, "follows_formula") and type(self).prepare is Kernel.prepare
        if not ours or (is_complex(reference) and not self._of_distance):
            return Evaluator(self)
        return FormulaEvaluator(self, reference)


class DotProductKernel(FormulaKernel):
    """A kernel f(<x, z>), which kernreg compiles and tiles.

    Write a static method `formula(dot, ...)` of one number. Its further arguments name
    attributes of the kernel, and arrive as floats.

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
    _of_distance = False


class DistanceKernel(FormulaKernel):
    """A kernel f(|x - z|^2), which kernreg compiles and tiles.

    Write a static method `formula(d2, ...)` of the squared Euclidean distance. Its further
    arguments name attributes of the kernel, and arrive as floats. With a field `metric` that is
    "precomputed", the input is a matrix of distances instead.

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
    _of_distance = True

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


class FormulaEvaluator(Evaluator):
    """The compiled route. Encoded data is a table as `tiles.sweep` reads it."""

    kernel: FormulaKernel

    def __init__(self, kernel: FormulaKernel, reference: Samples, as_complex: bool = False) -> None:
        super().__init__(kernel)
        _require_vectors(kernel, reference)
        self.features = reference.shape[1]
        self.is_complex = as_complex or is_complex(reference)
        self.width = self.features * (2 if self.is_complex else 1)
        origin = kernel._origin()
        stored = self._mean_nonzeros(reference)
        few = self.width >= SPARSE_WIDTH and stored <= SPARSE_DENSITY * self.width
        self.is_sparse = few and origin is None and not self.is_complex
        self.centre = np.zeros(0 if self.is_sparse else self.width)
        if origin is not None:
            self.centre[:] = origin
        self.cost = 1 + (0.1 * stored if self.is_sparse else 0.05 * self.width)
        self._reference = reference
        self._compile()

    def fast(self) -> Evaluator:
        return self._single

    @lazy
    def _single(self) -> Evaluator:
        single = copy.copy(self)
        single.dtype, single.cost = np.float32, self.cost / 2.5
        if self.kernel._of_distance and not (self.is_sparse or self.is_complex):
            # Distances ignore a shift, and single precision needs the data near the origin.
            single.centre = np.asarray(self._some_rows(self._reference).mean(axis=0)).ravel()
        single._compile()
        return single

    def encode(self, X: Samples) -> Any:
        from kernreg._base.jit import frozen

        _require_vectors(self.kernel, X)
        if X.shape[1] != self.features:
            raise InputError(
                f"{self.kernel!r} got samples with {X.shape[1]} and with {self.features} features."
            )
        if is_complex(X) and not (self.is_complex and self.kernel._of_distance):
            raise KernelError(
                f"{self.kernel!r} cannot take these complex samples. Train on complex data with "
                "the linear, integer-degree poly, fidelity or a distance kernel."
            )
        if self.is_sparse:
            values, indices, starts = _compressed(X)
            parts = (values, indices.astype(np.int32, copy=False), starts.astype(np.int64))
        else:
            dense = np.ascontiguousarray(densified(X), complex if self.is_complex else float)
            parts = (dense.view(float).ravel(), np.empty(0, np.int32), np.empty(0, np.int64))
        return tuple(frozen(np.ascontiguousarray(part)) for part in parts)

    def block(self, A: Any, rows: Array, B: Any, columns: Array, threads: int = 1) -> Array:
        out = np.empty((len(rows), len(columns)), self.dtype)
        nothing = np.empty((0, 0), self.dtype)

        def fill(span: slice) -> None:
            if by_columns:
                self._sweep(B, columns[span], A, rows, nothing, out, span.start, np.empty((0, 0)))
            else:
                self._sweep(B, columns, A, rows[span], nothing, out[span], 0, np.empty((0, 0)))

        # Each task lays out all of the side that is not cut, so that is the shorter one.
        by_columns = len(columns) > 2 * len(rows)
        cut, whole = out.shape[:: -1 if by_columns else 1]
        spread(fill, self._tasks(cut, whole, threads), threads)
        return out

    def product(
        self, A: Any, rows: Array, B: Any, columns: Array, weights: Array, threads: int = 1
    ) -> Array:
        if len(rows) <= 8:  # Too few to fill the vector lanes.
            return weights @ self.block(A, rows, B, columns, threads).T
        with np.errstate(over="ignore"):  # The caller sees it in the result.
            weights = np.array(weights, self.dtype, order="C")
        nothing = np.empty((0, 0), self.dtype)

        def add(span: slice) -> Array:
            sums = np.zeros((len(weights), span.stop - span.start))
            self._sweep(A, rows[span], B, columns, weights, nothing, 0, sums)
            return sums

        parts = spread(add, self._tasks(len(rows), len(columns), threads), threads)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _tasks(self, rows: int, columns: int, threads: int) -> list[slice]:
        row_cost, threads = self.cost * (columns + 16), usable(threads)
        share = rows * row_cost / threads  # In several parts, as a helper wakes late.
        parts = 1 if threads == 1 else min(max(share // (3 * SHORTEST_TASK), 1), 4)
        time = min(max(share / parts, SHORTEST_TASK), LONGEST_TASK)
        return list(spans(rows, 64 * (int(time / row_cost / 64) + 1)))

    def _sweep(self, wide: Any, wide_rows: Array, tall: Any, tall_rows: Array, *out: Any) -> None:
        from kernreg._kernel_api.compiled.tiles import sweep

        formula = (self.kernel._of_distance, self.address, self.parameters)
        slot_of = np.empty(self.width, np.int32) if self.is_sparse else None
        sweep(wide, wide_rows, tall, tall_rows, self.width, self.centre, slot_of, *formula, *out)

    def _compile(self) -> None:
        from kernreg._base.jit import require_compiler
        from kernreg._kernel_api.compiled.compiler import formula_address, parameter_names

        kernel, formula = self.kernel, self.kernel._formula()
        dtype = np.dtype(self.dtype).name
        require_compiler()
        try:
            self.address = formula_address(formula, dtype, is_built_in(type(kernel)))
        except Exception as error:
            raise KernelError(
                f"The formula of {type(kernel).__name__} could not be compiled. It must be a "
                f"@staticmethod of numbers that Numba supports; otherwise write gram().\n{error}"
            ) from error
        values = [formula_argument(kernel, name) for name in parameter_names(formula)]
        with np.errstate(over="ignore"):
            self.parameters = np.array([*values, 0.0], self.dtype)

    @staticmethod
    def _some_rows(X: Samples) -> Samples:
        return X[:: max(1, X.shape[0] // 256)]

    def _mean_nonzeros(self, X: Samples) -> float:
        if sparse.issparse(X):
            return float(X.nnz / max(X.shape[0], 1))
        some = self._some_rows(X)
        return float(np.count_nonzero(some) / max(len(some), 1))


def _compressed(X: Samples) -> tuple[Array, Array, Array]:
    if sparse.issparse(X):
        X = canonical_csr(X)
        return X.data, X.indices, X.indptr
    # Several times as quick as SciPy's own conversion, which goes through coordinates.
    n, width = X.shape
    places = np.flatnonzero(X != 0)
    starts = np.searchsorted(places, np.arange(n + 1) * width)
    return X.ravel()[places], np.remainder(places, width, out=places), starts


def formula_argument(kernel: Kernel, name: str) -> float:
    value: Any = getattr(kernel, name, None)
    if isinstance(value, int | float | np.integer | np.floating):
        return float(value)
    learnt = " Call fit(X) first, which learns it." if isinstance(value, str) else ""
    raise KernelError(
        f"The formula of {type(kernel).__name__} needs a real number for {name!r}, "
        f"and the kernel has {value!r}.{learnt}"
    )


def _require_vectors(kernel: Kernel, X: Samples) -> None:
    if isinstance(X, list) or X.shape[1] == 0:
        raise InputError(f"{kernel!r} needs a two-dimensional table of numbers, a row a sample.")
