"""The inner loop: SMO with second-order selection (Fan, Chen and Lin, 2005) on one block.

It has no branch inside a pass, so that every pass vectorises. Whether a variable may move is an
additive mask of 0 or infinity. An argmax is a maximum of integer keys: a value's leading bits,
with the index in the rest.
"""

import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array
from kernreg._base.simd import reinterpret

INDEX = 2047
LOWEST = -(2**31)


@jit
def solve_block(
    matrix: Array,
    places: Array,
    scores: Array,
    beta: Array,
    low: Array,
    high: Array,
    split: int,
    gap: float,
    target: float,
    magnitude: float,
    most_steps: int,
) -> int:
    """Move `beta` in place until the block's gap is at most `target`. Returns the steps taken.

    The block is `matrix[places, places]`, whose rows are fetched as steps need them, or with no
    `places` the matrix itself. Variables before and after `split` belong to different
    equalities, and take turns.
    """
    size, real = beta.size, matrix.dtype.type
    # Fetched rows are packed, to touch little memory. The last of `slots` counts them.
    K, slots = np.empty((places.size, places.size), matrix.dtype), np.zeros(size + 1, np.intp)
    edges = (0, split, size)
    score, diagonal = np.empty(size, K.dtype), np.empty(size, K.dtype)
    rise_mask, fall_mask = np.empty(size, K.dtype), np.empty(size, K.dtype)
    # In units of the gap and of a large entry, any problem fits single precision.
    unit = real(1 / magnitude)
    for k in range(size):
        place = places[k] if places.size else k
        score[k], diagonal[k] = scores[k] / gap, matrix[place, place] * unit
        rise_mask[k] = 0 if beta[k] < high[k] else -np.inf
        fall_mask[k] = 0 if beta[k] > low[k] else np.inf
    flattest = real(1e-7 if K.itemsize == 4 else 1e-16)
    near = np.zeros(2, K.dtype)
    steps = 0
    while True:
        before = steps
        for group in range(2):
            a, b = edges[group], edges[group + 1]
            if a == b or steps >= most_steps:
                continue
            i = a + _highest(score[a:b], rise_mask[a:b], near[group])
            if rise_mask[i] != 0:
                continue
            top = near[group] = score[i]
            row_i = _row(matrix, places, K, slots, i)
            best, spread = _partner(
                score[a:b],
                fall_mask[a:b],
                diagonal[a:b],
                row_i[a:b],
                top,
                diagonal[i],
                unit,
                flattest,
            )
            j = a + best
            if not (spread * gap > target and fall_mask[j] == 0 and score[j] < top):
                continue
            curvature = max(diagonal[i] + diagonal[j] - 2 * row_i[j] * unit, flattest) * magnitude
            room_i, room_j = high[i] - beta[i], beta[j] - low[j]
            step = min((top - score[j]) * gap / curvature, room_i, room_j)
            beta[i] = high[i] if step == room_i else min(beta[i] + step, high[i])
            beta[j] = low[j] if step == room_j else max(beta[j] - step, low[j])
            for k in (i, j):
                rise_mask[k] = 0 if beta[k] < high[k] else -np.inf
                fall_mask[k] = 0 if beta[k] > low[k] else np.inf
            move, row_j = real(step / gap), _row(matrix, places, K, slots, j)
            for k in range(size):
                score[k] -= move * (row_i[k] - row_j[k])
            steps += 1
        if steps == before:
            return steps


@helper
def _row(matrix: Array, places: Array, K: Array, slots: Array, i: int) -> Array:
    if not places.size:
        return matrix[i]  # type: ignore[no-any-return]
    if not slots[i]:
        slots[i] = slots[-1] = slots[-1] + 1
        source, target = matrix[places[i]], K[slots[i] - 1]
        for k, place in enumerate(places):
            target[k] = source[np.uint64(place)]
    return K[slots[i] - 1]  # type: ignore[no-any-return]


@helper
def _highest(score: Array, mask: Array, near: float) -> int:
    """Keys keep 12 bits of a value, so they are taken relative to one `near` the maximum."""
    best = np.int32(LOWEST)
    for k in range(score.size):
        bits = reinterpret(np.float32(score[k] - near + mask[k]))
        ordered = np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
        best = max(best, np.int32((ordered & ~INDEX) | k))
    return int(best & INDEX)


@helper
def _partner(
    score: Array,
    mask: Array,
    diagonal: Array,
    row: Array,
    top: float,
    own: float,
    unit: float,
    flattest: float,
) -> tuple[int, float]:
    """The variable whose pair step gains most, and the largest violation against `top`."""
    best, widest, zero = np.int32(0), np.int32(0), np.float32(0)
    twice = unit + unit
    for k in range(score.size):
        violation = np.float32(top - score[k] - mask[k])
        violation = violation if violation > zero else zero
        curvature = own + diagonal[k] - twice * row[k]
        gain = violation * violation / np.float32(curvature if curvature > flattest else flattest)
        widest = max(widest, reinterpret(violation))
        best = max(best, np.int32((reinterpret(gain) & ~INDEX) | k))
    return int(best & INDEX), reinterpret(widest)
