"""What a machine asks to have solved, with its own rules for reading the answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._driver.solved import Solved
from kernreg._native import core
from kernreg._qp.batch import Batch
from kernreg._training.folds import Folds

# For each problem: the intercept, and a factor for its decision function as a whole.
InterceptRule = Callable[[Solved], tuple[Array, Array]]


def at_multiplier(solved: Solved) -> tuple[Array, Array]:
    """The intercept is the multiplier of the equality on the signed variables."""
    multipliers, ones = solved.multipliers, np.ones(len(solved.tol))
    return multipliers[:, 0] if multipliers.shape[1] == 1 else multipliers.mean(axis=1), ones


def at_unit_margin(solved: Solved) -> tuple[Array, Array]:
    """The same, and the function is divided by its margin rho, as in a nu-SVC."""
    rho = np.abs(solved.margins)  # 0 only if the fit stopped early.
    return at_multiplier(solved)[0], 1 / np.where(rho > 0, rho, 1)


def at_highest(solved: Solved, scores: float) -> tuple[Array, Array]:
    """The top of the multiplier's range, which leaves rows on a one-class boundary inside it.

    Only rows at their upper bound are then outliers, and those are at most nu of all.
    A margin on top allows for rounding, in the intercept and in values of the size `scores`.
    """
    intercepts = np.maximum(solved.multipliers, solved.highest)[:, 0]
    for_rounding = np.minimum(1e-12 * (np.abs(intercepts) + scores), solved.tol / 4)
    return intercepts + for_rounding, np.ones(len(intercepts))


@dataclass(frozen=True, eq=False)
class Labels:
    classes: Array  # Sorted.
    codes: Array  # Each row's place among them.
    class_weights: Array


@dataclass(frozen=True, eq=False)
class Terms:
    """How the signed variables b give the rows' coefficients: `c = matrix' b + fixed`."""

    matrix: Any  # CSR, of variables x rows.
    fixed: Array
    constant: float  # The fixed part's own linear cost.
    total: float | None  # The sum of c, if it is the same at every feasible point.
    differences: bool  # Whether each variable's terms sum to 0, as those of a pair of rows do.


@dataclass(frozen=True, eq=False)
class Problems:
    """One problem, or with `labels` one for each pair of classes."""

    batch: Batch
    weights: Array  # The rows' sample weights, which repairs respect.
    intercept_rule: InterceptRule = at_multiplier
    labels: Labels | None = None
    folds: Folds | None = None  # If probabilities are to be calibrated.
    warnings: tuple[Warning, ...] = ()  # About the problems as they are posed.
    terms: Terms | None = None  # If so, `batch.rows` counts its variables, and not rows.

    @property
    def on_rows(self) -> Batch:
        """The problems as placement and the Mercer check see them: by their rows of the matrix."""
        if self.terms is None:
            return self.batch
        n, total = len(self.weights), self.terms.total
        ones, b = np.ones(n), np.array([[] if total is None else [total]])
        return Batch(np.array([0, n]), np.arange(n), ones, 0 * ones, ones, b)

    @property
    def refits(self) -> int:
        """How many more times than in one plain problem the matrix's entries are wanted."""
        if self.terms:
            return max(self.terms.matrix.nnz // len(self.weights) - 1, 0)
        return len(self.folds) if self.folds else 0

    def arranged(
        self, batch: Batch, solved: Solved, intercepts: Array, scales: Array
    ) -> tuple[Array, Array, Array, Array]:
        """The support's rows, its size by class, its coefficients and the intercepts.

        They are laid out as in `Expansion`. `batch` holds these problems, on all rows or some.
        `intercepts` and `scales` are those of `intercept_rule`.
        """
        coefficients, intercepts = solved.coefficients, (intercepts + solved.additions) * scales
        if np.count_nonzero(scales != 1):
            coefficients = coefficients * scales.repeat(batch.row_counts)
        if self.labels is None:
            by_row = np.bincount(batch.problem_rows, coefficients)
            support = by_row.nonzero()[0]
            return support, np.array([len(support)]), by_row[None, support], intercepts
        k, pairs = len(self.labels.classes), (batch.edges, batch.rows, batch.signs)
        support, sizes, table = core.arrange_pairs(*pairs, coefficients, self.labels.codes, k)
        # A pair's own positive class is j. With several classes, scikit-learn's is i.
        return support, sizes, table, intercepts if k == 2 else -intercepts
