"""Preparing each fold's rows once, however many kernels a search tries on them."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from kernreg._base.samples import Array, count, is_table
from kernreg._cli.job import Job

_KEPT_VALUES = 2**25


class PreparedRows(BaseEstimator):  # type: ignore[misc]
    """Stands for a job's first step in a pipeline whose X holds row numbers."""

    def __init__(self, prepare: Callable[[bytes, bytes], Any]) -> None:
        self.prepare = prepare  # Of the training rows and the rows to transform. Clones share it.

    @classmethod
    def of(cls, job: Job) -> Self:
        X, whole = getattr(job.training.X, "iloc", job.training.X), job.prepared()[0]

        @cache
        def fitted(train: bytes) -> Any:
            return clone(job.training.step).fit(X[np.frombuffer(train, np.intp)])

        @lru_cache(_KEPT_VALUES // max(whole.size if is_table(whole) else count(whole), 1))
        def prepare(train: bytes, rows: bytes) -> Any:
            return fitted(train).transform(X[np.frombuffer(rows, np.intp)])

        return cls(prepare)

    def fit(self, X: Array, y: object = None) -> Self:
        self.train_ = X.tobytes()
        return self

    def transform(self, X: Array) -> Any:
        return self.prepare(self.train_, X.tobytes())
