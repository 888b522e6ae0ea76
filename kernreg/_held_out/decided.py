"""The decision values of folds that were solved as a batch, for which no model is assembled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.parameters import shallow_copy
from kernreg._base.samples import Array
from kernreg._expansion.expansion import Expansion
from kernreg._held_out.group import Answer
from kernreg._held_out.posed import Unsuited
from kernreg._matrices.computed import Matrix
from kernreg._native import core
from kernreg._svm.fitted import set_fitted
from kernreg._training.folds_together import decision_of
from kernreg._training.model import Classes, Model, PerProblem

_NO_ROWS = np.arange(0)


@dataclass(eq=False)
class Decided:
    """A fold's decision function. The data's rows begin at row `first` of the matrix."""

    matrix: Matrix
    answer: Answer
    first: int

    def __post_init__(self) -> None:
        posed, solved = self.answer
        intercepts, self.scales = posed.problems.intercept_rule(solved)
        self.intercepts = (intercepts + solved.additions) * self.scales

    def estimator(self, unfitted: Any) -> Any:
        """A copy that takes `DecisionValues`. Of its model, only classes and intercepts count."""
        problems, rows, own, _ = self.answer.posed
        if len(own) > 1:
            decision = self._decision
        else:
            empty = _NO_ROWS, _NO_ROWS, _NO_ROWS[None]
            decision = Expansion(self.matrix.kernel, [], *empty, self.intercepts)
        classes = Classes(problems.labels.classes) if problems.labels else None
        model = Model(decision, len(rows), None, None, classes, "", None)
        return set_fitted(shallow_copy(unfitted), model)

    def values(self, rows: Array) -> Array:
        """With a column for each problem."""
        decision, gram = self._decision, self.matrix.gram
        support = self.first + self.answer.posed.rows[decision.support]
        return _finite(decision.decide_from(gram, support, self.first + rows, np.asarray))

    @lazy
    def _decision(self) -> Expansion:
        posed, solved = self.answer
        return decision_of(self.matrix.kernel, posed.problems, posed.own, solved)


def values_of_all(folds: list[Decided], rows: list[Array]) -> list[Array]:
    """`values` of each fold at its own rows. The folds have one matrix."""
    batches = [fold.answer.posed.batch for fold in folds]
    if any(len(batch) > 1 for batch in batches):  # Class pairs share their kernel values.
        return list(map(Decided.values, folds, rows))
    # A small product takes less time than the call does, so all go in one.
    asked = PerProblem.of(rows)
    own = PerProblem.of([batch.problem_rows for batch in batches])
    firsts, counts = np.array([fold.first for fold in folds]), np.diff(asked.edges)
    sides = asked.values + firsts.repeat(counts), asked.edges
    terms = own.values + firsts.repeat(np.diff(own.edges)), own.edges
    weights = np.concatenate([fold.answer.solved.coefficients for fold in folds])
    gram = folds[0].matrix.gram
    with gram.quiet_blas():
        sums = gram.native().products_at(*sides, *terms, weights, gram.threads)
    scales, intercepts = np.array([(fold.scales, fold.intercepts) for fold in folds]).T[0]
    values = _finite((sums * scales.repeat(counts) + intercepts.repeat(counts))[:, None])
    return [values[own] for own in map(slice, asked.edges[:-1], asked.edges[1:])]


def _finite(values: Array) -> Array:
    if not core.all_finite(values):
        raise Unsuited
    return values
