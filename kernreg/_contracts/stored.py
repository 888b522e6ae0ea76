"""Compiled loops over chosen rows of a stored matrix, which NumPy would first copy."""

import numba
import numpy as np

from kernreg._contracts.jit import jit
from kernreg._contracts.samples import Array, spans
from kernreg._contracts.threads import allowed_threads, spread


@jit
def gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for i, row in enumerate(rows):
        source, target = matrix[row], out[i]
        for j, column in enumerate(columns):
            target[j] = source[np.uint64(column)]


def combine_rows(matrix: Array, rows: Array, weights: Array, columns: Array) -> Array:
    """`weights @ matrix[rows][:, columns]`. The total is kept in float64."""
    with np.errstate(over="ignore"):  # The caller sees it in the result.
        weights = np.array(weights, dtype=matrix.dtype)
    out = np.zeros(len(columns))
    step = max(2**19 // max(len(rows), 1), -(-len(columns) // allowed_threads()))
    spread(
        lambda part: _combine(matrix, rows, weights, columns[part], out[part]),
        spans(len(out), step),
    )
    return out


@jit
def _combine(matrix: Array, rows: Array, weights: Array, columns: Array, out: Array) -> None:
    low = high = columns[0]
    for column in columns:
        low, high = min(low, column), max(high, column)
    if high - low > 5 * columns.size:
        for i, row in enumerate(rows):
            source, weight = matrix[row], weights[i]
            for j, column in enumerate(columns):
                out[j] += weight * source[np.uint64(column)]
        return
    # Dense enough that whole stretches, four rows at a time, beat picking entries.
    total = np.zeros(high - low + 1)
    for i in range(0, rows.size - 3, 4):
        a, b = matrix[rows[i], low:], matrix[rows[i + 1], low:]
        c, d = matrix[rows[i + 2], low:], matrix[rows[i + 3], low:]
        p, q, r, s = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(total.size):
            total[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for i in range(rows.size - rows.size % 4, rows.size):
        a, p = matrix[rows[i], low:], weights[i]
        for j in range(total.size):
            total[j] += p * a[j]
    for j, column in enumerate(columns):
        out[j] = total[column - low]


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
