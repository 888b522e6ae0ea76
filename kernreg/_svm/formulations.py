"""Each kind of SVM as data for the one `Problem`, as in LIBSVM (Chang and Lin, 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._gram.views import Gram, IndexedGram
from kernreg._qp.certificate import Levels, margin
from kernreg._qp.problem import Hessian, Problem


@dataclass(frozen=True, eq=False)
class Formulation:
    """Everything of a problem but its kernel. Regression has two variables for each row."""

    rows: Array
    signs: Array
    p: Array
    upper: Array
    b: tuple[float, ...] = (0.0,)
    tol_factor: float = 1.0
    per_margin: bool = False

    @property
    def balanced(self) -> bool:
        """Whether the signed variables sum to 0, so that a shift in feature space is harmless."""
        return self.b[0] == 0

    def problem(self, gram: Gram, convex: bool | None, tol: float) -> Problem:
        if len(self.signs) > gram.size:
            gram = IndexedGram(gram, np.tile(gram.everything, 2), repeats=True)
        A = np.array([self.signs, np.ones(len(self.signs))][: len(self.b)])
        Q, b = Hessian(gram, self.signs), np.array(self.b)
        return Problem(Q, self.p, self.upper, A, b, convex, tol * self.tol_factor, self.per_margin)

    def carry_over(self, alpha: Array, old_bound: float) -> Array:
        """A start from the solution under other bounds.

        Coefficients at their bound tend to stay there, and free ones to keep their value. Only
        a common factor keeps the start feasible, so it follows whichever kind is usual.
        """
        bound = self.upper.max()
        scaled = alpha * (bound / old_bound if np.isfinite([bound, old_bound]).all() else 1)
        at_bound = scaled >= self.upper * (1 - 1e-12)
        mostly_free = 3 * np.count_nonzero(at_bound) < np.count_nonzero(alpha)
        if mostly_free and not any(self.b) and (alpha <= self.upper).all():
            return alpha
        return np.where(at_bound, self.upper, scaled)

    def decision(self, alpha: Array, levels: Sequence[Levels]) -> tuple[Array, float, float]:
        """The coefficient of each row, the intercept, and the factor that both were scaled by."""
        beta = (self.signs * alpha).reshape(-1, len(self.rows)).sum(axis=0)
        intercept = sum(level.multiplier for level in levels) / len(levels)
        if not self.per_margin:
            return beta, intercept, 1.0
        rho = abs(margin(levels)) or 1.0  # It is positive unless the fit stopped early.
        return beta / rho, intercept / rho, 1 / rho


class _OneClass(Formulation):
    def decision(self, alpha: Array, levels: Sequence[Levels]) -> tuple[Array, float, float]:
        """Take the end of the intercept's range that leaves rows on the boundary inside.

        Only rows at their upper bound are then outliers, and those are at most nu of all.
        """
        (level,) = levels
        intercept = max(level.multiplier, level.highest)
        return alpha, intercept + 1e-12 * abs(intercept), 1.0


def c_classification(rows: Array, signs: Array, weights: Array, C: float) -> Formulation:
    return Formulation(rows, signs, -np.ones(len(rows)), C * weights)


def nu_classification(rows: Array, signs: Array, weights: Array, nu: float) -> Formulation:
    total = weights.sum()
    most = 2 * min(weights[signs > 0].sum(), weights[signs < 0].sum()) / total
    if nu > most * (1 + 1e-12):
        raise InputError(
            f"The specified nu is infeasible: {nu} is above twice the smaller class's share of "
            f'a pair of classes, {most:.6g}. Lower nu, or use class_weight="balanced".',
            way_out={"class_weight": "balanced"},
        )
    b = (0.0, min(nu, most) * total)
    return Formulation(rows, signs, np.zeros(len(rows)), weights, b, per_margin=True)


def epsilon_regression(y: Array, weights: Array, C: float, epsilon: float) -> Formulation:
    signs = np.repeat([1.0, -1.0], len(y))
    return Formulation(
        np.arange(len(y)), signs, epsilon - signs * np.tile(y, 2), np.tile(C * weights, 2)
    )


def nu_regression(y: Array, weights: Array, C: float, nu: float) -> Formulation:
    tube = epsilon_regression(y, weights, C, 0.0)
    return Formulation(tube.rows, tube.signs, tube.p, tube.upper, (0.0, C * nu * weights.sum()))


def one_class(weights: Array, nu: float) -> Formulation:
    n, total = len(weights), nu * weights.sum()
    # The gradient shrinks with the total, and below 1 an absolute gap would say nothing.
    return _OneClass(np.arange(n), np.ones(n), np.zeros(n), weights, (total,), min(1.0, total))
