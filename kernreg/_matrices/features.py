"""The linear kernel's matrix `X X'`, whose factor is the data itself."""

from typing import Any, Self

import numpy as np

from kernreg._base.samples import Array, Samples, moments, moved
from kernreg._expansion.linear import LinearExpansion
from kernreg._gram.placement import Layout, Readers, place
from kernreg._gram.views import FactoredGram
from kernreg._matrices.computed import Matrix

FAR = 4  # Standard deviations between a column's mean and 0.


class FeatureMatrix(Matrix):
    """Centring spares the digits that an offset would take, and moves only the intercept."""

    expansion_type = LinearExpansion
    gains_from_storing = False

    def placed(
        self, room: float, centre: bool, layout: Layout | None = None, client: Any = None
    ) -> Self:
        if isinstance(self.X, np.ndarray):
            with np.errstate(over="ignore", invalid="ignore"):
                origin = self.X.mean(axis=0) if centre else None
                features = self.X if origin is None else self.X - origin
                overflows = not np.isfinite(np.einsum("ij,ij->i", features, features)).all()
            if overflows:  # The general route says where.
                return super().placed(room, centre, layout, client)
            factored = FactoredGram(features, threads=self.threads)
            gram = place(factored, Readers.MANY_PROBLEMS, room, layout=layout)
        elif centre and (far := _far_columns(self.X)).any():
            origin = far
            centred = Matrix(self.kernel, moved(self.X, far), self.intake, self.threads)
            gram = centred.placed(room, centre, layout, client).gram
        else:
            return super().placed(room, centre, layout, client)
        placed = self.with_gram(gram)
        placed.origin = origin
        return placed


def _far_columns(X: Samples) -> Array:
    """The means of those sparse columns that are full and far from 0, and 0 for the others."""
    full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    if not full.any():
        return np.zeros(0)
    with np.errstate(over="ignore", invalid="ignore"):  # Huge values are for the kernel to refuse.
        mean, variance = moments(X, None)
        return np.where(full & (np.abs(mean) > FAR * np.sqrt(variance)), mean, 0)
