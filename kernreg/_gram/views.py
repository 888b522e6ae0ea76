"""Block views of a real symmetric matrix. None forms the whole matrix unless asked to."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from kernreg._base.jit import frozen
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, spans
from kernreg._base.threads import spread, usable
from kernreg._gram.row_loops import combined_rows, dot_rows, gathered, mirror_tile, products_of_runs
from kernreg._native import core

TILE_ROWS, TILE_COLUMNS = 512, 128
WORTH_MIRRORING = 3e5  # Nanoseconds for the whole matrix, from which half is worth saving.
WORTH_THREADS = 1e6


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
    is_stored = False  # If so, `fast().in_memory` gives a matrix.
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
        """`K[own, own] @ weights` for each such run, in float64. Values may be non-finite.

        Parameters
        ----------
        rows, edges : ndarray of int
            As in `Batch`.
        weights : ndarray
            One for each of `rows`.
        """
        out = np.zeros(len(rows))
        for run in map(slice, edges[:-1], edges[1:]):
            if len(used := weights[run].nonzero()[0]):
                out[run] = self.product(rows[run], rows[run][used], weights[run][used])
        return out

    def native(self) -> core.Matrix:
        """The matrix as compiled code reads it. By default that calls `block` and `product`."""
        return core.PythonMatrix(self)

    def fast(self) -> "Gram":
        """The same in single precision, whose values may be non-finite; or the view itself."""
        return self._fast or self

    def with_fast(self, fast: "Gram") -> "Gram":
        other = copy.copy(self)
        other._fast = fast
        return other

    def in_memory(self, rows: Array) -> tuple[Array, Array] | None:
        """A stored matrix and the places of `rows` in it, if there is one to read directly."""
        return None

    def diagonal(self) -> Array:
        """Return the diagonal."""
        parts = (self.everything[span] for span in spans(self.size, 16))
        return np.concatenate([np.empty(0), *(self.block(rows, rows).diagonal() for rows in parts)])

    def dense(self) -> Array:
        if self.size <= TILE_COLUMNS or self.size**2 * (self.cost or 1) < WORTH_MIRRORING:
            return self.block(self.everything, self.everything)
        out = np.empty((self.size, self.size))
        self.for_each_tile(
            lambda tile, *corner: mirror_tile(out, tile.astype(float, "C", copy=False), *corner)
        )
        return out

    def for_each_tile(self, use: Callable[[Array, int, int], Any]) -> list[Any]:
        """Call `use(tile, top, left)` on tiles that cover the lower triangle."""

        def run(strip: slice) -> list[Any]:
            columns, tops = self.everything[strip], range(strip.start, self.size, TILE_ROWS)
            return [
                use(self.block(self.everything[top : top + TILE_ROWS], columns), top, strip.start)
                for top in tops
            ]

        # From the last strip up, each task is the first to touch only its own rows' pages. With
        # few strips it matters more that threads end together, so the longest comes first.
        strips = list(spans(self.size, TILE_COLUMNS))[:: -1 if self.size > 32 * TILE_COLUMNS else 1]
        threads = self.threads if self.size**2 * (self.cost or 1) > WORTH_THREADS else 1
        return [result for results in spread(run, strips, threads) for result in results]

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


class DenseGram(Gram):
    """A matrix that is in memory: float64; float32; or float32 with the `rest` of each value."""

    is_stored = True
    rest: Array | None = None

    def __init__(
        self, matrix: Array, dtype: type = np.float64, rest: Array | None = None, threads: int = 1
    ) -> None:
        self.matrix = frozen(np.ascontiguousarray(matrix, dtype=dtype))
        self.size, self.threads = len(matrix), threads
        if rest is not None:
            self.rest, self._fast = frozen(rest), DenseGram(matrix, dtype, None, threads)

    def in_memory(self, rows: Array) -> tuple[Array, Array] | None:
        return (self.matrix, rows) if self.rest is None else None

    def block(self, rows: Array, columns: Array) -> Array:
        values = gathered(self.matrix, rows, columns)
        if self.rest is None:
            return values
        return (values.astype(float).view(np.int64) + gathered(self.rest, rows, columns)).view(
            float
        )

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        return combined_rows(self.matrix, self.rest, columns, weights, rows, self.threads)

    def products(self, rows: Array, edges: Array, weights: Array) -> Array:
        return products_of_runs(self.matrix, self.rest, rows, edges, weights)

    def _every(self, step: int) -> Array:
        return self.matrix[::step, ::step].copy() if self.rest is None else super()._every(step)


class FactoredGram(Gram):
    """`F diag(signs) F'`. A product goes through the weight vector, so it costs rows x rank."""

    def __init__(self, factor: Array, signs: Array | float = 1.0, threads: int = 1) -> None:
        self.factor, self.signs = frozen(np.ascontiguousarray(factor)), signs
        self.size, self.threads = len(factor), threads

    def block(self, rows: Array, columns: Array) -> Array:
        left = self.factor[rows]
        if rows is columns and np.ndim(self.signs) == 0:
            return left @ left.T  # type: ignore[no-any-return]
        return (left * self.signs) @ self.factor[columns].T  # type: ignore[no-any-return]

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        factor, features = self.factor, np.arange(self.factor.shape[1])
        direction = combined_rows(factor, None, columns, weights, features, self.threads)
        direction *= self.signs
        step = max(2**18 // max(len(direction), 1), -(-len(rows) // usable(self.threads)))
        parts = spread(
            lambda span: dot_rows(factor, rows[span], direction),
            spans(len(rows), step),
            self.threads,
        )
        return np.concatenate([np.empty(0), *parts])


class IndexedGram(Gram):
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
        self.latency = base.latency

    def block(self, rows: Array, columns: Array) -> Array:
        mapped = self.index[rows]
        return self.base.block(mapped, mapped if rows is columns else self.index[columns])

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        rows, columns = self.index[rows], self.index[columns]
        if not self.repeats:
            return self.base.product(rows, columns, weights)
        merged = np.bincount(columns, weights, self.base.size)
        columns = np.flatnonzero(merged)
        wanted = np.zeros(self.base.size, bool)
        wanted[rows] = True
        values = np.empty(self.base.size)
        values[wanted] = self.base.product(np.flatnonzero(wanted), columns, merged[columns])
        return values[rows]

    @property
    def is_stored(self) -> bool:  # type: ignore[override]
        return self.base.is_stored

    def blocks(self, rows: Array, edges: Array) -> Array:
        return self.base.blocks(self.index[rows], edges)

    def products(self, rows: Array, edges: Array, weights: Array) -> Array:
        return self.base.products(self.index[rows], edges, weights)

    def in_memory(self, rows: Array) -> tuple[Array, Array] | None:
        return self.base.in_memory(self.index[rows])

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else IndexedGram(base, self.index, self.repeats)


class ShiftedGram(Gram):
    """`K + diag(shift)`."""

    def __init__(self, base: Gram, shift: Array) -> None:
        self.base, self.shift = base, shift
        self.size, self.cost, self.threads = base.size, base.cost, base.threads
        self.latency = base.latency

    def block(self, rows: Array, columns: Array) -> Array:
        block = self.base.block(rows, columns)
        i, j = np.nonzero(rows[:, None] == columns)
        block[i, j] += self.shift[rows[i]]
        return block

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        own = self.shift * np.bincount(columns, weights, self.size)
        return self.base.product(rows, columns, weights) + own[rows]

    def fast(self) -> Gram:
        base = self.base.fast()
        return self if base is self.base else ShiftedGram(base, self.shift)
