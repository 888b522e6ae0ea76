"""A fitted decision function: coefficients on support vectors, in scikit-learn's layout."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, count, densified, moved, spans
from kernreg._base.threads import spread
from kernreg._gram.views import Gram
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.kernel import Kernel
from kernreg._mercer.source import has_weight_vector
from kernreg._plugins.cluster import active_client, capacity, distribute
from kernreg._svm.formulations import pairs_of_classes
from kernreg._svm.pair_loops import add_by_pair

Finish = Callable[[Array], Array]

# Values held at once, which bounds the working memory of a prediction.
WORKING_VALUES = 2**22
CACHED_VALUES = 2**17  # About what the second-level cache holds.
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
    # A linear model subtracts this from all samples, as an offset would take their digits.
    # `intercepts` are its values there.
    origin: Array | None = None
    any_width: bool = False  # A LIBSVM file does not say how many columns there are.
    zero_based: bool = False  # Whether that file calls the first column 0.

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def weight_vectors(self) -> Any:
        """For the linear kernel, a row for each output; sparse if the support vectors are."""
        if self._has_dense_features:
            return self.combine(self._centred_vectors)
        labels = np.repeat(np.arange(len(self.class_sizes)), self.class_sizes)
        rows, columns = self.coefficients.nonzero()
        several = len(self.coefficients) > 1
        outputs = (
            pairs_of_classes(len(self.class_sizes))[labels[columns], rows] if several else rows
        )
        entries = self.coefficients[rows, columns], (outputs, columns)
        by_output = sparse.csr_array(entries, (len(self.intercepts), len(self.support)))
        return by_output @ self._centred_vectors

    def intercepts_at_zero(self) -> Array:
        """From the very weights that `coef_` shows, so that their rounding cancels."""
        if self.origin is None:
            return self.intercepts
        if self._weights is not None:
            return self.intercepts - self._weights @ self.origin  # type: ignore[no-any-return]
        if not self._has_dense_features:
            return self.intercepts - self.weight_vectors() @ self.origin  # type: ignore[no-any-return]
        centred = self._centred_vectors
        parts = spans(len(self.origin), WORKING_VALUES // len(self.intercepts))
        return self.intercepts - sum(self.combine(centred[:, s]) @ self.origin[s] for s in parts)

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
        n, step = count(X), self._batch_rows(X)

        def batch(span: slice) -> Array:
            values = self.values(X[span] if step < n else X, threads).T
            if not np.isfinite(values).all():
                require_finite(values, self.kernel, first_row + np.arange(span.start, span.stop))
            return finish(values)

        if n <= step:
            return batch(slice(0, n))
        # One output's batches are large, and their products use the threads themselves.
        side_by_side = len(self.coefficients) > 1
        parts = list(spans(n, step))
        return np.concatenate(
            spread(batch, parts, threads) if side_by_side else [*map(batch, parts)]
        )

    def decide_from(self, known: Gram, support: Array, columns: Array, finish: Finish) -> Array:
        """As `decide`, for samples whose kernel values are `known[support, columns]`."""
        if len(self.coefficients) == 1:
            values = known.product(columns, support, self.coefficients[0])
            return finish(values[:, None] + self.intercepts)
        parts = spans(len(columns), WORKING_VALUES // (len(support) + 4 * len(self.intercepts)))
        blocks = (self.combine(known.block(support, columns[part])) for part in parts)
        return np.concatenate([finish(values.T + self.intercepts) for values in blocks])

    @np.errstate(over="ignore", invalid="ignore")  # The caller sees it in the result.
    def values(self, X: Samples, threads: int) -> Array:
        """The decision values of one batch, with a row for each output."""
        if self.kernel._is_inner_product and self._weights is not None and X.dtype == float:
            X = self._centred(X)
            sums = densified(X @ self._weights.T).T if sparse.issparse(X) else self._weights @ X.T
        elif len(self.coefficients) > 1 or count(X) <= 8 or not self._evaluates:
            sums = self.combine(self.kernel_values(X, threads))
        else:
            evaluator, vectors, columns = self._encoded
            samples, rows = evaluator.encode(self._centred(X)), np.arange(count(X))
            sums = evaluator.product(samples, rows, vectors, columns, self.coefficients, threads)
        sums += self.intercepts[:, None]
        return sums  # type: ignore[no-any-return]

    def kernel_values(self, X: Samples, threads: int) -> Array:
        """With a row for each support vector, and a column for each sample."""
        if not len(self.support):
            return np.zeros((0, count(X)))
        if self.kernel._precomputed:
            return self.kernel._own_values(X.take(self.support, axis=1)).real.T
        if self._has_dense_features and X.dtype == float:
            return self._centred_vectors @ self._centred(X).T  # type: ignore[no-any-return]
        evaluator, vectors, columns = self._encoded
        samples, rows = evaluator.encode(self._centred(X)), np.arange(count(X))
        return evaluator.block(samples, rows, vectors, columns, threads).T

    def combine(self, terms: Array) -> Array:
        """From a row for each support vector to one for each output, by the coefficients."""
        if len(self.coefficients) == 1:
            return self.coefficients @ terms
        out = np.zeros((len(self.intercepts), terms.shape[1]))
        add_by_pair(self.coefficients, self.class_sizes, np.ascontiguousarray(terms, float), out)
        return out

    @property
    def _has_dense_features(self) -> bool:
        return has_weight_vector(self.kernel, self.vectors) and not sparse.issparse(self.vectors)

    @property
    def _evaluates(self) -> bool:
        return len(self.support) > 0 and not self.kernel._precomputed

    def _batch_rows(self, X: Samples) -> int:
        is_dense = isinstance(X, np.ndarray) or (
            self.origin is not None and self._has_dense_features
        )
        width = X.shape[-1] if is_dense and X.ndim > 1 else 256
        if len(self.coefficients) == 1:
            return max(64, WORKING_VALUES // (width + 4))
        each = width + len(self.intercepts) + (len(self.support) if self._weights is None else 0)
        return max(8, min(max(CACHED_VALUES // each, 128), WORKING_VALUES // each))

    def _centred(self, X: Samples) -> Samples:
        if self.origin is None:
            return X
        return moved(densified(X) if self._has_dense_features else X, self.origin)

    @lazy
    def _centred_vectors(self) -> Samples:
        return self._centred(self.vectors)

    @lazy
    def _weights(self) -> Any:
        """The weight vectors, if they are fewer than the support vectors that they stand for."""
        if len(self.intercepts) > len(self.support) or not has_weight_vector(
            self.kernel, self.vectors
        ):
            return None
        weights = self.weight_vectors()
        return weights.tocsc() if sparse.issparse(weights) else weights

    @lazy
    def _encoded(self) -> tuple[Evaluator, Any, Array]:
        evaluator = self.kernel._evaluator(vectors := self._centred_vectors)
        return evaluator, evaluator.encode(vectors), np.arange(len(self.support))


def _decide_batch(
    model: tuple[Expansion, Finish], batch: tuple[int, Samples], threads: int
) -> Array:
    (expansion, finish), (first_row, X) = model, batch
    return expansion.decide(X, finish, threads, first_row)
