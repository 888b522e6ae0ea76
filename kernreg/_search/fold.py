"""One fold of a search, for candidates that differ only in what leaves the kernel alone."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from kernreg._base.samples import Array
from kernreg._driver.memo import Memo
from kernreg._driver.readers import placed_for
from kernreg._driver.settings import Settings
from kernreg._driver.start import Start
from kernreg._gram.placement import Layout, bytes_to_store
from kernreg._matrices.computed import Matrix
from kernreg._search.scored_rows import ScoredModel, ScoredRows
from kernreg._search.whole import Whole, is_worth_storing
from kernreg._svm.arguments import check_arguments
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.fitted import set_fitted
from kernreg._svm.posing import matrix_for, pose, read, settings_of
from kernreg._svm.wrappers import deliver, rewrap, unwrap
from kernreg._training.model import Model
from kernreg._training.problems import Problems
from kernreg._training.train import train


class Trained(NamedTuple):
    svm: KernelMachine  # With a candidate's arguments, and not fitted.
    model: Model


class Fold:
    """Fits the steps before the SVM once, and holds the kernel's values on what they deliver."""

    def __init__(self, estimator: Any, split: tuple[Array, Array], whole: Whole, reused: bool):
        self.estimator, self.split, self.whole, self.reused = estimator, split, whole, reused
        self.svm: KernelMachine
        self.svm, self.prefix, self.steps = unwrap(estimator)
        self.matrix: Matrix | None = None
        self.scored: list[ScoredRows] = []  # For the training rows and the held-out ones.
        self.memo = Memo()
        self.start: Start | None = None

    def begin_chain(self) -> None:
        """The next candidates differ from the last in more than C."""
        self.start = None
        self.memo.forget_problems()

    def train(
        self, params: dict[str, Any], training: Callable[[], tuple[Any, Any]], fit_params: Any
    ) -> Trained:
        """Train a candidate. The first to get that far reads the `training` rows."""
        svm = clone(self.svm)
        for name, value in params.items():
            setattr(svm, name.removeprefix(self.prefix), clone(value, safe=False))
        if self.matrix is None:
            self.wrappers, given = deliver(self.estimator, *training(), **fit_params)
            self.kernel, self.data = read(svm, *given)
        else:
            check_arguments(svm)
        problems = pose(svm, self.data)
        # Candidates are scored from stored kernel values. Only the refit is delivered.
        settings = replace(settings_of(svm, problems), checks_model=False)
        self.matrix = self.matrix or self._placed(svm, problems, settings)
        model = train(self.matrix, problems, settings, self.start, self.memo)
        self.start = model.findings.start if model.findings else None
        return Trained(svm, model)

    def estimator_for(self, trained: Trained, side: int | None) -> Any:
        """The whole estimator: an ordinary one, or one that is quick on a `side` of the split."""
        svm, model = trained
        if side is None:  # A scorer may do anything to it.
            return rewrap(copy.deepcopy(self.wrappers), set_fitted(svm, model))
        if self.scored:
            model = ScoredModel(**vars(model), rows=self.scored[side])
        return rewrap(self.wrappers, set_fitted(svm, model))

    def _placed(self, svm: KernelMachine, problems: Problems, settings: Settings) -> Matrix:
        data, whole = self.data, self.whole
        if not self.steps and whole.matrix:
            rows = self.split[0][data.intake.rows]
            matrix = whole.matrix.part(rows, data.intake)
            self.scored = [ScoredRows.among(whole.matrix, matrix, rows, own) for own in self.split]
            self.memo.keeps_matrices = True
            return matrix
        matrix = matrix_for(svm, self.kernel, data, whole.threads)
        spare = whole.room - bytes_to_store(matrix.size, not matrix.is_proven)
        # A single problem's matrix is in memory during each fit anyway.
        self.memo.keeps_matrices = len(problems.batch) == 1 or spare >= 0
        if not (self.reused and is_worth_storing(svm, matrix, whole.room)):
            return placed_for(matrix, problems.on_rows, replace(settings, room=0))
        layout = Layout.of(whole.recycler, matrix.copies, np.zeros(matrix.size, np.intp))
        matrix = matrix.placed(whole.room, False, layout)
        self.scored = [ScoredRows(matrix, np.arange(matrix.size), spare / 2) for _ in self.split]
        return matrix
