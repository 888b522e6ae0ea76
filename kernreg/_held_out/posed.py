"""The problems of folds, from data that was checked once."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from kernreg._base.samples import Array
from kernreg._held_out.families import Family
from kernreg._held_out.job import Job
from kernreg._held_out.splits import Split
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.examiner import EXACT_ROWS
from kernreg._qp.batch import Batch
from kernreg._svm.arguments import check_arguments, learns
from kernreg._svm.dataset import Dataset, SomeRows, read_weights
from kernreg._svm.posing import pose, read
from kernreg._svm.shortcuts import poses_row_by_row
from kernreg._training.folds_together import restricted
from kernreg._training.problems import Problems


class Unsuited(Exception):
    """These fits need more than a batch can give."""


class Posed(NamedTuple):
    problems: Problems  # They count only some rows,
    rows: Array  # which are these among all.
    own: Batch  # The fold's batch, which counts rows as the problems do.
    batch: Batch  # The same, counting all rows.

    @classmethod
    def of(cls, problems: Problems, rows: Array, own: Batch, n_rows: int) -> "Posed":
        is_same = len(rows) == n_rows and (rows[1:] > rows[:-1]).all()
        return cls(problems, rows, own, own if is_same else replace(own, rows=rows[own.rows]))

    def restricted(self, kept: Array) -> "Posed":
        """With only the variables that the mask marks."""
        own = restricted(self.own, kept)
        batch = own if self.own is self.batch else replace(own, rows=self.batch.rows[kept])
        return Posed(self.problems, self.rows, own, batch)


@dataclass(frozen=True, eq=False)
class Given:
    """The job's data and a family's candidates, checked once for all folds."""

    kernel: Kernel  # Before it has seen data.
    learns: bool
    data: Dataset  # With the rows of weight 0, which may be held out.
    weights: Array
    variables: int  # The most that a fold has.
    chains: list[list[tuple[int, Any]]]  # Each candidate's number and estimator.

    @classmethod
    def of(cls, job: Job, family: Family) -> "Given":
        chains = [[(k, family.svm_with(own)) for k, own in chain] for chain in family.chains]
        for chain in chains:
            for _, svm in chain:
                check_arguments(svm)
        kernel, data = read(svm, job.X, job.y, groups=job.fit_params.get("groups"))
        weights = read_weights(job.fit_params.get("sample_weight"), data.intake.total)
        is_learnt = learns(svm, kernel)
        # A kernel that needs a check gets one for all folds, or else each fold's own.
        has_one_check = not (is_learnt or kernel.valid is False) and len(weights) <= EXACT_ROWS
        needs_care = svm.rank is not None or svm.time_limit is not None or svm.verbose
        if needs_care or not (Internals(kernel).is_proven or has_one_check):
            raise Unsuited
        for_a_row = max(len(data.classes[0]) - 1, 1) if is_classifier(svm) else 2
        return cls(kernel, is_learnt, data, weights, len(weights) * for_a_row, chains)

    def all_rows(self, permutation: Array | None = None) -> Split:
        n = len(self.weights)
        return Split(np.arange(0), n, np.arange(n), permutation)

    def dataset(self, split: Split) -> Dataset:
        train = split.train
        targets, weights = split.targets_of(train), self.weights[train]
        return SomeRows.of(self.data, self.kernel, train, targets, weights)

    def pose(self, svm: Any, split: Split) -> Posed:
        """As the estimator's `fit` would on the split's training rows."""
        problems = pose(svm, data := self.dataset(split))
        if problems.terms or problems.folds is not None:
            raise Unsuited
        return Posed.of(problems, split.train[data.intake.rows], problems.batch, split.n_rows)


class Poser:
    """Cuts a fold's problems out of those on all rows where that is the same as posing them.

    Posing takes longer than solving a small problem does. Each thread has its own poser.
    """

    def __init__(self, given: Given) -> None:
        self.given = given
        self._last: tuple[Any, Array | None, Posed, Array, int] | None = None

    def pose(self, svm: Any, split: Split) -> Posed:
        if cut := self.cut(svm, split):
            return cut[0].restricted(cut[1])
        return self.given.pose(svm, split)

    def cut(self, svm: Any, split: Split) -> tuple[Posed, Array] | None:
        """The problems on all rows and a mask of the fold's variables, if that describes it."""
        kept = split.kept
        if not poses_row_by_row(svm) or (kept is not None and (kept[1:] <= kept[:-1]).any()):
            return None
        if not (self._last and self._last[0] is svm and self._last[1] is split.permutation):
            whole = self.given.pose(svm, self.given.all_rows(split.permutation))
            classes = _class_of_each_row(whole, split.n_rows)
            self._last = svm, split.permutation, whole, classes, np.bincount(classes)[1:].min()
        _, _, whole, classes, smallest = self._last
        is_kept = split.is_trained_on
        # A fold that lacks a class has other pairs. It leaves out at least the smallest's rows.
        if split.n_rows - split.n_train >= smallest:
            present = np.count_nonzero(np.bincount(classes[is_kept])[1:])
            if present < classes.max():
                return None
        return whole, is_kept[whole.batch.rows]


def _class_of_each_row(whole: Posed, n_rows: int) -> Array:
    """From 1, with 0 for rows of weight 0. Without labels, all others are of one class."""
    classes, labels = np.zeros(n_rows, np.intp), whole.problems.labels
    classes[whole.rows] = 1 + labels.codes if labels else 1
    return classes
