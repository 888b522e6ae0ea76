"""Variables of duplicate rows act as one, with the sum of their bounds."""

from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.samples import Array
from kernreg._gram.views import Gram, IndexedGram
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem

FEWEST_ROWS = 2000  # Below this, looking for duplicates costs about what it could save.
LEAST_SAVING = 0.05


@dataclass(frozen=True, eq=False)
class Duplicates:
    """Sets of variables that differ at most in their bounds."""

    merged: Array  # Each variable's set.
    members: Array  # The variables, set by set.
    edges: Array  # Where each set begins in `members`, and where the last one ends.
    rows: Array  # Each set's row of the Gram matrix.

    @classmethod
    def find(cls, problem: Problem, copies: Array) -> "Duplicates | None":
        """`copies` holds a number for each row, the same for equal rows."""
        _, first, same = np.unique(copies, return_index=True, return_inverse=True)
        if len(first) == len(copies):
            return None
        rows = np.resize(first[same], len(problem.p))
        kinds = 2 * rows + (problem.signs > 0)
        if np.ptp(problem.p) > 0:  # In regression, duplicates need the same target too.
            kinds += 2 * len(copies) * np.unique(problem.p, return_inverse=True)[1]
        _, first, merged = np.unique(kinds, return_index=True, return_inverse=True)
        if len(first) > (1 - LEAST_SAVING) * len(kinds):
            return None
        edges = np.concatenate([[0], np.bincount(merged).cumsum()])
        return cls(merged, np.argsort(merged, kind="stable"), edges, rows[first])

    def merge(self, problem: Problem, gram: Gram) -> Problem:
        """The problem with one variable for each set."""
        first = self.members[self.edges[:-1]]
        A, repeats = problem.A.take(first, axis=1), len(self.merged) > gram.size
        Q = Hessian(IndexedGram(gram, self.rows, repeats), problem.signs[first])
        return replace(problem, Q=Q, p=problem.p[first], upper=self.gather(problem.upper), A=A)

    def gather(self, values: Array) -> Array:
        return np.bincount(self.merged, values)

    def share_out(self, alpha: Array, upper: Array) -> Array:
        """Fill duplicates in order. That changes neither the gradient nor who can move where."""
        full = alpha == self.gather(upper)
        shares = np.where(full[self.merged], upper, 0.0)
        sets = np.flatnonzero((alpha > 0) & ~full)
        left, at, end = alpha[sets], self.edges[sets], self.edges[sets + 1]
        while len(left):
            variables = self.members[at]
            shares[variables] = np.minimum(left, upper[variables])
            left, at = left - shares[variables], at + 1
            more = (left > 0) & (at < end)
            left, at, end = left[more], at[more], end[more]
        return shares
