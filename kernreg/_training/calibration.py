"""Sigmoids for class probabilities, from the cross-validated decision values of every pair."""

from dataclasses import replace

import numpy as np

from kernreg._base.samples import Array, spans
from kernreg._base.threads import spread
from kernreg._driver.fitting import Fit
from kernreg._driver.memo import Memo
from kernreg._driver.solved import Solved
from kernreg._driver.start import Start
from kernreg._expansion.class_pairs import class_pairs, pairs_of_classes
from kernreg._expansion.expansion import WORKING_VALUES, Expansion
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._training.probability import fit_sigmoids
from kernreg._training.problems import Problems

FOLDS = 5
ROWS_AT_ONCE = 64  # Whose kernel values stay in the processor's cache until they are summed.


def deal(labels: Array, seed: int) -> Array:
    """A fold for each row, with every class spread evenly."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(labels)) % FOLDS
    return folds


def calibrate(fit: Fit, problems: Problems, solved: Solved) -> tuple[Array, Solved]:
    """Return the sigmoids, and the answers to the folds' problems."""
    batch, labels, folds = problems.batch, problems.labels, problems.folds
    assert labels
    assert folds is not None
    crossed = _without_each_fold(fit, solved, labels.codes, folds)
    answers = crossed.solve()
    by_row = _held_out_values(crossed, problems, answers, labels.codes, folds)
    values = by_row[batch.rows, _opponents(batch, len(labels.classes))]
    weights = problems.weights[batch.rows]
    return fit_sigmoids(values, batch.signs < 0, weights, batch.edges), answers


def _without_each_fold(fit: Fit, solved: Solved, codes: Array, folds: Array) -> Fit:
    """The fit's problems without the first fold, then without the second, and so on.

    The only row of a class is never left out, since its pairs would have one class.
    """
    batch = fit.batch
    left_out = np.where(np.bincount(codes)[codes] > 1, folds, -1)[batch.rows]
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
    # The solution on all rows has seen the held-out labels, so it must not shape the result.
    start = Start.at(solved.alpha[variables], parts)
    return replace(
        fit, batch=parts, start=start, memo=Memo(), known=fit.cleared, margin_may_vanish=True
    )


def _same_nu(batch: Batch, parts: Batch) -> Array:
    """Each part's sum of variables, as far as its smaller class allows."""
    nu = batch.b[:, 1] / batch.reduce(np.add, batch.upper)
    total, lead = (parts.reduce(np.add, side * parts.upper) for side in (1, parts.signs))
    return np.minimum(np.resize(nu, len(parts)) * total, total - np.abs(lead))  # type: ignore[no-any-return]


def _held_out_values(
    fit: Fit, problems: Problems, solved: Solved, codes: Array, folds: Array
) -> Array:
    """Each row's value against each other class. In a pair, positive means the first class."""
    batch, matrix, k = fit.batch, fit.matrix, int(codes.max()) + 1
    intercepts, scales = problems.intercept_rule(solved)
    coefficients = solved.coefficients * batch.repeat(scales)
    intercepts = (intercepts + solved.additions) * scales
    found = np.empty((len(codes), k - 1))
    for fold, own in enumerate(spans(len(batch), len(problems.batch))):
        variables = batch.spanned(own)
        parts = problems.arranged(batch.part(own), coefficients[variables], intercepts[own])
        model, held = Expansion(matrix.kernel, [], *parts), np.flatnonzero(folds == fold)
        found[held] = _values_in_own_pairs(model, matrix.gram, held, codes)
    return -found if k == 2 else found


def _values_in_own_pairs(model: Expansion, gram: Gram, rows: Array, codes: Array) -> Array:
    """Each row's decision values in the pairs that its class belongs to."""
    k, pairs = len(model.class_sizes), len(model.intercepts)
    if k == 2:  # One product, which uses the threads itself.
        return model.decide_from(gram, model.support, rows, np.asarray)

    def of_some(span: slice) -> Array:
        values = model.decide_from(gram, model.support, rows[span], np.asarray)
        return np.take_along_axis(values, pairs_of_classes(k)[codes[rows[span]]], axis=1)

    step = min(ROWS_AT_ONCE, -(-WORKING_VALUES // pairs))
    return np.concatenate(spread(of_some, spans(len(rows), step), gram.threads))


def _opponents(batch: Batch, classes: int) -> Array:
    """For each variable, its pair's other class, counted without the variable's own class."""
    i, j = class_pairs(classes)
    return np.where(batch.signs > 0, batch.repeat(i), batch.repeat(j - 1))
