"""One pass over the active variables: their extreme scores, the working set, and shrinking."""

import numpy as np

from kernreg._contracts.jit import helper, jit
from kernreg._contracts.samples import Array


@jit
def choose(
    score: Array,
    beta: Array,
    low: Array,
    high: Array,
    active: Array,
    kept: Array,
    wanted: int,
    block: Array,
    stuck: Array,
) -> tuple[float, float, int, int]:
    """Choose among one equality's `active` variables.

    `block` gets those marked in `kept` and up to `wanted` more, the worst violators from both
    sides. `stuck` marks the others that are at a bound with a score beyond all partners.
    Returns the highest score that can rise, the lowest that can fall, and the two counts.
    """
    half = max(wanted // 2, 1)
    rising, falling = np.empty(half), np.empty(half)
    who_rises, who_falls = np.empty(half, np.intp), np.empty(half, np.intp)
    for slot in range(half):
        rising[slot] = falling[slot] = -np.inf
        who_rises[slot] = who_falls[slot] = -1
    highest, lowest, size = -np.inf, np.inf, 0
    for position, index in enumerate(active):
        k = np.uint64(index)
        up = score[k] if beta[k] < high[k] else -np.inf
        down = score[k] if beta[k] > low[k] else np.inf
        highest, lowest = max(highest, up), min(lowest, down)
        stuck[position] = not (kept[k] or wanted >= active.size)
        if stuck[position] and up > rising[0]:
            _replace_least(rising, who_rises, up, position)
        if stuck[position] and -down > falling[0]:
            _replace_least(falling, who_falls, -down, position)
    for slot in range(half):
        for position in (who_rises[slot], who_falls[slot]):
            if position >= 0:
                stuck[position] = False
    sleepers = 0
    for position, index in enumerate(active):
        k = np.uint64(index)
        if not stuck[position]:
            block[size] = index
            size += 1
        beyond = (beta[k] == low[k]) & (score[k] < lowest) | (beta[k] == high[k]) & (
            score[k] > highest
        )
        stuck[position] &= beyond
        sleepers += stuck[position]
    return highest, lowest, size, sleepers


@helper
def _replace_least(heap: Array, owners: Array, value: float, owner: int) -> None:
    at, child = 0, 1
    while child < heap.size:
        if child + 1 < heap.size:
            child += heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[at], owners[at] = heap[child], owners[child]
        at, child = child, 2 * child + 1
    heap[at], owners[at] = value, owner
