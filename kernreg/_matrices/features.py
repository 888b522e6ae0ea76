"""The linear kernel's matrix `X X'`, whose factor is the data itself."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from kernreg._base.samples import Array, Samples, moments, moved
from kernreg._expansion.linear import LinearExpansion
from kernreg._gram.placement import Layout, Readers, place
from kernreg._gram.sparse_factored import SparseFactoredGram
from kernreg._gram.views import FactoredGram
from kernreg._matrices.computed import Matrix

FAR = 4  # Standard deviations between a column's mean and 0.
SAMPLED_ROWS = 1000  # An origin need only be near the mean.


class FeatureMatrix(Matrix):
    """Centring spares the digits that an offset would take, and moves only the intercept."""

    expansion_type = LinearExpansion
    gains_from_storing = False

    @property
    def features(self) -> Samples:
        return self.X

    def placed(
        self, room: float, centre: bool, layout: Layout | None = None, client: Any = None
    ) -> Self:
        if isinstance(self.X, np.ndarray):
            with np.errstate(over="ignore", invalid="ignore"):
                factored = self._around(self.X.mean(axis=0) if centre else None)
            if factored is None:
                return super().placed(room, centre, layout, client)
            factored.gram = place(factored.gram, Readers.MANY_PROBLEMS, room, layout=layout)
            return factored
        # Blocks of sparse rows are quicker through the kernel's tiles than through the factor.
        if not centre or (origin := _far_columns(self.X)) is None:
            return super().placed(room, centre, layout, client)
        centred = Matrix(self.kernel, moved(self.X, origin), self.intake, self.threads)
        placed = self.with_gram(centred.placed(room, centre, layout, client).gram)
        placed.origin = origin
        return placed

    def factored(self, centre: bool) -> Self:
        """The data is copied only if a column lies far from 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            factored = self._around(_far_columns(self.X) if centre else None)
        return factored or self.placed(0, centre)

    def _around(self, origin: Array | None) -> Self | None:
        """With `X - origin` as its factor. None if that overflows: the kernel then says where."""
        features = self.X if origin is None else moved(self.X, origin)
        values = features.data if sparse.issparse(features) else features.ravel("K")
        if not np.isfinite(np.einsum("i,i", values, values)):
            return None
        kind = SparseFactoredGram if sparse.issparse(features) else FactoredGram
        factored = self.with_gram(kind(features, threads=self.threads))
        factored.origin = origin
        return factored


def _far_columns(X: Samples) -> Array | None:
    """The means of the columns that are full and far from 0, with 0 for the others; or None."""
    full: Array | bool = True
    if sparse.issparse(X):
        full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
        if not np.any(full):
            return None
    with np.errstate(over="ignore", invalid="ignore"):  # Huge values are for the kernel to refuse.
        mean, variance = moments(
            X if sparse.issparse(X) else X[:: len(X) // SAMPLED_ROWS + 1], None
        )
        far = full & (np.abs(mean) > FAR * np.sqrt(variance))
    return np.where(far, mean, 0) if far.any() else None
