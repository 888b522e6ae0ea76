"""A fitted decision function, `f(x) = sum of c_i k(x_i, x) + intercept`, for each output."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.lazy import lazy
from kernreg._base.samples import Array, Samples, count, spans
from kernreg._base.threads import spread
from kernreg._expansion.class_pairs import pairs_of_classes
from kernreg._gram.views import Gram
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._native import core
from kernreg._plugins.cluster import active_client, capacity, distribute

Finish = Callable[[Array], Array]

# Values held at once, which bounds the working memory of a prediction.
WORKING_VALUES = 2**22
CACHED_VALUES = 2**17  # About what the second-level cache holds.
CLUSTER_ROWS, CLUSTER_ENTRIES = 10_000, 10**7


@dataclass(frozen=True, eq=False)
class Expansion:
    """With k classes, `coefficients` has k - 1 rows and its columns are grouped by class.

    Pair i < j uses row j - 1 for class i's vectors and row i for class j's, as in scikit-learn.
    With one row there is one output, whatever the estimator.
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
        """The intercepts for samples as they are given."""
        return self.intercepts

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
            if not core.all_finite(values.T):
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
        sums = self._sums(X, threads)
        sums += self.intercepts[:, None]
        return sums

    def kernel_values(self, X: Samples, threads: int) -> Array:
        """With a row for each support vector, and a column for each sample."""
        if not len(self.support):
            return np.zeros((0, count(X)))
        evaluator, vectors, columns = self._encoded
        samples, rows = evaluator.encode(self._centred(X)), np.arange(count(X))
        return evaluator.transposed_block(samples, rows, vectors, columns, threads)

    def combine(self, terms: Array) -> Array:
        """From a row for each support vector to one for each output, by the coefficients."""
        if len(self.coefficients) == 1:
            return self.coefficients @ terms
        return core.sum_by_pair(self.coefficients, self.class_sizes, terms)

    def _sums(self, X: Samples, threads: int) -> Array:
        """The decision values without their intercepts."""
        if len(self.coefficients) > 1 or count(X) <= 8 or not len(self.support):
            return self.combine(self.kernel_values(X, threads))
        evaluator, vectors, columns = self._encoded
        samples, rows = evaluator.encode(self._centred(X)), np.arange(count(X))
        return evaluator.product(samples, rows, vectors, columns, self.coefficients, threads)

    def _batch_rows(self, X: Samples) -> int:
        width = self._numbers_per_sample(X)
        if len(self.coefficients) == 1:
            return max(64, WORKING_VALUES // (width + 4))
        each = width + len(self.intercepts) + self._terms_per_sample()
        return max(8, min(max(CACHED_VALUES // each, 128), WORKING_VALUES // each))

    def _numbers_per_sample(self, X: Samples) -> int:
        """A guess, unless the samples are dense rows."""
        return int(X.shape[-1]) if isinstance(X, np.ndarray) and X.ndim > 1 else 256

    def _terms_per_sample(self) -> int:
        return len(self.support)

    def _centred(self, X: Samples) -> Samples:
        return X

    @lazy
    def _centred_vectors(self) -> Samples:
        return self._centred(self.vectors)

    @lazy
    def _encoded(self) -> tuple[Evaluator, Any, Array]:
        evaluator = Internals(self.kernel).evaluator(vectors := self._centred_vectors)
        return evaluator, evaluator.encode(vectors), np.arange(len(self.support))


class GivenExpansion(Expansion):
    """A sample is a row of values against all training rows, so no vectors are kept."""

    def kernel_values(self, X: Samples, threads: int) -> Array:
        if not len(self.support):
            return super().kernel_values(X, threads)
        return Internals(self.kernel).own_values(X.take(self.support, axis=1)).real.T

    def _sums(self, X: Samples, threads: int) -> Array:
        return self.combine(self.kernel_values(X, threads))


def _decide_batch(
    model: tuple[Expansion, Finish], batch: tuple[int, Samples], threads: int
) -> Array:
    (expansion, finish), (first_row, X) = model, batch
    return expansion.decide(X, finish, threads, first_row)
