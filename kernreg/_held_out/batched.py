"""Many folds at once, for an SVM that gets X as it is and is asked only for decision values.

The data is read once, the folds' problems are solved as one batch, and no model is assembled.
Whatever this route leaves undone, be it a repair, a calibration or an error, `Fold` takes up.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernreg._base.samples import Array, count
from kernreg._base.threads import checkpoint
from kernreg._driver.fitting import Fit
from kernreg._driver.readers import placed_for
from kernreg._driver.settings import Settings
from kernreg._driver.solved import Solved
from kernreg._driver.start import Start
from kernreg._held_out.families import Family, can_share
from kernreg._held_out.job import FittedFold, Job, Outcome, View
from kernreg._held_out.posed import Given, Posed, Poser, Unsuited
from kernreg._held_out.reference import Reference
from kernreg._held_out.splits import Split
from kernreg._held_out.stacked import folds_in_a_stack, stacked_matrix
from kernreg._held_out.whole import Whole
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Matrix
from kernreg._matrices.kinds import matrix_of
from kernreg._mercer.examiner import EXACT_ROWS, Examiner
from kernreg._mercer.repair import Repaired
from kernreg._native import core
from kernreg._qp.batch import Batch
from kernreg._svm.estimator import DecisionValues
from kernreg._svm.fitted import set_fitted
from kernreg._svm.posing import settings_of
from kernreg._svm.shortcuts import poses_row_by_row, takes_decision_values, unfitted_copy
from kernreg._training.convergence import not_converged
from kernreg._training.folds_together import decision_of, solve_folds
from kernreg._training.model import Classes, Model

FEWEST_TO_REFER = 10  # Folds, from which one more fit on all rows pays.
VARIABLES_AT_ONCE = 2**17


class Answer(NamedTuple):
    posed: Posed
    solved: Solved


class Cleared(NamedTuple):
    """The matrix of all rows, every part of which is known to need no repair."""

    matrix: Matrix
    known: Repaired


def suits(job: Job, family: Family) -> bool:
    """As far as the arguments tell. On many rows, five folds gain more from a matrix each."""
    svm = family.estimator
    is_plain = can_share(svm) and takes_decision_values(type(svm))
    asks_little = job.needs != "models" and job.fit_params.keys() <= {"sample_weight", "groups"}
    return is_plain and asks_little and (leave_few_out(job) or count(job.X) <= EXACT_ROWS)


def leave_few_out(job: Job) -> bool:
    return len(job.splits) >= FEWEST_TO_REFER and all(own.leaves_few_out for own in job.splits)


class Batched:
    """One family's folds. Several threads may each work on some of them."""

    def __init__(self, job: Job, family: Family, whole: Whole) -> None:
        self.job, self.family, self.whole = job, family, whole
        self.uses_reference = leave_few_out(job)
        self._lock = threading.RLock()
        self._made: dict[Any, Any] = {}

    def outcomes(self, numbers: list[int]) -> Iterator[tuple[int, int, Outcome]]:
        """The candidate, the split and the outcome of each fit that this route can make."""
        if not (given := self.once("given", partial(Given.of, self.job, self.family))):
            return
        poser, step = Poser(given), max(VARIABLES_AT_ONCE // given.variables, 1)
        if given.learns:
            step = min(step, self.stack_size(given) or 1)
        for first in range(0, len(numbers), step):
            yield from self._of_group(poser, numbers[first : first + step])

    def stack_size(self, given: Given) -> int:
        return folds_in_a_stack(given, self.family.size, self.uses_reference)

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """Make it for all threads. None if that fails: the fault may lie in held-out rows."""
        with self._lock:
            if key not in self._made:
                self._made[key] = None
                with suppress(Exception):
                    self._made[key] = make()
            return self._made[key]

    def _of_group(self, poser: Poser, numbers: list[int]) -> Iterator[tuple[int, int, Outcome]]:
        splits = [self.job.splits[number] for number in numbers]
        group = Group(self, poser, splits)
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
        self, svm: Any, matrix: Matrix, group: "Group", answers: list[Answer]
    ) -> list[Callable[[bool], View]]:
        """Folds with one answer between them share an estimator, and one product."""
        sharing: dict[int, list[int]] = {}
        for k, answer in enumerate(answers):
            sharing.setdefault(id(answer), []).append(k)
        views, splits = {}, group.splits
        for folds in sharing.values():
            estimator, values_of = _decided(svm, matrix, answers[folds[0]], folds[0] * group.stride)
            values = values_of(np.concatenate([splits[k].test for k in folds]))
            for k in folds:
                size = len(splits[k].test)
                views[k] = partial(self._view, estimator, splits[k], values[:size], values_of)
                values = values[size:]
        return [views[k] for k in range(len(splits))]

    def _view(
        self, estimator: Any, split: Split, known: Array, values_of: Any, held_out: bool
    ) -> View:
        side = split.test if held_out else split.train
        values = DecisionValues(known.copy() if held_out else values_of(side))
        return View(estimator, values, self.job.targets(split, side))


class Group:
    """Some splits that have one matrix."""

    def __init__(self, batched: Batched, poser: Poser, splits: list[Split]) -> None:
        self.batched, self.poser, self.given, self.splits = batched, poser, poser.given, splits
        self._own: Cleared | None = None
        # How far apart the splits' rows lie in the matrix.
        self.stride = len(self.given.weights) if batched.stack_size(self.given) else 0

    def solve(self, candidate: int, svm: Any, last: list[Answer]) -> tuple[Fit, list[Answer]]:
        """`last` has the answers at the next lower C, if there is one."""
        batched = self.batched
        if batched.uses_reference and (
            found := batched.once(candidate, partial(self._reference, svm))
        ):
            return self._from_reference(svm, found)
        posed = [self.poser.pose(svm, split) for split in self.splits]
        starts: list[Array | None] = [None] * len(posed)
        for k, (before, solved) in enumerate(last):
            starts[k] = Start.at(solved.alpha, before.batch).carried_over(posed[k].batch)
        fit = self._fit(svm, posed)
        answers = solve_folds(fit, [self._moved(k, own.batch) for k, own in enumerate(posed)], starts)
        return fit, list(map(Answer, posed, answers))

    def _reference(self, svm: Any) -> Reference | None:
        everything = self.given.all_rows()
        posed = self.given.pose(svm, everything)
        fit = Group(self.batched, self.poser, [everything])._fit(svm, [posed])
        solved = fit.solve()
        # It has seen the held-out labels, so it must not shape any fold's result.
        is_harmless = replace(fit, start=Start.at(solved.alpha, fit.batch)).first_point()
        if is_harmless is None or not solved.all_converged:
            return None
        is_exact = poses_row_by_row(svm) and not self.given.learns
        return Reference(posed, solved, everything.n_rows, is_exact)

    def _from_reference(self, svm: Any, reference: Reference) -> tuple[Fit, list[Answer]]:
        """Refit only the problems whose answer may change, each from the one on all rows."""
        whole, labels_suffice = reference.solved, self.batched.job.needs == "labels"
        answers = [Answer(reference.posed, whole)] * len(self.splits)
        refits, batches, starts = [], [], []
        for k, split in enumerate(self.splits):
            if reference.answers(split, labels_suffice):
                continue
            if cut := self.poser.cut(svm, split):
                posed, kept = cut[0].restricted(cut[1]), cut[1]
            else:
                posed = self.given.pose(svm, split)
                kept = reference.variables_of(split, posed.batch)  # type: ignore[assignment]
            batch, start = posed.batch, None if kept is None else whole.alpha[kept]
            changes = reference.changed_by(kept) if cut else None
            if changes is not None:  # Pairs of other classes stay as they are.
                batch, variables = batch.take(changes)
                start = whole.alpha[kept][variables]
            refits.append((k, posed, kept, changes))
            batches.append(self._moved(k, batch))
            starts.append(start)
        fit = self._fit(svm, [refit[1] for refit in refits] or [reference.posed])
        fit = replace(fit, starts_near=True)
        solved_again = solve_folds(fit, batches, starts) if refits else []
        for (k, posed, kept, changes), solved in zip(refits, solved_again, strict=True):
            if changes is not None:
                solved = whole.at(slice(None), kept, kept).continued(posed.batch, changes, solved)
            answers[k] = Answer(posed, solved)
        return fit, answers

    def _moved(self, k: int, batch: Batch) -> Batch:
        return replace(batch, rows=batch.rows + k * self.stride) if self.stride else batch

    def _fit(self, svm: Any, posed: list[Posed]) -> Fit:
        """A `Fit` for `posed[0]`, on the group's matrix."""
        given, batch, settings = self.given, posed[0].batch, settings_of(svm, posed[0].problems)
        if not (settings.checks_matrix or Internals(given.kernel).is_proven):
            raise Unsuited
        if given.learns:
            cleared = self._own = self._own or self._learnt(batch, settings)
        else:
            cleared = self.batched.once("matrix", partial(self._shared, batch, settings))
        if cleared is None:
            raise Unsuited
        if cleared.matrix.origin is not None and not all(own.batch.balanced for own in posed):
            raise Unsuited  # The rows were centred, which only balanced problems allow.
        return Fit(cleared.matrix, given.weights, batch, settings, known=cleared.known)

    def _shared(self, batch: Batch, settings: Settings) -> Cleared:
        batched = self.batched
        if matrix := batched.whole.matrix:
            return _cleared(matrix)
        refits = len(batched.job.splits) * batched.family.size - 1
        return self._placed(self.given.kernel, batch, settings, refits)

    def _learnt(self, batch: Batch, settings: Settings) -> Cleared:
        if self.stride:
            return _cleared(stacked_matrix(self.given, self.splits, self.batched.whole.threads))
        kernel = self.given.dataset(self.splits[0]).kernel
        return self._placed(kernel, batch, settings, self.batched.family.size - 1)

    def _placed(self, kernel: Kernel, batch: Batch, settings: Settings, refits: int) -> Cleared:
        # One solve that begins near its end reads few values.
        data, room = (
            self.given.data,
            self.batched.whole.room if refits or not self.batched.uses_reference else 0,
        )
        matrix = matrix_of(kernel, data.X, data.intake, self.batched.whole.threads)
        matrix.require_repeatable()
        return _cleared(placed_for(matrix, batch, replace(settings, room=room), refits))


def _cleared(matrix: Matrix) -> Cleared:
    """Every principal submatrix of a positive semidefinite matrix is one too."""
    if matrix.is_proven:
        return Cleared(matrix, Repaired(matrix.gram))
    known = matrix.stores_own_values and Examiner(matrix).prove_psd([np.arange(matrix.size)])
    if not known:
        raise Unsuited
    return Cleared(matrix, known)


def _decided(svm: Any, matrix: Matrix, answer: Answer, first: int) -> tuple[Any, Callable[[Array], Array]]:
    """An estimator that takes `DecisionValues`, and what computes those for some rows.

    The data's rows begin at row `first` of the matrix.
    """
    (problems, rows, own, _), solved = answer
    decision = decision_of(matrix.kernel, problems, own, solved)
    classes = Classes(problems.labels.classes) if problems.labels else None
    model = Model(decision, len(rows), None, None, classes, "", None)

    support = first + rows[decision.support]

    def values_of(some: Array) -> Array:
        values = decision.decide_from(matrix.gram, support, first + some, np.asarray)
        if not core.all_finite(values):
            raise Unsuited
        return values

    return set_fitted(unfitted_copy(svm), model), values_of
