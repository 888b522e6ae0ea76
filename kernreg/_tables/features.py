"""Which features of a LIBSVM set are inputs, and whether it is a kernel matrix instead."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables.containers import SparseSet
from kernreg._tables.read_options import Selection
from kernreg._tables.row_numbers import note_doubts, numbering

_COMPARED_ROWS = 50


def find_features(data: SparseSet, words: Iterable[str], flag: str) -> set[int]:
    """Return the columns of the features that `words` give by index, such as "1,4-9"."""
    first = int(not data.zero_based)
    last, found = data.X.shape[1] - 1 + first, set[int]()
    for part in (part for word in words for part in word.split(",")):
        ends = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part)
        if not ends or not first <= int(ends[1]) <= int(ends[2] or ends[1]) <= last:
            raise InputError(
                f"{data.source} is LIBSVM text, whose features have no names. Give {flag} an "
                f"index from {first} to {last}, not {part!r}."
            )
        found.update(range(int(ends[1]) - first, int(ends[2] or ends[1]) - first + 1))
    return found


def unused_features(data: SparseSet, X: Any, selection: Selection, notes: list[str]) -> set[int]:
    """Return the columns of `X` that the user has left out, and those that number the rows."""
    (n_rows, width), first = X.shape, int(not data.zero_based)
    unused = find_features(data, selection.drop, "--drop")
    chosen = find_features(data, selection.include, "--include")
    if selection.columns:
        chosen |= find_features(data, selection.columns, "--columns")
        return unused | (set(range(width)) - chosen)
    # A row number has few zeros: one, or one for each time that it starts again.
    full = np.flatnonzero(2 * np.bincount(X.indices, minlength=width) > n_rows)
    columns, doubts = X[:, full].tocsc(), []
    for at, column in enumerate(full.tolist()):
        if column in unused or column in chosen:
            continue
        verdict = numbering(columns[:, [at]].toarray().ravel())
        if verdict == "surely" and width > 1:
            unused.add(column)
            notes.append(
                f"Left out the feature {column + first}: it looks like a row number. "
                f"--include {column + first} keeps it."
            )
        elif verdict != "no":
            doubts.append(column + first)
    note_doubts(doubts, "the feature", notes)
    return unused


def serial_numbers(X: Any) -> NDArray[np.intp] | None:
    """Return column 0, if it says for each row of a kernel matrix which column is its own."""
    serials = X[:, [0]].toarray().ravel()
    if not np.isin(serials, np.arange(1, X.shape[1])).all():
        return None
    return serials.astype(np.intp) if len(set(serials)) == len(serials) else None


def require_whole_rows(data: SparseSet, width: int, excused: Any = False) -> None:
    """Refuse a row of a kernel matrix that stops early: its missing values would count as 0."""
    short = (data.X[:, width - 1 : width].getnnz(axis=1) == 0) & ~np.asarray(excused)
    if short.any():
        raise InputError(
            f"{data.source}, line {data.labels.lines[short.argmax()]}: the model needs kernel "
            f"values against all {width - 1:,} rows of training. Write them all, zeros too."
        )


def is_kernel_matrix(data: SparseSet) -> bool:
    """Say whether this is what `svm-train -t 4` takes: rows 0:1 to 0:n, each with n values."""
    serials = serial_numbers(data.X) if data.zero_based else None
    if serials is None or len(serials) < 3:
        return False
    corner = data.X[:_COMPARED_ROWS][:, serials[:_COMPARED_ROWS]].toarray()
    symmetric = corner.diagonal().any() and np.allclose(corner, corner.T, 1e-3)
    return bool(len(serials) == data.X.shape[1] - 1 or symmetric)
