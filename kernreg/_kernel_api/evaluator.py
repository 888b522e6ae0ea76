"""Evaluates a kernel's real part on chosen rows of encoded data, in bounded tiles."""

import math
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from kernreg._base.errors import KernelError, KernregError
from kernreg._base.samples import Array, Samples, count, densified, is_table, spans, take
from kernreg._base.threads import checkpoint, spread

TILE_ENTRIES = 2**16  # Stays in the second-level cache.
TILE_COLUMNS = 512
DENSE_NUMBERS = 2**22  # Of sparse samples, made dense for one call.
_CONTRACT = (
    "A kernel takes two collections of samples, X and Z, and returns the len(X) x len(Z) matrix. "
    "Wrap a function of two single samples in kernreg.Pairwise."
)


class Evaluator:
    """The general route, through the kernel's `prepare` and `gram`.

    Values are not checked for NaN here; callers check the much smaller results.
    """

    dtype: Any = np.float64
    cost = 10.0  # Rough nanoseconds for an entry. Decides on caching and on threads.

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def fast(self) -> "Evaluator":
        """A quicker, less precise evaluator of the same encoded data, if there is one."""
        return self

    def encode(self, X: Samples) -> Any:
        kernel = self.kernel
        try:
            encoded = kernel.prepare(X if kernel.accepts_sparse or _plain(kernel) else densified(X))
        except KernregError:
            raise
        except Exception as error:
            raise KernelError(f"{kernel!r} could not prepare the data: {error!r}") from error
        if not hasattr(encoded, "__len__") or count(encoded) != count(X):
            raise KernelError(f"prepare() of {kernel!r} must return one item for each sample.")
        return encoded

    def own_values(self, A: Any, B: Any) -> Array:
        """What `gram` returns, real or complex and in its own dtype, with the shape checked."""
        kernel, shape = self.kernel, (count(A), count(B))
        if kernel._precomputed:  # Its result has the shape of A, whatever B is.
            return np.asarray(kernel.gram(A, A))
        is_sparse = sparse.issparse(A) or sparse.issparse(B)
        if is_sparse and not kernel.accepts_sparse and _plain(kernel):
            return self._on_dense_parts(A, B)
        try:
            values: Array = np.asarray(densified(kernel.gram(A, B)))
        except (KernregError, MemoryError):
            raise
        except Exception as error:
            raise KernelError(
                f"{kernel!r} failed on {shape[0]} x {shape[1]} samples: {error!r}. {_CONTRACT}"
            ) from error
        if values.shape != shape or values.dtype.kind not in "biufc":
            raise KernelError(
                f"{kernel!r} returned {values.dtype} values of shape {values.shape} for "
                f"{shape[0]} x {shape[1]} samples. {_CONTRACT}"
            )
        return values

    def _on_dense_parts(self, A: Any, B: Any) -> Array:
        """Halve the block until its samples are small enough to make dense."""
        checkpoint()
        if (
            self.kernel._ignores_zero_columns
            and is_table(A)
            and is_table(B)
            and A.shape[1] == B.shape[1]
        ):
            A, B = _on_used_columns(sparse.csr_array(A), sparse.csr_array(B))
        left, right = (
            math.prod(X.shape) * (count(X) > 1) if sparse.issparse(X) else 0 for X in (A, B)
        )
        if left + right <= DENSE_NUMBERS:
            return self.own_values(densified(A), densified(B))
        if left >= right:
            return np.vstack([self.own_values(part, B) for part in _halves(A)])
        return np.hstack([self.own_values(A, part) for part in _halves(B)])

    def block(self, A: Any, rows: Array, B: Any, columns: Array, threads: int = 1) -> Array:
        out = np.empty((len(rows), len(columns)))
        for part in spans(len(columns), 8 * TILE_COLUMNS):
            right = take(B, columns[part])

            def fill(span: slice, part: slice = part, right: Any = right) -> None:
                out[span, part] = self.own_values(take(A, rows[span]), right).real

            spread(fill, spans(len(rows), max(32, TILE_ENTRIES // count(right))), threads)
        return out

    def transposed_block(self, A: Any, rows: Array, B: Any, columns: Array, threads: int) -> Array:
        return self.block(A, rows, B, columns, threads).T

    def product(
        self, A: Any, rows: Array, B: Any, columns: Array, weights: Array, threads: int = 1
    ) -> Array:
        """`weights @ K[rows, columns].T`, for weights with one row for each output."""
        out = np.zeros((len(weights), len(rows)))
        parts = [(part, take(B, columns[part])) for part in spans(len(columns), TILE_COLUMNS)]

        def add(span: slice) -> None:
            left = take(A, rows[span])
            for part, right in parts:
                out[:, span] += weights[:, part] @ self.own_values(left, right).real.T

        step = TILE_ENTRIES // min(max(len(columns), 16), TILE_COLUMNS)
        spread(add, spans(len(rows), step), threads)
        return out


def _halves(X: Any) -> tuple[Any, Any]:
    return X[: count(X) // 2], X[count(X) // 2 :]


def _on_used_columns(A: Any, B: Any) -> list[Any]:
    used = np.unique(np.concatenate([[0], A.indices, B.indices]))
    return [
        sparse.csr_array(
            (X.data, np.searchsorted(used, X.indices), X.indptr), (count(X), len(used))
        )
        for X in (A, B)
    ]


def _plain(kernel: Any) -> bool:
    """Whether `gram` gets the samples themselves, so that sparse ones can wait to be densified."""
    return hasattr(type(kernel).prepare, "is_identity")


def require_finite(values: Array, kernel: Any, rows: Array | None = None) -> Array:
    """Raise unless all values are finite. The first axis runs over `rows` of the data."""
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < finite.size:
        position = int(np.argmin(finite.reshape(len(values), -1).all(axis=1)))
        refuse_row(kernel, position if rows is None else int(rows[position]))
    return values


def refuse_row(kernel: Any, row: int) -> NoReturn:
    raise KernelError(
        f"{kernel!r} gave NaN or infinity for row {row}. Check that row; if the values overflow, "
        "scale the data or lower the kernel's parameters."
    )
