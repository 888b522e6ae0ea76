"""A fitted decision function: coefficients on support vectors, in scikit-learn's layout."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, count, spans
from kernreg._gram.views import Gram
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.source import has_weight_vector
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._svm.formulations import class_pairs

Finish = Callable[[Array], Array]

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
    origin: Array | None = None  # A linear kernel's vectors are centred on it, to keep digits.
    any_width: bool = False  # A LIBSVM file does not say how many columns there are.

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoded"}

    @lazy
    def weight_vectors(self) -> Array:
        """For the linear kernel, a row for each output."""
        vectors = self.vectors if self.origin is None else self.vectors - self.origin
        return self._by_pair(
            np.array([self.coefficients[:, s] @ vectors[s] for s in self._classes])
        )

    def decide_anywhere(self, X: Samples, finish: Finish, threads: int) -> Array:
        """As `decide`, but a large prediction goes to the cluster if there is one."""
        n = count(X)
        large = n >= CLUSTER_ROWS or n * len(self.support) >= CLUSTER_ENTRIES
        client = active_client() if large else None
        if client is None:
            return self.decide(X, finish, threads)
        step = min(-(-n // (2 * capacity(client))), self._batch_rows(X))
        batches = [(span.start, X[span]) for span in spans(n, step)]
        return np.concatenate(distribute(client, _decide_batch, (self, finish), batches))

    def decide(self, X: Samples, finish: Finish, threads: int = 1, first_row: int = 0) -> Array:
        """Apply `finish` to the decision values, which have a column for each output.

        Errors count rows from `first_row`.
        """
        n = count(X)
        results = []
        for span in spans(n, self._batch_rows(X)):
            with np.errstate(over="ignore", invalid="ignore"):
                values = self._values(X[span] if span.stop - span.start < n else X, threads)
            require_finite(values, self.kernel, first_row + np.arange(span.start, span.stop))
            results.append(finish(values + self.intercepts))
        return np.concatenate(results)

    def decide_from(self, known: Gram, support: Array, columns: Array, finish: Finish) -> Array:
        """As `decide`, for samples whose kernel values are `known[support, columns]`."""
        if len(self.coefficients) == 1:
            values = known.product(columns, support, self.coefficients[0])
            return finish(values[:, None] + self.intercepts)
        parts = spans(len(columns), WORKING_VALUES // (len(support) + 4 * len(self.intercepts)))
        blocks = (self._from_block(known.block(support, columns[part])) for part in parts)
        return np.concatenate([finish(values + self.intercepts) for values in blocks])

    def _batch_rows(self, X: Samples) -> int:
        width = X[:1].size if isinstance(X, np.ndarray) else 256
        return max(256, WORKING_VALUES // (width + 4 * len(self.intercepts)))

    def _values(self, X: Samples, threads: int) -> Array:
        if not len(self.support):
            return np.zeros((count(X), len(self.intercepts)))
        if self.kernel._precomputed:
            return self._from_block(self.kernel._own_values(X[:, self.support]).real.T)
        if has_weight_vector(self.kernel, self.vectors) and X.dtype == float:
            return X @ self.weight_vectors.T  # type: ignore[no-any-return]
        rows, columns = np.arange(count(X)), np.arange(len(self.support))
        evaluator, vectors = self._encoded
        sides = evaluator.encode(X), rows, vectors
        if len(rows) <= 8:
            return self._from_block(evaluator.block(*sides, columns, threads).T)
        sums = [
            evaluator.product(*sides, columns[span], self.coefficients[:, span], threads)
            for span in self._classes
        ]
        return self._by_pair(np.array(sums)).T

    def _from_block(self, K: Array) -> Array:
        """K has a row for each support vector."""
        return self._by_pair(np.array([self.coefficients[:, s] @ K[s] for s in self._classes])).T

    def _by_pair(self, sums: Array) -> Array:
        """`sums[c]` is the part of class c's support vectors in every row of coefficients."""
        if len(sums) == 1:
            return sums[0]  # type: ignore[no-any-return]
        i, j = class_pairs(len(sums))
        return sums[i, j - 1] + sums[j, i]  # type: ignore[no-any-return]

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
    model: tuple[Expansion, Finish], batch: tuple[int, Samples], threads: int
) -> Array:
    (expansion, finish), (first_row, X) = model, batch
    return expansion.decide(X, finish, threads, first_row)
