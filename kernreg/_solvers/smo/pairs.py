"""The inner loop: SMO with second-order selection (Fan, Chen and Lin, 2005) on blocks.

A step is two passes without a branch. Whether a variable may move is an additive mask of 0 or
infinity. In units of the gap and of a large entry, any problem is within float32's range.
"""

from typing import Any

import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.lanes import LANES, Lanes, maximising
from kernreg._base.samples import Array
from kernreg._base.simd import LINE_BYTES

AIM = 0.9  # Of `tol`, so that the float64 check usually passes at the first try.
# The rows of the scratch space. Each equality has its two masks; the matrix's own rows follow.
SCORE, DIAGONAL, RISE, FALL, FETCHED = 0, 1, 2, 4, 6
TINY = 1e-18  # Added to all entries, since products with subnormal numbers are slow.


def scratch_for(variables: int, dtype: Any) -> Array:
    """Room for a block of so many. Keep it between rounds, as fresh pages are slow to touch."""
    return np.empty((FETCHED + variables + 1) * (variables + LANES), dtype)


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
    scratch: Array,
) -> Array:
    """Move `beta` in place until each block's gap is at most its target. Returns their steps.

    Blocks lie end to end between `edges`, and their variables before and after `splits` belong
    to different equalities. A variable ranges from 0 to its bound, which may be negative. Its
    row is `matrix[place][places]`, fetched into `scratch` when a step first needs it. With no
    `places`, the matrix holds the blocks' own, one below the other.
    """
    starts, steps = np.empty(len(beta), np.intp), np.empty(len(splits), np.intp)
    blocks = edges, splits, scores, beta, bounds, targets, magnitude, most_steps
    _solve(matrix, places, *blocks, scratch, starts, steps)
    return steps


@maximising
def _update(score: Lanes, mask: Lanes, one: Lanes, other: Lanes, move: Lanes) -> Any:
    """Apply a step to the scores, and find the highest that can rise."""
    score.store(moved := score - move * (one - other))
    return moved + mask, mask


@maximising
def _partner(score: Lanes, mask: Lanes, diagonal: Lanes, row: Lanes, *numbers: Lanes) -> Any:
    """The variable whose pair step gains most, and the largest violation against `top`."""
    top, own, flattest, zero = numbers
    violation = (top - score - mask).at_least(zero)
    return violation * violation / (own + diagonal - row - row).at_least(flattest), violation


@jit
def _solve(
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
    scratch: Array,
    starts: Array,
    all_steps: Array,
) -> None:
    real, unit = scratch.dtype.type, 1 / magnitude
    flattest, finest = (1e-7, 2e-6) if scratch.itemsize == 4 else (1e-16, 0.0)
    aligned = -np.intp(scratch.ctypes.data) % LINE_BYTES // scratch.itemsize
    for block in range(splits.size):
        first, split = edges[block], splits[block]
        size = edges[block + 1] - first
        width = (size + LANES - 1) // LANES * LANES
        score, diagonal = aligned + SCORE * width, aligned + DIAGONAL * width
        rise, fall, free = aligned + RISE * width, aligned + FALL * width, aligned + FETCHED * width
        for at in range(score, free):
            scratch[np.uint64(at)] = 0 if at < rise else -np.inf if at < fall else np.inf
        for k in range(size):
            own = np.uint64(first + k)
            entry = matrix[places[own], places[own]] if places.size else matrix[own, k]
            scratch[diagonal + k], starts[k] = entry * unit + TINY, 0
            _bar(scratch, rise + k + width * (first + k >= split), width, beta[own], bounds[own])
        gap = _centre(scores, first, split, size, scratch, score, width)
        target, stride = _above(targets[block] / gap, finest), gap * unit
        # A full step leaves its pair's scores equal. With the scores a trace behind, it is not
        # rounding that picks the next of the two, so all forms of one matrix take the same steps.
        # A step that would end within that trace of a bound goes all the way.
        follow, reach = (1 - 1e-6 * target) / stride, 1 + 1e-3 * target

        # The equalities take turns, until both are idle.
        turn, both = 0, width if split < first + size else 0
        steps, idle, move, row_i, row_j = 0, 0, real(0), diagonal, diagonal
        while target < 1 and idle < 2 and steps < most_steps[block]:
            turn, idle = both - turn, idle + 1
            i, _ = _update(scratch, width, (score, rise + turn, row_i, row_j), (move,))
            move, top = real(0), scratch[np.uint64(score + i)]
            if scratch[np.uint64(rise + turn + i)] != 0:
                continue
            if not starts[np.uint64(i)]:
                starts[i], free = free, _fetch(matrix, places, first, size, i, unit, scratch, free)
            row_i, own = starts[np.uint64(i)], scratch[np.uint64(diagonal + i)]
            numbers = top, own, real(flattest), real(0)
            j, spread = _partner(scratch, width, (score, fall + turn, diagonal, row_i), numbers)
            violation = top - scratch[np.uint64(score + j)] - scratch[np.uint64(fall + turn + j)]
            if not (spread > target and violation > 0):
                continue
            if not starts[np.uint64(j)]:
                starts[j], free = free, _fetch(matrix, places, first, size, j, unit, scratch, free)
            row_j, between = starts[np.uint64(j)], scratch[np.uint64(row_i + j)]
            curvature = own + scratch[np.uint64(diagonal + j)] - between - between
            a, b = np.uint64(first + i), np.uint64(first + j)
            high, low = _above(bounds[a], 0.0), -_above(-bounds[b], 0.0)
            room_i, room_j = high - beta[a], beta[b] - low
            step = violation * stride / _above(curvature, flattest)
            room = room_i if room_i < room_j else room_j
            step = room if room < step * reach else step
            beta[a] = high if (step == room_i) | (beta[a] + step > high) else beta[a] + step
            beta[b] = low if (step == room_j) | (beta[b] - step < low) else beta[b] - step
            _bar(scratch, rise + turn + i, width, beta[a], bounds[a])
            _bar(scratch, rise + turn + j, width, beta[b], bounds[b])
            move, steps, idle = real(step * follow), steps + 1, 0
        all_steps[block] = steps


@helper
def _above(value: float, least: float) -> float:
    return value if value > least else least


@helper
def _bar(scratch: Array, at: int, width: int, beta: float, bound: float) -> None:
    """Set the masks of the variable whose first one is `at`."""
    scratch[np.uint64(at)] = 0 if (beta < bound) | (beta < 0) else -np.inf
    rises_to_falls = (FALL - RISE) * width
    scratch[np.uint64(at + rises_to_falls)] = 0 if (beta > bound) | (beta > 0) else np.inf


@helper
def _centre(
    scores: Array, first: int, split: int, size: int, scratch: Array, at: int, width: int
) -> float:
    """Write each score's distance from its equality's middle, over the gap. Returns the gap."""
    gap, before, after = 0.0, 0.0, 0.0
    for second in range(2):
        highest, lowest, masks = -np.inf, np.inf, at + second * width - first
        for k in range(split if second else first, first + size if second else split):
            value = scores[np.uint64(k)]
            highest = _above(value + scratch[np.uint64(masks + RISE * width + k)], highest)
            lowest = -_above(-value - scratch[np.uint64(masks + FALL * width + k)], -lowest)
        gap = _above(highest - lowest, gap)
        before, after = after, (highest + lowest) / 2 if highest - lowest > -np.inf else 0.0
    for k in range(first, first + size):
        middle = before if k < split else after
        scratch[np.uint64(at + k - first)] = (scores[np.uint64(k)] - middle) / gap
    return gap


@helper
def _fetch(
    matrix: Array, places: Array, first: int, size: int, i: int, unit: float, out: Array, at: int
) -> int:
    """Copy a variable's row, and return where the next one goes. Packed, they touch less memory."""
    row, own = np.uint64(places[first + i] if places.size else first + i), np.uint64(first)
    start, end = np.uint64(at), at + (size + LANES - 1) // LANES * LANES
    for k in range(np.uint64(LANES)):
        out[np.uint64(end - LANES) + k] = 0
    if places.size:
        for k in range(np.uint64(size)):
            out[start + k] = matrix[row, np.uint64(places[own + k])] * unit + TINY
    else:
        for k in range(np.uint64(size)):
            out[start + k] = matrix[row, k] * unit + TINY
    return end
