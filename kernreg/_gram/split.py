"""A stored float64 matrix whose leading halves are a float32 matrix of their own.

Memory traffic bounds the fits that read it, so most of their work should be in float32. Beside
each rounded value lies its distance from the exact one, in float64's last places. That gives
both precisions in the room of one.
"""

import numpy as np

from kernreg._base.jit import frozen, helper, jit
from kernreg._base.samples import Array
from kernreg._base.simd import reinterpret
from kernreg._gram.stored import by_parts, gather, stretches
from kernreg._gram.views import DenseGram, Gram

# Within these, float32 is a normal number. Smaller values are stored as 0, so the matrix needs
# values large enough to make that far less than their own rounding.
TINY, HUGE, LEAST_MAGNITUDE = 2.0**-126, 2.0**127, 1e-15
LINE = 8  # Float64 values in a cache line.


class SplitGram(Gram):
    def __init__(self, rounded: Array, rest: Array) -> None:
        self.single, self.rest, self.size = DenseGram(rounded, np.float32), frozen(rest), len(rest)

    @classmethod
    def of(cls, gram: Gram, rounded: Array, rest: Array) -> "SplitGram | None":
        """Fill a float32 and an int32 matrix, unless the values are out of float32's range."""
        if gram.magnitude < LEAST_MAGNITUDE:
            return None
        fitted = gram.for_each_tile(
            lambda tile, top, left: _place_both_ways(tile, top, left, rounded, rest)
        )
        return cls(rounded, rest) if all(fitted) else None

    def fast(self) -> Gram:
        return self.single

    def block(self, rows: Array, columns: Array) -> Array:
        rest = np.empty((len(rows), len(columns)), np.int32)
        gather(self.rest, rows, columns, rest)
        values = self.single.block(rows, columns).astype(float)
        bits = values.view(np.int64)
        bits += rest
        return values

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        return by_parts(_combine, (self.single.matrix, self.rest), columns, weights, rows)


@jit
def _place_both_ways(tile: Array, top: int, left: int, rounded: Array, rest: Array) -> bool:
    """Write a tile and its mirror image. Returns whether its values were small enough."""
    height, width = tile.shape
    overflows = 0
    for i in range(height):
        overflows += _place(tile[i], rounded[top + i, left:], rest[top + i, left:])
    turned = np.empty((LINE, height))
    for first in range(0, width, LINE):
        columns = min(LINE, width - first)
        for i in range(height):
            source = tile[i, first:]
            for j in range(columns):
                turned[j, i] = source[j]
        for j in range(columns):
            _place(turned[j], rounded[left + first + j, top:], rest[left + first + j, top:])
    return overflows == 0


@helper
def _place(values: Array, rounded: Array, rest: Array) -> int:
    overflows = 0
    for j in range(values.size):
        value = values[j] if abs(values[j]) >= TINY else 0.0
        rounded[j] = near = np.float32(value)
        rest[j] = reinterpret(value) - reinterpret(np.float64(near))
        overflows += abs(value) > HUGE
    return overflows


@jit
def _combine(
    rounded: Array, rest: Array, rows: Array, weights: Array, columns: Array, out: Array
) -> None:
    edges, total = stretches(columns, len(rest)), np.zeros(len(rest))
    for i in range(0, rows.size - 3, 4):
        p, q, r, s = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for at in range(0, edges.size, 2):
            low, part = edges[at], total[edges[at] : edges[at + 1]]
            a, a_rest = rounded[rows[i], low:], rest[rows[i], low:]
            b, b_rest = rounded[rows[i + 1], low:], rest[rows[i + 1], low:]
            c, c_rest = rounded[rows[i + 2], low:], rest[rows[i + 2], low:]
            d, d_rest = rounded[rows[i + 3], low:], rest[rows[i + 3], low:]
            for j in range(part.size):
                first = p * _exact(a[j], a_rest[j]) + q * _exact(b[j], b_rest[j])
                part[j] += first + (r * _exact(c[j], c_rest[j]) + s * _exact(d[j], d_rest[j]))
    for i in range(rows.size - rows.size % 4, rows.size):
        for j, column in enumerate(columns):
            out[j] += weights[i] * _exact(rounded[rows[i], column], rest[rows[i], column])
    for j, column in enumerate(columns):
        out[j] += total[np.uint64(column)]


@helper
def _exact(rounded: float, rest: int) -> float:
    return reinterpret(reinterpret(np.float64(rounded)) + rest)  # type: ignore[no-any-return]
