"""Small problems that need no repair, solved and judged many at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import Array
from kernreg._base.threads import usable
from kernreg._driver.backend import Backend, blamed_on
from kernreg._driver.readers import SMALL_PROBLEM
from kernreg._driver.route import Route
from kernreg._driver.solved import Solved
from kernreg._gram.placement import SMALL_ROWS, is_worth_caching
from kernreg._gram.views import Gram
from kernreg._native import core
from kernreg._qp.batch import Batch
from kernreg._qp.certificate import judge, measure

MOST_VARIABLES = 2**20  # In one call of the backend.
# A time limit and a progress bar act only between calls, so with either a thread gets this many.
MOST_IF_WATCHED = 2**13
# Single precision, and a margin that is known only from a solution, can take another attempt.
ATTEMPTS = 3


def is_small(batch: Batch, gram: Gram, backend: Backend, starts_near: bool = False) -> bool:
    """Whether the backend takes these problems as a batch, and none needs a cache of its own."""
    largest = batch.largest
    if backend.reads_factor(gram, largest):
        return False
    if not batch.b.size:  # `solve_batch` may count on an equality.
        return False
    if largest > backend.solver.batch_limit or backend.at_once(largest) < largest:
        return False
    if gram.is_stored or starts_near or largest <= SMALL_ROWS:
        return True
    # Alone, a larger problem gains from products that build on each other.
    is_alone = len(batch) == 1 and largest > SMALL_PROBLEM
    return not (is_alone or gram.latency or is_worth_caching(gram))


@dataclass(frozen=True, eq=False)
class Together:
    """Problems that this leaves short of `converged` have to be solved one by one."""

    gram: Gram
    backend: Backend
    route: Route
    most_iterations: Callable[[], int | None]
    is_watched: bool

    def solve(
        self, batch: Batch, start: Array | None, tol: float
    ) -> Iterator[tuple[slice, Solved]]:
        """Yield runs of the problems, with their answers. `start` may be any point."""
        few = MOST_IF_WATCHED * usable(self.gram.threads)
        for problems in batch.parts(few if self.is_watched else MOST_VARIABLES):
            part, most = batch.part(problems), self.most_iterations()
            alpha = np.zeros(len(part.rows))
            if start is not None:
                alpha[:] = start[batch.spanned(problems)]
            if start is not None or np.count_nonzero(part.b):
                core.restore(*part.arrays, alpha, self.gram.threads)
            left = None if most is None else np.full(len(part), most)
            tols = part.tolerance(tol, self.gram)
            yield problems, self._attempt(part, alpha, tols, tols.copy(), left, ATTEMPTS)

    def _attempt(
        self, batch: Batch, start: Array, tol: Array, aims: Array, left: Array | None, attempts: int
    ) -> Solved:
        """`aims` are the gaps to ask for, which are not divided by the margin as `tol` may be."""
        with blamed_on(self.backend.name):
            solver = self.backend.solver
            raw, counts, gave_up = solver.solve_batch(batch, self.gram, start, aims, left)
            alpha = np.array(raw, float).reshape(len(start))
            n_iter = np.array(counts, np.intp).reshape(len(batch))
        solved = self._judged(batch, alpha, tol, n_iter)
        if attempts == 1 or solved.all_converged:
            return solved
        again = (solved.kkt_gap > tol) & (solved.gap < np.inf) & ~np.asarray(gave_up, bool)
        if not again.any():
            return solved
        aims = tol * np.maximum(solved.margins, solved.gap) / 2 if batch.per_margin else aims
        rest, own = batch.take(again)
        left = None if left is None else (left - n_iter)[again]
        later = self._attempt(rest, alpha[own], tol[again], aims[again], left, attempts - 1)
        return solved.continued(batch, again, later)

    def _judged(self, batch: Batch, alpha: Array, tol: Array, n_iter: Array) -> Solved:
        gram = self.gram
        core.restore(*batch.arrays, alpha, gram.threads)
        # A row's variables may be large and cancel, which they do exactly only before the product.
        beta = batch.by_row(batch.signs * alpha)
        sums = batch.by_variable(gram.products(batch.problem_rows, batch.row_edges, beta))
        found = measure(batch, alpha, batch.signs * sums + batch.p, threads=gram.threads)
        verdict = judge(batch, alpha, found, tol, gram.magnitude, lambda k: batch.hessian(k, gram))
        return Solved.of(alpha, sums, beta, found, verdict, tol, gram.magnitude, n_iter, self.route)
