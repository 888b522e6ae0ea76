"""Decision values from kernel values that are already stored."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array, Samples, count, take
from kernreg._expansion.expansion import Finish
from kernreg._gram.views import Gram
from kernreg._kernel_api.internals import Internals
from kernreg._matrices.computed import Matrix
from kernreg._training.model import Model


class Rectangle(Gram):
    """Kernel values of new samples against the training rows, as `decide_from` reads them."""

    def __init__(self, values: Array) -> None:
        self.values = np.ascontiguousarray(values.T)  # A row for each training row.

    def block(self, rows: Array, columns: Array) -> Array:
        """Of training `rows`, and samples as `columns`."""
        return self.values.take(rows, axis=0).take(columns, axis=1)

    def product(self, rows: Array, columns: Array, weights: Array) -> Array:
        """Of samples as `rows`, and training rows as `columns`."""
        return np.einsum("i,ij->j", weights, self.values[columns])[rows]  # type: ignore[no-any-return]


class Known(NamedTuple):
    """`values[:, columns]` are the kernel's values for these samples."""

    samples: Samples
    values: Gram
    columns: Array


@dataclass(eq=False)
class ScoredRows:
    """Samples on which many models are scored, all trained on one matrix."""

    matrix: Matrix
    places: Array  # Of the training rows among the known values.
    room: float = 0  # Bytes in which to keep the values of the first samples that are scored.
    known: Known | None = None

    @classmethod
    def among(cls, whole: Matrix, matrix: Matrix, places: Array, rows: Array) -> "ScoredRows":
        """Some `rows` of a stored matrix, of which `matrix` is the part at `places`."""
        return cls(matrix, places, known=Known(take(whole.X, rows), whole.gram, rows))

    def values_for(self, X: Samples) -> Known | None:
        matrix = self.matrix
        if self.known is None and 16 * matrix.size * count(X) <= self.room:  # With their transpose.
            values = Internals(matrix.kernel).real(X, matrix.X)
            self.known = Known(X, Rectangle(values), np.arange(len(values)))
        return self.known if self.known and are_equal(self.known.samples, X) else None


@dataclass(frozen=True, eq=False)
class ScoredModel(Model):
    """A model that reads the stored values, whenever it is asked about those very samples."""

    rows: ScoredRows

    def decide(self, X: Samples, finish: Finish, threads: int) -> Array:
        if not (known := self.rows.values_for(X)):
            return super().decide(X, finish, threads)
        support = np.searchsorted(self.rows.matrix.intake.rows, self.expansion.support)
        return self.expansion.decide_from(
            known.values, self.rows.places[support], known.columns, finish
        )


def are_equal(A: Samples, B: Samples) -> bool:
    """False if in doubt."""
    with suppress(Exception):  # Samples may be any objects.
        if isinstance(A, list):
            return all(a is b or np.array_equal(a, b) for a, b in zip(A, B, strict=True))
        if sparse.issparse(A):
            return not (A != B).nnz
        return np.array_equal(A, B) or np.array_equal(A, B, equal_nan=True)
    return False
