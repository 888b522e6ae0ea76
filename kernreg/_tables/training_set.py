"""From data that has been read to the inputs, target and first step of a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.cells import category_column, choose_decimal, locate, require_saved
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.features import (
    find_features,
    is_kernel_matrix,
    serial_numbers,
    unused_features,
)
from kernreg._tables.frames import input_frame
from kernreg._tables.names import ColumnFinder
from kernreg._tables.read_options import Selection
from kernreg._tables.roles import check_categories, choose_roles, note_spellings
from kernreg._tables.schema import Schema, Task
from kernreg._tables.step import Preparation
from kernreg._tables.targets import (
    is_known,
    label_table,
    merge_spellings,
    note_measurements,
    read_target,
)
from kernreg._tables.task import target_column
from kernreg._tables.wording import count, listing, on_lines, quote

_Parts = tuple[Any, NDArray[Any] | None, NDArray[Any] | None, Schema]  # X, y, groups, schema
_MATRIX_FORMAT = (
    "--kernel precomputed takes LIBSVM text in which row i is `label 0:i 1:K(i,1) ... n:K(i,n)`. "
    "Write the matrix so, or name another kernel."
)


@dataclass
class TrainingSet:
    """Ready for `Pipeline([("prepare", step), ("model", ...)]).fit(X, y)`."""

    X: Any  # a data frame, or a CSR matrix for LIBSVM data
    y: NDArray[Any] | None  # text labels, floats for regression, None for outliers
    step: Preparation  # unfitted
    notes: list[str]  # the reader's notes come first
    groups: NDArray[Any] | None = None  # equal for rows that must stay in one fold


def prepare(
    data: Table | SparseSet, selection: Selection | None = None, task: Task = "classification"
) -> TrainingSet:
    """Choose the target and the inputs. For "outliers", a target is only kept out of the inputs."""
    selection = selection or Selection()
    notes = list(data.notes)
    if isinstance(data, SparseSet):
        X, y, groups, schema = _from_sparse(data, selection, task, notes)
    elif selection.precomputed:
        raise InputError(f"{data.source} is a table. {_MATRIX_FORMAT}")
    else:
        X, y, groups, schema = _from_table(data, selection, task, notes)
    if y is not None and task == "classification":
        schema = replace(schema, labels=tuple(np.unique(y).tolist()))
        note_spellings("The target", schema.labels, notes)
        note_measurements(schema.labels, len(y), notes)
    return TrainingSet(X, y, Preparation(schema, selection.scale), notes, groups)


def _from_sparse(data: SparseSet, selection: Selection, task: Task, notes: list[str]) -> _Parts:
    if selection.categorical or selection.text:
        raise InputError(
            f"{data.source} is LIBSVM text, which holds only numbers. "
            "Leave out --categorical and --text."
        )
    if selection.precomputed is None and is_kernel_matrix(data):
        raise InputError(
            f"{data.source} looks like a precomputed kernel matrix: index 0 numbers the rows, and "
            "each has a value for every row. Pass --kernel precomputed, or --zero-based if these "
            "are features."
        )
    if selection.target is not None:
        notes.append("Ignored --target: in LIBSVM text the target is the first field of each line.")
    X, y = data.X, None
    if task != "outliers":
        y = read_target(label_table(data), 0, task, ".")
        rows = _rows_with_target(data.source, y, data.lines, notes)
        X, y = X[rows], y[rows]
        y = merge_spellings(y, notes) if task == "classification" else y
    n_rows, width = X.shape
    if selection.precomputed:
        if not data.zero_based or serial_numbers(X) is None:
            raise InputError(f"{data.source} does not number its rows. {_MATRIX_FORMAT}")
        if selection.columns or selection.drop or selection.groups:
            raise InputError("--columns, --drop and --groups do not apply to a kernel matrix.")
        schema = Schema("precomputed", task, n_features=width, zero_based=True, dense=True)
        return X, y, None, schema
    groups = None
    if selection.groups is not None:
        column, *more = find_features(data, [selection.groups], "--groups")
        if more:
            raise InputError(f"--groups takes one feature, not {selection.groups!r}.")
        groups = X[:, [column]].toarray().ravel()
        selection = replace(selection, drop=[*selection.drop, selection.groups])
    unused = tuple(sorted(unused_features(data, X, selection, notes)))
    if len(unused) == width:
        raise InputError(
            f"{data.source} has no feature left to learn from. Check --columns and --drop."
        )
    # Half full, an array is hardly larger than the sparse matrix, and it can be centred.
    dense = bool(2 * X.nnz >= n_rows * width)
    layout: dict[str, Any] = {"zero_based": data.zero_based, "dense": dense, "unused": unused}
    return X, y, groups, Schema("libsvm", task, n_features=width, **layout)


def _from_table(table: Table, selection: Selection, task: Task, notes: list[str]) -> _Parts:
    finder, target = ColumnFinder(table), target_column(table, selection.target)
    if target is None and task != "outliers":
        raise InputError(
            f"{table.source}: say which column to predict with --target. {finder.hint('')}"
        )
    group = None if selection.groups is None else finder.one(selection.groups, "--groups")
    candidates, chosen, categorical = _candidates(table, finder, selection, target, group)
    require_saved(table, candidates if target is None else [*candidates, target])
    numeric = [] if selection.text else [c for c in candidates if c not in categorical]
    measured = [target] if target is not None and task == "regression" else []
    decimal = choose_decimal(table, numeric + measured, notes)
    y = None
    if target is not None and task != "outliers":
        y = read_target(table, target, task, decimal)
        rows = _rows_with_target(table.source, y, table.lines, notes)
        if len(rows) < len(y):
            columns: list[Sequence[str]] = [[cells[r] for r in rows] for cells in table.columns]
            table = replace(table, columns=columns, lines=[table.lines[r] for r in rows])
            y = y[rows]
    before = len(notes)
    roles = choose_roles(table, numeric, decimal, chosen, notes)
    inputs = [c for c in candidates if roles.get(c) != "unused"]
    if not inputs:
        why = " ".join(notes[before : before + 3]) or "Check --separator, --columns and --drop."
        raise InputError(f"{table.source} has no column left to learn from. {why}")
    categorical = [c for c in inputs if c in categorical or roles.get(c) == "category"]
    schema = Schema(
        "text" if selection.text else "table",
        task,
        names=tuple(table.names),
        inputs=tuple(table.names[c] for c in inputs),
        categorical=tuple(table.names[c] for c in categorical),
        target=None if target is None else table.names[target],
        has_header=table.has_header,
        decimal=decimal,
    )
    X = input_frame(table, schema, {table.names[c]: c for c in inputs}, decimal)
    widths = [check_categories(table, c, X[table.names[c]], notes) for c in categorical]
    if len(X) * (len(schema.numeric) + sum(widths)) > limits.ENCODED_VALUES:
        widest = quote(table.names[categorical[widths.index(max(widths))]])
        raise InputError(
            f"{table.source} would have more than {limits.ENCODED_VALUES:,} values once its "
            f"categories are encoded, the limit. Leave out the widest column: --drop {widest}."
        )
    _note_gaps(X, schema, notes)
    return X, y, None if group is None else _read_groups(table, group, notes), schema


def _read_groups(table: Table, column: int, notes: list[str]) -> NDArray[Any]:
    cells = category_column(table.columns[column])
    if "" in cells:
        raise InputError(
            f"{locate(table, column, cells.index(''))} names no group. Give every row one; "
            "a row that is on its own needs a name of its own."
        )
    numbers = {name: number for number, name in enumerate(sorted(set(cells)))}
    note_spellings("The column of groups", numbers, notes)
    return np.array([numbers[cell] for cell in cells])


def _candidates(
    table: Table, finder: ColumnFinder, selection: Selection, target: int | None, group: int | None
) -> tuple[list[int], set[int], list[int]]:
    """Return the columns that may be inputs, those named by the user, and the categorical."""
    chosen = set(finder.several(selection.columns, "--columns")) - {target}
    dropped = set(finder.several(selection.drop, "--drop"))
    categorical = set(finder.several(selection.categorical, "--categorical")) - {target}
    if group is not None:
        if group == target:
            raise InputError("--groups and --target name the same column. Change one of them.")
        dropped.add(group)
    if selection.text:
        text = finder.one(selection.text, "--text")
        if text == target or text in dropped or categorical or chosen - {text}:
            raise InputError(
                "The --text column is the model's only input. It cannot be the --target, the "
                "--groups or dropped, and does not go with --columns or --categorical."
            )
        return [text], {text}, []
    everything = chosen | categorical if selection.columns else set(range(len(table.names)))
    return sorted(everything - dropped - {target}), chosen, sorted(categorical)


def _rows_with_target(
    source: str, y: NDArray[Any], lines: Sequence[int], notes: list[str]
) -> list[int]:
    known = is_known(y)
    if not known.any():
        raise InputError(f"{source}: no row has a target value. Check --target and the file.")
    if not known.all():
        skipped = [lines[row] for row in np.flatnonzero(~known).tolist()]
        notes.append(f"Left out {count(len(skipped), 'row')} with no target: {on_lines(skipped)}.")
    rows: list[int] = np.flatnonzero(known).tolist()
    return rows


def _note_gaps(X: Any, schema: Schema, notes: list[str]) -> None:
    numeric = set(schema.numeric)
    gaps = {
        name: int((X[name].isna() if name in numeric else X[name] == "").sum())
        for name in schema.inputs
    }
    if total := sum(gaps.values()):
        where = listing([name for name, missing in gaps.items() if missing])
        notes.append(f"Found {count(total, 'missing value')}, in {where}. Their rows are kept.")
