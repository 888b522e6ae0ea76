"""The outer loop: choose a block, solve it, update the scores, and decide when to stop."""

import math
from enum import StrEnum, auto

import numpy as np

from kernreg._base.samples import EPS
from kernreg._base.threads import serial_blas
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Limit, Options, Solution
from kernreg._solvers.smo.blocks import Block, Blocks
from kernreg._solvers.smo.pairs import AIM
from kernreg._solvers.smo.scores import Scores

# A block is solved to this share of the gap. Further, and later rounds undo most of the steps,
# unless the block holds all active variables, or all that there are.
REDUCTION, REDUCTION_IF_ACTIVE, REDUCTION_IF_ALL = 0.08, 0.03, 1e-3
REDUCTION_IF_REMOTE = 0.25  # These blocks are larger, and solving them further adds rounds.
UNSHRINK_AFTER = 100  # The factor by which the gap falls before shrunk variables are updated.
# Shrinking has to drop this share of the variables, and to save nanoseconds enough for its cost.
SHRINK_SHARE, SHRINK_TIME = 0.2, 3e5
IDLE_ROUNDS = 100
FUTILE_REFRESHES = 4


class Stop(StrEnum):
    SOLVED = auto()
    STALLED = auto()
    UNBOUNDED = auto()


class Rounds:
    def __init__(
        self, problem: Problem, options: Options, size: int | None, shrinking: bool
    ) -> None:
        self.problem, self.options, self.size, self.shrinking = problem, options, size, shrinking
        self.tol = options.tol / problem.Q.scale
        self.unbounded = bool(np.isinf(problem.upper).any())
        self.n_iter, self.gained = 0, 0.0

    def run(self) -> Solution:
        with serial_blas():
            start = self.options.start
            self.state = Scores(
                self.problem, self.problem.first_point() if start is None else start
            )
            self.blocks = Blocks(self.state, self.size)
            status = self._iterate()
        return Solution(self.state.alpha, self.n_iter, status is not Stop.SOLVED, status)

    def _iterate(self) -> Stop | Limit:
        """Run phases, recomputing the scores in float64 after each, until the gap is closed."""
        state = self.state
        best, futile = math.inf, 0
        while True:
            block = self.blocks.choose()
            if block.gap <= self.tol and state.fresh:
                return Stop.SOLVED
            if block.gap > best / 2:
                state.use_exact()
            futile = 0 if block.gap < 0.9 * best else futile + 1
            if futile >= FUTILE_REFRESHES:
                return Stop.STALLED
            best = min(best, block.gap)
            if reason := self._phase(block):
                return reason
            state.refresh()

    def _phase(self, block: Block) -> Stop | Limit | None:
        """Solve blocks until the gap is within `tol` or the scores' rounding, or a limit is met."""
        state, options = self.state, self.options
        unshrunk_at, least_gap, idle, goal = block.gap, block.gap, 0, AIM * self.tol
        # Steps towards bounds at which rounding dwarfs the gap can gain for ever, and in vain.
        widest = float(np.abs(state.bounds).max(where=np.isfinite(state.bounds), initial=0))
        in_vain = EPS * state.exact.magnitude * widest > 1e3 * block.gap
        while block.gap > goal and idle < IDLE_ROUNDS:
            limit = options.limit_reached(self.n_iter)
            # Time allows at least one round.
            if limit is Limit.MAX_ITER or (limit and self.n_iter):
                return limit
            options.progress(self.n_iter, block.gap * self.problem.Q.scale)
            if not state.shrunk:
                unshrunk_at = block.gap
            gain = self._round(block, goal)
            if gain == 0:
                break
            if self.unbounded and self._diverged():
                return Stop.UNBOUNDED
            self.gained += gain
            # Rounding alone can keep up a show of gain for ever.
            gains = gain > 1e-15 * self.gained and block.gap > state.worst_noise()
            idle = 0 if (gains and not in_vain) or block.gap < 0.99 * least_gap else idle + 1
            least_gap, goal = min(least_gap, block.gap), max(AIM * self.tol, state.noise())
            block = self.blocks.choose()
            if state.shrunk and goal < block.gap < unshrunk_at / UNSHRINK_AFTER:
                state.unshrink()
                block = self.blocks.choose()
        return None

    def _round(self, block: Block, goal: float) -> float:
        """Solve one block, and return the gain in the objective."""
        state, most = self.state, self.options.max_iter
        reduction = REDUCTION_IF_REMOTE if state.gram.latency else REDUCTION
        if len(block.variables) == len(state.rows):
            reduction = REDUCTION_IF_ACTIVE if state.shrunk else REDUCTION_IF_ALL
        target = max(AIM * goal, block.gap * reduction)
        beta, steps = self.blocks.solve(
            block, target, 2**62 if most is None else most - self.n_iter
        )
        self.n_iter += steps
        if state.is_fast and not math.isfinite(beta.sum()):
            state.use_exact()
            return 0.0
        saving = block.n_stuck * len(block.variables) * max(state.gram.cost, 0.1)
        if (
            self.shrinking
            and block.n_stuck > SHRINK_SHARE * len(state.rows)
            and saving > SHRINK_TIME
        ):
            state.shrink(block.stuck)
        return state.move(block.variables, beta)

    def _diverged(self) -> bool:
        state, problem = self.state, self.problem
        if not problem.is_ray(state.alpha, -state.signs * state.score * problem.Q.scale):
            return False
        return problem.is_ray(state.alpha, problem.Q @ state.alpha + problem.p)
