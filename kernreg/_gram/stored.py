"""Compiled loops over chosen rows of a stored matrix, which NumPy would first copy."""

from collections.abc import Callable

import numba
import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array, spans
from kernreg._base.threads import allowed_threads, spread

CELL = 64  # Entries. A shorter gap in a row is not worth skipping.


@jit
def gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for i, row in enumerate(rows):
        source, target = matrix[row], out[i]
        for j, column in enumerate(columns):
            target[j] = source[np.uint64(column)]


def combine_rows(matrix: Array, rows: Array, weights: Array, columns: Array) -> Array:
    """`weights @ matrix[rows][:, columns]`. The total is kept in float64."""
    return by_parts(_combine, (matrix,), rows, weights, columns)


def by_parts(
    combine: Callable[..., None],
    matrix: tuple[Array, ...],
    rows: Array,
    weights: Array,
    columns: Array,
) -> Array:
    """Run a combination of rows, with the columns of a large one shared out among threads."""
    weights, out = np.array(weights, float), np.zeros(len(columns))
    step = max(2**19 // max(len(rows), 1), -(-len(columns) // allowed_threads()))
    parts = spans(len(out), step)
    spread(lambda part: combine(*matrix, rows, weights, columns[part], out[part]), parts)
    return out


@jit
def _combine(matrix: Array, rows: Array, weights: Array, columns: Array, out: Array) -> None:
    edges = stretches(columns, matrix.shape[1])
    covered = 0
    for at in range(0, edges.size, 2):
        covered += edges[at + 1] - edges[at]
    if covered > 5 * columns.size:
        for i, row in enumerate(rows):
            source, weight = matrix[row], weights[i]
            for j, column in enumerate(columns):
                out[j] += weight * source[np.uint64(column)]
        return
    # Dense enough that whole stretches, eight rows at a time, beat picking entries.
    total, w = np.zeros(matrix.shape[1]), np.empty(8, matrix.dtype)
    for i in range(0, rows.size - 7, 8):
        for k in range(8):
            w[k] = weights[i + k]
        for at in range(0, edges.size, 2):
            _add_eight(matrix, rows[i:], w, edges[at], total[edges[at] : edges[at + 1]])
    for i in range(rows.size - rows.size % 8, rows.size):
        a, p = matrix[rows[i]], weights[i]
        for j, column in enumerate(columns):
            out[j] += p * a[np.uint64(column)]
    for j, column in enumerate(columns):
        out[j] += total[np.uint64(column)]


@helper
def _add_eight(matrix: Array, rows: Array, weights: Array, low: int, total: Array) -> None:
    a, b = matrix[rows[0], low:], matrix[rows[1], low:]
    c, d = matrix[rows[2], low:], matrix[rows[3], low:]
    e, f = matrix[rows[4], low:], matrix[rows[5], low:]
    g, h = matrix[rows[6], low:], matrix[rows[7], low:]
    p, q, r, s = weights[0], weights[1], weights[2], weights[3]
    t, u, v, w = weights[4], weights[5], weights[6], weights[7]
    for j in range(total.size):
        first = p * a[j] + q * b[j] + r * c[j] + s * d[j]
        total[j] += first + (t * e[j] + u * f[j] + v * g[j] + w * h[j])


@helper
def stretches(columns: Array, width: int) -> Array:
    """The starts and stops, in turn, of the runs of cells that hold any of the columns."""
    needed = np.zeros(width // CELL + 2, np.bool_)
    for column in columns:
        needed[np.uint64(column) // np.uint64(CELL)] = True
    edges, found = np.empty(needed.size, np.intp), 0
    for cell in range(needed.size):
        if needed[cell] != found % 2:
            edges[found] = min(cell * CELL, width)
            found += 1
    return edges[:found]


@jit
def dot_rows(matrix: Array, rows: Array, vector: Array) -> Array:
    """`matrix[rows] @ vector`."""
    out = np.empty(rows.size)
    for i, row in enumerate(rows):
        out[i] = _dot(matrix, row, vector)
    return out


def _plain_dot(matrix: Array, row: int, vector: Array) -> float:
    total = 0.0
    for j in range(vector.size):
        total += matrix[np.uint64(row), j] * vector[j]
    return total


_dot = numba.njit(fastmath={"reassoc", "contract"}, forceinline=True)(_plain_dot)
