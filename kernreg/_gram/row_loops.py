"""Compiled loops over chosen rows of a stored matrix, which NumPy would first copy.

Memory traffic bounds the fits that read a large matrix, so most of their work should be in
float32. Such a matrix is split: beside each rounded value lies the `rest`, its distance from the
exact one in float64's last places. That gives both precisions in the room of one.
"""

import numba
import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array, spans
from kernreg._base.simd import SQUARE, reinterpret, transpose_square
from kernreg._base.threads import spread, usable

CELL = 64  # Entries. A shorter gap in a row is not worth skipping.
LINE = 8  # Float64 values in a cache line.
TINY, HUGE = 2.0**-126, 2.0**127  # Within these, float32 is a normal number.


def gathered(matrix: Array, rows: Array, columns: Array, threads: int = 1) -> Array:
    """`matrix[rows][:, columns]`."""
    out = np.empty((len(rows), len(columns)), matrix.dtype)
    parts = spans(len(rows), 2**16 // max(len(columns), 1) if threads > 1 else len(rows))
    spread(lambda part: _gather(matrix, rows[part], columns, out[part]), parts, threads)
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


def products_of_runs(
    matrix: Array, rest: Array | None, rows: Array, edges: Array, weights: Array
) -> Array:
    """`weights @ matrix[own][:, own]` for each run of `rows` between two `edges`."""
    out = np.zeros(len(rows))
    _runs(matrix, rest, rows, edges, weights, np.empty(len(rows) + 4, np.intp), out)
    return out


@jit
def _runs(
    matrix: Array,
    rest: Array | None,
    rows: Array,
    edges: Array,
    weights: Array,
    used: Array,
    out: Array,
) -> None:
    for run in range(edges.size - 1):
        first, last, count = np.uint64(edges[run]), np.uint64(edges[run + 1]), 0
        for i in range(first, last):
            used[count] = i
            count += weights[i] != 0
        # Four rows at a time share the reading of `rows` and the writing of `out`.
        for at in range(0, count, 4):
            a, p = np.uint64(rows[used[at]]), weights[used[at]]
            b, q = _term(rows, weights, used, at + 1, count)
            c, r = _term(rows, weights, used, at + 2, count)
            d, s = _term(rows, weights, used, at + 3, count)
            for i in range(first, last):
                j = np.uint64(rows[i])
                if rest is None:
                    one, two = p * matrix[a, j] + q * matrix[b, j], r * matrix[c, j]
                    out[i] += one + (two + s * matrix[d, j])
                else:
                    one = p * _exact(matrix[a, j], rest[a, j]) + q * _exact(
                        matrix[b, j], rest[b, j]
                    )
                    two = r * _exact(matrix[c, j], rest[c, j]) + s * _exact(
                        matrix[d, j], rest[d, j]
                    )
                    out[i] += one + two


@helper
def _term(rows: Array, weights: Array, used: Array, at: int, count: int) -> tuple[int, float]:
    """A row and its weight. Past the last one, that row again with no weight."""
    i = used[at if at < count else count - 1]
    return np.uint64(rows[i]), weights[i] if at < count else 0.0  # type: ignore[return-value]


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
def mirror_tile(matrix: Array, tile: Array, top: int, left: int) -> None:
    """Write a tile and its mirror image."""
    (height, width), n = tile.shape, len(matrix)
    for i in range(height):
        source, target = tile[i], matrix[top + i, left:]
        for j in range(width):
            target[j] = source[j]
    whole_height, whole_width = height - height % SQUARE, width - width % SQUARE
    for j in range(0, whole_width, SQUARE):
        for i in range(0, whole_height, SQUARE):
            transpose_square(tile, i * width + j, width, matrix, (left + j) * n + top + i, n)
    for j in range(width):
        for i in range(whole_height if j < whole_width else 0, height):
            matrix[left + j, top + i] = tile[i, j]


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
