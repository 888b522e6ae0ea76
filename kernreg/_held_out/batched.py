"""Many folds at once, for an SVM that gets X as it is and is asked only for decision values.

The data is read once, the folds' problems are solved as one batch, and no model is assembled.
Whatever this route leaves undone, be it a repair, a calibration or an error, `Fold` takes up.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, count
from kernreg._base.threads import checkpoint
from kernreg._driver.fitting import Fit
from kernreg._driver.readers import placed_for
from kernreg._driver.settings import Settings
from kernreg._driver.solved import Solved
from kernreg._driver.start import Start
from kernreg._expansion.expansion import Expansion
from kernreg._held_out.families import Family, can_share
from kernreg._held_out.job import FittedFold, Job, Outcome, View
from kernreg._held_out.reference import Reference
from kernreg._held_out.splits import Split
from kernreg._held_out.whole import Whole
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Matrix
from kernreg._matrices.kinds import matrix_of
from kernreg._mercer.examiner import EXACT_ROWS, Examiner
from kernreg._mercer.repair import Repaired
from kernreg._qp.batch import Batch
from kernreg._svm.arguments import check_arguments, learns
from kernreg._svm.dataset import Dataset, SomeRows, read_weights
from kernreg._svm.estimator import DecisionValues
from kernreg._svm.fitted import set_fitted
from kernreg._svm.known_values import takes_decision_values, unfitted_copy
from kernreg._svm.posing import pose, read, settings_of
from kernreg._training.convergence import not_converged
from kernreg._training.folds_together import decision_of, solve_folds
from kernreg._training.model import Classes, Model
from kernreg._training.problems import Problems

FEWEST_TO_REFER = 10  # Folds, from which one more fit on all rows pays.
VARIABLES_AT_ONCE = 2**16


class Posed(NamedTuple):
    problems: Problems  # They count the fold's own training rows,
    rows: Array  # which are these among all.
    batch: Batch  # The problems' batch, with those places as its rows.


class Answer(NamedTuple):
    posed: Posed
    solved: Solved


class Cleared(NamedTuple):
    """The matrix of all rows, every part of which is known to need no repair."""

    matrix: Matrix
    known: Repaired


def suits(job: Job, family: Family) -> bool:
    """As far as the arguments tell. On many rows, five folds gain more from a matrix each."""
    svm, splits = family.estimator, job.splits
    is_plain = can_share(svm) and takes_decision_values(type(svm))
    few_out = len(splits) >= FEWEST_TO_REFER and all(split.leaves_few_out for split in splits)
    asks_little = job.needs != "models" and job.fit_params.keys() <= {"sample_weight", "groups"}
    return is_plain and asks_little and (few_out or count(job.X) <= EXACT_ROWS)


class Batched:
    """One family's folds. Several threads may each work on some of them."""

    def __init__(self, job: Job, family: Family, whole: Whole) -> None:
        self.job, self.family, self.whole = job, family, whole
        self._lock = threading.RLock()
        self._shared: dict[str, Cleared | None] = {}
        self._references: dict[int, Reference | None] = {}

    def outcomes(self, numbers: list[int]) -> Iterator[tuple[int, int, Outcome]]:
        """The candidate, the split and the outcome of each fit that this route can make."""
        if not (given := self._given):
            return
        step = 1 if given.learns else max(VARIABLES_AT_ONCE // given.variables, 1)
        for first in range(0, len(numbers), step):
            yield from self._of_group(given, numbers[first : first + step])

    def _of_group(self, given: "Given", numbers: list[int]) -> Iterator[tuple[int, int, Outcome]]:
        group = Group(self, given, [self.job.splits[number] for number in numbers])
        for chain in given.chains:
            last: list[Answer] = []
            for candidate, svm in chain:
                checkpoint()
                began = time.perf_counter()
                try:
                    cleared, last, settings = group.solve(candidate, svm, last)
                    views = [self._views(svm, cleared.matrix, *own) for own in group.each(last)]
                except Exception:  # `Fold` meets it again, in the very folds that are at fault.
                    last = []
                    continue
                seconds = (time.perf_counter() - began) / len(numbers)
                for number, view, (posed, solved) in zip(numbers, views, last, strict=True):
                    found = posed.problems.warnings
                    if not solved.converged.all():
                        found = (*found, not_converged(solved, settings))
                    fold = FittedFold(candidate, number, self.job.splits[number], view)
                    yield candidate, number, Outcome(self.job.ask(fold), None, seconds, found)

    def _views(self, svm: Any, matrix: Matrix, split: Split, answer: Answer) -> Any:
        (problems, rows, _), solved = answer
        decision = decision_of(matrix.kernel, problems, problems.batch, solved)
        classes = Classes(problems.labels.classes) if problems.labels else None
        model = Model(decision, len(rows), None, None, classes, "", None)
        estimator = set_fitted(unfitted_copy(svm), model)
        values_of = partial(_values, decision, matrix, rows)
        known = values_of(split.test)

        def view(held_out: bool) -> View:
            side = split.test if held_out else split.train
            values = DecisionValues(known.copy() if held_out else values_of(side))
            return View(estimator, values, self.job.targets(split, side))

        return view

    @lazy
    def _given(self) -> "Given | None":
        with suppress(Exception):  # The fault may lie in rows that some folds hold out.
            return Given.of(self.job, self.family)
        return None

    def shared(self, given: "Given", batch: Batch, settings: Settings) -> Cleared | None:
        """The matrix of a kernel that learns nothing. It is placed and checked once."""
        with self._lock:
            if not self._shared:
                self._shared["matrix"] = None
                matrix = self.whole.matrix
                if matrix is None:
                    refits = len(self.job.splits) * self.family.size - 1
                    matrix = self.placed(given.kernel, given, batch, settings, refits)
                self._shared["matrix"] = _cleared(matrix)
            return self._shared["matrix"]

    def placed(
        self, kernel: Kernel, given: "Given", batch: Batch, settings: Settings, refits: int | None
    ) -> Matrix:
        """`refits` is None if the one solve begins near its end, and so reads few values."""
        matrix = matrix_of(kernel, given.data.X, given.data.intake, self.whole.threads)
        matrix.require_repeatable()
        room = 0 if refits is None else self.whole.room
        return placed_for(matrix, batch, replace(settings, room=room), refits or 0)

    def reference(self, given: "Given", candidate: int, svm: Any) -> Reference | None:
        with self._lock:
            if candidate not in self._references:
                self._references[candidate] = None
                with suppress(Exception):  # The folds do without it.
                    self._references[candidate] = self._solve_on_all_rows(given, candidate, svm)
            return self._references[candidate]

    def _solve_on_all_rows(self, given: "Given", candidate: int, svm: Any) -> Reference | None:
        group = Group(self, given, [Split(np.arange(0), len(given.weights), np.arange(given.size))])
        cleared, ((posed, solved),), settings = group.solve(candidate, svm, [])
        start = Start.at(solved.alpha, posed.batch)
        # It has seen the held-out labels, so it must not shape any fold's result.
        fit = Fit(cleared.matrix, given.weights, posed.batch, settings, start)
        if not solved.converged.all() or fit.first_point() is None:
            return None
        return Reference(posed.problems, posed.batch, solved, not given.learns)


@dataclass(frozen=True, eq=False)
class Given:
    """The job's data and a family's candidates, checked once for all folds."""

    kernel: Kernel  # Before it has seen data.
    learns: bool
    data: Dataset  # With the rows of weight 0, which may be held out.
    weights: Array
    variables: int  # About how many a fold has.
    chains: list[list[tuple[int, Any]]]  # Each candidate's number and estimator.

    @classmethod
    def of(cls, job: Job, family: Family) -> "Given | None":
        chains = [[(k, family.svm_with(own)) for k, own in chain] for chain in family.chains]
        for chain in chains:
            for _, svm in chain:
                check_arguments(svm)
        kernel, data = read(svm, job.X, job.y, groups=job.fit_params.get("groups"))
        weights = read_weights(job.fit_params.get("sample_weight"), data.intake.total)
        is_learnt = learns(svm, kernel)
        # A kernel that needs a check gets one for all folds, or else each fold's own.
        has_one_check = not (is_learnt or kernel.valid is False) and len(weights) <= EXACT_ROWS
        if not (Internals(kernel).is_proven or has_one_check):
            return None
        if svm.rank is not None or svm.time_limit is not None or svm.verbose:
            return None
        opponents = max(len(data.classes[0]) - 1, 1) if is_classifier(svm) else 1
        return cls(kernel, is_learnt, data, weights, len(weights) * opponents, chains)

    @property
    def size(self) -> int:
        return len(self.weights)


class Unsuited(Exception):
    """These fits need more than a batch can give."""


class Group:
    """Some splits that have one matrix."""

    def __init__(self, batched: Batched, given: Given, splits: list[Split]) -> None:
        self.batched, self.given, self.splits = batched, given, splits
        self.refers = splits[0].leaves_few_out and len(batched.job.splits) >= FEWEST_TO_REFER
        self._own: Cleared | None = None

    def each(self, answers: list[Answer]) -> Iterator[tuple[Split, Answer]]:
        return zip(self.splits, answers, strict=True)

    def solve(
        self, candidate: int, svm: Any, last: list[Answer]
    ) -> tuple[Cleared, list[Answer], Settings]:
        """`last` has the answers at the next lower C, if there is one."""
        posed = [self._pose(svm, rows, data) for rows, data in self._datasets]
        settings = settings_of(svm, posed[0].problems)
        cleared = self._cleared(posed, settings)
        fit = Fit(cleared.matrix, self.given.weights, posed[0].batch, settings, known=cleared.known)
        if self.refers and (reference := self.batched.reference(self.given, candidate, svm)):
            return cleared, self._from_reference(fit, posed, reference), settings
        starts: list[Array | None] = [None] * len(posed)
        for k, (before, solved) in enumerate(last):
            starts[k] = Start.at(solved.alpha, before.batch).carried_over(posed[k].batch)
        answers = solve_folds(fit, [own.batch for own in posed], starts)
        return cleared, list(map(Answer, posed, answers)), settings

    def _from_reference(self, fit: Fit, posed: list[Posed], reference: Reference) -> list[Answer]:
        """Refit only the problems whose answer may change, each from the one on all rows."""
        whole, labels_suffice = reference.solved, self.batched.job.needs == "labels"
        rows = np.flatnonzero(self.given.weights)
        answers = [Answer(Posed(reference.problems, rows, reference.batch), whole)] * len(posed)
        refits, batches, starts = [], [], []
        for k, (split, own) in enumerate(zip(self.splits, posed, strict=True)):
            carried = reference.carried_to(own.batch, split.test, split.n_rows)
            if carried and (not carried.changes.any() or (labels_suffice and carried.stays_wrong)):
                continue
            batch, start, variables = own.batch, carried and whole.alpha[carried.kept], None
            if carried and not carried.changes.all():  # Pairs of other classes stay as they are.
                batch, variables = batch.take(carried.changes)
                start = whole.alpha[carried.kept][variables]
            refits.append((k, carried, variables))
            batches.append(batch)
            starts.append(start)
        solved_again = solve_folds(fit, batches, starts) if refits else []
        for (k, carried, variables), solved in zip(refits, solved_again, strict=True):
            if carried and variables is not None:
                unchanged = whole.at(slice(None), carried.kept, carried.kept)  # Pairs of classes.
                solved = unchanged.continued(posed[k].batch, carried.changes, solved)
            answers[k] = Answer(posed[k], solved)
        return answers

    @lazy
    def _datasets(self) -> list[tuple[Array, SomeRows]]:
        given, found = self.given, []
        for split in self.splits:
            train = split.train
            targets, weights = split.targets_of(train), given.weights[train]
            data = SomeRows.of(given.data, given.kernel, train, targets, weights)
            found.append((train[data.intake.rows], data))
        return found

    def _pose(self, svm: Any, rows: Array, data: Dataset) -> Posed:
        problems = pose(svm, data)
        if problems.terms or problems.folds is not None:
            raise Unsuited
        return Posed(problems, rows, replace(problems.batch, rows=rows[problems.batch.rows]))

    def _cleared(self, posed: list[Posed], settings: Settings) -> Cleared:
        given, batched, batch = self.given, self.batched, posed[0].batch
        if not (settings.checks_matrix or Internals(given.kernel).is_proven):
            raise Unsuited
        if given.learns and self._own is None:
            kernel, refits = self._datasets[0][1].kernel, batched.family.size - 1
            reads = None if self.refers and not refits else refits
            self._own = _cleared(batched.placed(kernel, given, batch, settings, reads))
        cleared = self._own if given.learns else batched.shared(given, batch, settings)
        if cleared is None:
            raise Unsuited
        if cleared.matrix.origin is not None and not all(own.batch.balanced for own in posed):
            raise Unsuited  # The rows were centred, which only balanced problems allow.
        return cleared


def _cleared(matrix: Matrix) -> Cleared | None:
    """Every principal submatrix of a positive semidefinite matrix is one too."""
    if matrix.is_proven:
        return Cleared(matrix, Repaired(matrix.gram))
    known = matrix.stores_own_values and Examiner(matrix).prove_psd([np.arange(matrix.size)])
    return Cleared(matrix, known) if known else None


def _values(decision: Expansion, matrix: Matrix, trained_on: Array, rows: Array) -> Array:
    values = decision.decide_from(matrix.gram, trained_on[decision.support], rows, np.asarray)
    if not np.isfinite(values).all():
        raise Unsuited
    return values
