"""Cross-validated decision values of every class pair, from one batch of problems."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from kernreg._base.errors import UnsolvableError
from kernreg._base.samples import Array, spans
from kernreg._base.threads import spread
from kernreg._driver.fitting import Fit
from kernreg._driver.shared import Shared
from kernreg._driver.solved import PER_VARIABLE, Solved
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._qp.solver import Options
from kernreg._svm.expansion import WORKING_VALUES, Expansion
from kernreg._svm.formulations import pairs_of_classes

FOLDS = 5
ROWS_AT_ONCE = 64  # Whose kernel values stay in the processor's cache until they are summed.


class Folds(Fit):
    """A fold's classes may overlap by more than nu allows, although those of all rows do not."""

    def _solve(self, k: int, options: Options, room: float) -> Solved:
        try:
            return super()._solve(k, options, room)
        except UnsolvableError:
            if not self.batch.per_margin:
                raise
        # Its optimal weight vector is 0, and so are its values.
        zero: dict[str, Any] = {field.name: np.zeros(1) for field in fields(Solved)}
        zero |= {name: np.zeros(self.batch.sizes[k]) for name in list(zero)[:PER_VARIABLE]}
        zero |= {name: np.zeros((1, 2)) for name in ("highest", "multipliers")}
        zero |= {"n_iter": np.zeros(1, np.intp), "converged": np.ones(1, bool), "notes": []}
        return Solved(**zero)


def deal(labels: Array, seed: int) -> Array:
    """A fold for each row, with every class spread evenly."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(labels)) % FOLDS
    return folds


def without_each_fold(fit: Fit, solved: Solved, labels: Array, folds: Array) -> Fit:
    """The fit's problems without the first fold, then without the second, and so on.

    The only row of a class is never left out, since its pairs would have one class.
    """
    batch = fit.batch
    left_out = np.where(np.bincount(labels)[labels] > 1, folds, -1)[batch.rows]
    kept = left_out != np.arange(folds.max() + 1)[:, None]
    variables = kept.nonzero()[1]
    sizes = np.add.reduceat(kept, batch.edges[:-1], axis=1, dtype=np.intp)
    parts = replace(
        batch,
        edges=np.r_[0, sizes.cumsum()],
        b=np.tile(batch.b, (len(kept), 1)),
        **{name: getattr(batch, name)[variables] for name in ("rows", "signs", "p", "upper")},
    )
    if batch.per_margin:
        parts.b[:, 1] = _same_nu(batch, parts)
    # The solution on all rows has seen the held-out labels. Only a convex problem that is solved
    # to the end forgets where it started.
    forgets = fit.max_iter is None and solved.certificate.is_global is not False
    start = solved.alpha[variables] if forgets else None
    shared = Shared(fit.shared.source, is_chain=fit.shared.is_chain)
    same = Folds(*(getattr(fit, field.name) for field in fields(Fit)))
    return replace(same, shared=shared, batch=parts, start=start)


def _same_nu(batch: Batch, parts: Batch) -> Array:
    """Each part's sum of variables, as far as its smaller class allows."""
    nu = batch.b[:, 1] / batch.reduce(np.add, batch.upper)
    total, lead = (parts.reduce(np.add, side * parts.upper) for side in (1, parts.signs))
    return np.minimum(np.resize(nu, len(parts)) * total, total - np.abs(lead))  # type: ignore[no-any-return]


def values_in_own_pairs(model: Expansion, gram: Gram, rows: Array, labels: Array) -> Array:
    """Each row's decision values in the pairs that its class belongs to."""
    k, pairs = len(model.class_sizes), len(model.intercepts)
    if k == 2:  # One product, which uses the threads itself.
        return model.decide_from(gram, model.support, rows, np.asarray)

    def of_some(span: slice) -> Array:
        values = model.decide_from(gram, model.support, rows[span], np.asarray)
        return np.take_along_axis(values, pairs_of_classes(k)[labels[rows[span]]], axis=1)

    step = min(ROWS_AT_ONCE, -(-WORKING_VALUES // pairs))
    return np.concatenate(spread(of_some, spans(len(rows), step), gram.threads))
