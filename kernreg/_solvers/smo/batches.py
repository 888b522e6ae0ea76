"""A batch of small problems, which all take their rounds together."""

import numpy as np

from kernreg._base.jit import frozen
from kernreg._base.samples import Array
from kernreg._base.threads import checkpoint
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._solvers.smo.pairs import AIM, scratch_for, solve_blocks
from kernreg._solvers.smo.scores import is_free, trusted_fast
from kernreg._solvers.smo.selection import choose

# A problem that takes more steps than these for each variable, and visits more variables than
# these besides, is better off by itself, where it can be shrunk and take Newton steps.
STEPS_PER_VARIABLE, VISITS = 6, 2**21
MOST_ROUNDS, LARGEST = 40, 640  # So is one that takes more rounds, or a larger block.
# A round takes in about so many variables anew, or all of a problem that is hardly larger.
NEW, WHOLE = 64, 160
# On so few rows float32 saves no time. In float64, a textbook example gets its round numbers, and
# dense, sparse and precomputed forms of the same data take the same steps.
EXACT_ROWS = 256
REDUCTION = 0.07  # A block is solved to this share of the gap.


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
    rows, moved = batch.rows[order], beta[order]
    blocks = batch.edges, splits, scores[order], moved, bounds[order]
    exact = gram.is_stored and gram.size <= EXACT_ROWS
    scratch = scratch_for(int(sizes.max()), np.float64 if exact else np.float32)
    if gram.is_stored:  # Rows cost only when a step reads them, so each problem is one block.
        stored = gram.fast().in_memory(rows)
        assert stored is not None
        steps = solve_blocks(*stored, *blocks, AIM * tol, gram.magnitude, most, scratch)
        unfinished = steps == most
    else:
        steps, unfinished = _in_rounds(gram, rows, *blocks, AIM * tol, most, scratch)
    beta[order] = moved
    return np.abs(beta), steps, unfinished


def _in_rounds(
    exact: Gram,
    rows: Array,
    edges: Array,
    splits: Array,
    scores: Array,
    beta: Array,
    bounds: Array,
    targets: Array,
    most_steps: Array,
    scratch: Array,
) -> tuple[Array, Array]:
    """Move `beta` in place. Returns each problem's steps, and whether it is still unsolved."""
    gram, variables = trusted_fast(exact), np.arange(len(rows))
    runs = np.column_stack([edges[:-1], splits, splits, edges[1:]])
    sizes, steps = edges[1:] - edges[:-1], np.zeros(len(splits), np.intp)
    kept, going = is_free(beta, bounds), np.arange(len(splits))
    n_kept = np.add.reduceat(kept, edges[:-1], dtype=np.intp)
    unsolved = np.ones(len(splits), bool)
    for number in range(MOST_ROUNDS):
        checkpoint()
        whole = sizes[going] <= WHOLE + 1.5 * n_kept
        wanted = np.where(whole, sizes[going], NEW + n_kept // 4).repeat(2)
        own_runs = runs[going].reshape(-1, 2)
        found = choose(
            (scores, beta, bounds), kept, variables, own_runs, wanted, number * len(rows)
        )
        gaps = found.gaps.reshape(-1, 2).max(axis=1)
        unsolved[going] = ~(gaps <= targets[going])
        counts = (found.edges[1:] - found.edges[:-1]).reshape(-1, 2)
        chosen = counts.sum(axis=1)
        stays = unsolved[going] & (steps[going] < most_steps[going])
        stays &= np.isfinite(gaps) & (chosen <= LARGEST)
        if not stays.any():
            break
        own = found.variables[stays.repeat(chosen)]
        going, own_edges = going[stays], np.append(0, counts[stays].cumsum())
        aims = np.maximum(AIM * targets[going], REDUCTION * gaps[stays] * ~whole[stays])
        block_edges, values, own_bounds = own_edges[::2].copy(), beta[own], bounds[own]
        blocks = block_edges, own_edges[1::2].copy(), scores[own], values, own_bounds
        limits = aims, exact.magnitude, (most_steps - steps)[going], scratch
        matrix = frozen(gram.blocks(rows[own], block_edges))
        steps[going] += solve_blocks(matrix, own[:0], *blocks, *limits)
        change = np.zeros(len(rows))
        change[own], beta[own] = values - beta[own], values
        kept[own] = free = is_free(values, own_bounds)
        n_kept = np.add.reduceat(free, block_edges[:-1], dtype=np.intp)
        scores -= gram.products(rows, edges, change)
    return steps, unsolved
