"""A solution as the start of the next solve."""

from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array
from kernreg._qp.batch import Batch


@dataclass(frozen=True, eq=False)
class Start:
    alpha: Array
    edges: Array  # Those of its batch.
    bounds: Array  # Each problem's largest.
    # If so, the solve goes on from here whatever comes of it. Otherwise the start only saves
    # time, and is left unused wherever it could change the result.
    resumes: bool = False

    @classmethod
    def at(cls, alpha: Array, batch: Batch) -> "Start":
        return cls(alpha, batch.edges, batch.reduce(np.maximum, batch.upper))

    def carried_over(self, batch: Batch) -> Array | None:
        """The point for other bounds, if the problems are of the same sizes.

        Coefficients at their bound tend to stay there, and free ones to keep their value. Only
        a common factor keeps the start feasible, so it follows whichever kind is usual.
        """
        if not np.array_equal(self.edges, batch.edges):
            return None
        alpha, before, now = self.alpha, self.bounds, batch.reduce(np.maximum, batch.upper)
        if np.array_equal(before, now):
            return alpha
        factors = np.divide(now, before, np.ones(len(now)), where=np.isfinite(now + before))
        scaled = alpha * batch.repeat(factors)
        at_bound = scaled >= batch.upper * (1 - 1e-12)
        mostly_free = batch.reduce(np.add, 3 * at_bound - (alpha > 0)) < 0
        within = batch.reduce(np.logical_and, alpha <= batch.upper)
        stays = mostly_free & ~batch.b.any(axis=1) & within
        return np.where(batch.repeat(stays), alpha, np.where(at_bound, batch.upper, scaled))
