"""Reading a file for prediction, a bounded number of rows at a time."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.bundled import bundled_table
from kernreg._tables.cells import evident_decimal, require_saved
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.frames import input_frame
from kernreg._tables.libsvm import align
from kernreg._tables.names import ColumnFinder, suggest_name
from kernreg._tables.read_options import ReadOptions
from kernreg._tables.reading import Source, file_batches, find_file
from kernreg._tables.schema import Schema
from kernreg._tables.step import Preparation
from kernreg._tables.targets import is_known, label_table, read_target, respell
from kernreg._tables.wording import count, listing, quote


@dataclass
class Batch:
    """Consecutive rows of a file."""

    X: Any  # for the fitted `Preparation`, or a pipeline that starts with it
    y: NDArray[Any] | None  # the true targets, if every row of the batch has a usable one
    lines: Sequence[int]
    kept: dict[str, Sequence[str]]  # the cells of the columns to `keep`, by name


def read_batches(
    source: Source,
    step: Preparation,
    options: ReadOptions | None = None,
    *,
    notes: list[str],
    keep: Sequence[str] = (),
    max_rows: int = limits.BATCH_ROWS,
) -> Iterator[Batch]:
    """Yield every row of a source once, in order, as the fitted `step` expects it.

    `notes` is appended to, and is complete once the last batch has been taken.
    """
    options, schema = options or ReadOptions(), step.schema
    width = schema.n_features if schema.dense else len(schema.inputs)
    width += sum(map(len, step.known_categories.values()))
    max_rows = max(1, min(max_rows, limits.BATCH_VALUES // max(width, 1)))
    path = find_file(source)
    parts: Iterator[Table | SparseSet]
    if path is None:
        parts = iter([bundled_table(os.fspath(source))])
    else:
        parts = file_batches(path, options, notes, schema, max_rows)
    reader = _BatchReader(step, options, keep, notes)
    for part in parts:
        if isinstance(part, SparseSet) != schema.is_libsvm:
            trained = "LIBSVM text" if schema.is_libsvm else "a table"
            raise InputError(
                f"The model was trained on {trained}, which {part.source} does not seem to be. "
                "Give a file of the same kind, or name its format with --format."
            )
        yield reader.sparse(part) if isinstance(part, SparseSet) else reader.table(part)
    reader.finish()


class _BatchReader:
    """Converts batches, and counts what was unusual so as to note it once."""

    def __init__(
        self, step: Preparation, options: ReadOptions, keep: Sequence[str], notes: list[str]
    ) -> None:
        self._schema, self._keep, self._notes = step.schema, keep, notes
        self._known = {name: set(values) for name, values in step.known_categories.items()}
        given = options.zero_based
        self._zero_based = step.schema.zero_based if given is None else given
        self._positions: dict[str, int] = {}
        self._decimal = step.schema.decimal
        self._unseen: Counter[str] = Counter()
        self._first_unseen: dict[str, str] = {}
        self._beyond = self._gaps = 0

    def sparse(self, part: SparseSet) -> Batch:
        if self._keep:
            raise InputError(
                f"{part.source} is LIBSVM text, which has no columns to copy. Leave out --keep: "
                "the predictions come in the order of its rows."
            )
        if self._schema.kind == "precomputed" and part.X.shape[1] < self._schema.n_features:
            raise InputError(
                f"{part.source}, line {part.lines[0]}: the model needs the kernel's values against "
                f"all {self._schema.n_features - 1:,} rows of training. Write them all, zeros too."
            )
        X, beyond = align(part, self._zero_based, self._schema.n_features)
        self._beyond += beyond
        return Batch(X, self._target(label_table(part), 0), part.lines, {})

    def table(self, table: Table) -> Batch:
        schema = self._schema
        if not self._positions:
            self._positions = _match_columns(table, schema, self._notes)
            shown = evident_decimal(table, [self._positions[name] for name in schema.numeric])
            self._decimal = table.decimal or shown or schema.decimal
        kept = ColumnFinder(table).several(self._keep, "--keep") if self._keep else []
        require_saved(table, [*kept, *(self._positions[name] for name in schema.inputs)])
        X = input_frame(table, schema, self._positions, self._decimal)
        self._gaps += int(X.isna().to_numpy().sum())
        for name, known in self._known.items():
            cells = X[name].tolist()
            if rows := [row for row, cell in enumerate(cells) if cell not in known]:
                self._unseen[name] += len(rows)
                value = quote(cells[rows[0]]) if cells[rows[0]] else "a missing value"
                self._first_unseen.setdefault(name, f"{value} on line {table.lines[rows[0]]}")
        target = None if schema.target is None else self._positions.get(schema.target)
        copied = {table.names[column]: table.columns[column] for column in kept}
        return Batch(X, self._target(table, target), table.lines, copied)

    def finish(self) -> None:
        for name, rows in self._unseen.items():
            self._notes.append(
                f"The column {quote(name)} has a category not seen in training in "
                f"{count(rows, 'row')}, first {self._first_unseen[name]}. "
                "It counts as none of the known ones."
            )
        if self._gaps:
            self._notes.append(
                f"Filled {count(self._gaps, 'missing number')} with the median from training."
            )
        if self._beyond:
            self._notes.append(
                f"Ignored {count(self._beyond, 'value')} of features beyond the "
                f"{self._schema.n_features:,} seen in training."
            )

    def _target(self, table: Table, column: int | None) -> NDArray[Any] | None:
        if column is None or self._schema.task == "outliers":
            return None
        try:
            y = read_target(table, column, self._schema.task, self._decimal)
        except InputError:
            return None  # a placeholder where the answer will go must not stop prediction
        if not is_known(y).all():
            return None
        return respell(y, self._schema.labels) if self._schema.labels else y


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
