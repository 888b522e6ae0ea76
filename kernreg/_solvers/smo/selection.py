"""A few passes over the active variables: their gap, the working set, and what may be shrunk."""

from typing import NamedTuple

import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array

BARRED = np.array([-np.inf, 0.0])
# The worst violators are often neighbours, so that mending a few mends them all. So the choice
# is at random among those whose violation is at least this share of the worst.
ELIGIBLE = 0.1
GOLDEN = 2654435769  # Its multiples are spread evenly modulo 2^32.


class Choice(NamedTuple):
    variables: Array  # Those chosen, run by run.
    edges: Array  # Between the runs' variables.
    gaps: Array
    stuck: Array  # For each of `active`: not chosen, at a bound, and beyond all partners' scores.
    n_stuck: int


def choose(
    point: tuple[Array, Array, Array],
    kept: Array,
    active: Array,
    runs: Array,
    wanted: Array,
    seed: int,
    share: float = ELIGIBLE,
) -> Choice:
    """Choose variables for each equality, whose own are `active[start:stop]` for a row of `runs`.

    `point` has the scores, the values and the bounds. The choice is those marked in `kept`, the
    extreme pair, and up to `wanted` more violators from both sides: first those that violate by
    `share` of the worst, then the next best.
    """
    variables, edges = np.empty(len(active) + 1, np.intp), np.zeros(len(runs) + 1, np.intp)
    gaps, stuck = np.empty(len(runs)), np.empty(len(active), bool)
    found = variables, edges, gaps, stuck
    n_stuck = _choose(*point, kept, active, runs, wanted, seed, share, *found)
    return Choice(variables[: edges[-1]], edges, gaps, stuck, n_stuck)


@jit
def _choose(
    score: Array,
    beta: Array,
    bounds: Array,
    kept: Array,
    all_active: Array,
    runs: Array,
    wanted: Array,
    seed: int,
    share: float,
    chosen: Array,
    edges: Array,
    gaps: Array,
    all_stuck: Array,
) -> int:
    size = n_stuck = 0
    for run in range(gaps.size):
        first, last = runs[run, 0], runs[run, 1]
        active, stuck = all_active[first:last], all_stuck[first:last]
        # Whether a variable is at a bound cannot be predicted, so no branch may depend on it.
        ups, downs = np.empty(active.size), np.empty(active.size)
        everyone, highest, lowest = wanted[run] >= active.size, -np.inf, np.inf
        top, bottom, level, n_kept = 0, 0, 0.0, 0
        for position in range(active.size):
            k = np.uint64(active[position])
            value, own, bound = score[k], beta[k], bounds[k]
            ups[position] = up = value + BARRED[np.uint64((own < bound) | (own < 0))]
            downs[position] = down = BARRED[np.uint64((own > bound) | (own > 0))] - value
            if up > highest:
                highest, top = up, position
            if -down < lowest:
                lowest, bottom = -down, position
            if kept[k]:
                level, n_kept = level + value, n_kept + 1
            stuck[position] = not (kept[k] | everyone)
        if not everyone:
            # A violation is the distance from the score that free variables have.
            level = level / n_kept if n_kept else (highest + lowest) / 2
            stuck[top] = stuck[bottom] = False
            _unmark(ups, level, highest, share, wanted[run] // 2, seed, stuck)
            _unmark(downs, -level, -lowest, share, wanted[run] // 2, seed, stuck)
        for position in range(active.size):
            chosen[size] = active[position]
            size += not stuck[position]
            stuck[position] &= (ups[position] < lowest) & (-downs[position] > highest)
            n_stuck += stuck[position]
        edges[run + 1], gaps[run] = size, highest - lowest
    return n_stuck


@helper
def _unmark(
    values: Array, level: float, best: float, share: float, count: int, seed: int, marks: Array
) -> None:
    """Unmark `count` marked positions: eligible ones, or where those are too few, the next best."""
    heap, owners = np.empty(count + 1), np.empty(count + 1, np.intp)
    for slot in range(count):
        heap[slot], owners[slot] = -np.inf, -1
    heap[count] = np.inf  # So that every first child has a sibling.
    eligible, luck = level + share * (best - level), (best - level) / 2**32
    for position in range(values.size):
        drawn = eligible + luck * np.uint32((position + seed) * GOLDEN)
        value = drawn if values[position] > eligible else values[position]
        if value > heap[0] and marks[position]:
            at, child = 0, 1
            while child < count:
                child += heap[child + 1] < heap[child]
                if heap[child] >= value:
                    break
                heap[at], owners[at] = heap[child], owners[child]
                at, child = child, 2 * child + 1
            heap[at], owners[at] = value, position
    for slot in range(count):
        if owners[slot] >= 0:
            marks[owners[slot]] = False
