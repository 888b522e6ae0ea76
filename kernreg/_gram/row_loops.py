"""Compiled loops over chosen rows of a stored matrix, which NumPy would first copy.

Memory traffic bounds the fits that read a large matrix, so most of their work should be in
float32. Such a matrix is split: beside each rounded value lies the `rest`, its distance from the
exact one in float64's last places. That gives both precisions in the room of one.
"""

import numba
import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array, spans
from kernreg._base.simd import reinterpret
from kernreg._base.threads import spread, usable

CELL = 64  # Entries. A shorter gap in a row is not worth skipping.
LINE = 8  # Float64 values in a cache line.
TINY, HUGE = 2.0**-126, 2.0**127  # Within these, float32 is a normal number.


def gathered(matrix: Array, rows: Array, columns: Array) -> Array:
    """`matrix[rows][:, columns]`."""
    out = np.empty((len(rows), len(columns)), matrix.dtype)
    _gather(matrix, rows, columns, out)
    return out


def combined_rows(
    matrix: Array, rest: Array | None, rows: Array, weights: Array, columns: Array, threads: int
) -> Array:
    """`weights @ matrix[rows][:, columns]`, summed in float64."""
    weights, out = np.array(weights, float), np.zeros(len(columns))
    step = max(2**19 // max(len(rows), 1), -(-len(columns) // usable(threads)))
    parts = spans(len(out), step)
    spread(
        lambda part: _combine(matrix, rest, rows, weights, columns[part], out[part]), parts, threads
    )
    return out


@jit
def _gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for i, row in enumerate(rows):
        source, target = matrix[row], out[i]
        for j, column in enumerate(columns):
            target[j] = source[np.uint64(column)]


@jit
def _combine(
    matrix: Array, rest: Array | None, rows: Array, weights: Array, columns: Array, out: Array
) -> None:
    edges, covered = _stretches(columns, matrix.shape[1]), 0
    for at in range(0, edges.size, 2):
        covered += edges[at + 1] - edges[at]
    # Where columns are dense enough, whole stretches of eight rows beat picking entries.
    in_eights = rows.size - rows.size % 8 if covered <= 5 * columns.size else 0
    if in_eights:
        total = np.zeros(matrix.shape[1])
        for i in range(0, in_eights, 8):
            for at in range(0, edges.size, 2):
                low, part = edges[at], total[edges[at] : edges[at + 1]]
                if rest is None:
                    _add_eight(matrix, rows[i:], weights[i:], low, part)
                else:
                    _add_four(matrix, rest, rows[i:], weights[i:], low, part)
                    _add_four(matrix, rest, rows[i + 4 :], weights[i + 4 :], low, part)
        for j, column in enumerate(columns):
            out[j] += total[np.uint64(column)]
    for i in range(in_eights, rows.size):
        source, weight = matrix[rows[i]], weights[i]
        for j, column in enumerate(columns):
            if rest is None:
                out[j] += weight * source[np.uint64(column)]
            else:
                out[j] += weight * _exact(source[column], rest[rows[i], column])


@helper
def _add_eight(matrix: Array, rows: Array, weights: Array, low: int, total: Array) -> None:
    a, b = matrix[rows[0], low:], matrix[rows[1], low:]
    c, d = matrix[rows[2], low:], matrix[rows[3], low:]
    e, f = matrix[rows[4], low:], matrix[rows[5], low:]
    g, h = matrix[rows[6], low:], matrix[rows[7], low:]
    real = matrix.dtype.type
    p, q, r, s = real(weights[0]), real(weights[1]), real(weights[2]), real(weights[3])
    t, u, v, w = real(weights[4]), real(weights[5]), real(weights[6]), real(weights[7])
    for j in range(total.size):
        first = p * a[j] + q * b[j] + r * c[j] + s * d[j]
        total[j] += first + (t * e[j] + u * f[j] + v * g[j] + w * h[j])


@helper
def _add_four(
    matrix: Array, rest: Array, rows: Array, weights: Array, low: int, total: Array
) -> None:
    a, a_rest = matrix[rows[0], low:], rest[rows[0], low:]
    b, b_rest = matrix[rows[1], low:], rest[rows[1], low:]
    c, c_rest = matrix[rows[2], low:], rest[rows[2], low:]
    d, d_rest = matrix[rows[3], low:], rest[rows[3], low:]
    p, q, r, s = weights[0], weights[1], weights[2], weights[3]
    for j in range(total.size):
        first = p * _exact(a[j], a_rest[j]) + q * _exact(b[j], b_rest[j])
        total[j] += first + (r * _exact(c[j], c_rest[j]) + s * _exact(d[j], d_rest[j]))


@helper
def _exact(rounded: float, rest: int) -> float:
    return reinterpret(reinterpret(np.float64(rounded)) + rest)  # type: ignore[no-any-return]


@helper
def _stretches(columns: Array, width: int) -> Array:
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


@jit
def split_tile(rounded: Array, rest: Array, tile: Array, top: int, left: int) -> bool:
    """Write a tile and its mirror image. Returns whether its values were small enough."""
    height, width = tile.shape
    overflows = 0
    for i in range(height):
        overflows += _split(tile[i], rounded[top + i, left:], rest[top + i, left:])
    turned = np.empty((LINE, height))
    for first in range(0, width, LINE):
        columns = min(LINE, width - first)
        for i in range(height):
            source = tile[i, first:]
            for j in range(columns):
                turned[j, i] = source[j]
        for j in range(columns):
            _split(turned[j], rounded[left + first + j, top:], rest[left + first + j, top:])
    return overflows == 0


@helper
def _split(values: Array, rounded: Array, rest: Array) -> int:
    overflows = 0
    for j in range(values.size):
        value = values[j] if abs(values[j]) >= TINY else 0.0
        rounded[j] = near = np.float32(value)
        rest[j] = reinterpret(value) - reinterpret(np.float64(near))
        overflows += abs(value) > HUGE
    return overflows
