"""From data that has been read to the inputs, target and first step of a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables import features, limits
from kernreg._tables.categories import learn_categories
from kernreg._tables.cells import choose_decimal, number_column, require_saved
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.names import ColumnFinder, flag_value
from kernreg._tables.read_options import Selection
from kernreg._tables.roles import choose_roles
from kernreg._tables.schema import Schema, Task
from kernreg._tables.step import Preparation
from kernreg._tables.targets import find_target, training_target
from kernreg._tables.units import common_unit, without_units
from kernreg._tables.wording import count, listing, quote

_Parts = tuple[Any, NDArray[Any] | None, Sequence[int], Schema]  # X, y, rows, schema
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
    rows: NDArray[np.intp]  # their places in the data, where some may have had no target


def prepare(
    data: Table | SparseSet, selection: Selection | None = None, task: Task = "classification"
) -> TrainingSet:
    """Choose the target and the inputs. For "outliers", a target is only kept out of the inputs."""
    selection = selection or Selection()
    notes = list(data.notes)
    if isinstance(data, SparseSet):
        X, y, rows, schema = _from_sparse(data, selection, task, notes)
    elif selection.precomputed:
        raise InputError(f"{data.source} is a table. {_MATRIX_FORMAT}")
    else:
        X, y, rows, schema = _from_table(data, selection, task, notes)
    if y is not None and task == "classification":
        schema = replace(schema, labels=tuple(np.unique(y).tolist()))
    return TrainingSet(X, y, Preparation(schema, selection.scale), notes, np.array(rows))


def _from_sparse(data: SparseSet, selection: Selection, task: Task, notes: list[str]) -> _Parts:
    if selection.categorical or selection.text:
        raise InputError(
            f"{data.source} is LIBSVM text, which holds only numbers. "
            "Leave out --categorical and --text."
        )
    if selection.precomputed is None and features.is_kernel_matrix(data):
        raise InputError(
            f"{data.source} looks like a precomputed kernel matrix: index 0 numbers the rows, and "
            "each has a value for every row. Pass --kernel precomputed, or --zero-based if these "
            "are features."
        )
    if selection.target is not None:
        notes.append("Ignored --target: in LIBSVM text the target is the first field of each line.")
    X, y, rows = data.X, None, list(range(data.X.shape[0]))
    if task != "outliers":
        y, rows = training_target(data.labels, 0, task, ".", notes)
        X = X[rows]
    n_rows, width = X.shape
    if selection.precomputed:
        if not data.zero_based or (serials := features.serial_numbers(data.X)) is None:
            raise InputError(f"{data.source} does not number its rows. {_MATRIX_FORMAT}")
        if selection.columns or selection.drop:
            raise InputError("--columns, --drop, --groups and --time do not apply to a matrix.")
        # A row may leave out zeros at its end, if its column shows that they are zeros.
        present = data.X[:, serials].toarray() != 0
        features.require_whole_rows(data, width, excused=(present >= present.T).all(axis=1))
        schema = Schema("precomputed", task, n_features=width, zero_based=True, dense=True)
        return X, y, rows, schema
    unused = tuple(sorted(features.unused_features(data, X, selection, notes)))
    if len(unused) == width:
        raise InputError(
            f"{data.source} has no feature left to learn from. Check --columns and --drop."
        )
    # Half full, an array is hardly larger than the sparse matrix, and it can be centred.
    dense = bool(2 * X.nnz >= n_rows * width)
    layout: dict[str, Any] = {"zero_based": data.zero_based, "dense": dense, "unused": unused}
    return X, y, rows, Schema("libsvm", task, n_features=width, **layout)


def _from_table(table: Table, selection: Selection, task: Task, notes: list[str]) -> _Parts:
    finder, target = ColumnFinder(table), find_target(table, selection.target)[1]
    if target is None and task != "outliers":
        raise InputError(
            f"{table.source}: say which column to predict with --target. {finder.hint('')}"
        )
    candidates, chosen, categorical = _candidates(table, finder, selection, target)
    require_saved(table, candidates if target is None else [*candidates, target])
    numeric = [] if selection.text else [c for c in candidates if c not in categorical]
    measured = [target] if target is not None and task == "regression" else []
    typed = [c for c in numeric if c not in table.nominal] + measured
    units = {c: unit for c in typed if (unit := common_unit(table.columns[c]))}
    for column, unit in units.items():
        read = "fractions: 17% is 0.17" if unit == "%" else f"numbers in {quote(unit)}"
        notes.append(f"Read the column {quote(table.names[column])} as {read}.")
    table = without_units(table, units)
    decimal = choose_decimal(table, typed, notes)
    y, rows = None, list(range(len(table.lines)))
    if target is not None and task != "outliers":
        y, rows = training_target(table, target, task, decimal, notes)
        if len(rows) < len(table.lines):
            columns: list[Sequence[str]] = [[cells[r] for r in rows] for cells in table.columns]
            table = replace(table, columns=columns, lines=[table.lines[r] for r in rows])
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
        units=tuple((table.names[column], unit) for column, unit in units.items()),
        marks_unseen=task == "outliers" and bool(categorical),
    )
    return _input_frame(table, inputs, schema, notes), y, rows, schema


def _input_frame(table: Table, inputs: list[int], schema: Schema, notes: list[str]) -> Any:
    columns, widths, numeric = {}, {}, set(schema.numeric)
    for column, name in zip(inputs, schema.inputs, strict=True):
        if name in numeric:
            columns[name] = number_column(table, column, schema.decimal)
        elif schema.kind == "text":  # "NA" is a fine sequence.
            columns[name] = pd.Series(table.columns[column], dtype=object)
        else:
            columns[name] = pd.Series(learn_categories(table, column, notes), dtype=object)
            widths[column] = len(set(columns[name]))
    encoded = len(table.lines) * (len(numeric) + sum(widths.values()))
    widest = max(widths, key=widths.__getitem__, default=0)
    if widths.get(widest, 0) > limits.CATEGORIES or encoded > limits.ENCODED_VALUES:
        raise InputError(
            f"{table.source}: the column {quote(table.names[widest])} has {widths[widest]:,} "
            f"categories. The limits are {limits.CATEGORIES:,}, and {limits.ENCODED_VALUES:,} "
            f"values once all are encoded. Leave it out: --drop {flag_value(table, widest)}."
        )
    X = pd.DataFrame(columns)
    if (gaps := (X.isna() | (X == "")).sum()).any():
        found, where = count(gaps.sum(), "missing value"), listing(list(gaps.index[gaps > 0]))
        notes.append(f"Found {found}, in {where}. Their rows are kept.")
    return X


def _candidates(
    table: Table, finder: ColumnFinder, selection: Selection, target: int | None
) -> tuple[list[int], set[int], list[int]]:
    """Return the columns that may be inputs, those named by the user, and the categorical."""
    chosen = set(finder.several(selection.columns, "--columns"))
    chosen = chosen.union(finder.several(selection.include, "--include")) - {target}
    dropped = set(finder.several(selection.drop, "--drop"))
    categorical = set(finder.several(selection.categorical, "--categorical")) - {target}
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
