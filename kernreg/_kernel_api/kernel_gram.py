"""A Gram matrix whose entries the kernel computes on demand."""

from typing import Any

import numpy as np

from kernreg._base.samples import Array, Samples, count
from kernreg._base.stopwatch import charged_to
from kernreg._gram.views import Gram
from kernreg._kernel_api.evaluator import Evaluator, require_finite


class KernelGram(Gram):
    """Entries computed on demand, for the given rows of an encoded data set."""

    def __init__(self, evaluator: Evaluator, encoded: Any, rows: Array) -> None:
        self.evaluator, self.encoded, self.rows = evaluator, encoded, rows
        self.size, self.cost = len(rows), evaluator.cost

    @classmethod
    @charged_to("kernel")
    def of(cls, evaluator: Evaluator, X: Samples) -> "KernelGram":
        return cls(evaluator, evaluator.encode(X), np.arange(count(X)))

    @charged_to("kernel")
    def block(self, rows: Array, columns: Array) -> Array:
        rows, data = self.rows[rows], self.encoded
        return self._checked(self.evaluator.block(data, rows, data, self.rows[columns]), rows)

    @charged_to("kernel")
    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        rows, data = self.rows[rows], self.encoded
        sums = self.evaluator.product(data, rows, data, self.rows[columns], weights[None])
        return self._checked(sums[0], rows)

    def fast(self) -> Gram:
        evaluator = self.evaluator.fast()
        return (
            self if evaluator is self.evaluator else KernelGram(evaluator, self.encoded, self.rows)
        )

    def subset(self, rows: Array) -> Gram:
        return KernelGram(self.evaluator, self.encoded, self.rows[rows])

    def _checked(self, values: Array, rows: Array) -> Array:
        exact = self.evaluator.dtype == np.float64
        return require_finite(values, self.evaluator.kernel, rows) if exact else values
