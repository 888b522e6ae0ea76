"""One matrix of all rows, for the folds of a kernel that learns nothing from data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.errors import KernregError
from kernreg._base.lazy import lazy
from kernreg._base.samples import count
from kernreg._base.threads import while_others_wait
from kernreg._gram.placement import Layout, bytes_to_store
from kernreg._gram.recycling import Recycler
from kernreg._held_out.splits import Split
from kernreg._kernel_api.widths import in_column_order
from kernreg._matrices.computed import Matrix
from kernreg._matrices.kinds import matrix_of, matrix_type
from kernreg._mercer.examiner import EXACT_ROWS
from kernreg._svm.arguments import choose_kernel, learns
from kernreg._svm.dataset import read_training_samples
from kernreg._svm.estimator import KernelMachine


def is_worth_storing(svm: KernelMachine, matrix: Matrix, room: float) -> bool:
    """Not a matrix that is given or factored, nor one whose place a low-rank one will take."""
    low_rank = svm.rank is not None or (matrix.kernel.valid is False and matrix.size > EXACT_ROWS)
    fits = bytes_to_store(matrix.size, not matrix.is_proven) <= room
    return matrix.gains_from_storing and fits and not low_rank


@dataclass(eq=False)
class Whole:
    svm: KernelMachine  # Unfitted, and reached by X as it is.
    X: Any
    splits: list[Split]
    recycler: Recycler | None
    room: float
    threads: int

    @lazy
    def matrix(self) -> Matrix | None:
        n = count(self.X)
        # Folds that are small samples would each read only a corner of it.
        if 2 * sum(own.n_train * (own.n_train + len(own.test)) for own in self.splits) < n * n:
            return None
        held_out_by = np.full(n, -1)
        for number, split in enumerate(self.splits):
            held_out_by[split.test] = number
        try:
            kernel = in_column_order(choose_kernel(self.svm, quiet=True), self.X)
            if learns(self.svm, kernel):
                return None
            X = read_training_samples(self.svm, kernel, self.X)[0]
            if not matrix_type(kernel, X).gains_from_storing:
                return None
            matrix = matrix_of(kernel, X, threads=self.threads)
            if not is_worth_storing(self.svm, matrix, self.room):
                return None
            matrix.require_repeatable()
            layout = Layout.of(self.recycler, matrix.copies, held_out_by)
            with while_others_wait():
                matrix = matrix.placed(self.room, False, layout)
            matrix.require_finite()
        except KernregError:  # The fault may lie in rows that some folds hold out.
            return None
        return matrix
