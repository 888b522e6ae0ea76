"""The inner loop: SMO with second-order selection (Fan, Chen and Lin, 2005) on blocks.

It has no branch inside a pass, so that every pass vectorises. Whether a variable may move is an
additive mask of 0 or infinity. An argmax is a maximum of integer keys: a value's leading bits,
with the index in the rest.
"""

import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array
from kernreg._base.simd import reinterpret

AIM = 0.9  # Of `tol`, so that the float64 check usually passes at the first try.
INDEX = 2047
LOWEST = -(2**31)
VECTORS = 4  # That the scratch space holds before any rows of the matrix.


def solve_blocks(
    matrix: Array,
    places: Array,
    edges: Array,
    splits: Array,
    scores: Array,
    beta: Array,
    bounds: Array,
    targets: Array,
    magnitude: float,
    most_steps: Array,
) -> Array:
    """Move `beta` in place until each block's gap is at most its target. Returns their steps.

    Blocks lie end to end between `edges`, and their variables before and after `splits` belong
    to different equalities. A variable ranges from 0 to its bound, which may be negative. Its
    row is `matrix[place][places]`, fetched when a step first needs it. With no `places`, the
    matrix is that of the one block.
    """
    size, steps = int((edges[1:] - edges[:-1]).max()), np.empty(len(splits), np.intp)
    scratch = np.empty((VECTORS + (size if len(places) else 0)) * size, matrix.dtype)
    blocks = edges, splits, scores, beta, bounds, targets, magnitude, most_steps
    _solve(matrix, places, *blocks, scratch, np.empty(size + 1, np.intp), steps)
    return steps


@jit
def _solve(
    matrix: Array,
    all_places: Array,
    edges: Array,
    splits: Array,
    scores: Array,
    all_beta: Array,
    all_bounds: Array,
    targets: Array,
    magnitude: float,
    most_steps: Array,
    scratch: Array,
    slots: Array,
    all_steps: Array,
) -> None:
    real = matrix.dtype.type
    # In units of the gap and of a large entry, any problem fits single precision.
    unit, flattest = real(1 / magnitude), real(1e-7 if matrix.itemsize == 4 else 1e-16)
    for block in range(splits.size):
        first, last = edges[block], edges[block + 1]
        size, split, target = last - first, splits[block] - first, targets[block]
        places, beta, bounds = all_places[first:last], all_beta[first:last], all_bounds[first:last]
        score, diagonal = scratch[:size], scratch[size : 2 * size]
        rise_mask, fall_mask = scratch[2 * size : 3 * size], scratch[3 * size : 4 * size]
        slots[-1] = 0  # It counts the fetched rows, which are packed to touch little memory.
        for k in range(size):
            place = places[k] if places.size else k
            diagonal[k], slots[k] = matrix[place, place] * unit, 0
            _bar(k, beta, bounds, rise_mask, fall_mask)
        gap = _centre(scores[first:last], rise_mask, fall_mask, split, score)

        # The equalities take turns, until both are idle.
        steps, idle, a, b, near, other_near = 0, 0, 0, split, real(0), real(0)
        while gap > target and idle < 2 and steps < most_steps[block]:
            if split < size:
                a, b = (split, size) if b == split else (0, split)
                near, other_near = other_near, near
            idle += 1
            i = a + _highest(score[a:b], rise_mask[a:b], near)
            if a == b or rise_mask[i] != 0:
                continue
            top = near = score[i]
            row_i = _row(matrix, places, scratch, slots, i)
            passes = score[a:b], fall_mask[a:b], diagonal[a:b], row_i[a:b]
            best, spread = _partner(*passes, top, diagonal[i], unit, flattest)
            j = a + best
            if not (spread * gap > target and fall_mask[j] == 0 and score[j] < top):
                continue
            curvature = _above(diagonal[i] + diagonal[j] - 2 * row_i[j] * unit, flattest)
            high, low = _above(bounds[i], 0.0), -_above(-bounds[j], 0.0)
            room_i, room_j = high - beta[i], beta[j] - low
            step = (top - score[j]) * gap / (curvature * magnitude)
            step = room_i if room_i < step else step
            step = room_j if room_j < step else step
            beta[i] = high if step == room_i or beta[i] + step > high else beta[i] + step
            beta[j] = low if step == room_j or beta[j] - step < low else beta[j] - step
            _bar(i, beta, bounds, rise_mask, fall_mask)
            _bar(j, beta, bounds, rise_mask, fall_mask)
            move, row_j = real(step / gap), _row(matrix, places, scratch, slots, j)
            for k in range(size):
                score[k] -= move * (row_i[k] - row_j[k])
            steps, idle = steps + 1, 0
        all_steps[block] = steps


@helper
def _above(value: float, least: float) -> float:
    return value if value > least else least


@helper
def _bar(k: int, beta: Array, bounds: Array, rise_mask: Array, fall_mask: Array) -> None:
    rise_mask[k] = 0 if (beta[k] < bounds[k]) | (beta[k] < 0) else -np.inf
    fall_mask[k] = 0 if (beta[k] > bounds[k]) | (beta[k] > 0) else np.inf


@helper
def _centre(scores: Array, rise_mask: Array, fall_mask: Array, split: int, out: Array) -> float:
    """Write each score's distance from its equality's middle, over the gap. Returns the gap."""
    gap, before, after = 0.0, 0.0, 0.0
    for second in range(2):
        highest, lowest = -np.inf, np.inf
        for k in range(split * second, scores.size if second else split):
            highest = _above(scores[k] + rise_mask[k], highest)
            lowest = -_above(-scores[k] - fall_mask[k], -lowest)
        gap = _above(highest - lowest, gap)
        before, after = after, (highest + lowest) / 2 if highest - lowest > -np.inf else 0.0
    for k in range(scores.size):
        out[k] = (scores[k] - (before if k < split else after)) / gap
    return gap


@helper
def _row(matrix: Array, places: Array, scratch: Array, slots: Array, i: int) -> Array:
    if not places.size:
        return matrix[i]  # type: ignore[no-any-return]
    is_new = not slots[i]
    if is_new:
        slots[i] = slots[-1] = slots[-1] + 1
    row = scratch[(VECTORS + slots[i] - 1) * places.size :]
    if is_new:
        source = matrix[places[i]]
        for k in range(places.size):
            row[k] = source[np.uint64(places[k])]
    return row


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
