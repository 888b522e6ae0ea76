"""The forms in which kernels receive samples: a float64 array, a CSR matrix or a list.

Only where those would lose something is it another array or a data frame; see `is_table`.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kernreg._base.errors import InputError
from kernreg._native import core

Array: TypeAlias = NDArray[Any]
# What users pass: an array, a data frame, a sparse matrix or any sequence of samples.
SamplesLike: TypeAlias = np.ndarray | sparse.sparray | sparse.spmatrix | Collection[object]
if TYPE_CHECKING:
    Samples: TypeAlias = Any  # A kernel knows which form it gets, and may annotate just that one.
    Sample: TypeAlias = Any
else:
    Samples, Sample = np.ndarray | sparse.csr_array | list, object

EPS = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Domain:
    """The samples that a kernel is meant for, so that checks try it on those alone.

    Parameters
    ----------
    description : str
        For messages, such as "DNA strings".
    sample : callable
        `sample(rng, n)` draws `n` samples with a NumPy generator.
    vectors : bool, default=False
        Whether samples are rows of numbers, all of one length.

    Examples
    --------
    >>> import numpy as np
    >>> import kernreg
    >>> bits = kernreg.Domain("rows of 8 bits", lambda rng, n: rng.integers(0, 2, (n, 8)), True)
    >>> bits.sample(np.random.default_rng(0), 5).shape
    (5, 8)
    """

    description: str
    sample: Callable[[np.random.Generator, int], Samples]
    vectors: bool = False


def _draw_vectors(rng: np.random.Generator, n: int) -> Array:
    return rng.normal(size=(n, rng.integers(1, 9))) * 10 ** rng.uniform(-1, 1)


VECTORS = Domain("rows of numbers", _draw_vectors, vectors=True)


def as_samples(X: Any) -> Samples:
    """Turn a table of numbers into a double-precision array or CSR matrix; all else, a list."""
    if is_sparse(X):
        return canonical_csr(X)
    if hasattr(X, "__array__"):
        X = np.asarray(X)
    require_samples(X)
    table = numeric_table(X)
    if table is not None:
        return np.ascontiguousarray(table, dtype=complex if table.dtype.kind == "c" else float)
    return X.tolist() if isinstance(X, np.ndarray) and X.ndim == 1 else list(X)


def require_samples(X: Any) -> Any:
    if isinstance(X, str | bytes) or not (hasattr(X, "__len__") or hasattr(X, "__array__")):
        raise InputError(f"X must be a sequence of samples, not a single {type(X).__name__}.")
    if getattr(X, "ndim", None) == 0:
        raise InputError("X must be a sequence of samples, not a single value.")
    return X


def is_table(X: Samples) -> bool:
    """Whether these are rows of double-precision numbers, dense or sparse."""
    is_array = isinstance(X, np.ndarray) or sparse.issparse(X)
    return is_array and X.ndim == 2 and X.dtype.char in "dD"


def numeric_table(X: Any) -> Array | None:
    """Return X as a two-dimensional array of numbers in their own dtype, if it is one."""
    if not isinstance(X, np.ndarray) and not all(map(_is_row_type, set(map(type, X)))):
        return None
    try:
        table = np.asarray(X)
        if table.dtype == object and table.ndim == 2:
            table = np.array(table.tolist())
    except (ValueError, TypeError):  # Ragged, or objects that refuse to be arrays.
        return None
    return table if table.ndim == 2 and table.dtype.kind in "biufc" else None


def _is_row_type(cls: type) -> bool:
    """NumPy would read anything with a length as a row, and so a graph as its nodes' numbers."""
    return (issubclass(cls, Sequence) or hasattr(cls, "__array__")) and cls not in (str, bytes)


def canonical_csr(X: Any) -> Any:
    """Return X as CSR in double precision, with sorted indices and no repeats."""
    X = X.tocsr().astype(complex if X.dtype.kind == "c" else float, copy=False)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def is_sparse(X: Samples) -> bool:
    """As SciPy's test, which is slow enough to count in the prediction of one row."""
    return type(X) is not np.ndarray and bool(sparse.issparse(X))


def count(X: Samples) -> int:
    return int(X.shape[0]) if is_sparse(X) else len(X)


def take(X: Samples, rows: Array) -> Samples:
    """Return a copy of the given rows."""
    if type(X) is np.ndarray and X.flags.c_contiguous:
        return X.take(rows, axis=0)  # Quicker than indexing.
    if isinstance(X, list | tuple):
        return [X[row] for row in rows.tolist()]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def densified(X: Samples) -> Samples:
    return X.toarray() if is_sparse(X) else X


def moved(X: Samples, origin: Array) -> Samples:
    """`X - origin`. A sparse matrix stays one, and fills only the columns that move."""
    if not is_sparse(X):
        return X - origin
    return X - sparse.csr_array(np.ones((count(X), 1))) @ sparse.csr_array(origin[None])


def is_complex(X: Samples) -> bool:
    return hasattr(X, "dtype") and X.dtype.kind == "c"


def spans(total: int, step: int) -> Iterator[slice]:
    """Cut `range(total)` into slices of `step`."""
    step = max(step, 1)
    return (slice(start, min(start + step, total)) for start in range(0, total, step))


def precision(values: Any) -> float:
    """The rounding unit of the dtype that the values came in."""
    inexact = values.dtype.kind in "fc"
    return max(float(np.finfo(values.dtype if inexact else float).eps), float(np.finfo(float).eps))


def moments(X: Samples, weights: Array | None) -> tuple[Array, Array]:
    """Weighted mean and variance of each column. Dense NaNs are left out."""
    n, width = X.shape
    share = np.full(n, 1 / n) if weights is None else np.divide(weights, np.add.reduce(weights))
    if is_sparse(X):
        mean = share @ X
        row_share = np.repeat(share, np.diff(X.indptr))
        stored = np.bincount(X.indices, row_share * np.abs(X.data - mean[X.indices]) ** 2, width)
        has_zeros = np.bincount(X.indices, minlength=width) < n
        zeros = has_zeros * np.maximum(1 - np.bincount(X.indices, row_share, width), 0)
        return mean, stored + zeros * np.abs(mean) ** 2
    mean, variance = core.moments(X.real, share)
    if is_complex(X):
        imaginary = core.moments(X.imag, share)
        mean, variance = mean + 1j * imaginary[0], variance + imaginary[1]
    for column in np.isnan(mean).nonzero()[0].tolist():
        present = ~np.isnan(X[:, column]) & (share > 0)
        values, shares = X[present, column], share[present] / share[present].sum()
        mean[column] = shares @ values
        variance[column] = shares @ np.abs(values - mean[column]) ** 2
    return mean, variance


def with_real_columns(X: Samples) -> Samples:
    """A table's real parts, and beside them its imaginary ones if it has any."""
    return (sparse.hstack if is_sparse(X) else np.hstack)([X.real, X.imag]) if is_complex(X) else X


def first_copies(X: Samples, threads: int = 1) -> Array:
    """For each row of a table, the first that equals it. Unequal rows are never matched."""
    X = with_real_columns(X)
    if not is_sparse(X):
        return core.first_copies(core.Table(X), threads)
    X = canonical_csr(X)
    if not X.data.all():  # A stored 0 would tell equal rows apart.
        X = X.copy()
        X.eliminate_zeros()
    return core.first_copies(core.Table(X.data, X.indices, X.indptr, X.shape[1]), threads)
