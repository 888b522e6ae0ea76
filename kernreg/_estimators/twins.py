"""Variables of duplicate rows act as one, with the sum of their bounds."""

from dataclasses import dataclass, replace

import numpy as np

from kernreg._contracts.gram import Gram, IndexedGram
from kernreg._contracts.problem import Hessian, Problem
from kernreg._contracts.samples import Array

FEWEST_ROWS = 2000  # Below this, looking for duplicates costs about what it could save.
LEAST_SAVING = 0.05


@dataclass(frozen=True, eq=False)
class Twins:
    """`problem` has a variable for each set of twins; `merged` says which, for each original."""

    problem: Problem
    merged: Array
    upper: Array

    @classmethod
    def find(cls, problem: Problem, gram: Gram, copies: Array) -> "Twins | None":
        """`copies` are the `first_copies` of the rows of `gram`."""
        rows, signs = np.resize(copies, len(problem.p)), problem.A[0]
        kinds = 2 * rows + (signs > 0)
        if np.ptp(problem.p) > 0:  # In regression, twins need the same target too.
            kinds += 2 * len(copies) * np.unique(problem.p, return_inverse=True)[1]
        _, first, merged = np.unique(kinds, return_index=True, return_inverse=True)
        if len(first) > (1 - LEAST_SAVING) * len(kinds):
            return None
        Q = Hessian(IndexedGram(gram, rows[first], repeats=len(kinds) > gram.size), signs[first])
        upper = np.bincount(merged, problem.upper)
        smaller = replace(problem, Q=Q, p=problem.p[first], upper=upper, A=problem.A[:, first])
        return cls(smaller, merged, problem.upper)

    def gather(self, alpha: Array) -> Array:
        return np.bincount(self.merged, alpha)

    def share_out(self, alpha: Array) -> Array:
        """Fill twins in order. That leaves the gradient, and who can move which way, as it was."""
        shares = np.where((alpha == self.problem.upper)[self.merged], self.upper, 0.0)
        left = np.where(alpha < self.problem.upper, alpha, 0.0)
        alone = np.bincount(self.merged)[self.merged] == 1
        shares[alone] = alpha[self.merged[alone]]
        for variable in np.flatnonzero((left[self.merged] > 0) & ~alone).tolist():
            shares[variable] = min(left[self.merged[variable]], self.upper[variable])
            left[self.merged[variable]] -= shares[variable]
        return shares
