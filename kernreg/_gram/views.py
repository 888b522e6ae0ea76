"""Block views of a real symmetric matrix. None forms the whole matrix unless asked to."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.parameters import shallow_copy
from kernreg._base.samples import Array, spans
from kernreg._base.threads import serial_blas
from kernreg._native import core

MIRRORED_ROWS = 128  # A matrix of more rows is computed as a triangle, if it takes this long:
WORTH_MIRRORING = 3e4  # Nanoseconds.


class Gram:
    """A real symmetric matrix, wherever its values live. Solvers get one, and never make one.

    Attributes
    ----------
    size : int
        The number of rows.

    Examples
    --------
    >>> import kernreg, numpy as np
    >>> gram = kernreg.Problem([[2, 1], [1, 3]], [-1, -1], [1, 1]).Q.gram
    >>> gram.product(np.arange(gram.size), np.array([1]), np.array([10.0]))
    array([10., 30.])
    """

    size: int
    cost = 0.0  # Rough nanoseconds to compute an entry; 0 if it is in memory.
    latency = 0.0  # Nanoseconds that any large product takes, if other machines compute it.
    is_stored = False  # If so, compiled code reads the values of `fast()` directly.
    runs_python = True  # Whether `native()` may call back, and so reach BLAS.
    threads = 1
    _fast: "Gram | None" = None

    def block(self, rows: Array, columns: Array) -> Array:
        """Return `K[rows][:, columns]` as a new array.

        Parameters
        ----------
        rows, columns : ndarray of int
            Indices.
        """
        raise NotImplementedError

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        """Return `K[rows][:, columns] @ weights` in float64, without forming that block.

        Parameters
        ----------
        rows, columns : ndarray of int
            Indices.
        weights : ndarray
            One for each of `columns`.
        """
        raise NotImplementedError

    def blocks(self, rows: Array, edges: Array) -> Array:
        """`K[own, own]` for each run of `rows` between two `edges`, one below the other.

        Beyond a run's own columns, the array is not filled in. Values may be non-finite.

        Parameters
        ----------
        rows, edges : ndarray of int
            As in `Batch`.
        """
        out = np.empty((len(rows), (edges[1:] - edges[:-1]).max()))
        for run in map(slice, edges[:-1], edges[1:]):
            if len(own := rows[run]):
                out[run, : len(own)] = self.block(own, own)
        return out

    def products(self, rows: Array, edges: Array, weights: Array) -> Array:
        """`K[own, own] @ weights` for each such run, in float64.

        Parameters
        ----------
        rows, edges : ndarray of int
            As in `Batch`.
        weights : ndarray
            One for each of `rows`.
        """
        return self.native().products(rows, edges, weights, self.threads)

    def native(self) -> core.Matrix:
        """The matrix as compiled code reads it. By default that calls `block` and `product`."""
        return core.PythonMatrix(self)

    def factored(self) -> tuple[Any, Array] | None:
        """Return `features` and `rows` such that K is `features[rows] @ features[rows].T`, or None.

        The linear kernel and low-rank matrices have such a factor. `features` is a float64 array
        or a CSR array, and must not be written to. `rows` may skip some rows, and repeat others.
        """
        return None

    def quiet_blas(self) -> AbstractContextManager[None]:
        """For the length of compiled work on several threads, which may call `block`."""
        return serial_blas() if self.runs_python else nullcontext()

    def fast(self) -> "Gram":
        """The same in single precision, whose values may be non-finite; or the view itself."""
        return self._fast or self

    def with_fast(self, fast: "Gram") -> "Gram":
        return shallow_copy(self, _fast=fast)

    def diagonal(self) -> Array:
        """Return the diagonal."""
        parts = (self.everything[span] for span in spans(self.size, 16))
        return np.concatenate([np.empty(0), *(self.block(rows, rows).diagonal() for rows in parts)])

    def dense(self) -> Array:
        if self.size <= MIRRORED_ROWS or self.size**2 * (self.cost or 1) < WORTH_MIRRORING:
            return self.block(self.everything, self.everything)
        out = np.empty((self.size, self.size))
        with self.quiet_blas():
            self.native().write_whole(out, self.threads)
        return out

    def write_split(self, rounded: Array, rest: Array) -> bool:
        """Fill the two arrays of a split `DenseGram`. Returns whether the values fit in them."""
        with self.quiet_blas():
            return self.native().write_split(rounded, rest, self.threads)

    def subset(self, rows: Array) -> "Gram":
        return IndexedGram(self, rows)

    @lazy
    def everything(self) -> Array:
        return np.arange(self.size)

    @lazy
    def probe(self) -> tuple[Array, Array]:
        """Some rows, evenly spread, and their block."""
        step = -(-self.size // 64)
        return np.arange(0, self.size, step), self._every(step)

    @lazy
    def magnitude(self) -> float:
        """The size of a large entry, judged from a sample."""
        return float(np.abs(self.probe[1]).max()) or 1.0

    def _every(self, step: int) -> Array:
        rows = np.arange(0, self.size, step)
        return self.block(rows, rows)


class NativeGram(Gram):
    """A matrix whose blocks and products the compiled core forms."""

    def native(self) -> core.Matrix:
        raise NotImplementedError

    def block(self, rows: Array, columns: Array) -> Array:
        return self.native().block(rows, columns, self.threads)

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        return self.native().product(rows, columns, weights, self.threads)


class DenseGram(NativeGram):
    """A matrix that is in memory: float64; float32; or float32 with the `rest` of each value."""

    is_stored, runs_python = True, False
    rest: Array | None = None

    def __init__(
        self, matrix: Array, dtype: type = np.float64, rest: Array | None = None, threads: int = 1
    ) -> None:
        self.matrix: Array = np.ascontiguousarray(matrix, dtype)
        self.size, self.threads = len(matrix), threads
        if rest is not None:
            self.rest, self._fast = rest, DenseGram(matrix, dtype, None, threads)

    def native(self) -> core.Matrix:
        if self.rest is None:
            return core.stored_matrix(self.matrix)
        return core.split_matrix(self.matrix, self.rest)

    def _every(self, step: int) -> Array:
        return self.matrix[::step, ::step].copy() if self.rest is None else super()._every(step)


class FactoredGram(NativeGram):
    """`F diag(signs) F'`. A product goes through the weight vector, so it costs rows x rank."""

    runs_python = False

    def __init__(self, factor: Array, signs: Array | float = 1.0, threads: int = 1) -> None:
        self.factor, self.signs = np.ascontiguousarray(factor), signs
        self.size, self.threads = len(factor), threads

    def native(self) -> core.Matrix:
        return core.factored_matrix(core.Table(self.factor), self._signs)

    def factored(self) -> tuple[Any, Array] | None:
        return (self.factor, self.everything) if np.all(self.signs == 1) else None

    def block(self, rows: Array, columns: Array) -> Array:
        """By BLAS, which is quicker than the core on a large block with many columns."""
        left = self.factor[rows]
        if rows is columns and np.ndim(self.signs) == 0:
            return left @ left.T  # type: ignore[no-any-return]
        return (left * self.signs) @ self.factor[columns].T  # type: ignore[no-any-return]

    @lazy
    def _signs(self) -> Array:
        return np.full(self.factor.shape[1], self.signs, float)


class IndexedGram(NativeGram):
    """`K[index, index]`. An index may repeat, as in regression; it is still computed once."""

    base: Gram
    index: Array
    repeats: bool

    def __init__(self, base: Gram, index: Array, repeats: bool = False) -> None:
        self.base, self.index, self.repeats = base, index, repeats
        if isinstance(base, IndexedGram):  # One lookup instead of two, in every round.
            self.base, self.index = base.base, base.index[index]
            self.repeats |= base.repeats
        self.size, self.cost, self.threads = len(index), base.cost, base.threads
        self.latency, self.runs_python = base.latency, base.runs_python

    def block(self, rows: Array, columns: Array) -> Array:
        mapped = self.index[rows]
        return self.base.block(mapped, mapped if rows is columns else self.index[columns])

    def native(self) -> core.Matrix:
        return core.indexed_matrix(self.base.native(), self.index, self.repeats)

    def factored(self) -> tuple[Any, Array] | None:
        factor = self.base.factored()
        return factor and (factor[0], factor[1][self.index])

    @property
    def is_stored(self) -> bool:  # type: ignore[override]
        return self.base.is_stored

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else IndexedGram(base, self.index, self.repeats)


class ShiftedGram(NativeGram):
    """`K + diag(shift)`."""

    def __init__(self, base: Gram, shift: Array) -> None:
        self.base, self.shift = base, shift
        self.size, self.cost, self.threads = base.size, base.cost, base.threads
        self.latency, self.runs_python = base.latency, base.runs_python

    def native(self) -> core.Matrix:
        return core.shifted_matrix(self.base.native(), self.shift)

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else ShiftedGram(base, self.shift)
