"""Solving some splits that have one matrix, as one batch."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._driver.fitting import Fit
from kernreg._driver.readers import placed_for
from kernreg._driver.settings import Settings
from kernreg._driver.solved import Solved
from kernreg._driver.start import Start
from kernreg._gram.placement import SMALL_ROWS
from kernreg._held_out.families import Family
from kernreg._held_out.job import Job
from kernreg._held_out.posed import Given, Posed, Poser, Unsuited
from kernreg._held_out.reference import Reference
from kernreg._held_out.splits import Split
from kernreg._held_out.stacked import folds_in_a_stack, stacked_matrix, suits_a_stack
from kernreg._held_out.whole import Whole
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Matrix
from kernreg._matrices.kinds import matrix_of
from kernreg._mercer.examiner import Examiner
from kernreg._mercer.repair import Repaired
from kernreg._qp.batch import Batch
from kernreg._svm.posing import settings_of
from kernreg._svm.shortcuts import poses_row_by_row
from kernreg._training.folds_together import solve_folds

FEWEST_FOLDS = 10  # With so many, it pays to fit all rows first, as a start for each fold.


class Answer(NamedTuple):
    posed: Posed
    solved: Solved


class Cleared(NamedTuple):
    """The matrix of all rows, every part of which is known to need no repair."""

    matrix: Matrix
    known: Repaired


def leave_few_out(job: Job) -> bool:
    return len(job.splits) >= FEWEST_FOLDS and all(own.leaves_few_out for own in job.splits)


class Shared:
    """What all of one family's groups have in common. Several threads may use it at once."""

    def __init__(self, job: Job, family: Family, whole: Whole) -> None:
        self.job, self.family, self.whole = job, family, whole
        self.uses_reference = leave_few_out(job)
        self._lock = threading.RLock()
        self._made: dict[Any, Any] = {}

    @property
    def given(self) -> Given | None:
        return self.once("given", partial(Given.of, self.job, self.family))  # type: ignore[no-any-return]

    @lazy
    def sample(self) -> Batch | None:
        """The first candidate's problems on all rows; None if this route cannot pose them."""
        with suppress(Exception):
            if given := self.given:
                return given.pose(given.chains[0][0][1], given.all_rows()).batch
        return None

    @lazy
    def stack_size(self) -> int:
        given = self.given
        if not (given and given.learns and self.sample):
            return 0
        is_large = len(given.weights) > SMALL_ROWS
        stores_nothing = self.uses_reference and self.family.size == 1 and is_large
        return folds_in_a_stack(given, self.sample, stores_nothing)

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """Make it for all threads. None if that fails: the fault may lie in held-out rows."""
        with self._lock:
            if key not in self._made:
                self._made[key] = None
                with suppress(Exception):
                    self._made[key] = make()
            return self._made[key]


class Group:
    """Some splits that have one matrix."""

    def __init__(self, shared: Shared, poser: Poser, splits: list[Split]) -> None:
        self.shared, self.poser, self.given, self.splits = shared, poser, poser.given, splits
        self._own: Cleared | None = None
        # How far apart the splits' rows lie in the matrix.
        self.stride = len(self.given.weights) if shared.stack_size else 0

    def solve(self, candidate: int, svm: Any, last: list[Answer]) -> tuple[Fit, list[Answer]]:
        """`last` has the answers at the next lower C, if there is one."""
        shared = self.shared
        if shared.uses_reference and (
            found := shared.once(candidate, partial(self._reference, svm))
        ):
            return self._from_reference(svm, found)
        posed = [self.poser.pose(svm, split) for split in self.splits]
        starts: list[Array | None] = [None] * len(posed)
        for k, (before, solved) in enumerate(last):
            starts[k] = Start.at(solved.alpha, before.batch).carried_over(posed[k].batch)
        fit = self._fit(svm, posed)
        answers = solve_folds(
            fit, [self._in_stack(k, own.batch) for k, own in enumerate(posed)], starts
        )
        return fit, list(map(Answer, posed, answers))

    def _reference(self, svm: Any) -> Reference | None:
        everything = self.given.all_rows()
        posed = self.given.pose(svm, everything)
        fit = Group(self.shared, self.poser, [everything])._fit(svm, [posed])
        solved = fit.solve()
        # It has seen the held-out labels, so it must not shape any fold's result.
        is_harmless = replace(fit, start=Start.at(solved.alpha, fit.batch)).first_point()
        if is_harmless is None or not solved.all_converged:
            return None
        is_exact = poses_row_by_row(svm) and not self.given.learns
        return Reference(posed, solved, everything.n_rows, is_exact)

    def _from_reference(self, svm: Any, reference: Reference) -> tuple[Fit, list[Answer]]:
        """Refit only the problems whose answer may change, each from the one on all rows."""
        whole, labels_suffice = reference.solved, self.shared.job.needs == "labels"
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
            batches.append(self._in_stack(k, batch))
            starts.append(start)
        fit = self._fit(svm, [refit[1] for refit in refits] or [reference.posed])
        fit = replace(fit, starts_near=True)
        solved_again = solve_folds(fit, batches, starts) if refits else []
        for (k, posed, kept, changes), solved in zip(refits, solved_again, strict=True):
            if changes is not None:
                solved = whole.at(slice(None), kept, kept).continued(posed.batch, changes, solved)
            answers[k] = Answer(posed, solved)
        return fit, answers

    def _in_stack(self, k: int, batch: Batch) -> Batch:
        """The k-th split's problems, on its own copy of the rows if there is one."""
        return replace(batch, rows=batch.rows + k * self.stride) if self.stride else batch

    def _fit(self, svm: Any, posed: list[Posed]) -> Fit:
        """A `Fit` for `posed[0]`, on the group's matrix."""
        given, batch, settings = self.given, posed[0].batch, settings_of(svm, posed[0].problems)
        if not (settings.checks_matrix or Internals(given.kernel).is_proven):
            raise Unsuited
        if given.learns:
            cleared = self._own = self._own or self._matrix_of_group(batch, settings)
        else:
            cleared = self.shared.once("matrix", partial(self._matrix_of_family, batch, settings))
        if cleared is None or (self.stride and not all(suits_a_stack(own.batch) for own in posed)):
            raise Unsuited
        if cleared.matrix.origin is not None and not all(own.batch.balanced for own in posed):
            raise Unsuited  # The rows were centred, which only balanced problems allow.
        return Fit(cleared.matrix, given.weights, batch, settings, known=cleared.known)

    def _matrix_of_family(self, batch: Batch, settings: Settings) -> Cleared:
        shared = self.shared
        if matrix := shared.whole.matrix:
            return _cleared(matrix)
        refits = len(shared.job.splits) * shared.family.size - 1
        return self._placed(self.given.kernel, batch, settings, refits)

    def _matrix_of_group(self, batch: Batch, settings: Settings) -> Cleared:
        if self.stride:
            return _cleared(stacked_matrix(self.given, self.splits, self.shared.whole.threads))
        kernel = self.given.dataset(self.splits[0]).kernel
        return self._placed(kernel, batch, settings, self.shared.family.size - 1)

    def _placed(self, kernel: Kernel, batch: Batch, settings: Settings, refits: int) -> Cleared:
        # One solve that begins near its end reads few values.
        room = self.shared.whole.room if refits or not self.shared.uses_reference else 0
        data = self.given.data
        matrix = matrix_of(kernel, data.X, data.intake, self.shared.whole.threads)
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
