"""The pairs of rows whose order is known. They are numbered, and never listed in full."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Pairs:
    """All pairs within a group in which a `known` row leads: its `level` is the higher one.

    With the rows sorted by group and falling level, the rows that one leads are a single stretch.
    """

    def __init__(self, level: Array, groups: Array | None = None, known: Array | None = None):
        n = len(level)
        self.groups = np.zeros(n, np.int64) if groups is None else _ranks(groups)
        keys = self.groups * n + _ranks(-level)
        self.order = keys.argsort(kind="stable")
        keys = keys[self.order]
        self.first = keys.searchsorted(keys, side="right")
        self.end = keys.searchsorted((keys // n + 1) * n)
        if known is not None:
            self.first = np.where(known[self.order], self.first, self.end)
        self.count = int((self.end - self.first).sum())

    def sample(self, most: int | None, rng: np.random.Generator) -> tuple[Array, Array]:
        """The leading and the following row of all pairs, or of `most` if there are more.

        One is drawn from each of `most` equal stretches, which spreads them evenly over the rows.
        """
        if most is None or most >= self.count:
            numbers = np.arange(self.count)
        else:
            whole, rest = divmod(self.count, most)  # So that no product overflows.
            steps = np.arange(most + 1)
            edges = steps * whole + steps * rest // most
            numbers = rng.integers(edges[:-1], edges[1:])
        ends = (self.end - self.first).cumsum()
        leaders = ends.searchsorted(numbers, side="right")
        return self.order[leaders], self.order[self.end[leaders] - (ends[leaders] - numbers)]

    def concordance(self, values: Array, weights: Array) -> float:
        """The weighted share of all pairs whose leader has the higher value. A tie counts half."""
        weights = weights[self.order]
        before = np.append(0, weights.cumsum())
        total = weights @ (before[self.end] - before[self.first])
        if not total > 0:
            return float("nan")
        # Ranked like this, the rows of later groups are above any leader, and so never count.
        ranks = _ranks(self.groups * len(values) + _ranks(values))[self.order]
        below, up_to = (_weight_below(ranks, weights, self.first, ranks + tie) for tie in (0, 1))
        return float(weights @ (below + up_to) / (2 * total))


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1].astype(np.int64)


def _weight_below(ranks: Array, weights: Array, starts: Array, limits: Array) -> Array:
    """For each start above 0, the weight of the rows from there on whose rank is below its limit.

    Those rows split into aligned blocks of 1, 2, 4, ... rows, at most one of each size. Sorting
    within the blocks of one size answers all queries for it, so the time is n log(n)^2.
    """
    n, starts, found = len(ranks), starts.copy(), np.zeros(len(starts))
    for bit in range(n.bit_length()):
        keys = (np.arange(n) >> bit) * (n + 1) + ranks
        order = keys.argsort()
        keys, before = keys[order], np.append(0, weights[order].cumsum())
        due = np.flatnonzero((starts >> bit) & 1)
        block = (starts[due] >> bit) * (n + 1)
        low, high = keys.searchsorted(block), keys.searchsorted(block + limits[due])
        found[due] += before[high] - before[low]
        starts[due] += 1 << bit
    return found
