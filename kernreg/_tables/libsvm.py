"""LIBSVM text. scikit-learn parses the features; labels and line numbers are kept here."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.wording import count, quote

_START_OF_ROW = re.compile(r"\s*(?:\S+\s+)?(?:qid|\d+):[^\s,;:|]+(?:\s+\d+:|\s*#|\s*$)")
# Several labels, which are refused by name. A table's row may end in a time such as 12:30.
_LABELS = re.compile(r"^\s*[\w+-]+(?:, ?[\w+-]+)+(?=\s+\d+:\S+\s+\d+:)|^\d+(?:,\d+)+(?= \d+:)")
_CLOCK_TIME = re.compile(r"\s0\d:\d\d\s*$")


def looks_like_libsvm(sample: list[str]) -> bool:
    """Say whether the first lines of a file are mostly `label index:value ...`."""
    rows = [line for line in sample if len(line.partition("#")[0].split()) > 1 or ":" in line]
    rows = [_LABELS.sub("0", line) for line in rows if not line.lstrip().startswith("#")]
    matches = [line for line in rows if _START_OF_ROW.match(line) and not _CLOCK_TIME.search(line)]
    is_table = sum(bool(re.search("[,;|]", line.partition("#")[0])) for line in matches)
    return 2 * (len(matches) - is_table) > len(rows)


def libsvm_batches(
    source: str, lines: Iterator[str], notes: list[str], max_rows: int = limits.BATCH_ROWS
) -> Iterator[SparseSet]:
    """Yield the rows, with each feature in the column that its index names."""
    rows: list[tuple[int, str, str]] = []
    size, total, has_qid = 0, 0, False
    for number, line in enumerate(lines, start=1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        label = "" if ":" in words[0] else words.pop(0)
        if "," in label or ";" in label:
            raise InputError(
                f"{source}, line {number}: {quote(label)} is not one label. A LIBSVM row must "
                "have a single label; if this file is a table, pass --format csv."
            )
        if words and words[0].startswith("qid:"):
            del words[0]
            if not has_qid:
                notes.append("Ignored the qid fields: rows are not grouped by query.")
            has_qid = True
        if words and words[0] == "0:?":  # A new row of a kernel matrix has no serial number.
            del words[0]
        rows.append((number, label, " ".join(words)))
        size, total = size + len(line), total + 1
        if len(rows) >= max_rows or size > limits.BATCH_CHARACTERS:
            yield _parse(source, rows)
            rows, size = [], 0
    if rows:
        yield _parse(source, rows)
    if not total:
        raise InputError(f"{source} has no rows. Export it again.")


def join_sparse(
    batches: Iterator[SparseSet], zero_based: bool | None, notes: list[str]
) -> SparseSet:
    """Return the whole set, for training, with the first feature in column 0."""
    parts = list(batches)
    if zero_based is None:
        zero_based = any((part.X.indices == 0).any() for part in parts)
        if zero_based:
            notes.append("Index 0 occurs, so the features are numbered from 0.")
    width = max(part.X.shape[1] for part in parts) - (not zero_based)
    if not any(part.X.nnz for part in parts):
        raise InputError(
            f"{parts[0].source} has no index:value pairs. If it is a table, pass --format csv."
        )
    X = sparse.vstack([align(part, zero_based, width)[0] for part in parts], format="csr")
    labels = [label for part in parts for label in part.labels.columns[0]]
    lines = [line for part in parts for line in part.labels.lines]
    table = replace(parts[0].labels, columns=[labels], lines=lines)
    return SparseSet(table.source, X, table, zero_based, notes)


def align(batch: SparseSet, zero_based: bool, width: int) -> tuple[Any, int]:
    """Return a batch's matrix at this index base and width, and how many values lay beyond."""
    X = batch.X
    if not zero_based and (zeros := np.flatnonzero(X.indices == 0)).size:
        row = int(np.searchsorted(X.indptr, zeros[0], side="right")) - 1
        raise InputError(
            f"{batch.source}, line {batch.labels.lines[row]}: index 0, but features are numbered "
            "from 1. If this file numbers them from 0, pass --zero-based (to training too, if "
            "its file does the same)."
        )
    indices = (X.indices - int(not zero_based)).astype(np.int32)
    shape = (X.shape[0], max(width, X.shape[1]))
    shifted = sparse.csr_matrix((X.data, indices, X.indptr.astype(np.int32)), shape=shape)
    return shifted[:, :width], int(np.count_nonzero(X.data[indices >= width]))


def _parse(source: str, rows: list[tuple[int, str, str]]) -> SparseSet:
    X = _load([features for _, _, features in rows])
    if X is None:
        broken = rows
        while len(broken) > 1:  # halving keeps the search linear in the size of the batch
            head, tail = broken[: len(broken) // 2], broken[len(broken) // 2 :]
            broken = head if _load([features for _, _, features in head]) is None else tail
        line, _, features = broken[0]
        raise InputError(f"{source}, line {line}: {_fault(features)}")
    lines, labels, _ = zip(*rows, strict=True)
    table = Table(source, ["label"], [labels], lines, has_header=True, is_libsvm=True)
    return SparseSet(source, X, table, zero_based=True)


def _load(rows: list[str]) -> Any:
    """Return the rows as a matrix, or `None` if one of them is unusable."""
    text = "".join(f"0 {features}\n" for features in rows).encode(errors="replace")
    try:
        X, _ = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except (ValueError, OverflowError):
        return None
    in_range = X.shape[1] <= limits.FEATURE_INDEX + 1 and (abs(X.data) <= limits.MAGNITUDE).all()
    return X if in_range else None


def _fault(features: str) -> str:
    previous = -1
    for pair in features.split():
        try:
            index_text, value_text = pair.split(":")
            index, value = int(index_text), float(value_text)
        except ValueError:
            return (
                f"{quote(pair)} is not index:value, as in 3:0.5. Correct it; "
                "if this file is a table, pass --format csv."
            )
        if not 0 <= index <= limits.FEATURE_INDEX:
            return (
                f"the index in {quote(pair)} is not between 0 and {limits.FEATURE_INDEX:,}. "
                "Renumber the features."
            )
        if index <= previous:
            return f"index {index} follows {previous}. List each index once, in rising order."
        if not abs(value) <= limits.MAGNITUDE:
            return (
                f"the value in {quote(pair)} is not finite, or beyond {limits.MAGNITUDE:g}. "
                "Correct it, or leave the pair out to mean 0."
            )
        previous = index
    return f"cannot read its {count(len(features.split()), 'pair')}. Write them in plain ASCII."
