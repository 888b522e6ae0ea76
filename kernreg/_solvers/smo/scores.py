"""The gradient, kept current only for the variables that can still move."""

import math

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._gram.views import Gram
from kernreg._qp.problem import Problem

# Single precision is used only if its entries are this close, as a share of the largest.
FAST_ERROR = 2e-5


class Scores:
    """The signed variables `beta = A[0] * alpha`, and `score = -A[0] * gradient`.

    Scores are in the Gram matrix's own units. Raising a variable pays if its score is high.
    """

    rows: Array  # The active variables, whose scores are current.
    split: int  # Where those of a second equality begin.

    def __init__(self, problem: Problem, alpha: Array) -> None:
        self.problem, self.signs = problem, problem.A[0]
        self.exact: Gram = problem.Q.gram
        self.gram = trusted_fast(self.exact)
        self.beta: Array = self.signs * alpha
        self.bounds: Array = self.signs * problem.upper  # A variable lies between 0 and its bound.
        movable = problem.upper > 0
        self.groups = [self.exact.everything[own][movable[own]] for own, _ in problem.groups]
        if self.is_fast and 4 * problem.Q.columns_needed(alpha) > np.count_nonzero(alpha):
            # Scores cost nothing at 0, and the way from there may be in float32.
            start, self.beta = self.beta, np.zeros(len(alpha))
            self.refresh()
            self.move(self.exact.everything, start)
        else:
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
        self.score = -self.signs * (problem.Q @ self.alpha + problem.p) / problem.Q.scale
        self.fresh, self.anchor = True, self.beta.copy()
        free = is_free(self.beta, self.bounds)
        self.rounding = problem.Q.rounding(self.alpha, free, problem.tol) / problem.Q.scale
        self._activate_all()

    def noise(self) -> float:
        """The error that rounding may have put into a score by now."""
        if not self.is_fast:
            return self.rounding
        drift = self.beta - self.anchor
        return self.rounding + 1e-7 * self.exact.magnitude * math.sqrt(drift @ drift)

    def worst_noise(self) -> float:
        """The same in float64, if all entries were large."""
        return 16 * EPS * self.exact.magnitude * float(np.abs(self.beta).max())

    def move(self, variables: Array, beta: Array) -> float:
        """Set new values, and return the gain in the objective: positive if anything moved."""
        change = beta - self.beta[variables]
        moved = change.nonzero()[0]
        if not len(moved):
            return 0.0
        variables, change = variables[moved], change[moved]
        self.beta[variables], self.fresh = beta[moved], False
        before = self.score[variables]
        self._update(self.rows, variables, change)
        return max(float(change @ (before + self.score[variables])) / 2, 1e-300)

    def shrink(self, stuck: Array) -> None:
        """Stop updating the scores of the active variables that `stuck` marks."""
        support = np.flatnonzero(self.beta)
        self.shrunk.append((self.rows[stuck], support, self.beta[support]))
        self.split -= int(np.count_nonzero(stuck[: self.split]))
        self.rows = self.rows[~stuck]

    def unshrink(self) -> None:
        """Update the shrunk scores. A variable that moved many times costs them one column."""
        shrunk = self.shrunk
        self._activate_all()
        for rows, support, values in shrunk:
            change = self.beta.copy()
            change[support] -= values
            moved = np.flatnonzero(change)
            if not self._update(rows, moved, change[moved]):
                return

    def _update(self, rows: Array, moved: Array, change: Array) -> bool:
        if not len(moved):
            return True
        effect = self.gram.product(rows, moved, change)
        if self.is_fast and not math.isfinite(effect.sum()):
            self.use_exact()
            return False
        if len(rows) == len(self.score) == len(self.groups[0]):
            self.score -= effect
        else:
            self.score[rows] -= effect
        return True

    def _activate_all(self) -> None:
        self.rows, self.split = np.concatenate(self.groups), len(self.groups[0])
        self.shrunk: list[tuple[Array, Array, Array]] = []


def is_free(beta: Array, bounds: Array) -> Array:
    return (beta != 0) & (beta != bounds)  # type: ignore[no-any-return]


def trusted_fast(exact: Gram) -> Gram:
    fast = exact.fast()
    if fast is exact or not 1e-20 < exact.magnitude < 1e20:
        return exact
    rows, block = exact.probe
    error = np.abs(fast.block(rows, rows) - block).max()
    return fast if error <= FAST_ERROR * np.ptp(block) else exact
