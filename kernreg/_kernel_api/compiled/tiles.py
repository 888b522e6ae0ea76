"""The compiled loop behind every formula kernel, and behind their sums and products.

One side of a block is laid across the vector lanes, a strip at a time; the other is fed in as
scalars, a group at a time. Each small tile goes through the steps of a `Program`, and is
then stored or summed while it is still in the first-level cache. Dense distances are sums of
squared differences, so they lose nothing to cancellation wherever the data lies.

A data set is `(values, indices, starts, factors)`. The first three are as in CSR; a dense one has
no indices and no starts. The factors have a row for each step that normalizes.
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
    count_matches,
    sum_absolute_differences,
    sum_chi_squares,
    sum_minima,
    sum_products,
    sum_products_of_rows,
    sum_squared_differences_of_rows,
    transpose_square,
)
from kernreg._kernel_api.compiled.steps import (
    ADD,
    AFFINE,
    CHI_SQUARED,
    COPY,
    DISTANCE,
    DOT,
    FORMULA,
    MANHATTAN,
    MINIMUM,
    NORMALIZE,
)

GROUP = 32
CHUNK = 512
DEPTH = 64  # Features in one pass, whose part of the panel fits the first-level cache.
# A sparse distance comes from norms and a dot product. Below this share of the norms it has
# lost digits, and is summed again from differences.
CANCELLATION = 1 / 64

Table = tuple[Array, Array, Array, Array]


@jit
def sweep(
    wide: Table,
    wide_rows: Array,
    tall: Table,
    tall_rows: Array,
    edges: Array,
    width: int,
    centre: Array,
    slot_of: Array | None,
    steps: Array,
    parameters: Array,
    weights: Array,
    block: Array,
    block_at: int,
    sums: Array,
) -> None:
    """Evaluate the diagonal blocks of K[tall_rows, wide_rows] in the precision of `parameters`.

    They lie between `edges`, which has a row for the tall side and one for the wide. With no
    `weights`, each is stored in `block` from column `block_at` on. Otherwise `weights @ K` is added
    to `sums`. Sparse data needs `slot_of`, scratch space for each feature; with None there, the
    sparse route is not compiled.
    """
    lanes = STRIP_BYTES // parameters.itemsize
    area, height = GROUP * lanes, 0
    for step in range(len(steps)):
        height = max(height, steps[step, 1] + 1)
    stack, strip = _zeros(height * area, parameters), _zeros(lanes, parameters)
    wide_norms = _zeros(lanes, parameters)
    across = _zeros(SQUARE * ((width if slot_of is None else 0) + 1), parameters)
    run, chunk_end = 0, edges[0, 0]
    while chunk_end < tall_rows.size:
        while edges[0, run + 1] == chunk_end:
            run += 1
        chunk_at, chunk_end = chunk_end, min(chunk_end + CHUNK, edges[0, run + 1])
        chunk, left, right = tall_rows[chunk_at:chunk_end], edges[1, run], edges[1, run + 1]
        if slot_of is not None:
            values, slots, starts, norms, used = _gather_sparse(tall, chunk, slot_of, stack)
        else:
            values, used = _zeros((chunk.size + STRIPS) * width, parameters), width
            _gather_dense(tall[0], chunk, width, centre, values)
        panel = _zeros((used + SQUARE) * lanes, parameters)
        for strip_at in range(left, right, lanes):
            rows = wide_rows[strip_at : min(strip_at + lanes, right)]
            if slot_of is not None:
                _scatter(wide, rows, slot_of, 1.0, panel, wide_norms)
            else:
                for lane in range(0, rows.size, SQUARE):  # Few at a time stay in the cache.
                    _gather_dense(wide[0], rows[lane : lane + SQUARE], width, centre, across)
                    _transpose(across, width, panel[lane:], lanes)
            for first in range(0, chunk.size, GROUP):
                size = min(GROUP, chunk.size - first)
                group, entries = chunk[first : first + size], size * lanes
                for step in range(len(steps)):
                    operation, at = steps[step, 0], steps[step, 1] * area
                    one, two = steps[step, 2], steps[step, 3]
                    if operation == FORMULA:
                        if call_formula(one, stack[at:], entries, parameters[two:]) == 0:
                            for i in range(entries):  # The formula raised.
                                stack[at + i] = np.nan
                    elif operation == NORMALIZE:
                        _normalize(stack[at:], tall[3], group, wide[3], rows, one, strip)
                    elif operation > FORMULA:
                        _combine(operation, stack, at, one * area, entries, parameters, two)
                    elif slot_of is not None:
                        tile = stack[at:]
                        for j in range(size):
                            start, stop = starts[first + j], starts[first + j + 1]
                            sum_products(
                                tile, j * lanes, False, panel, slots, values, start, stop, 0
                            )
                        own = norms[first : first + size]
                        if operation == DISTANCE and _expand(tile, own, wide_norms):
                            _mend(tile, tall, group, wide, rows, lanes)
                    else:
                        _fill(
                            operation,
                            stack[at:],
                            panel,
                            values[first * width :],
                            size,
                            width,
                            one,
                            two,
                        )
                done = chunk_at + first
                if weights.shape[0] == 0:
                    for j in range(size):
                        source = stack[j * lanes :]
                        target = block[done + j, block_at + strip_at - left :]
                        for i in range(rows.size):
                            target[i] = source[i]
                for output in range(weights.shape[0]):
                    sum_products(
                        strip, 0, False, stack, None, weights[output], done, done + size, 0
                    )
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
    data, indices, row_starts, _ = table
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
    for feature in range(0, width, SQUARE):
        transpose_square(rows, feature, width, panel, feature * lanes, lanes)


@helper
def _scatter(
    table: Table, rows: Array, slot_of: Array, factor: float, panel: Array, norms: Array
) -> None:
    """Write sparse rows into the panel, or with a factor of 0 wipe them off it."""
    data, indices, starts, _ = table
    for lane, row in enumerate(rows):
        norm = 0.0
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            value = factor * data[k]
            panel[np.uint64(slot_of[np.uint32(indices[k])] * norms.size + lane)] = value
            norm += value * value
        norms[lane] = norm


@helper
def _fill(
    geometry: int,
    tile: Array,
    panel: Array,
    values: Array,
    size: int,
    width: int,
    begin: int,
    end: int,
) -> None:
    """Sum over the features from `begin` to `end`."""
    lanes = STRIP_BYTES // tile.itemsize
    for first in range(begin, end, DEPTH):
        part, depth = panel[first * lanes :], min(DEPTH, end - first)
        for j in range(0, size, STRIPS):
            at, start, add = j * lanes, j * width + first, first > begin
            stop = start + depth
            if geometry == DISTANCE:
                sum_squared_differences_of_rows(
                    tile, at, add, part, None, values, start, stop, width
                )
            elif geometry == DOT:
                sum_products_of_rows(tile, at, add, part, None, values, start, stop, width)
            else:
                for row in range(STRIPS):
                    place, low, high = at + row * lanes, start + row * width, stop + row * width
                    if geometry == MANHATTAN:
                        sum_absolute_differences(tile, place, add, part, None, values, low, high, 0)
                    elif geometry == CHI_SQUARED:
                        sum_chi_squares(tile, place, add, part, None, values, low, high, 0)
                    elif geometry == MINIMUM:
                        sum_minima(tile, place, add, part, None, values, low, high, 0)
                    else:
                        count_matches(tile, place, add, part, None, values, low, high, 0)


@helper
def _combine(
    operation: int, stack: Array, at: int, other: int, entries: int, parameters: Array, first: int
) -> None:
    tile, source = stack[at:], stack[other:]
    if operation == AFFINE:
        factor, offset = parameters[first], parameters[first + 1]
        for i in range(entries):
            tile[i] = factor * tile[i] + offset
    elif operation == COPY:
        for i in range(entries):
            tile[i] = source[i]
    elif operation == ADD:
        for i in range(entries):
            tile[i] += source[i]
    else:
        for i in range(entries):
            tile[i] *= source[i]


@helper
def _normalize(
    tile: Array,
    tall: Array,
    tall_rows: Array,
    wide: Array,
    wide_rows: Array,
    number: int,
    factors: Array,
) -> None:
    """A sample at the origin has an infinite factor, and its zeros stay zeros."""
    for i in range(wide_rows.size):
        factors[i] = wide[number, wide_rows[i]]
    for j in range(tall_rows.size):
        row, factor = tile[j * factors.size :], tile.dtype.type(tall[number, tall_rows[j]])
        for i in range(wide_rows.size):
            value = row[i]
            row[i] = value if value == 0 else value * (factor * factors[i])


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
