"""Reading a file for prediction, a bounded number of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.categories import respell
from kernreg._tables.cells import evident_decimal, number_column, parse_numbers, require_saved
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.features import require_whole_rows
from kernreg._tables.libsvm import align
from kernreg._tables.names import ColumnFinder, suggest_name
from kernreg._tables.read_options import ReadOptions
from kernreg._tables.reading import Source, file_batches
from kernreg._tables.schema import Schema
from kernreg._tables.step import Preparation
from kernreg._tables.units import unit_to_remove, without_units
from kernreg._tables.wording import count, listing, quote


@dataclass
class Batch:
    """Consecutive rows of a file."""

    X: Any  # for the fitted `Preparation`, or a pipeline that starts with it
    y: NDArray[Any] | None  # the true targets, if the file has them; "" or NaN where unusable
    lines: Sequence[int]
    kept: dict[str, Sequence[str]]  # the cells of the columns to `keep`, as written, by name
    beyond: int = 0  # LIBSVM values that are ignored, as training had no such features

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """Which rows have a true target."""
        if self.y is None:
            return np.zeros(len(self.lines), dtype=bool)
        return np.asarray(~np.isnan(self.y) if self.y.dtype.kind == "f" else self.y != "")


def read_batches(
    source: Source,
    step: Preparation,
    options: ReadOptions | None = None,
    *,
    notes: list[str],
    keep: Sequence[str] = (),
    max_rows: int = limits.BATCH_ROWS,
) -> Iterator[Batch]:
    """Yield every row of a source, in order, as the fitted `step` expects it. Adds to `notes`."""
    options, schema = options or ReadOptions(), step.schema
    width = schema.n_features if schema.dense else len(schema.inputs)
    width += sum(map(len, step.known_categories.values()))
    max_rows = max(1, min(max_rows, limits.BATCH_VALUES // max(width, 1)))
    positions: dict[str, int] = {}
    decimal = schema.decimal
    for part in file_batches(source, options, notes, schema, max_rows):
        if isinstance(part, SparseSet) != schema.is_libsvm:
            trained = "LIBSVM text" if schema.is_libsvm else "a table"
            raise InputError(
                f"The model was trained on {trained}, which {part.source} does not seem to be. "
                "Give a file of the same kind, or name its format with --format."
            )
        if isinstance(part, SparseSet):
            if schema.kind == "precomputed":
                require_whole_rows(part, schema.n_features)
            zero_based = schema.zero_based if options.zero_based is None else options.zero_based
            X, beyond = align(part, zero_based, schema.n_features)
            y = _true_target(part.labels, 0, schema, decimal)
            yield Batch(X, y, part.labels.lines, _kept(part.labels, keep), beyond)
            continue
        is_first = not positions
        positions = positions or _match_columns(part, schema, notes)
        require_saved(part, [positions[name] for name in schema.inputs])
        table = _without_units(part, step, positions)
        if is_first:
            shown = evident_decimal(table, [positions[name] for name in schema.numeric])
            decimal = table.decimal or shown or decimal
        y = _true_target(table, positions.get(schema.target or ""), schema, decimal)
        X = _input_frame(table, step, positions, decimal)
        yield Batch(X, y, table.lines, _kept(part, keep))


def _kept(table: Table, keep: Sequence[str]) -> dict[str, Sequence[str]]:
    columns = ColumnFinder(table).several(keep, "--keep") if keep else []
    require_saved(table, columns)
    rows = table.written or list(zip(*table.columns, strict=True))
    return {table.names[c]: [row[c] if c < len(row) else "" for row in rows] for c in columns}


def _without_units(table: Table, step: Preparation, positions: dict[str, int]) -> Table:
    trained = dict(step.schema.units)
    units = {positions[name]: unit for name, unit in trained.items() if name in positions}
    for at, name in enumerate(step.schema.numeric):
        column, median = positions[name], step.imputer_.statistics_[at]
        units[column] = unit_to_remove(table, column, trained.get(name, ""), median)
    return without_units(table, units)


def _input_frame(table: Table, step: Preparation, positions: dict[str, int], decimal: str) -> Any:
    columns, known, units = {}, step.known_categories, dict(step.schema.units)
    for name in step.schema.inputs:
        cells = table.columns[positions[name]]
        if name in known or step.schema.kind == "text":
            columns[name] = pd.Series(respell(cells, known[name]) if known else cells, dtype=object)
        else:
            unit = f"In training its unit was {quote(units[name])}." if name in units else ""
            columns[name] = number_column(table, positions[name], decimal, unit)
    return pd.DataFrame(columns)


def _true_target(table: Table, column: int | None, schema: Schema, decimal: str) -> Any:
    """A placeholder must not stop prediction."""
    if column is None or schema.task == "outliers":
        return None
    if schema.task == "regression":
        values, _ = parse_numbers(table.columns[column], decimal)
        return np.where(abs(values) <= limits.MAGNITUDE, values, np.nan)
    labels = respell(table.columns[column], schema.labels)
    return np.array([x if len(x) <= limits.LABEL_CHARACTERS else "" for x in labels], np.str_)


def _match_columns(table: Table, schema: Schema, notes: list[str]) -> dict[str, int]:
    """Return where the inputs, and the target if it is there, lie in this table."""
    if not (table.has_header and schema.has_header):
        return _match_by_position(table, schema, notes)
    finder, present = ColumnFinder(table), set(table.names)
    wanted = [*schema.inputs, *([] if schema.target is None else [schema.target])]
    # "x" must not stand in for "X" when training had both.
    taken = present.intersection(schema.names)
    positions = {
        name: index
        for name in wanted
        if (index := finder.named(name)) is not None
        and (name in present or table.names[index] not in taken)
    }
    if missing := [name for name in schema.inputs if name not in positions]:
        raise InputError(
            f"{table.source} lacks {count(len(missing), 'column')} that the model needs: "
            f"{listing(missing)}. {suggest_name(missing[0], table.names)} Add or rename columns; "
            "if the file was misread, check --separator or pass --no-header."
        )
    return positions


def _match_by_position(table: Table, schema: Schema, notes: list[str]) -> dict[str, int]:
    without_target = tuple(name for name in schema.names if name != schema.target)
    layouts = {len(names): names for names in (schema.inputs, without_target, schema.names)}
    width = len(table.names)
    while width not in layouts and width > 1 and not any(table.columns[width - 1]):
        width -= 1  # a separator at the end of each line
    if width not in layouts:
        raise InputError(
            f"{table.source} has {count(width, 'column')}. Without names on both sides, columns "
            f"match by position: it needs the training file's {len(schema.names)}, with or "
            "without the target. Check --separator and --header."
        )
    if table.has_header:
        notes.append("Skipped the header and matched columns by position: training had no names.")
    elif schema.has_header:
        notes.append("The file has no header, so its columns are taken in the order of training.")
    return {name: index for index, name in enumerate(layouts[width])}
