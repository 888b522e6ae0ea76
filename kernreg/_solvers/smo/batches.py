"""A batch of small problems: each is one block, and needs no rounds."""

import numpy as np

from kernreg._base.samples import Array
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._solvers.smo.pairs import AIM, solve_blocks

# A problem that takes more steps than these for each variable, and visits more variables than
# these besides, is better off in rounds, which can shrink it and take Newton steps.
STEPS_PER_VARIABLE, VISITS = 6, 2**21


def solve_batch(
    batch: Batch, gram: Gram, start: Array, tol: Array, max_iter: Array | None
) -> tuple[Array, Array, Array]:
    sizes, signs = batch.sizes, batch.signs
    beta, bounds = signs * start, signs * batch.upper
    scores = -signs * batch.p
    if beta.any():
        scores -= gram.products(batch.rows, batch.edges, beta)
    order: Array | slice = slice(None)
    splits = batch.edges[1:]
    if batch.b.shape[1] == 2:  # Each equality's variables have to lie side by side.
        order = (batch.repeat(2 * np.arange(len(batch))) + (signs < 0)).argsort(kind="stable")
        splits = batch.edges[:-1] + batch.reduce(np.add, 1 * (signs > 0))
    most = STEPS_PER_VARIABLE * sizes + VISITS // (sizes + 64)
    most = most if max_iter is None else np.minimum(most, max_iter)
    stored = gram.fast().in_memory(batch.rows[order])
    assert stored is not None
    moved = beta[order]
    blocks = batch.edges, splits, scores[order], moved, bounds[order]
    steps = solve_blocks(*stored, *blocks, AIM * tol, gram.magnitude, most)
    beta[order] = moved
    return np.abs(beta), steps, steps == most
