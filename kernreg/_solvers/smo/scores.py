"""The gradient, kept current only for the variables that can still move."""

import numpy as np

from kernreg._contracts.gram import Gram
from kernreg._contracts.problem import Problem
from kernreg._contracts.samples import Array

# Single precision is used only if its entries are this close, as a share of the largest.
FAST_ERROR = 2e-5


class Scores:
    """The signed variables `beta = A[0] * alpha`, and `score = -A[0] * gradient`.

    Scores are in the Gram matrix's own units. Raising a variable pays if its score is high.
    """

    active: list[Array]  # For each equality, the variables whose scores are current.
    rows: Array  # All of those.

    def __init__(self, problem: Problem, alpha: Array) -> None:
        self.problem, self.signs = problem, problem.A[0]
        self.exact: Gram = problem.Q._gram
        self.gram = _trusted_fast(self.exact)
        self.beta: Array = self.signs * alpha
        self.low = np.where(self.signs > 0, 0.0, -problem.upper)
        self.high = np.where(self.signs > 0, problem.upper, 0.0)
        self.groups = [members[problem.upper[members] > 0] for members, _ in problem._groups]
        self.refresh()

    @property
    def alpha(self) -> Array:
        return np.abs(self.beta)

    @property
    def is_fast(self) -> bool:
        return self.gram is not self.exact

    def use_exact(self) -> None:
        if self.is_fast:
            self.gram = self.exact
            self.refresh()

    def refresh(self) -> None:
        """Recompute every score in float64. The core's certificate reuses this pass."""
        problem = self.problem
        self.score = -self.signs * (problem.Q @ self.alpha + problem.p) / problem.Q._scale
        self.fresh, self.anchor = True, self.beta.copy()
        free = (self.beta > self.low) & (self.beta < self.high)
        self.rounding = problem.Q._rounding(self.alpha, free, problem.tol) / problem.Q._scale
        self._wake()

    def noise(self) -> float:
        """The error that rounding may have put into a score by now."""
        drift = self.beta - self.anchor if self.is_fast else 0
        return self.rounding + 1e-7 * self.exact.magnitude * float(np.linalg.norm(drift))

    def move(self, variables: Array, beta: Array) -> None:
        change = beta - self.beta[variables]
        self.beta[variables] = beta
        self.fresh = False
        self._update(self.rows, variables[change != 0], change[change != 0])

    def shrink(self, ends: list[tuple[float, float]], block: Array) -> None:
        """Put to sleep the variables at a bound whose score is beyond all possible partners."""
        stuck = []
        outside = np.ones(len(self.beta), bool)
        outside[block] = False
        for members, (highest, lowest) in zip(self.active, ends, strict=True):
            score, beta = self.score[members], self.beta[members]
            at_low, at_high = beta == self.low[members], beta == self.high[members]
            beyond = (at_low & (score < lowest)) | (at_high & (score > highest))
            stuck.append(beyond & outside[members])
        sleepers = self.rows[np.concatenate(stuck)]
        if len(sleepers) > len(self.rows) / 8:
            support = np.flatnonzero(self.beta)
            self.asleep.append((sleepers, support, self.beta[support]))
            self.active = [own[~mask] for own, mask in zip(self.active, stuck, strict=True)]
            self.rows = np.concatenate(self.active)

    def catch_up(self) -> None:
        """Bring the sleepers up to date. A variable that moved many times costs them one column."""
        asleep = self.asleep
        self._wake()
        for rows, support, values in asleep:
            change = self.beta.copy()
            change[support] -= values
            moved = np.flatnonzero(change)
            if not self._update(rows, moved, change[moved]):
                return

    def _update(self, rows: Array, moved: Array, change: Array) -> bool:
        if not len(moved):
            return True
        effect = self.gram.product(rows, moved, change)
        if self.is_fast and not np.isfinite(effect).all():
            self.use_exact()
            return False
        self.score[rows] -= effect
        return True

    def _wake(self) -> None:
        self.active = self.groups
        self.rows = np.concatenate(self.groups)
        self.asleep: list[tuple[Array, Array, Array]] = []


def _trusted_fast(exact: Gram) -> Gram:
    fast = exact.fast()
    if fast is exact or not 1e-20 < exact.magnitude < 1e20:
        return exact
    rows, block = exact.probe
    error = np.abs(fast.block(rows, rows) - block).max()
    return fast if error <= FAST_ERROR * np.ptp(block) else exact
