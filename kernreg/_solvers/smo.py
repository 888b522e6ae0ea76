"""Block SMO. Its rounds are compiled (_native/smo); this file decides on their precision.

Rounds run in float32 where that is accurate enough, and work from gradients that they update
themselves. So each run of rounds is followed by a fresh gradient in float64, and if the KKT gap is
still open, by another run. For a batch, the core's own check plays that part.
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array
from kernreg._base.threads import usable
from kernreg._gram.views import Gram, IndexedGram
from kernreg._native import core
from kernreg._qp.batch import Batch
from kernreg._qp.certificate import measure
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Capabilities, Options, Solution, Solver

LARGEST_BLOCK = 2048
# Single precision is used only if its entries are this close, as a share of their range.
FAST_ERROR = 2e-5
# On so few rows float32 saves no time. In float64, a textbook example gets its round numbers, and
# dense, sparse and precomputed forms of the same data take the same steps.
FLOAT64_ROWS = 256
FUTILE_RUNS = 4  # So many runs in a row that leave the gap as it was are a stall.
# Seconds by which the float64 gradient after a run may end later than the time limit.
OVERRUN = 0.4
# A batch knows no time limit, so it gives up on problems that need long work: more steps than
# these for each variable, and more visits to variables than these besides. They go to `solve`.
BATCH_STEPS, BATCH_VISITS = 8, 2**22
# The most free variables for Newton steps, whose time is cubic.
NEWTON_SIZE, BATCH_NEWTON_SIZE = 4096, 192


@dataclass
class SMO(Solver):
    """Sequential minimal optimisation on blocks. It never forms the whole matrix.

    Parameters
    ----------
    block_size : int or None
        The most variables in one working set, from 8 to 2,048. By default 1,024, or 1,536 if the
        matrix is in memory.
    shrinking : bool
        Whether to put off the gradient of variables that are stuck at a bound.

    Examples
    --------
    >>> import kernreg
    >>> smo = kernreg.get_solver("smo", block_size=64)
    >>> kernreg.SVC(solver=smo).fit([[0], [1]], [0, 1]).solver_
    'smo'
    """

    block_size: int | None = None
    shrinking: bool = True

    capabilities = Capabilities(needs_dense=False, convex_only=False, warm_start=True)

    def __post_init__(self) -> None:
        if self.block_size is not None and self.block_size not in range(8, LARGEST_BLOCK + 1):
            raise self._error(f"block_size must be from 8 to 2048, not {self.block_size!r}.")

    def solve(self, problem: Problem, options: Options) -> Solution:
        with problem.Q.gram.quiet_blas():
            return self._solve(problem, options)

    @property
    def batch_limit(self) -> int:
        """One block. A subclass with a `solve` of its own is handed every problem there."""
        return self.block_size or LARGEST_BLOCK if type(self).solve is SMO.solve else 0

    def solve_batch(
        self, batch: Batch, gram: Gram, start: Array, tol: Array, max_iter: Array | None
    ) -> tuple[Array, Array, Array]:
        most = BATCH_STEPS * batch.sizes + BATCH_VISITS // (batch.sizes + 64)
        most = most if max_iter is None else np.minimum(most, max_iter)
        fast, single = gram, False
        if not (gram.is_stored and gram.size <= FLOAT64_ROWS):
            fast = gram.fast() if gram.is_stored else _trusted_fast(gram)
            single = _suits_float32(gram)
        return core.smo(
            *(*batch.arrays, batch.rows, start, tol, most),
            matrix=fast.native(),
            exact=gram.native(),
            magnitude=gram.magnitude,
            single=single,
            block_size=self.block_size or 0,
            newton_size=BATCH_NEWTON_SIZE,
            shrinking=bool(self.shrinking),
            threads=gram.threads,
        )

    def _solve(self, problem: Problem, options: Options) -> Solution:
        Q = problem.Q
        alpha = problem.first_point() if options.start is None else options.start
        gram, n_iter, least_gap, futile = _trusted_fast(Q.gram), 0, math.inf, 0
        # Where float64 would have to read most of the start's columns, float32 does it sooner.
        is_fresh = gram is Q.gram or 4 * Q.columns_needed(alpha) <= np.count_nonzero(alpha)
        while True:
            product = Q @ alpha if is_fresh else _rough_product(problem, gram, alpha)
            gradient = product + problem.p
            gap = measure(problem, alpha, gradient).gap.item()
            if is_fresh and gap <= options.tol:
                return Solution(alpha, n_iter, False, "solved")
            if is_fresh and problem.is_ray(alpha, gradient):
                return Solution(alpha, n_iter, True, "unbounded")
            if gap > least_gap / 2:
                gram = Q.gram
            futile = 0 if gap < 0.9 * least_gap else futile + 1
            if futile >= FUTILE_RUNS:
                return Solution(alpha, n_iter, True, "stalled")
            # The time limit allows one round, so that the answer is more than the start.
            if (n_iter or options.max_iter == 0) and (limit := options.limit_reached(n_iter)):
                return Solution(alpha, n_iter, True, limit)
            options.progress(n_iter, gap)
            alpha, n_iter, was_cut = self._run(problem, options, gram, alpha, product, n_iter)
            least_gap = min(least_gap, gap) if is_fresh and not was_cut else math.inf
            is_fresh = True

    def _run(
        self,
        problem: Problem,
        options: Options,
        gram: Gram,
        alpha: Array,
        product: Array,
        n_iter: int,
    ) -> tuple[Array, int, bool]:
        """Run rounds on `gram` from `alpha`, where `Q @ alpha` is `product`.

        Returns the point, the count of steps, and whether a limit cut the run short.
        """
        Q, was_cut = problem.Q, False
        seconds_for_a_column = _seconds_for_a_column(Q.gram)

        def watch(steps: int, gap: float, changed: int) -> bool:
            nonlocal was_cut
            options.progress(n_iter + steps, gap * Q.scale)
            checked_at = time.monotonic() + changed * seconds_for_a_column
            is_late = options.deadline is not None and checked_at > options.deadline + OVERRUN
            was_cut = is_late or options.limit_reached(n_iter + steps) is not None
            return not was_cut

        # A gap below the gradient's own rounding error is out of reach.
        rounding = Q.rounding(alpha, (alpha > 0) & (alpha < problem.upper), options.tol)
        tol = np.array([max(options.tol, rounding) / Q.scale])
        most = np.array([2**62 if options.max_iter is None else options.max_iter - n_iter])
        rows, exact, single = gram.everything, Q.gram, gram is not Q.gram
        if isinstance(gram, IndexedGram) and isinstance(exact, IndexedGram):
            rows, gram, exact = gram.index, gram.base, exact.base  # A repeated row is read once.
        edges, signs, p, upper, b = problem.arrays
        alpha, steps, _ = core.smo(
            *(edges, signs, p / Q.scale, upper, b, rows, alpha, tol, most),
            matrix=gram.native(),
            exact=exact.native(),
            magnitude=Q.gram.magnitude,
            single=single,
            block_size=self.block_size or 0,
            newton_size=NEWTON_SIZE,
            shrinking=bool(self.shrinking),
            threads=exact.threads,
            sums=signs * product / Q.scale,
            watch=watch,
        )
        return alpha, n_iter + int(steps[0]), was_cut


def _seconds_for_a_column(gram: Gram) -> float:
    """About what each variable that has changed adds to the next float64 gradient."""
    if gram.latency or gram.factored() is not None:  # Their products do not go entry by entry.
        return 0.0
    rows = min(gram.size, gram.base.size) if isinstance(gram, IndexedGram) else gram.size
    return 1e-9 * gram.cost * rows / usable(gram.threads)


def _rough_product(problem: Problem, fast: Gram, alpha: Array) -> Array:
    """`Q @ alpha` in single precision, unless that overflows."""
    Q, support = problem.Q, np.flatnonzero(alpha)
    sums = fast.product(fast.everything, support, (Q.signs * alpha)[support])
    return Q.scale * Q.signs * sums if np.isfinite(sums).all() else Q @ alpha


def _suits_float32(gram: Gram) -> bool:
    return 1e-20 < gram.magnitude < 1e20


def _trusted_fast(exact: Gram) -> Gram:
    """The matrix in single precision, if a sample of its entries is accurate; else as it is."""
    fast = exact.fast()
    if fast is exact or not _suits_float32(exact):
        return exact
    rows, block = exact.probe
    error = np.abs(fast.block(rows, rows) - block).max()
    return fast if error <= FAST_ERROR * np.ptp(block) else exact
