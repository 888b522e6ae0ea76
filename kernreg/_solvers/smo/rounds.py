"""The outer loop: choose a block, solve it, update the scores, and decide when to stop."""

import math

import numpy as np

from kernreg._contracts.certificate import is_ray
from kernreg._contracts.feasible import first_point
from kernreg._contracts.newton import descend
from kernreg._contracts.problem import Problem
from kernreg._contracts.samples import Array
from kernreg._contracts.solver import Options, Solution
from kernreg._contracts.threads import serial_blas
from kernreg._solvers.smo.pairs import solve_block
from kernreg._solvers.smo.scores import Scores
from kernreg._solvers.smo.selection import choose

AIM = 0.9  # Of `tol`, so that the float64 check usually passes at the first try.
BLOCK_REDUCTION = 0.1
CATCH_UP_AFTER = 7  # The factor by which the gap falls before sleeping variables are updated.
STEPS_PER_VARIABLE = 20  # A block that takes more is ill-conditioned.
IDLE_ROUNDS = 100
FUTILE_REFRESHES = 4


class Rounds:
    def __init__(self, problem: Problem, options: Options, size: int, shrinking: bool) -> None:
        self.problem, self.options, self.size, self.shrinking = problem, options, size, shrinking
        self.tol = options.tol / problem.Q._scale
        self.unbounded = bool(np.isinf(problem.upper).any())
        self.n_iter = 0
        self.kept: Array = np.empty(0, np.intp)
        self.age = np.zeros(len(problem.p), np.intp)
        self.gained = 0.0

    def run(self) -> Solution:
        with serial_blas():
            start = self.options.start
            self.state = Scores(self.problem, first_point(self.problem) if start is None else start)
            status = self._iterate()
        return Solution(self.state.alpha, self.n_iter, status != "solved", status)

    def _iterate(self) -> str:
        """Run phases, each from exact scores, until those show the gap closed or stuck."""
        state = self.state
        best, futile = math.inf, 0
        while True:
            gap = _gap(self._choose()[1])
            if gap <= self.tol:
                return "solved"
            if gap > best / 2 and state.is_fast:
                state.gram = state.exact
            futile = 0 if gap < 0.9 * best else futile + 1
            if futile >= FUTILE_REFRESHES:
                return "stalled"
            best = min(best, gap)
            if reason := self._phase(gap):
                return reason
            state.refresh()

    def _phase(self, gap: float) -> str | None:
        """Go on until the scores in hand can tell no more. Returns a reason to stop for good."""
        state, options = self.state, self.options
        caught_up_at, least_gap, idle = gap, gap, 0
        while idle < IDLE_ROUNDS:
            block, ends = self._choose()
            gap = _gap(ends)
            goal = max(AIM * self.tol, 0 if state.fresh else state.noise())
            if gap <= goal:
                return None
            if state.asleep and gap < caught_up_at / CATCH_UP_AFTER:
                caught_up_at = gap
                state.catch_up()
                continue
            limit = options.limit_reached(self.n_iter)
            if limit == "max_iter" or (limit and self.n_iter):  # Time allows at least one round.
                return limit
            options.progress(self.n_iter, gap * self.problem.Q._scale)
            if not state.asleep:
                caught_up_at = gap
            gain = self._round(block, ends, goal)
            self.gained += gain
            if gain == 0:
                return None
            idle = 0 if gap < least_gap or gain > 1e-15 * self.gained else idle + 1
            least_gap = min(least_gap, gap)
            if self.unbounded and self._diverged():
                return "unbounded"
        return None

    def _choose(self) -> tuple[list[Array], list[tuple[float, float]]]:
        """For each equality: its part of the working set, and its extreme scores."""
        state = self.state
        chosen = np.zeros(len(state.beta), bool)
        whole = len(state.rows) <= self.size
        chosen[state.rows if whole else self.kept] = True
        wanted = (self.size - len(self.kept)) // len(state.active)
        bounds = state.score, state.beta, state.low, state.high
        ends = [choose(*bounds, members, chosen, wanted) for members in state.active]
        return [members[chosen[members]] for members in state.active], ends

    def _round(self, parts: list[Array], ends: list[tuple[float, float]], goal: float) -> float:
        """Solve one block, and return the gain in the objective."""
        state, block, gap = self.state, np.concatenate(parts), _gap(ends)
        K = state.gram.block(block, block)
        middles = [
            (highest + lowest) / 2 if math.isfinite(highest + lowest) else 0
            for highest, lowest in ends
        ]
        score = np.concatenate(
            [state.score[own] - mid for own, mid in zip(parts, middles, strict=True)]
        )
        beta, low, high = state.beta[block], state.low[block], state.high[block]
        whole = len(block) == len(state.rows)
        target = max(goal * AIM, gap * (1e-3 if whole and not state.asleep else BLOCK_REDUCTION))
        patience = STEPS_PER_VARIABLE * max(len(block), 64)
        most = min(patience, self._steps_left())
        magnitude = state.exact.magnitude
        steps = solve_block(K, score, beta, low, high, len(parts[0]), gap, target, magnitude, most)
        self.n_iter += steps
        if state.is_fast and not np.isfinite(beta).all():
            state.use_exact()
            return 0.0
        if steps == patience:
            self._newton(block, len(parts[0]), K, score, beta)
        change = beta - state.beta[block]
        gain = change @ state.score[block]
        if self.shrinking and not whole:
            state.shrink(ends, block)
        state.move(block, beta)
        gain += change @ state.score[block]
        self._keep(block, (beta > low) & (beta < high))
        return max(float(gain) / 2, 1e-300) if change.any() else 0.0

    def _newton(self, block: Array, split: int, K: Array, score: Array, beta: Array) -> None:
        """Where pair steps crawl, move all of the block's free variables at once."""
        state = self.state
        if state.is_fast:
            K = state.exact.block(block, block)
        score = score - K @ (beta - state.beta[block])
        free = np.flatnonzero((beta > state.low[block]) & (beta < state.high[block]))
        own = block[free]
        beta[free], steps = descend(
            K[np.ix_(free, free)],
            score[free],
            beta[free],
            state.low[own],
            state.high[own],
            free >= split,
            min(len(free) + 2, self._steps_left()),
        )
        self.n_iter += steps

    def _keep(self, block: Array, free: Array) -> None:
        """Carry over the free variables that joined last; without them, rounds zigzag."""
        ages = self.age[block] + 1
        self.age[block] = 0
        youngest = np.argsort(ages[free], kind="stable")[: self.size // 2]
        self.kept = block[free][youngest]
        self.age[self.kept] = ages[free][youngest]

    def _steps_left(self) -> int:
        return 2**62 if self.options.max_iter is None else self.options.max_iter - self.n_iter

    def _diverged(self) -> bool:
        state, problem = self.state, self.problem
        if not is_ray(problem, state.alpha, -state.signs * state.score * problem.Q._scale):
            return False
        return is_ray(problem, state.alpha, problem.Q @ state.alpha + problem.p)


def _gap(ends: list[tuple[float, float]]) -> float:
    return max(highest - lowest for highest, lowest in ends)
