"""A batch of small problems whose matrix needs no repair, in a few compiled calls."""

from collections.abc import Callable

import numpy as np

from kernreg._base.samples import Array
from kernreg._base.threads import spread, usable
from kernreg._driver.routing import Backend, described
from kernreg._driver.together import solve_together
from kernreg._gram.placement import SMALL_ROWS, is_worth_caching
from kernreg._gram.views import Gram
from kernreg._mercer.policy import Training
from kernreg._qp.batch import Batch
from kernreg._svm.solved import Note, Solved

# A part is worth a thread from about this many entries in its problems' matrices, and stays in
# the processor's cache up to about this many variables.
FEWEST_ENTRIES, MOST_VARIABLES = 2**17, 2**15


def is_small(batch: Batch, gram: Gram, backend: Backend) -> bool:
    """Whether the backend takes these problems as a batch, and none needs a home for its values."""
    largest = int(batch.sizes.max())
    if largest > backend.solver.batch_limit or backend.at_once(largest) < largest:
        return False
    if gram.is_stored or largest <= SMALL_ROWS:
        return True
    return len(batch) > 1 and not (gram.latency or is_worth_caching(gram))


def solve_small(
    batch: Batch,
    training: Training,
    backend: Backend,
    start: Array | None,
    tol: float,
    max_iter: int | None,
    has_time: Callable[[], bool],
) -> Solved:
    """Problems that this leaves short of `converged` are to be seen through one by one."""
    gram = training.matrix.gram
    tol, route = batch.tolerance(tol, gram), described(backend)

    def solve_part(problems: slice) -> Solved:
        part = batch.part(problems)
        first = None if start is None else start[batch.edges[problems.start] :][: len(part.rows)]
        found = solve_together(part, gram, backend, first, tol, max_iter if has_time() else 0)
        coefficients, zeros = part.signs * found.alpha, np.zeros(len(part))
        if part.runs > 1:
            net = coefficients.reshape(part.runs, -1).sum(axis=0)
            coefficients = np.pad(net, (0, len(coefficients) - len(net)))
        return Solved(
            alpha=found.alpha,
            sums=found.sums,
            ridges=np.zeros(len(part.rows)),
            coefficients=coefficients,
            highest=found.highest,
            multipliers=found.multipliers,
            additions=zeros,
            objective=found.objective,
            magnitude=zeros + gram.magnitude,
            tol=zeros + tol,
            kkt_gap=found.kkt_gap,
            duality_gap=found.duality_gap,
            converged=found.certified,
            n_iter=found.n_iter,
            notes=[
                Note(backend.name, route, "", None, 0.0, training.convex, training.report, None)
            ],
        )

    parts = batch.parts(_variables_in_a_part(batch, gram))
    return Solved.joined(spread(solve_part, parts, gram.threads))


def _variables_in_a_part(batch: Batch, gram: Gram) -> int:
    variables, threads = len(batch.rows), usable(gram.threads)
    share = variables if threads == 1 else variables // (3 * threads)
    return min(max(share, FEWEST_ENTRIES * len(batch) // variables), MOST_VARIABLES)
