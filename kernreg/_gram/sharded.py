"""A matrix whose large products are computed by the workers of a cluster."""

import time
from collections.abc import Callable

import numpy as np

from kernreg._base.samples import Array, spans
from kernreg._gram.views import Gram

# From whether single precision will do, a mask of rows, columns and their weights, to a sum for
# each row of the matrix.
Workers = Callable[[bool, Array, Array, Array], Array]

LATENCY = 2e7  # Nanoseconds that Dask takes to run a task on each worker and gather the results.
MOST_COLUMNS = 2**14  # In one request, which bounds what Ctrl-C leaves running or a death loses.
# With fewer rows, the client's own blocks are much of the work. With fewer nanoseconds for the
# whole matrix, which is about what a fit computes, the rounds' latency outweighs the gain.
FEWEST_ROWS, LEAST_WORK = 10_000, 3e9


class ShardedGram(Gram):
    """Blocks, and products too small to be worth a trip, come from the `local` view."""

    latency = LATENCY

    def __init__(self, local: Gram, workers: Workers, single: bool = False) -> None:
        self.local, self.workers, self.single = local, workers, single
        self.size, self.cost, self.threads = local.size, local.cost, local.threads
        if not single and (fast := local.fast()) is not local:
            self._fast = ShardedGram(fast, workers, True)

    def block(self, rows: Array, columns: Array) -> Array:
        return self.local.block(rows, columns)

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        if len(rows) * len(columns) * self.cost < LATENCY / 8:
            return self.local.product(rows, columns, weights)
        wanted, sums = np.zeros(self.size, bool), np.zeros(self.size)
        wanted[rows] = True
        for part in spans(len(columns), MOST_COLUMNS):
            sums += self.workers(self.single, wanted, columns[part], weights[part])
        return sums[rows]


def gains_from_workers(gram: Gram) -> bool:
    if gram.size < FEWEST_ROWS:
        return False
    if gram.size**2 * gram.cost >= LEAST_WORK:
        return True
    # A plugin's cost is only a guess, and one that compares strings or graphs is far above it.
    rows, times = gram.everything[:: gram.size // 128].copy(), []
    for _ in range(2):  # The first call may compile.
        began = time.thread_time_ns()
        gram.block(rows, rows)
        times.append(time.thread_time_ns() - began)
    return gram.size**2 * min(times) / len(rows) ** 2 >= LEAST_WORK
