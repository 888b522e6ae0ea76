"""A Gram matrix whose entries the kernel computes on demand."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kernreg._base.samples import Array, Samples, count
from kernreg._base.stopwatch import Stopwatch
from kernreg._gram.views import Gram
from kernreg._kernel_api.compiled.formula_evaluator import FormulaEvaluator
from kernreg._kernel_api.evaluator import Evaluator, refuse_row, require_finite
from kernreg._native import core


@dataclass(eq=False)
class KernelGram(Gram):
    """For the given rows of an encoded data set."""

    evaluator: Evaluator
    encoded: Any
    rows: Array
    watch: Stopwatch
    threads: int = 1

    def __post_init__(self) -> None:
        self.size, self.cost = len(self.rows), self.evaluator.cost
        self.runs_python = not isinstance(self.evaluator, FormulaEvaluator)

    @classmethod
    def of(
        cls, evaluator: Evaluator, X: Samples, threads: int = 1, watch: Stopwatch | None = None
    ) -> "KernelGram":
        watch = watch or Stopwatch()
        encoded = watch.time("kernel", evaluator.encode, X)
        return cls(evaluator, encoded, np.arange(count(X)), watch, threads)

    def block(self, rows: Array, columns: Array) -> Array:
        rows = self.rows[rows]
        sides = self.encoded, rows, self.encoded, self.rows[columns]
        values = self.watch.time("kernel", self.evaluator.block, *sides, self.threads)
        return self._checked(values, rows)

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        rows = self.rows[rows]
        terms = self.encoded, rows, self.encoded, self.rows[columns], weights[None]
        sums = self.watch.time("kernel", self.evaluator.product, *terms, self.threads)
        return self._checked(sums[0], rows)

    def native(self) -> core.Matrix:
        if not isinstance(self.evaluator, FormulaEvaluator):
            return super().native()
        refuse = partial(refuse_row, self.evaluator.kernel)
        return core.computed_matrix(
            self.evaluator.compiled, self.encoded.table, self.rows, self.watch.in_core, refuse
        )

    def fast(self) -> Gram:
        quick = self.evaluator.fast()
        return self._fast or (self if quick is self.evaluator else replace(self, evaluator=quick))

    def subset(self, rows: Array) -> Gram:
        return replace(self, rows=self.rows[rows])

    def _checked(self, values: Array, rows: Array) -> Array:
        if self.evaluator.dtype == np.float64 and not core.all_finite(values.reshape(1, -1)):
            require_finite(values, self.evaluator.kernel, rows)
        return values
