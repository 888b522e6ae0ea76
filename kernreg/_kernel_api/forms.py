"""The form in which a kernel receives samples.

Training settles it. Later batches take the form of the samples that the model keeps, so a
sample never looks different for the company that it comes in.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError, KernregError, suggest
from kernreg._base.samples import (
    Array,
    Samples,
    as_samples,
    count,
    densified,
    is_table,
    require_samples,
    take,
)

EXACT_INTEGERS = 2**53  # Up to here, float64 holds every integer.


def settled(kernel: Any, X: Any) -> Samples:
    """As `as_samples`, unless that would round integers that the kernel can take as they are."""
    usual = as_samples(X)
    if not is_table(usual) or not _may_be_rounded(X, usual) or kernel._takes_vectors:
        return usual
    given = X.tocsr() if sparse.issparse(X) else np.asarray(X)
    if given.dtype.kind in "iu":
        return given if kernel._by_column or _takes_integers(kernel, given) else usual
    if not any(isinstance(cell, Integral) for cell in _cells(X)[abs(usual) >= EXACT_INTEGERS]):
        return usual
    rows = listed(X)  # No array holds both these integers and the other numbers.
    return rows if kernel._by_column or _trial(kernel, rows) is not None else usual


def for_function(kernel: Any, X: Any, given: Callable[[Any], Samples]) -> Samples:
    """The usual form, unless the function fails on that and works on the one `given`."""
    usual = settled(kernel, X)
    unchanged = usual is X or (isinstance(usual, list) and isinstance(X, list))
    if unchanged or _trial(kernel, usual) is not None:
        return usual
    return other if _trial(kernel, other := given(X)) is not None else usual


def as_given(X: Any) -> Samples:
    if sparse.issparse(X):
        return X.tocsr()
    if _is_frame(X) or hasattr(X, "iloc"):
        return X
    return np.asarray(X) if hasattr(X, "__array__") else list(X)


def _may_be_rounded(X: Any, table: Samples) -> bool:
    if getattr(getattr(X, "dtype", None), "kind", "O") in "bfc":
        return False
    return bool(table.size and (abs(table) >= EXACT_INTEGERS).sum())


def _takes_integers(kernel: Any, integers: Samples) -> bool:
    """Not if its arithmetic wraps around, as it does where it squares timestamps."""
    extremes = [int(np.argmax(densified(side(axis=1)))) for side in (integers.max, (-integers).max)]
    with np.errstate(invalid="ignore"):
        floats = take(integers, np.array([0, *extremes])).astype(float)
        expected, found = _trial(kernel, floats), _trial(kernel, floats.astype(integers.dtype))
    if expected is None or found is None:
        return expected is None
    return bool(np.allclose(found, expected, equal_nan=True))


def _trial(kernel: Any, X: Samples) -> Array | None:
    """A few of the kernel's values, or None if it fails on samples in this form."""
    some = take(X, np.arange(min(count(X), 3)))
    with suppress(KernregError), np.errstate(all="ignore"):
        fitted = kernel._fitted(some) if kernel._learns else kernel
        return fitted._own_values(some, take(some, np.arange(min(count(X), 2))))  # type: ignore[no-any-return]
    return None


def listed(X: Any) -> list[Any]:
    """The samples one by one, as they were given."""
    X = densified(require_samples(X))
    if not hasattr(X, "__array__"):
        return list(X)
    array = _cells(X) if len(set(getattr(X, "dtypes", ()) if _is_frame(X) else ())) > 1 else X
    array = np.asarray(array)
    return list(array.tolist() if array.ndim == 1 else array)


def _cells(X: Any) -> Array:
    # NumPy would first round a data frame's columns to their common type.
    return np.asarray(X.astype(object) if hasattr(X, "iloc") else X, dtype=object)


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def records(X: Any, needed: Sequence[str], alone: bool) -> list[Mapping[str, Any]]:
    """Each row as a dict, which holds the `needed` columns.

    Unless the kernel reads those `alone`, all dicts have all columns, in one order.
    """
    if _is_frame(X):
        names = list(X.columns)
    elif _are_dicts(X):
        return list(X) if alone else _with_keys(X, list(dict.fromkeys(chain.from_iterable(X))))
    else:
        raise InputError(
            f"The columns {list(needed)} are chosen by name, and these samples have no names. "
            "Pass a data frame, or give on_columns positions. Before an estimator that drops "
            "the names, put kernreg.KernelMatrix."
        )
    for name in needed:
        if names.count(name) > 1:
            raise InputError(f"Several columns are named {name!r}. Rename all but one.")
        if name not in names:
            raise InputError(f"X has no column {name!r}. {suggest(name, map(str, names))}")
    names = list(needed) if alone else names
    columns = [[math.nan if is_missing(c) else c for c in X[name].to_list()] for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _are_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X)


def _with_keys(rows: Sequence[Mapping[str, Any]], names: list[str]) -> list[Mapping[str, Any]]:
    try:
        return [{name: row[name] for name in names} for row in rows]
    except KeyError as error:
        raise InputError(
            f"A row of X has no column {error.args[0]!r}. A part of this kernel reads whole rows "
            "or positions, so every row needs all the columns."
        ) from error


def is_missing(cell: Any) -> bool:
    """None, NaN, or one of pandas' markers."""
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA is neither equal nor unequal.
        return True
    except ValueError:  # An array.
        return False


def require_complete(kernel: Any, X: Samples, columns: Sequence[object] | None = None) -> None:
    """Refuse NaN and infinity in a table, for one part of a kernel."""
    if kernel.accepts_missing or not is_table(X):
        return
    if np.isfinite(X.data if sparse.issparse(X) else X).all():
        return
    rows, places, values = sparse.find(X)
    first = np.argmin(np.isfinite(values))
    column = int(places[first]) if columns is None else columns[places[first]]
    raise InputError(
        f"X holds {'NaN' if np.isnan(values[first]) else 'infinity'} in row {rows[first]} of the "
        f"column {column!r}, which {kernel!r} does not accept. Fill it in, as SimpleImputer "
        "does, or leave the row out."
    )


def conformed(kernel: Any, X: Any, like: Samples) -> Samples:
    """X in the form of the samples `like`, which the kernel has settled."""
    if kernel._column_names:
        if not like or kernel._reads_names_alone:
            return kernel._settle(X)
        # Parts that go by position need the columns in the order of training.
        names = list(like[0])
        return _with_keys(X, names) if _are_dicts(X) else records(X, names, alone=True)
    if isinstance(like, list):
        return listed(X)
    if is_table(like):
        samples = kernel._settle(X) if kernel._by_column else as_samples(X)
        if is_table(samples) or kernel._by_column:
            return samples
        return [as_samples([row])[0] for row in samples]  # Series of several lengths.
    if not isinstance(like, np.ndarray):
        return _like_other(require_samples(X), like)
    X = densified(require_samples(X))
    with suppress(ValueError, TypeError, OverflowError), np.errstate(invalid="ignore"):
        cast = np.asarray(X, like.dtype)
        return cast if np.array_equal(cast, X) else np.asarray(X)
    return listed(X)


def _like_other(X: Any, like: Samples) -> Samples:
    """`like` is a data frame, a series, or a sparse matrix that is not of floats."""
    if sparse.issparse(like):
        return type(like)(X)
    if hasattr(like, "iloc") and not hasattr(X, "iloc"):
        return type(like)(X, columns=like.columns) if _is_frame(like) else type(like)(X)
    return X


def alike(kernel: Any, X: Any, Z: Any) -> tuple[Samples, Samples]:
    """Two collections in one form: a table only if both are tables."""
    A = kernel._settle(X)
    if Z is None or Z is X or kernel._precomputed:
        return A, A
    if kernel._column_names:
        return A, conformed(kernel, Z, A)
    if _is_frame(X) and _is_frame(Z):
        Z = _in_order(Z, list(X.columns))
    B = kernel._settle(Z)
    if kernel._takes_vectors or (is_table(A) and is_table(B)):
        return A, B
    if is_table(A) or (isinstance(B, list) and not isinstance(A, list)):
        return conformed(kernel, X, B), B
    return A, conformed(kernel, Z, A)


def _in_order(frame: Any, names: list[Any]) -> Any:
    """A frame that has these very columns, in this order. Any other frame stays as it is."""
    own = list(frame.columns)
    permuted = own != names and set(own) == set(names) and len(set(own)) == len(own) == len(names)
    return frame[names] if permuted else frame


def detached(kernel: Any, X: Samples) -> Samples:
    """Copies of listed samples, which later changes to the caller's do not reach.

    Samples that cannot be copied, or that the kernel knows by identity, stay as they are.
    """
    if not isinstance(X, list) or not X:
        return X
    with suppress(Exception):
        copies = copy.deepcopy(X)
        if kernel._has_plain_form or _equal(X[0], copies[0]):
            return copies
        if np.array_equal(kernel._own_values(copies[:1], X[:1]), kernel._own_values(X[:1])):
            return copies
    return X


def _equal(sample: Any, other: Any) -> bool:
    with suppress(ValueError):  # It holds arrays.
        return isinstance(sample, np.ndarray) or sparse.issparse(sample) or bool(sample == other)
    return False
