"""Small problems over a stored matrix, solved and judged at once. Python pays for the batch."""

from typing import NamedTuple

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._driver.judging import blamed_on
from kernreg._driver.routing import Backend
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._qp.optimality import measure
from kernreg._qp.restoring import restore

# Single precision, and a margin that is known only from a solution, can take another attempt.
ATTEMPTS = 3


class Outcome(NamedTuple):
    """The first two are for each variable, and the rest for each problem, as in `Solved`."""

    alpha: Array
    sums: Array
    highest: Array
    multipliers: Array
    objective: Array
    duality_gap: Array
    kkt_gap: Array
    n_iter: Array
    certified: Array  # Where it is not, the problem has to be seen through by itself.


def solve_together(
    batch: Batch,
    gram: Gram,
    backend: Backend,
    start: Array | None,
    tol: float,
    max_iter: int | None,
) -> Outcome:
    """`start` may be any point."""
    alpha = np.zeros(len(batch.rows)) if start is None else start.copy()
    if start is not None or batch.b.any():
        restore(batch.edges, batch.signs, batch.upper, batch.b, alpha)
    left = None if max_iter is None else np.full(len(batch), max_iter)
    return _attempt(batch, gram, backend, alpha, np.full(len(batch), tol), tol, left, ATTEMPTS)


def _attempt(
    batch: Batch,
    gram: Gram,
    backend: Backend,
    start: Array,
    aims: Array,
    tol: float,
    left: Array | None,
    attempts: int,
) -> Outcome:
    edges, signs, p, upper, b = batch.edges, batch.signs, batch.p, batch.upper, batch.b
    with blamed_on(backend.name):
        raw, counts, gave_up = backend.solver.solve_batch(batch, gram, start, aims, left)
        alpha = np.array(raw, float).reshape(len(p))
        n_iter = np.array(counts, np.intp).reshape(len(b))
    restore(edges, signs, upper, b, alpha)
    sums = _sums(batch, gram, signs * alpha)
    found = measure(edges, signs, p, upper, b, alpha, signs * sums + p)
    gap, allowed = found.gap, np.array(tol)
    if batch.per_margin:
        rho = np.diff(found.multipliers)[:, 0] / 2
        gap, allowed = np.where(rho > 0, gap / rho, np.inf), tol * rho
        aims = tol * np.maximum(rho, found.gap) / 2
    # Where rounding could matter, or the objective be unbounded, the judgement needs more care.
    plain = 16 * EPS * gram.magnitude * found.total < np.minimum(allowed, 1e-3)
    certified = (gap <= tol) & (found.infeasibility <= 0) & plain
    figures = found.highest, found.multipliers, found.objective, found.duality_gap
    outcome = Outcome(alpha, sums, *figures, gap, n_iter, certified)
    if attempts == 1 or certified.all():
        return outcome
    again = (gap > tol) & (found.gap < np.inf) & ~np.asarray(gave_up, bool)
    if again.any():
        rest, variables = batch.take(again)
        left = None if left is None else (left - n_iter)[again]
        later = _attempt(
            rest, gram, backend, alpha[variables], aims[again], tol, left, attempts - 1
        )
        later.n_iter[:] += n_iter[again]
        for field, (values, better) in enumerate(zip(outcome, later, strict=True)):
            values[variables if field < 2 else again] = better
    return outcome


def _sums(batch: Batch, gram: Gram, beta: Array) -> Array:
    if batch.runs == 1:
        return gram.products(batch.rows, batch.edges, beta)
    # A row's variables may be large and cancel, which they do exactly only before the product.
    net = beta.reshape(batch.runs, -1).sum(axis=0)
    return np.tile(gram.products(batch.rows_of(0), batch.edges // batch.runs, net), batch.runs)
