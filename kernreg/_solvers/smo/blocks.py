"""The working set of a round: how it is chosen, and how its subproblem is solved."""

from dataclasses import dataclass

import numpy as np

from kernreg._base.jit import frozen
from kernreg._base.samples import Array
from kernreg._gram.views import Gram
from kernreg._qp.newton import descend
from kernreg._solvers.smo.pairs import scratch_for, solve_blocks
from kernreg._solvers.smo.scores import Scores, is_free
from kernreg._solvers.smo.selection import ELIGIBLE, choose

# A round takes in this share of the variables anew, so that its block costs less than the
# update of the scores that follows.
NEW_SHARE = 1 / 32
# The fewest new variables, and the most in all. A block from memory costs only the rows that
# steps use, so there fewer and larger rounds pay.
COMPUTED, IN_MEMORY = (320, 1024), (384, 1536)
REMOTE = (1024, 4096)  # Where a round costs a journey to other machines.
# The client computes each block alone, so up to that size a block holds at most this share of the
# variables, or this many.
REMOTE_SHARE, REMOTE_SMALLEST = 1 / 20, 512
ALWAYS_WHOLE = 384
# With more free variables than a block carries over, most violate a little at any time, and a
# choice among all of those would seldom reach the worst.
ELIGIBLE_WHEN_CROWDED = 0.5
STEPS_PER_VARIABLE = 20  # A block that takes more is ill-conditioned.


@dataclass(frozen=True)
class Block:
    variables: Array
    split: int  # Where those of a second equality begin.
    gap: float
    stuck: Array  # Among the active variables, those that could be shrunk.
    n_stuck: int


class Blocks:
    def __init__(self, state: Scores, most: int | None) -> None:
        gram = state.gram
        self.fewest_new, usual = (
            REMOTE if gram.latency else IN_MEMORY if gram.is_stored else COMPUTED
        )
        n = len(state.beta)
        if gram.latency:
            usual = min(usual, max(int(REMOTE_SHARE * n), REMOTE_SMALLEST))
        self.state, self.most, self.rounds = state, int(most or usual), 0
        self.most_kept = self.most * 5 // 8
        self.kept: Array = np.empty(0, np.intp)
        self.is_kept, self.age = np.zeros(n, bool), np.zeros(n, np.intp)
        # The extreme pairs come on top of `most`.
        self._scratch = scratch_for(min(self.most + 4, n), float)
        self._last: tuple[Gram, Array, Array] | None = None
        self._keep(is_free(state.beta, state.bounds).nonzero()[0])

    def choose(self) -> Block:
        state, kept = self.state, len(self.kept)
        rows = state.rows
        new = int(
            min(
                max(NEW_SHARE * len(state.beta), kept / 2, self.fewest_new),
                self.most // 2,
                self.most - kept,
            )
        )
        whole = len(rows) <= min(max(1.5 * (kept + new), ALWAYS_WHOLE), self.most)
        runs = np.array([[0, state.split], [state.split, len(rows)]])
        # Each equality's extreme pair comes on top of those that are wanted.
        wanted = len(rows) if whole else max(new // len(state.groups) - 2, 0)
        point, seed = (state.score, state.beta, state.bounds), self.rounds * len(state.beta)
        share = ELIGIBLE if kept < self.most_kept else ELIGIBLE_WHEN_CROWDED
        found = choose(point, self.is_kept, rows, runs, np.array([wanted, wanted]), seed, share)
        gap = max(found.gaps.tolist())
        return Block(found.variables, int(found.edges[1]), gap, found.stuck, found.n_stuck)

    def solve(self, block: Block, target: float, most_steps: int) -> tuple[Array, int]:
        """Return new values for the block's variables, and the steps that it took."""
        state, own = self.state, block.variables
        K, places = state.gram.in_memory(own) or (frozen(self._matrix(state.gram, own)), own[:0])
        score, beta, bounds = state.score[own], state.beta[own], state.bounds[own]
        patience = STEPS_PER_VARIABLE * max(len(own), 64)
        block_at = K, places, np.array([0, len(own)]), np.array([block.split])
        limits = np.array([target]), state.exact.magnitude, np.array([min(patience, most_steps)])
        arguments = (*block_at, score, beta, bounds, *limits, self._scratch.view(K.dtype))
        steps = int(solve_blocks(*arguments)[0])
        if steps == patience and np.isfinite(beta).all():
            steps += self._newton(block, score, beta, most_steps - steps)
        self._keep(own[is_free(beta, bounds)])
        self.rounds += 1
        return beta, steps

    def _matrix(self, gram: Gram, own: Array) -> Array:
        last = self._last
        if not (last and last[0] is gram and np.array_equal(last[1], own)):
            last = self._last = gram, own, gram.block(own, own)
        return last[2]

    def _newton(self, block: Block, score: Array, beta: Array, most_steps: int) -> int:
        """Where pair steps crawl, move all of the block's free variables at once."""
        state, own = self.state, block.variables
        K, bounds = self._matrix(state.exact, own), state.bounds[own]
        score = score - K @ (beta - state.beta[own])
        free = np.flatnonzero(is_free(beta, bounds))
        low, high = np.minimum(bounds, 0), np.maximum(bounds, 0)
        problem = K[np.ix_(free, free)], score[free], beta[free], low[free], high[free]
        beta[free], steps = descend(*problem, free >= block.split, min(len(free) + 2, most_steps))
        return steps

    def _keep(self, free: Array) -> None:
        """Carry over the free variables that joined last; without them, rounds zigzag."""
        ages = self.age[free] + 1
        if len(free) > self.most_kept:
            youngest = np.argsort(ages, kind="stable")[: self.most_kept]
            free, ages = free[youngest], ages[youngest]
        self.is_kept[self.kept], self.age[self.kept] = False, 0
        self.kept, self.is_kept[free], self.age[free] = free, True, ages
