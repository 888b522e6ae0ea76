"""The decision function of the linear kernel on real rows: `w'(x - origin) + intercept`."""

from typing import Any

from scipy import sparse

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, densified, is_sparse, moved, spans
from kernreg._expansion.expansion import WORKING_VALUES, Expansion


class LinearExpansion(Expansion):
    def weight_vectors(self) -> Any:
        return self.combine(self._centred_vectors) if self._is_dense else super().weight_vectors()

    def intercepts_at_zero(self) -> Array:
        """From the very weights that `coef_` shows, so that their rounding cancels."""
        if self.origin is None:
            return self.intercepts
        if self._weights is not None:
            return self.intercepts - self._weights @ self.origin  # type: ignore[no-any-return]
        if not self._is_dense:
            return self.intercepts - self.weight_vectors() @ self.origin  # type: ignore[no-any-return]
        centred = self._centred_vectors
        parts = spans(len(self.origin), WORKING_VALUES // len(self.intercepts))
        return self.intercepts - sum(self.combine(centred[:, s]) @ self.origin[s] for s in parts)

    def kernel_values(self, X: Samples, threads: int) -> Array:
        if self._is_dense and X.dtype == float:
            return self._centred_vectors @ self._centred(X).T  # type: ignore[no-any-return]
        return super().kernel_values(X, threads)

    def _sums(self, X: Samples, threads: int) -> Array:
        if self._weights is None or X.dtype != float:
            return super()._sums(X, threads)
        X = self._centred(X)
        return densified(X @ self._weights.T).T if is_sparse(X) else self._weights @ X.T  # type: ignore[no-any-return]

    def _numbers_per_sample(self, X: Samples) -> int:
        made_dense = self.origin is not None and self._is_dense
        return int(X.shape[-1]) if made_dense else super()._numbers_per_sample(X)

    def _terms_per_sample(self) -> int:
        return len(self.support) if self._weights is None else 0

    def _centred(self, X: Samples) -> Samples:
        if self.origin is None:
            return X
        return moved(densified(X) if self._is_dense else X, self.origin)

    @lazy
    def _is_dense(self) -> bool:
        return not sparse.issparse(self.vectors)

    @lazy
    def _weights(self) -> Any:
        """The weight vectors, if they are fewer than the support vectors that they stand for."""
        if len(self.intercepts) > len(self.support):
            return None
        weights = self.weight_vectors()
        return weights.tocsc() if sparse.issparse(weights) else weights
