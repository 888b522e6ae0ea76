"""The proximal point method on the dual (Rockafellar, 1976), for a matrix with few columns.

A round minimises the dual objective plus `sum((a - centre)^2 / (2 sigma))`, where the centre is
the last round's answer and sigma is `upper / width`. With x = (w, multipliers) and the reduced
gradient g = V x + p, the round's solution is

    a = clip(centre - sigma g, 0, upper),   where x solves   V'a = (w, b).

newton.py solves for x. The KKT gap is then at most twice the width, which narrows from round to
round. Only variables near the margin can move, so later rounds work on very few.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernreg._base.samples import Array
from kernreg._qp.feasible import rebalance
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options, Solution
from kernreg._solvers.linear.newton import Newton
from kernreg._solvers.linear.rows import Rows

NARROWING = 5
LAST_WIDTH = 0.49  # As a share of tol.
# In sigma, a bound counts as at most this over the size of Q's entries. Beyond that, rounding
# would swamp the Hessian.
LARGEST_BOUND = 1e9
MOST_ROUNDS = 60
MOST_MISSES = 4  # Rounds that meet tol by x's gradient, but whose `a` fails the certificate.
FEWEST_TO_SHRINK = 1000  # Variables.


class _Point(NamedTuple):
    alpha: Array
    x: Array
    gradient: Array  # `V x + p`.


def solve_in_rounds(features: Any, rows: Array, problem: Problem, options: Options) -> Solution:
    upper, largest = problem.upper, LARGEST_BOUND / problem.Q.magnitude
    sizes = upper if upper.max() <= largest else np.minimum(upper, largest)
    V = Rows.of(features, rows, problem)
    return _Rounds(V, sizes, problem, options, Newton(options)).run()


@dataclass(frozen=True)
class _Rounds:
    V: Rows
    sizes: Array  # Each variable's sigma at a width of 1.
    problem: Problem
    options: Options
    newton: Newton

    def run(self) -> Solution:
        problem, newton, tol = self.problem, self.newton, self.options.tol
        point, width, reach = self._start()
        violation, misses = math.inf, 0
        for _ in range(MOST_ROUNDS):
            if limit := self.options.limit_reached(newton.n_iter):
                return Solution(point.alpha, newton.n_iter, True, limit)
            is_exact = width <= tol / 2 or violation < 2 * tol
            found = self._round(point, width, reach, 0 if is_exact else min(width, violation))
            left = _violation(found, problem.upper)
            if left > 8 * reach:  # The variables that were held on their bounds had to move.
                reach *= 8
                continue
            if not math.isfinite(left):
                break
            point, before, violation, newton.gap = found, violation, left, 2 * left
            if self._is_ray(point.alpha):
                return Solution(rebalance(problem, point.alpha), newton.n_iter, status="unbounded")
            reach = max(violation, tol / 4)
            if is_exact and violation <= tol / 2:
                alpha = rebalance(problem, point.alpha)
                certificate = problem.certify(alpha, tol)
                self.options.progress(newton.n_iter, certificate.kkt_gap)
                if certificate.converged:
                    return Solution(alpha, newton.n_iter, status="solved")
                if (misses := misses + 1) == MOST_MISSES:
                    break
            elif self._should_narrow(point.alpha, width, violation, before):
                width = max(width / NARROWING, min(LAST_WIDTH * tol, width / 2))
        return Solution(point.alpha, newton.n_iter, True, "Newton's method stalled")

    def _start(self) -> tuple[_Point, float, float]:
        """The first point, width and reach. A start is used only if it is near the optimum."""
        problem, start, V, d = self.problem, self.options.start, self.V, self.V.columns
        scores, total = problem.signs * problem.p, float(np.abs(problem.b).max(initial=0))
        spread = float(np.ptp(scores) if len(problem.b) else 2 * np.abs(scores).max())
        width = max(spread + total * problem.Q.magnitude / 32, self.options.tol)
        x, n = np.zeros(d + len(problem.b)), len(scores)
        if start is not None and (gap := problem.certify(start).kkt_gap) < width / NARROWING**2:
            x[:d] = V.combined(start)[:d]
            gradient, free = V.times(x) + problem.p, (start > 0) & (start < problem.upper)
            x[d:] = np.linalg.lstsq(problem.A.T[free], -gradient[free], rcond=None)[0]
            return self._at(start, x), max(gap, LAST_WIDTH * self.options.tol), math.inf
        x[d : d + 1] = -scores.mean()
        count = max(2000, 100 * d, n // 32)
        if total or n < 4 * count:  # With b other than 0, a sample's problem may be infeasible.
            return self._at(np.zeros(n), x), width, math.inf
        # The first two rounds touch most variables, so they run on a sample with wider bounds.
        sample = np.sort(np.random.default_rng(0).integers(n, size=count))
        part, upper = V.take(sample), problem.upper[sample] * (n / count)
        for each in (width, width / NARROWING):
            sigma = self.sizes[sample] * (n / count / each)
            z = -sigma * (part.times(x) + problem.p[sample])
            x = self.newton.solve(part, x, z, sigma, upper, np.zeros(len(x)), each, each)
        reach = 3 * width * math.sqrt(d / count)  # About the error that sampling leaves in g.
        return self._at(np.zeros(n), x), min(width / NARROWING, reach), reach

    def _round(self, point: _Point, width: float, reach: float, accuracy: float) -> _Point:
        """A variable stays on its bound if its gradient must move by over `reach` to free it."""
        V, upper, d = self.V, self.problem.upper, self.V.columns
        sigma, constant = self.sizes / width, np.append(np.zeros(d), -self.problem.b)
        z = point.alpha - sigma * point.gradient
        fewest = 4 * d + 100  # So few variables cost less than a step's factorisation.
        if reach == math.inf or len(z) <= max(FEWEST_TO_SHRINK, fewest):
            x = self.newton.solve(V, point.x, z, sigma, upper, constant, width, accuracy)
            return self._at(np.clip(z, 0, upper, out=z), x)
        with np.errstate(invalid="ignore"):  # A bound of 0 gives NaN, which is never near.
            distance = np.maximum(-z, z - upper) / sigma
        # A variable that is wrongly held on its upper bound drags w far off, above all if its row
        # is an outlier. So none is held there if they are few, as those of a rare class are.
        at_top, within_reach = z >= upper, int(np.count_nonzero(distance < reach))
        if np.count_nonzero(at_top) <= max(within_reach, FEWEST_TO_SHRINK):
            distance[at_top & (upper > 0)] = -math.inf
        near = np.flatnonzero(distance < reach)
        if len(near) < fewest:
            near = np.sort(np.argpartition(distance, fewest)[:fewest])
        own, sigma, top = z[near], sigma[near], upper[near]
        alpha = np.clip(z, 0, upper, out=z)
        del distance
        alpha[near] = 0
        constant += V.combined(alpha)
        x = self.newton.solve(V.take(near), point.x, own, sigma, top, constant, width, accuracy)
        alpha[near] = np.clip(own, 0, top)
        return self._at(alpha, x)

    def _at(self, alpha: Array, x: Array) -> _Point:
        gradient = self.V.times(x)
        gradient += self.problem.p
        return _Point(alpha, x, gradient)

    def _should_narrow(self, alpha: Array, width: float, violation: float, before: float) -> bool:
        upper = self.problem.upper
        if violation > 1.5 * width and self.sizes is upper:
            return False  # Held variables cause that, and the next round frees them.
        # With about as many free variables as columns, moving the centre is enough, and a
        # narrower width would only cost Newton steps.
        free = np.count_nonzero((alpha > 0) & (alpha < upper))
        return not (free < 1.5 * self.V.columns and violation < min(width, before) / 2)

    def _is_ray(self, alpha: Array) -> bool:
        problem = self.problem
        if np.isfinite(problem.upper).all():
            return False
        alpha = rebalance(problem, alpha)
        return problem.is_ray(alpha, problem.Q @ alpha + problem.p)


def _violation(point: _Point, upper: Array) -> float:
    """The largest reduced gradient that pushes a variable in a direction in which it can move."""
    alpha, _, gradient = point
    return float(np.maximum((gradient * (alpha > 0)).max(), -(gradient * (alpha < upper)).min()))
