"""A kernel's products on the workers of a Dask cluster, each of which keeps some of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, count, take
from kernreg._base.stopwatch import Stopwatch
from kernreg._base.threads import spread
from kernreg._gram.sharded import Workers
from kernreg._kernel_api.cached.cached_kernel import Cached
from kernreg._kernel_api.composite import Composite
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.kernel import Kernel
from kernreg._plugins.cluster import Shards

RUNS, LONGEST_RUN = 64, 4096  # Runs enough to deal out evenly, and rows enough to fill a call.
Request = tuple[bool, Samples, Array]  # Whether in single precision; the columns; their weights.


def on_workers(client: Any, kernel: Kernel, X: Samples, watch: Stopwatch) -> Workers | None:
    """Nothing is sent before the first product. None if the values have to stay in one place."""
    if _remembers(kernel):
        return None
    n = count(X)
    run = min(64 * (n // (64 * RUNS) + 1), LONGEST_RUN)
    reference = take(X, np.arange(0, n, max(1, n // 256)))
    shards = Shards(client, n, run, lambda rows: Shard(kernel, reference, take(X, rows), run))

    def product(single: bool, wanted: Array, columns: Array, weights: Array) -> Array:
        request = single, take(X, columns), weights
        sums = watch.time("kernel", shards.evaluate, Shard.product, request, wanted)
        return sums if single else require_finite(sums, kernel)

    return product


@dataclass(eq=False)
class Shard:
    """What one worker keeps. All shards have the same `reference`, so they take the same route."""

    kernel: Kernel
    reference: Samples
    samples: Samples
    run: int

    def product(self, request: Request, rows: Array, threads: int) -> Array:
        single, samples, weights = request
        exact, encoded = self._encoded
        evaluator = exact.fast() if single else exact
        terms = exact.encode(samples), np.arange(len(weights)), weights[None]
        threads = 1 if self.kernel._calls_function else threads  # It may not be thread-safe.
        # Each run is a call of its own, so it is rounded alike whichever worker holds it.
        runs = np.split(rows, np.flatnonzero(np.diff(rows // self.run)) + 1)
        sums = spread(lambda own: evaluator.product(encoded, own, *terms)[0], runs, threads)
        return np.concatenate(sums)

    @lazy
    def _encoded(self) -> tuple[Evaluator, Any]:
        evaluator = self.kernel._evaluator(self.reference)
        return evaluator, evaluator.encode(self.samples)


def _remembers(kernel: Kernel) -> bool:
    """Each worker's copy of a `Cached` noisy kernel would settle on values of its own."""
    members = kernel._members if isinstance(kernel, Composite) else []
    return isinstance(kernel, Cached) or any(map(_remembers, members))
