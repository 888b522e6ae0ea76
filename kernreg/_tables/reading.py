"""Choosing the reader for a source."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

from kernreg._base.errors import InputError, suggest
from kernreg._tables import limits
from kernreg._tables.bundled import BUNDLED, bundled_table
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.delimited import delimited_records
from kernreg._tables.libsvm import join_sparse, libsvm_batches, looks_like_libsvm
from kernreg._tables.read_options import ReadOptions
from kernreg._tables.schema import Schema
from kernreg._tables.streams import (
    check_training_size,
    detect_encoding,
    open_bytes,
    read_lines,
    sample_lines,
)
from kernreg._tables.tables import join_tables, table_batches
from kernreg._tables.weka import arff_records, looks_like_arff
from kernreg._tables.workbook import workbook_records

Source = str | os.PathLike[str]

_ZIP_START = b"PK\x03\x04"
_OLD_OFFICE_START = b"\xd0\xcf\x11\xe0"


def read_data(source: Source, options: ReadOptions | None = None) -> Table | SparseSet:
    """Read a whole file, or a data set named in `BUNDLED`, for training."""
    options = options or ReadOptions()
    path = find_file(source)
    if path is None:
        return bundled_table(os.fspath(source))
    check_training_size(path)
    notes: list[str] = []
    batches = file_batches(path, options, notes)
    first = next(batches)
    everything = chain([first], batches)
    if isinstance(first, SparseSet):
        return join_sparse(cast("Iterator[SparseSet]", everything), options.zero_based, notes)
    return join_tables(cast("Iterator[Table]", everything), notes)


def find_file(source: Source) -> Path | None:
    """Return the path of a source, or `None` for a bundled data set. A file of that name wins."""
    path, name = Path(source), os.fspath(source)
    try:
        if path.is_file():
            return path
        exists = path.exists()
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    if name in BUNDLED:
        return None
    if exists:
        raise InputError(f"{path} is a folder, a pipe or a device. Give the path of a saved file.")
    raise InputError(
        f"There is no file {name!r}, nor a built-in data set of that name. {suggest(name, BUNDLED)}"
    )


def file_batches(
    path: Path,
    options: ReadOptions,
    notes: list[str],
    trained: Schema | None = None,
    max_rows: int = limits.BATCH_ROWS,
) -> Iterator[Table | SparseSet]:
    """Yield a file's rows in batches: at least one, all of one kind."""
    source = str(path)
    is_workbook = _is_workbook(path, options)
    if is_workbook:
        records = workbook_records(path, options.sheet, notes)
    else:
        lines = read_lines(path, options.encoding or detect_encoding(path, notes))
        sample = sample_lines(lines)
        lines = chain(sample, lines)
        if options.format == "arff" or (options.format is None and looks_like_arff(sample)):
            records, nominal = arff_records(source, lines)
            tables = table_batches(
                source, records, notes, header=True, decimal=".", ragged=False, max_rows=max_rows
            )
            return (replace(table, nominal=nominal) for table in tables)
        if _is_libsvm(sample, options, trained):
            return libsvm_batches(source, lines, notes, max_rows)
        records = delimited_records(source, lines, options.delimiter, notes)
    return table_batches(
        source,
        records,
        notes,
        header=options.header,
        decimal=options.decimal,
        ragged=is_workbook,
        trained=trained,
        max_rows=max_rows,
    )


def _is_workbook(path: Path, options: ReadOptions) -> bool:
    with open_bytes(path) as stream:
        start = stream.read(4)
    if start == _OLD_OFFICE_START:
        raise InputError(
            f"{path} is an old .xls workbook, or has a password. Save it as plain xlsx or CSV."
        )
    is_workbook = options.format == "xlsx" if options.format else start == _ZIP_START
    if options.sheet is not None and not is_workbook:
        raise InputError(f"{path} is not an xlsx workbook, so it has no sheets. Leave out --sheet.")
    return is_workbook


def _is_libsvm(sample: list[str], options: ReadOptions, trained: Schema | None) -> bool:
    if options.format is not None or options.separator is not None:
        return options.format == "libsvm"
    # Rows of zeros are bare labels, which look like nothing in particular.
    return looks_like_libsvm(sample) or (trained is not None and trained.is_libsvm)
