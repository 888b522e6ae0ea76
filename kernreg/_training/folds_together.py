"""The problems of several folds, solved over one matrix.

A fold's batch names its rows by their places in the whole matrix, so folds, permutations and
calibration's refits all join into one batch.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._driver.fitting import Fit
from kernreg._driver.memo import Memo
from kernreg._driver.solved import Solved
from kernreg._driver.start import Start
from kernreg._expansion.expansion import Expansion
from kernreg._kernel_api.kernel import Kernel
from kernreg._qp.batch import Batch
from kernreg._training.problems import Problems

BY_VARIABLE = ("rows", "signs", "p", "upper")


def solve_folds(fit: Fit, batches: Sequence[Batch], starts: Sequence[Array | None]) -> list[Solved]:
    """Solve each batch in place of the fit's own. A start only saves time, and may be any point."""
    if len(batches) > 1 and not _can_join(batches):
        return [solve_folds(fit, [b], [s])[0] for b, s in zip(batches, starts, strict=True)]
    batch, start = _joined(batches), None
    if any(own is not None for own in starts):
        points = zip(batches, starts, strict=True)
        alpha = np.concatenate([np.zeros(len(b.rows)) if s is None else s for b, s in points])
        start = Start.at(alpha, batch)
    solved = replace(fit, batch=batch, start=start, memo=Memo()).solve()
    if len(batches) == 1:
        return [solved]
    edges = np.cumsum([0, *map(len, batches)]).tolist()
    return [solved.part(batch, own) for own in map(slice, edges, edges[1:])]


def restricted(batch: Batch, kept: Array) -> Batch:
    """The same problems with only the variables that the mask `kept` marks."""
    places = kept.nonzero()[0]
    rows, signs, p, upper = (getattr(batch, name).take(places) for name in BY_VARIABLE)
    edges = places.searchsorted(batch.edges)
    return Batch(edges, rows, signs, p, upper, batch.b, batch.runs, batch.per_margin)


def decision_of(kernel: Kernel, problems: Problems, batch: Batch, solved: Solved) -> Expansion:
    """The decision function without its vectors, for `decide_from`. It counts rows as `batch`."""
    parts = problems.arranged(batch, solved, *problems.intercept_rule(solved))
    return Expansion(kernel, [], *parts)


def _can_join(batches: Sequence[Batch]) -> bool:
    """The problems of a batch have one form."""
    return len({(b.per_margin, b.b.shape[1], b.runs, b.balanced) for b in batches}) == 1


def _joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(batch, name) for batch in batches])
        for name in (*BY_VARIABLE, "b")
    }
    edges = np.concatenate([[0], *(batch.sizes for batch in batches)]).cumsum()
    return replace(batches[0], edges=edges, **arrays)
