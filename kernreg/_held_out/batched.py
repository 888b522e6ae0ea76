"""Many folds at once, for an SVM that gets X as it is and is asked only for decision values.

The data is read once, the folds' problems are solved as one batch, and no model is assembled.
Whatever this route leaves undone, be it a repair, a calibration or an error, `Fold` takes up.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from kernreg._base.samples import Array, count
from kernreg._base.threads import checkpoint
from kernreg._driver.together import MOST_VARIABLES
from kernreg._held_out.decided import Decided, values_of_all
from kernreg._held_out.families import Family, can_share
from kernreg._held_out.group import Answer, Group, Shared, leave_few_out
from kernreg._held_out.job import FittedFold, Job, Outcome, View
from kernreg._held_out.posed import Given, Poser
from kernreg._held_out.splits import Split
from kernreg._held_out.whole import Whole
from kernreg._matrices.computed import Matrix
from kernreg._mercer.examiner import EXACT_ROWS
from kernreg._native import core
from kernreg._svm.estimator import DecisionValues
from kernreg._svm.shortcuts import takes_decision_values
from kernreg._training.convergence import not_converged

# The variables of the folds in one group. They must fit into one call of the backend.
GROUP_VARIABLES = MOST_VARIABLES // 8


def suits(job: Job, family: Family) -> bool:
    """As far as the arguments tell. On many rows, five folds gain more from a matrix each."""
    svm = family.estimator
    is_plain = can_share(svm) and takes_decision_values(type(svm))
    asks_little = job.needs != "models" and job.fit_params.keys() <= {"sample_weight", "groups"}
    return is_plain and asks_little and (leave_few_out(job) or count(job.X) <= EXACT_ROWS)


class Batched:
    """One family's folds. Several threads may each work on some of them."""

    def __init__(self, job: Job, family: Family, whole: Whole) -> None:
        self.job, self.family, self.shared = job, family, Shared(job, family, whole)

    def splits_to_keep_together(self) -> int:
        """Threads must get whole multiples of this many splits, or their number shapes the result.

        The rounding of a fold in a stack, or of one that leaves few rows out, depends on its group.
        """
        shared = self.shared
        most = 1 - core.FEW_LEFT_OUT
        lacks_few = any(own.n_train >= most * own.n_rows for own in self.job.splits)
        given, is_linked = shared.given, shared.stack_size or shared.uses_reference or lacks_few
        return self._group_size(given) if given and is_linked and shared.sample else 1

    def outcomes(self, numbers: list[int]) -> Iterator[tuple[int, int, Outcome]]:
        """The candidate, the split and the outcome of each fit that this route can make."""
        if not (given := self.shared.given):
            return
        poser, step = Poser(given), self._group_size(given)
        for first in range(0, len(numbers), step):
            yield from self._of_group(poser, numbers[first : first + step])

    def _group_size(self, given: Given) -> int:
        """A group goes to the backend in one call, however many threads there are."""
        size = max(GROUP_VARIABLES // given.variables, 1)
        return min(size, self.shared.stack_size or 1) if given.learns else size

    def _of_group(self, poser: Poser, numbers: list[int]) -> Iterator[tuple[int, int, Outcome]]:
        splits = [self.job.splits[number] for number in numbers]
        group = Group(self.shared, poser, splits)
        for chain in poser.given.chains:
            answers: list[Answer] = []
            for candidate, svm in chain:
                checkpoint()
                began = time.perf_counter()
                try:
                    fit, answers = group.solve(candidate, svm, answers)
                    views = self._views(svm, fit.matrix, group, answers)
                except Exception:  # `Fold` meets it again, in the very folds that are at fault.
                    answers = []
                    continue
                seconds = (time.perf_counter() - began) / len(numbers)
                for number, view, (posed, solved) in zip(numbers, views, answers, strict=True):
                    found = posed.problems.warnings
                    if not solved.all_converged:
                        found = (*found, not_converged(solved, fit.settings))
                    fold = FittedFold(candidate, number, self.job.splits[number], view)
                    yield candidate, number, Outcome(self.job.ask(fold), None, seconds, found)

    def _views(
        self, svm: Any, matrix: Matrix, group: Group, answers: list[Answer]
    ) -> list[Callable[[bool], View]]:
        """Folds with one answer between them share an estimator, and one product."""
        sharing: dict[int, list[int]] = {}
        for k, answer in enumerate(answers):
            sharing.setdefault(id(answer), []).append(k)
        splits = group.splits
        decided = [Decided(matrix, answers[k], k * group.stride) for k, *_ in sharing.values()]
        held_out = [np.concatenate([splits[k].test for k in own]) for own in sharing.values()]
        all_values, views = values_of_all(decided, held_out), {}
        estimators: dict[object, Any] = {}
        is_outlier = not isinstance(svm, ClassifierMixin | RegressorMixin)
        for own, fold, values in zip(sharing.values(), decided, all_values, strict=True):
            # Only an outlier detector reads its intercept, as the offset of its scores.
            key = fold if is_outlier else fold.answer.posed.problems
            if key not in estimators:
                estimators[key] = fold.estimator(svm)
            estimator = estimators[key]
            for k in own:
                size = len(splits[k].test)
                views[k] = partial(self._view, estimator, splits[k], values[:size], fold)
                values = values[size:]
        return [views[k] for k in range(len(splits))]

    def _view(
        self, estimator: Any, split: Split, known: Array, fold: Decided, held_out: bool
    ) -> View:
        side = split.test if held_out else split.train
        values = DecisionValues(known.copy() if held_out else fold.values(side))
        return View(estimator, values, self.job.targets(split, side))
