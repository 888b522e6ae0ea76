"""Choosing the reader for a source."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

from sklearn import datasets

from kernreg._base.errors import InputError, suggest
from kernreg._tables import limits, streams
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.delimited import delimited_records
from kernreg._tables.libsvm import join_sparse, libsvm_batches, looks_like_libsvm
from kernreg._tables.names import ColumnFinder
from kernreg._tables.read_options import ReadOptions
from kernreg._tables.schema import Schema
from kernreg._tables.tables import join_tables, table_batches
from kernreg._tables.weka import arff_records, looks_like_arff
from kernreg._tables.workbook import workbook_records

Source = str | os.PathLike[str]

BUNDLED = ("iris", "wine", "digits", "breast_cancer", "diabetes")
_ZIP_START = b"PK\x03\x04"
_OLD_OFFICE_START = b"\xd0\xcf\x11\xe0"


def read_data(
    source: Source, options: ReadOptions | None = None, verbatim: Sequence[str] = ()
) -> Table | SparseSet:
    """Read a whole file, or a bundled data set. `verbatim` columns are categories as spelt."""
    options, notes = options or ReadOptions(), list[str]()
    if path := _find_file(source):
        streams.check_training_size(path)
    batches = file_batches(source, options, notes)
    first, data = next(batches), None
    everything = chain([first], batches)
    if isinstance(first, SparseSet):
        data = join_sparse(cast("Iterator[SparseSet]", everything), options.zero_based, notes)
    table = data.labels if data else join_tables(cast("Iterator[Table]", everything), notes)
    table.nominal |= set(ColumnFinder(table).several(verbatim, "--verbatim"))
    return data or table


def _bundled_table(name: str) -> Table:
    """Return one of scikit-learn's data sets, with its answers in a last column, "target"."""
    bunch = getattr(datasets, f"load_{name}")()
    answers = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    columns: list[Sequence[str]] = [list(map(str, c.tolist())) for c in (*bunch.data.T, answers)]
    names, lines = [*map(str, bunch.feature_names), "target"], range(1, len(answers) + 1)
    return Table(name, names, columns, lines, has_header=True, decimal=".", default_target="target")


def _find_file(source: Source) -> Path | None:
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
    name: Source,
    options: ReadOptions,
    notes: list[str],
    trained: Schema | None = None,
    max_rows: int = limits.BATCH_ROWS,
) -> Iterator[Table | SparseSet]:
    """Yield a file's rows in batches: at least one, all of one kind."""
    if (path := _find_file(name)) is None:
        return iter([_bundled_table(os.fspath(name))])
    source, is_workbook = str(path), _is_workbook(path, options)
    in_tables = partial(table_batches, source, notes=notes, max_rows=max_rows, ragged=is_workbook)
    if is_workbook:
        records = workbook_records(path, options.sheet, notes)
    else:
        lines = streams.read_lines(path, options.encoding or streams.detect_encoding(path, notes))
        sample = streams.sample_lines(lines)
        lines = chain(sample, lines)
        if options.format == "arff" or (options.format is None and looks_like_arff(sample)):
            records, nominal = arff_records(source, lines, training=trained is None)
            tables = in_tables(records, header=True, decimal=".")
            return (replace(table, nominal=nominal) for table in tables)
        if _is_libsvm(sample, options, trained):
            return libsvm_batches(source, lines, notes, max_rows)
        records = delimited_records(source, lines, options.delimiter, notes)
    return in_tables(records, header=options.header, decimal=options.decimal, trained=trained)


def _is_workbook(path: Path, options: ReadOptions) -> bool:
    with streams.open_bytes(path) as stream:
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
