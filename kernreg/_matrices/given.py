"""A matrix that the user computed: X holds kernel values, or distances that the kernel maps."""

from typing import Any, Self

import numpy as np

from kernreg._base.samples import Array, Samples, take
from kernreg._expansion.expansion import GivenExpansion
from kernreg._gram.placement import Layout
from kernreg._gram.views import DenseGram
from kernreg._kernel_api.adapters import Precomputed
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Excerpt, Intake, Matrix


class GivenMatrix(Matrix):
    expansion_type = GivenExpansion
    gains_from_storing = has_samples = False

    def __init__(self, kernel: Kernel, X: Samples, intake: Intake, threads: int = 1) -> None:
        super().__init__(kernel, X, intake, threads)
        values = Internals(kernel).own_values(X)
        self._stored = values, np.arange(self.size)
        self.gram = DenseGram(values.real, threads=threads)

    def placed(
        self, room: float, centre: bool, layout: Layout | None = None, client: Any = None
    ) -> Self:
        return self

    def require_finite(self) -> None:
        """It was checked as input."""

    def require_repeatable(self) -> None:
        """Given values do not change."""

    def as_new_samples(self, rows: Array) -> Samples:
        return self._against_all_rows(take(self.X, rows))

    def as_new_columns(self, rows: Array) -> Samples:
        return self._against_all_rows(take(self.X.T, rows))

    def excerpt(self, rows: Array) -> Excerpt:
        values = self.own_values(rows)
        return Excerpt(Precomputed(), values, values.sum(axis=1))

    def _against_all_rows(self, values: Array) -> Array:
        return self.intake.widened(values).reshape(len(values), -1)
