"""Sigmoids for class probabilities, from the cross-validated decision values of every pair."""

from dataclasses import replace

import numpy as np

from kernreg._base.samples import Array, spans
from kernreg._base.threads import spread
from kernreg._driver.fitting import Fit
from kernreg._driver.solved import Solved
from kernreg._expansion.class_pairs import class_pairs, pairs_of_classes
from kernreg._expansion.expansion import WORKING_VALUES, Expansion
from kernreg._gram.views import Gram
from kernreg._qp.batch import Batch
from kernreg._training.folds_together import decision_of, restricted, solve_folds
from kernreg._training.probability import fit_sigmoids
from kernreg._training.problems import Problems

ROWS_AT_ONCE = 64  # Whose kernel values stay in the processor's cache until they are summed.


def calibrate(fit: Fit, problems: Problems, solved: Solved) -> tuple[Array, Solved]:
    """Return the sigmoids, and the answers to the folds' problems."""
    batch, labels, folds = problems.batch, problems.labels, problems.folds
    assert labels
    assert folds
    codes, k = labels.codes, len(labels.classes)
    # A class that a fold would lack stays in it, since a pair needs two classes.
    lacking = folds.lacking(codes)
    kept = [(folds.training(f) | lacking[f, codes])[batch.rows] for f in range(len(folds))]
    batches = [_of_fold(batch, own) for own in kept]
    refit = replace(fit, known=fit.cleared, margin_may_vanish=True)
    answers = solve_folds(refit, batches, [solved.alpha[own] for own in kept])
    by_row = np.zeros((len(codes), k - 1))
    for fold, answer in enumerate(answers):
        model = decision_of(fit.matrix.kernel, problems, batches[fold], answer)
        held = np.flatnonzero(folds.of_row == fold)
        by_row[held] = _values_in_own_pairs(model, fit.matrix.gram, held, codes)
    # In a pair, a positive value is to speak for the first class.
    values = by_row[batch.rows, _opponents(batch, k)] * (-1 if k == 2 else 1)
    if folds.is_strict:
        counted, is_tested = folds.evidence(batch, codes)
        values = (values * batch.repeat(is_tested))[counted]
        batch = restricted(batch, counted)
    weights = problems.weights[batch.rows]
    return fit_sigmoids(values, batch.signs < 0, weights, batch.edges), Solved.joined(answers)


def _of_fold(batch: Batch, kept: Array) -> Batch:
    part = restricted(batch, kept)
    if not batch.per_margin:
        return part
    return replace(part, b=np.column_stack([part.b[:, 0], _same_nu(batch, part)]))


def _same_nu(batch: Batch, parts: Batch) -> Array:
    """Each part's sum of variables, as far as its smaller class allows."""
    nu = batch.b[:, 1] / batch.reduce(np.add, batch.upper)
    total, lead = (parts.reduce(np.add, side * parts.upper) for side in (1, parts.signs))
    return np.minimum(nu * total, total - np.abs(lead))  # type: ignore[no-any-return]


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
