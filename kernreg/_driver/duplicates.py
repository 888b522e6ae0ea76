"""Variables of duplicate rows act as one, with the sum of their bounds."""

from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.samples import Array, first_copies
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
        variables = len(problem.p)
        if np.count_nonzero(np.bincount(copies)) > (1 - LEAST_SAVING) * len(copies):
            return None
        # In regression, duplicates need the same target too.
        same = first_copies(
            np.column_stack([np.resize(copies, variables), problem.signs, problem.p])
        )
        is_first = same == np.arange(variables)
        if np.count_nonzero(is_first) > (1 - LEAST_SAVING) * variables:
            return None
        merged = (is_first.cumsum() - 1)[same]
        edges = np.concatenate([[0], np.bincount(merged).cumsum()])
        rows = np.resize(first_copies(copies[:, None].astype(float)), variables)[is_first]
        return cls(merged, np.argsort(merged, kind="stable"), edges, rows)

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
