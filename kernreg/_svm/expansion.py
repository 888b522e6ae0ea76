"""A fitted decision function: coefficients on support vectors, in scikit-learn's layout."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, count, spans
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.policy import has_weight_vector
from kernreg._plugins.cluster import active_client, capacity, distribute

# Values held at once, which bounds the working memory of a prediction.
WORKING_VALUES = 2**22
CLUSTER_ROWS, CLUSTER_ENTRIES = 10_000, 10**7


@dataclass(eq=False)
class Expansion:
    """With k classes, `coefficients` has k - 1 rows and its columns are grouped by class.

    Pair i < j uses row j - 1 for class i's vectors and row i for class j's. With one row there
    is one output, whatever the estimator.
    """

    kernel: Kernel
    vectors: Samples
    support: Array
    class_sizes: Array
    coefficients: Array
    intercepts: Array

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoded"}

    @lazy
    def weight_vectors(self) -> Array:
        """For the linear kernel, a row for each output."""
        sums = [self.coefficients[:, span] @ self.vectors[span] for span in self._classes]
        return self._by_pair(np.array(sums))

    def decide_anywhere(self, X: Samples, finish: Callable[[Array], Array]) -> Array:
        """As `decide`, but a large prediction goes to the cluster if there is one."""
        n = count(X)
        large = n >= CLUSTER_ROWS or n * len(self.support) >= CLUSTER_ENTRIES
        client = active_client() if large else None
        if client is None:
            return self.decide(X, finish)
        step = min(-(-n // (2 * capacity(client))), self._batch_rows(X))
        batches = [(span.start, X[span]) for span in spans(n, step)]
        return np.concatenate(distribute(client, _decide_batch, (self, finish), batches))

    def _batch_rows(self, X: Samples) -> int:
        width = X.shape[1] if isinstance(X, np.ndarray) else 256
        return max(256, WORKING_VALUES // (width + 4 * len(self.intercepts)))

    def decide(self, X: Samples, finish: Callable[[Array], Array], first_row: int = 0) -> Array:
        """Apply `finish` to the decision values, which have a column for each output.

        Errors count rows from `first_row`.
        """
        n = count(X)
        results = []
        for span in spans(n, self._batch_rows(X)):
            with np.errstate(over="ignore", invalid="ignore"):
                values = self._values(X[span] if span.stop - span.start < n else X)
            require_finite(values, self.kernel, first_row + np.arange(span.start, span.stop))
            results.append(finish(values + self.intercepts))
        return np.concatenate(results)

    def _values(self, X: Samples) -> Array:
        if not len(self.support):
            return np.zeros((count(X), len(self.intercepts)))
        if has_weight_vector(self.kernel, self.vectors) and X.dtype == float:
            return X @ self.weight_vectors.T  # type: ignore[no-any-return]
        return self._by_pair(self._class_sums(X)).T

    def _class_sums(self, X: Samples) -> Array:
        """For each class, its support vectors' part of every row of coefficients."""
        rows, columns = np.arange(count(X)), np.arange(len(self.support))
        if self.kernel._precomputed:
            K = self.kernel._own_values(X[:, self.support]).real
        else:
            evaluator, vectors = self._encoded
            encoded = evaluator.encode(X)
            if len(rows) > 8:
                return np.array(
                    [
                        evaluator.product(
                            encoded, rows, vectors, columns[span], self.coefficients[:, span]
                        )
                        for span in self._classes
                    ]
                )
            K = evaluator.block(encoded, rows, vectors, columns)
        return np.array([self.coefficients[:, span] @ K[:, span].T for span in self._classes])

    def _by_pair(self, sums: Array) -> Array:
        if len(sums) == 1:
            return sums[0]  # type: ignore[no-any-return]
        i, j = self._pairs
        return sums[i, j - 1] + sums[j, i]  # type: ignore[no-any-return]

    @lazy
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.class_sizes), 1)

    @lazy
    def _classes(self) -> list[slice]:
        if len(self.coefficients) == 1:
            return [slice(None)]
        ends = np.cumsum(self.class_sizes).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @lazy
    def _encoded(self) -> tuple[Evaluator, Any]:
        evaluator = self.kernel._evaluator(self.vectors)
        return evaluator, evaluator.encode(self.vectors)


def _decide_batch(
    model: tuple[Expansion, Callable[[Array], Array]], batch: tuple[int, Samples]
) -> Array:
    (expansion, finish), (first_row, X) = model, batch
    return expansion.decide(X, finish, first_row)
