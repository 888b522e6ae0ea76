"""The compiled loop behind every kernel of the dot product or the squared distance.

One side of a block is laid across the vector lanes, a strip at a time; the other is fed in as
scalars, a group at a time. Each small tile gets its geometry, then the kernel's formula, and is
then stored or summed while it is still in the first-level cache. Dense distances are sums of
squared differences, so they lose nothing to cancellation wherever the data lies.

A data set is `(values, indices, starts)` as in CSR; a dense one has no indices and no starts.
"""

import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array
from kernreg._base.simd import (
    LINE_BYTES,
    SQUARE,
    STRIP_BYTES,
    STRIPS,
    call_formula,
    sum_products,
    sum_products_of_rows,
    sum_squared_differences_of_rows,
    transpose_square,
)

GROUP = 32
CHUNK = 512
DEPTH = 64  # Features in one pass, whose part of the panel fits the first-level cache.
# A sparse distance comes from norms and a dot product. Below this share of the norms it has
# lost digits, and is summed again from differences.
CANCELLATION = 1 / 64

Table = tuple[Array, Array, Array]


@jit
def sweep(
    wide: Table,
    wide_rows: Array,
    tall: Table,
    tall_rows: Array,
    width: int,
    centre: Array,
    slot_of: Array | None,
    distance: bool,
    formula: int,
    parameters: Array,
    weights: Array,
    block: Array,
    block_at: int,
    sums: Array,
) -> None:
    """Evaluate K[tall_rows, wide_rows] in the precision of `parameters`.

    With no `weights`, it is stored in `block` from column `block_at` on. Otherwise `weights @ K`
    is added to `sums`. Sparse data needs `slot_of`, scratch space for each feature; with None
    there, the sparse route is not compiled.
    """
    lanes = STRIP_BYTES // parameters.itemsize
    tile, strip = _zeros(GROUP * lanes, parameters), _zeros(lanes, parameters)
    wide_norms = _zeros(lanes, parameters)
    across = _zeros((lanes * width if slot_of is None else 0) + SQUARE, parameters)
    for chunk_at in range(0, tall_rows.size, CHUNK):
        chunk = tall_rows[chunk_at : chunk_at + CHUNK]
        if slot_of is not None:
            values, slots, starts, norms, used = _gather_sparse(tall, chunk, slot_of, tile)
        else:
            values, used = _zeros((chunk.size + STRIPS) * width, parameters), width
            _gather_dense(tall[0], chunk, width, centre, values)
        panel = _zeros((used + SQUARE) * lanes, parameters)
        for strip_at in range(0, wide_rows.size, lanes):
            rows = wide_rows[strip_at : strip_at + lanes]
            if slot_of is not None:
                _scatter(wide, rows, slot_of, 1.0, panel, wide_norms)
            else:
                _gather_dense(wide[0], rows, width, centre, across)
                _transpose(across, width, panel, lanes)
            for first in range(0, chunk.size, GROUP):
                size = min(GROUP, chunk.size - first)
                if slot_of is not None:
                    for j in range(size):
                        start, stop = starts[first + j], starts[first + j + 1]
                        sum_products(tile, j * lanes, False, panel, slots, values, start, stop, 0)
                    if distance and _expand(tile, norms[first : first + size], wide_norms):
                        _mend(tile, tall, chunk[first : first + size], wide, rows, lanes)
                else:
                    _fill(tile, panel, values[first * width :], size, width, distance)
                if call_formula(formula, tile, size * lanes, parameters) == 0:
                    for i in range(tile.size):  # The formula raised.
                        tile[i] = np.nan
                done = chunk_at + first
                if weights.shape[0] == 0:
                    for j in range(size):
                        source, target = tile[j * lanes :], block[done + j, block_at + strip_at :]
                        for i in range(rows.size):
                            target[i] = source[i]
                for output in range(weights.shape[0]):
                    sum_products(strip, 0, False, tile, None, weights[output], done, done + size, 0)
                    total = sums[output, strip_at:]
                    for i in range(rows.size):
                        total[i] += strip[i]
            if slot_of is not None:
                _scatter(wide, rows, slot_of, 0.0, panel, wide_norms)


@helper
def _zeros(size: int, like: Array) -> Array:
    """They start on a cache line."""
    spare = np.empty(size + LINE_BYTES // like.itemsize, like.dtype)
    for i in range(spare.size):
        spare[i] = 0
    first = -np.intp(spare.ctypes.data) % LINE_BYTES // like.itemsize
    return spare[first : first + size]


@helper
def _gather_dense(data: Array, rows: Array, width: int, centre: Array, values: Array) -> None:
    for j in range(rows.size):
        source, target = data[rows[j] * width :], values[j * width :]
        for feature in range(width):
            target[feature] = source[feature] - centre[feature]


@helper
def _gather_sparse(
    table: Table, rows: Array, slot_of: Array, like: Array
) -> tuple[Array, Array, Array, Array, int]:
    """Copy rows in working precision. Their features get slots from 1 up; 0 is for the rest."""
    data, indices, row_starts = table
    starts = np.zeros(rows.size + 1, np.int64)
    for j, row in enumerate(rows):
        starts[j + 1] = starts[j] + row_starts[row + 1] - row_starts[row]
    values, norms = np.empty(starts[-1], like.dtype), np.empty(rows.size, like.dtype)
    slots = np.empty(starts[-1], np.int32)
    for feature in range(slot_of.size):
        slot_of[feature] = 0
    used = 1
    for j, row in enumerate(rows):
        at, norm = np.uint64(starts[j]), 0.0
        for k in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
            index = np.uint32(indices[k])
            if slot_of[index] == 0:
                slot_of[index] = used
                used += 1
            values[at], slots[at] = data[k], slot_of[index]
            norm += data[k] * data[k]
            at += np.uint64(1)
        norms[j] = norm
    return values, slots, starts, norms, used


@helper
def _transpose(rows: Array, width: int, panel: Array, lanes: int) -> None:
    """Both arrays have room to spare for a last square that is not full."""
    for lane in range(0, lanes, SQUARE):
        for feature in range(0, width, SQUARE):
            transpose_square(
                rows, lane * width + feature, width, panel, feature * lanes + lane, lanes
            )


@helper
def _scatter(
    table: Table, rows: Array, slot_of: Array, factor: float, panel: Array, norms: Array
) -> None:
    """Write sparse rows into the panel, or with a factor of 0 wipe them off it."""
    data, indices, starts = table
    for lane, row in enumerate(rows):
        norm = 0.0
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            value = factor * data[k]
            panel[np.uint64(slot_of[np.uint32(indices[k])] * norms.size + lane)] = value
            norm += value * value
        norms[lane] = norm


@helper
def _fill(tile: Array, panel: Array, values: Array, size: int, width: int, distance: bool) -> None:
    lanes = STRIP_BYTES // tile.itemsize
    for first in range(0, width, DEPTH):
        part, depth = panel[first * lanes :], min(DEPTH, width - first)
        for j in range(0, size, STRIPS):
            at, start, add = j * lanes, j * width + first, first > 0
            stop = start + depth
            if distance:
                sum_squared_differences_of_rows(
                    tile, at, add, part, None, values, start, stop, width
                )
            else:
                sum_products_of_rows(tile, at, add, part, None, values, start, stop, width)


@helper
def _expand(tile: Array, tall_norms: Array, wide_norms: Array) -> bool:
    """Turn dot products into squared distances; mark with -1 those that have lost digits."""
    lanes = STRIP_BYTES // tile.itemsize
    share, mark = tile.dtype.type(CANCELLATION), tile.dtype.type(-1)
    marked = False
    for j in range(tall_norms.size):
        row, norm = tile[j * lanes :], tall_norms[j]
        for i in range(wide_norms.size):
            both = norm + wide_norms[i]
            squared = both - row[i] - row[i]
            lost = squared < share * both
            row[i] = mark if lost else squared
            marked |= lost
    return marked


@helper
def _mend(
    tile: Array, tall: Table, tall_rows: Array, wide: Table, wide_rows: Array, lanes: int
) -> None:
    for j, one in enumerate(tall_rows):
        for i, other in enumerate(wide_rows):
            if tile[j * lanes + i] >= 0:
                continue
            a, a_end = tall[2][one], tall[2][one + 1]
            b, b_end = wide[2][other], wide[2][other + 1]
            total = 0.0
            while a < a_end or b < b_end:
                in_a = b == b_end or (a < a_end and tall[1][a] <= wide[1][b])
                in_b = a == a_end or (b < b_end and wide[1][b] <= tall[1][a])
                difference = (tall[0][a] if in_a else 0.0) - (wide[0][b] if in_b else 0.0)
                total += difference * difference
                a, b = a + in_a, b + in_b
            tile[j * lanes + i] = total
