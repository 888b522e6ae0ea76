"""Choosing the working set."""

import numpy as np

from kernreg._contracts.jit import helper, jit
from kernreg._contracts.samples import Array


@jit
def choose(
    score: Array, beta: Array, low: Array, high: Array, active: Array, chosen: Array, wanted: int
) -> tuple[float, float]:
    """Mark in `chosen` up to `wanted` more variables, the worst violators from both sides.

    Returns the highest score that can rise and the lowest that can fall, among `active`.
    """
    half = max(wanted // 2, 1)
    rising, falling = np.full(half, -np.inf), np.full(half, -np.inf)
    who_rises, who_falls = np.full(half, -1), np.full(half, -1)
    highest, lowest = -np.inf, np.inf
    for index in active:
        k = np.uint64(index)
        up = score[k] if beta[k] < high[k] else -np.inf
        down = score[k] if beta[k] > low[k] else np.inf
        highest, lowest = max(highest, up), min(lowest, down)
        if up > rising[0] and not chosen[k]:
            _replace_least(rising, who_rises, up, index)
        if -down > falling[0] and not chosen[k]:
            _replace_least(falling, who_falls, -down, index)
    for position in range(half):
        for index in (who_rises[position], who_falls[position]):
            if index >= 0:
                chosen[index] = True
    return highest, lowest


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
