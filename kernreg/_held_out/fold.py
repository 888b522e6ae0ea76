"""One fold at a time, through `train` and the real estimator. This route suits every model."""

import copy
import time
import traceback
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from kernreg._base import foreign
from kernreg._base.parameters import shallow_copy
from kernreg._base.threads import checkpoint
from kernreg._driver.memo import Memo
from kernreg._driver.readers import placed_for
from kernreg._driver.settings import Settings
from kernreg._driver.start import Start
from kernreg._gram.placement import Layout, bytes_to_store
from kernreg._held_out.families import Family, can_share
from kernreg._held_out.job import FittedFold, Job, Outcome, View
from kernreg._held_out.scored_rows import ScoredModel, ScoredRows, are_equal
from kernreg._held_out.targets import Wrappers, fit_wrappers, innermost
from kernreg._held_out.whole import Whole, is_worth_storing
from kernreg._matrices.computed import Matrix
from kernreg._svm.arguments import check_arguments
from kernreg._svm.dataset import Dataset
from kernreg._svm.fitted import set_fitted
from kernreg._svm.posing import matrix_for, pose, read, settings_of
from kernreg._training.model import Model
from kernreg._training.problems import Problems
from kernreg._training.train import train


@dataclass(frozen=True, eq=False)
class Placed:
    """A matrix of training rows, which all targets share that have those rows."""

    matrix: Matrix
    scored: list[ScoredRows]  # For the training rows and the held-out ones, if values are stored.
    keeps_repairs: bool


@dataclass(eq=False)
class Target:
    """What one SVM inside the wrappers is fitted on, and what its last fit has left."""

    data: Dataset
    placed: Placed | None = None
    memo: Memo = field(default_factory=Memo)
    start: Start | None = None


class Fold:
    """Fits the steps before the SVM once, and holds the kernel's values on what they deliver."""

    def __init__(self, job: Job, family: Family, number: int, whole: Whole) -> None:
        self.job, self.family, self.number, self.whole = job, family, number, whole
        self.split = job.splits[number]
        self.sides = self.split.train, self.split.test
        self.svm, _, self.steps = innermost(family.estimator)
        self.wrappers: Wrappers | None = None
        self.targets: list[Target] = []

    def outcomes(self, done: Container[tuple[int, int]]) -> Iterator[tuple[int, Outcome]]:
        """Fit each candidate, unless `done` has it with this fold, and ask about it."""
        for chain in self.family.chains:
            for target in self.targets:  # These candidates differ from the last in more than C.
                target.start = None
                target.memo.forget_problems()
            for candidate, params in chain:
                if (candidate, self.number) not in done:
                    checkpoint()
                    yield candidate, self._outcome(candidate, params)

    def _outcome(self, candidate: int, params: dict[str, Any]) -> Outcome:
        began = time.perf_counter()
        try:
            view, found = self._train(params) if can_share(self.svm) else self._fit(params)
        except Exception:
            if not self.job.catches:
                raise
            return Outcome(None, traceback.format_exc(), time.perf_counter() - began)
        seconds = time.perf_counter() - began
        answer = self.job.ask(FittedFold(candidate, self.number, self.split, view))
        return Outcome(answer, None, seconds, tuple(found))

    def _fit(self, params: dict[str, Any]) -> tuple[Callable[[bool], View], list[Warning]]:
        model = clone(self.family.estimator).set_params(**clone(params, safe=False))
        model.fit(*self._rows(False), **self._fit_params())
        return lambda held_out: View(model, *self._rows(held_out)), []

    def _train(self, params: dict[str, Any]) -> tuple[Callable[[bool], View], list[Warning]]:
        """The wrappers are fitted, and the rows read, only once for all candidates."""
        svm = self.family.svm_with(params)
        if self.wrappers is None:
            estimator = self.family.estimator
            wrappers, given = fit_wrappers(estimator, *self._rows(False), self._fit_params())
            self.wrappers, self.targets = wrappers, [Target(read(svm, *own)[1]) for own in given]
        else:
            check_arguments(svm)
        models = [self._train_target(svm, target) for target in self.targets]
        return partial(self._view, svm, models), [w for model in models for w in model.warnings]

    def _train_target(self, svm: Any, target: Target) -> Model:
        problems = pose(svm, target.data)
        # Folds are scored from stored kernel values. Only a refit on all rows is delivered.
        settings = replace(settings_of(svm, problems), checks_model=False)
        is_centred = target.placed and target.placed.matrix.origin is not None
        if is_centred and not problems.on_rows.balanced:  # Only balanced problems allow that.
            target.placed, target.memo = None, Memo()
        if target.placed is None:
            target.placed = self._shared(target) or self._placed(svm, target, problems, settings)
            target.memo.keeps_matrices = target.placed.keeps_repairs
        model = train(target.placed.matrix, problems, settings, target.start, target.memo)
        target.start = model.findings.start if model.findings else None
        return model

    def _view(self, svm: Any, models: list[Model], held_out: bool) -> View:
        wrappers, is_ordinary, svms = self.wrappers, self.job.needs == "models", []
        assert wrappers
        for target, model in zip(self.targets, models, strict=True):
            if not is_ordinary and target.placed and (scored := target.placed.scored):
                model = ScoredModel(**vars(model), rows=scored[held_out])
            svms.append(set_fitted(shallow_copy(svm), model))
        if is_ordinary:  # The caller may do anything to it.
            wrappers = copy.deepcopy(wrappers)
        return View(wrappers.around(svms, svm), *self._rows(held_out))

    def _rows(self, held_out: bool) -> tuple[Any, Any]:
        """New copies of X and y for one side of the split."""
        rows = self.sides[held_out]
        X, _ = foreign.safe_split(self.family.estimator, self.job.X, None, rows, self.sides[0])
        return X, self.job.targets(self.split, rows)

    def _fit_params(self) -> Any:
        return foreign.check_method_params(self.job.X, self.job.fit_params, self.sides[0])

    def _shared(self, target: Target) -> Placed | None:
        """The first target's matrix, if this one's rows and weights are the same."""
        first, own = self.targets[0].data, target.data
        same = np.array_equal(first.intake.rows, own.intake.rows) and are_equal(first.X, own.X)
        same = same and np.array_equal(first.weights, own.weights)
        return self.targets[0].placed if same else None

    def _placed(self, svm: Any, target: Target, problems: Problems, settings: Settings) -> Placed:
        data, whole, targets = target.data, self.whole, len(self.targets)
        if not self.steps and whole.matrix:
            rows = self.sides[0][data.intake.rows]
            matrix = whole.matrix.part(rows, data.intake)
            scored = [ScoredRows.among(whole.matrix, matrix, rows, own) for own in self.sides]
            return Placed(matrix, scored, targets == 1 or matrix.is_proven)
        matrix = matrix_for(svm, data, whole.threads)
        spare = whole.room - bytes_to_store(matrix.size, not matrix.is_proven)
        # A single problem's matrix is in memory during each fit anyway.
        keeps = (targets == 1 or matrix.is_proven) and (len(problems.batch) == 1 or spare >= 0)
        # The room is for one matrix, and that is the first target's.
        is_reused = target is self.targets[0] and self.family.size * targets > 1
        if not (is_reused and is_worth_storing(svm, matrix, whole.room)):
            if self.family.size * targets > 1:  # It stays in memory, outside the room.
                settings = replace(settings, room=0)
            return Placed(
                placed_for(matrix, problems.on_rows, settings, problems.refits), [], keeps
            )
        layout = Layout.of(whole.recycler, matrix.copies, np.zeros(matrix.size, np.intp))
        matrix = matrix.placed(whole.room, False, layout)
        scored = [ScoredRows(matrix, np.arange(matrix.size), spare / 2) for _ in self.sides]
        return Placed(matrix, scored, keeps)
