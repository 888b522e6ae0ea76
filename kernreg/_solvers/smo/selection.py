"""One pass over the active variables: their extreme scores, the working set, and shrinking."""

import numpy as np

from kernreg._base.jit import helper, jit
from kernreg._base.samples import Array

BARRED = np.array([-np.inf, 0.0])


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
    sides, and needs one place to spare. `stuck` marks the others that are at a bound with a score
    beyond all partners.
    Returns the highest score that can rise, the lowest that can fall, and the two counts.
    """
    # Whether a variable is at a bound cannot be predicted, so no branch may depend on it.
    ups, downs = np.empty(active.size), np.empty(active.size)
    everyone, highest, lowest = wanted >= active.size, -np.inf, np.inf
    for position, index in enumerate(active):
        k = np.uint64(index)
        value, may_rise, may_fall = score[k], beta[k] < high[k], beta[k] > low[k]
        ups[position] = up = value + BARRED[np.uint64(may_rise)]
        downs[position] = down = BARRED[np.uint64(may_fall)] - value
        highest, lowest = max(highest, up), min(lowest, -down)
        stuck[position] = not (kept[k] | everyone)
    half = max(wanted // 2, 1)
    for position in _largest(ups, downs, stuck, half):
        if position >= 0:
            stuck[position] = False
    size = n_shrinkable = 0
    for position, index in enumerate(active):
        block[size] = index
        size += not stuck[position]
        stuck[position] &= (ups[position] < lowest) & (-downs[position] > highest)
        n_shrinkable += stuck[position]
    return highest, lowest, size, n_shrinkable


@helper
def _largest(ups: Array, downs: Array, eligible: Array, count: int) -> Array:
    """The positions of the `count` largest eligible values of each; -1 where there are too few."""
    heaps, owners = np.empty(2 * count), np.empty(2 * count, np.intp)
    for slot in range(2 * count):
        heaps[slot], owners[slot] = -np.inf, -1
    for side, values in enumerate((ups, downs)):
        first = side * count
        heap, owner = heaps[first : first + count], owners[first : first + count]
        for position, value in enumerate(values):
            if value > heap[0] and eligible[position]:
                _replace_least(heap, owner, value, position)
    return owners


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
