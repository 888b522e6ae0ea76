"""Small problems that need no repair, solved and judged at once. Python pays for the batch."""

from collections.abc import Callable

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._base.threads import spread, usable
from kernreg._driver.backend import Backend, blamed_on
from kernreg._driver.solved import Solved
from kernreg._gram.placement import SMALL_ROWS, is_worth_caching
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._qp.certificate import measure
from kernreg._qp.feasible import restore

# A part is worth a thread from about this many entries in its problems' matrices, and stays in
# the processor's cache up to about this many variables.
FEWEST_ENTRIES, MOST_VARIABLES = 2**17, 2**15
# Single precision, and a margin that is known only from a solution, can take another attempt.
ATTEMPTS = 3


def is_small(batch: Batch, gram: Gram, backend: Backend) -> bool:
    """Whether the backend takes these problems as a batch, and none needs a home for its values."""
    largest = int(batch.sizes.max())
    if not batch.b.size:  # `solve_batch` may count on an equality.
        return False
    if largest > backend.solver.batch_limit or backend.at_once(largest) < largest:
        return False
    if gram.is_stored or largest <= SMALL_ROWS:
        return True
    return len(batch) > 1 and not (gram.latency or is_worth_caching(gram))


def solve_together(
    batch: Batch,
    gram: Gram,
    backend: Backend,
    start: Array | None,
    tol: float,
    most_iterations: Callable[[], int | None],
) -> Solved:
    """`start` may be any point. Problems that are left short of `converged` need more care."""
    tol, variables, threads = batch.tolerance(tol, gram), len(batch.rows), usable(gram.threads)

    def solve_part(problems: slice) -> Solved:
        part, most = batch.part(problems), most_iterations()
        alpha = np.zeros(len(part.rows)) if start is None else start[batch.spanned(problems)].copy()
        if start is not None or part.b.any():
            restore(part.edges, part.signs, part.upper, part.b, alpha)
        left = None if most is None else np.full(len(part), most)
        return _attempt(part, gram, backend, alpha, np.full(len(part), tol), tol, left, ATTEMPTS)

    share = variables if threads == 1 else variables // (3 * threads)
    parts = batch.parts(min(max(share, FEWEST_ENTRIES * len(batch) // variables), MOST_VARIABLES))
    return Solved.joined(spread(solve_part, parts, gram.threads))


def _attempt(
    batch: Batch,
    gram: Gram,
    backend: Backend,
    start: Array,
    aims: Array,
    tol: float,
    left: Array | None,
    attempts: int,
) -> Solved:
    edges, signs, p, upper, b = batch.edges, batch.signs, batch.p, batch.upper, batch.b
    with blamed_on(backend.name):
        raw, counts, gave_up = backend.solver.solve_batch(batch, gram, start, aims, left)
        alpha = np.array(raw, float).reshape(len(p))
        n_iter = np.array(counts, np.intp).reshape(len(b))
    restore(edges, signs, upper, b, alpha)
    # A row's variables may be large and cancel, which they do exactly only before the product.
    beta = batch.by_row(signs * alpha)
    sums = gram.products(batch.rows[: len(beta)], edges // batch.runs, beta)
    if batch.runs > 1:
        sums, beta = np.tile(sums, batch.runs), np.pad(beta, (0, len(p) - len(beta)))
    found = measure(edges, signs, p, upper, b, alpha, signs * sums + p)
    gap, allowed = found.gap, np.array(tol)
    if batch.per_margin:
        rho = found.margin
        gap, allowed = np.where(rho > 0, gap / rho, np.inf), tol * rho
        aims = tol * np.maximum(rho, found.gap) / 2
    # Where rounding could matter, or the objective be unbounded, the judgement needs more care.
    plain = 16 * EPS * gram.magnitude * found.total < np.minimum(allowed, 1e-3)
    certified = (gap <= tol) & (found.infeasibility <= 0) & plain
    solved = Solved(
        alpha=alpha,
        sums=sums,
        ridges=np.zeros(len(p)),
        coefficients=beta,
        highest=found.highest,
        multipliers=found.multipliers,
        additions=np.zeros(len(b)),
        objective=found.objective,
        magnitude=np.full(len(b), gram.magnitude, float),
        tol=np.full(len(b), tol, float),
        kkt_gap=gap,
        duality_gap=found.duality_gap,
        converged=certified,
        n_iter=n_iter,
        notes=[],
    )
    if attempts == 1 or certified.all():
        return solved
    again = (gap > tol) & (found.gap < np.inf) & ~np.asarray(gave_up, bool)
    if again.any():
        rest, own = batch.take(again)
        left = None if left is None else (left - n_iter)[again]
        later = _attempt(rest, gram, backend, alpha[own], aims[again], tol, left, attempts - 1)
        solved.put(again, own, later)
    return solved
