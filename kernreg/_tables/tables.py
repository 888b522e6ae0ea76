"""From rows of cells to tables, one batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.cells import clean
from kernreg._tables.containers import Record, Table
from kernreg._tables.header import find_start, short_header
from kernreg._tables.schema import Schema
from kernreg._tables.wording import count, listing, on_lines, quote

_SAMPLE_ROWS = 200
_TOTALS = ("total", "totals", "grand total", "sum")


def table_batches(
    source: str,
    records: Iterator[Record],
    notes: list[str],
    *,
    header: bool | None,
    decimal: str | None,
    ragged: bool,
    trained: Schema | None = None,
    max_rows: int = limits.BATCH_ROWS,
) -> Iterator[Table]:
    """Yield the rows below the header. `ragged` rows may lack their trailing empty cells."""
    records = _filled(source, records, notes)
    sample = _take(records, _SAMPLE_ROWS)
    if not sample:
        raise InputError(f"{source} is empty. Export it again.")
    if ragged:
        width = max(len(record.cells) for record in sample)
        sample = [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in sample]
    if (short := short_header(sample, header, trained)) is not None:
        start, has_header, (line, cells, _) = short, True, sample[short]
        sample[start] = Record(line, ["", *cells])
        notes.append(
            f"Line {line} has one name fewer than the rows have fields, so their first field is "
            "taken as a row name, as in R. If another name is missing, add it."
        )
    else:
        start, has_header = find_start(source, sample, header, trained)
    first = sample[start]
    if start:
        titles = on_lines([record.line for record in sample[:start]])
        notes.append(f"Skipped {titles} as a title above the table.")
    if not has_header and header is None:
        notes.append(
            f"Line {first.line} looks like data, so the columns go by number, from 1 to "
            f"{len(first.cells)}. If it holds names, pass --header."
        )
    names = _column_names(first.cells if has_header else [""] * len(first.cells), notes)
    # A separator at the end of the header need not be on every line.
    needed = max(i for i, cell in enumerate(first.cells, 1) if cell or not has_header)
    unnamed = frozenset(i for i, cell in enumerate(first.cells) if has_header and not cell)
    rows = chain(sample[start + has_header :], records)
    any_rows = False
    while batch := _take(rows, min(max_rows, max(1, limits.BATCH_VALUES // len(names)))):
        any_rows = True
        fitted = [_fit(source, row, first, 0 if ragged else needed) for row in batch]
        lines, _, written = zip(*batch, strict=True)
        columns: list[Sequence[str]] = list(zip(*fitted, strict=True))
        yield Table(
            source, names, columns, lines, has_header, decimal, unnamed=unnamed, written=written
        )
    if not any_rows:
        raise InputError(
            f"{source} has names on line {first.line} but no rows below them. "
            "If that line is data, pass --no-header."
        )


def join_tables(batches: Iterator[Table], notes: list[str]) -> Table:
    """Return the whole table, for training."""
    first = next(batches)
    columns: list[list[str]] = [[] for _ in first.names]
    lines: list[int] = []
    for batch in chain([first], batches):
        lines += batch.lines
        if len(lines) * len(columns) > limits.CELLS:
            raise InputError(
                f"{first.source} has more than {limits.CELLS:,} cells, the limit for training. "
                "Train on a sample of its rows; prediction has no such limit."
            )
        for column, cells in zip(columns, batch.columns, strict=True):
            column += cells
    while first.names[len(columns) - 1] == str(len(columns)) and not any(columns[-1]):
        columns.pop()  # left by a separator at the end of each line
    leading = next(column for column in columns if column[-1])
    is_total = leading[-1].lower().rstrip(":") in _TOTALS and leading.count(leading[-1]) == 1
    if is_total and len(lines) > 3:
        notes.append(f"Skipped line {lines.pop()}, {quote(leading[-1])}, as a row of totals.")
        columns = [column[:-1] for column in columns]
    names = first.names[: len(columns)]
    return replace(first, names=names, columns=list(columns), lines=lines, notes=notes, written=())


def _filled(source: str, records: Iterator[Record], notes: list[str]) -> Iterator[Record]:
    blank, first_blank = 0, 0
    for record in records:
        if len(record.cells) > limits.COLUMNS:
            raise InputError(
                f"{source}, line {record.line}: more than {limits.COLUMNS:,} columns, the limit "
                "for a table. Check --separator, or save wide data as LIBSVM text."
            )
        if any(cells := list(map(clean, record.cells))):
            yield Record(record.line, cells, record.cells)
        else:
            blank, first_blank = blank + 1, first_blank or record.line
    if blank:
        notes.append(f"Skipped {count(blank, 'blank row')}, starting at line {first_blank}.")


def _take(records: Iterator[Record], max_rows: int) -> list[Record]:
    taken: list[Record] = []
    size = 0
    for record in records:
        taken.append(record)
        size += len(record.cells) + sum(map(len, record.cells))
        if len(taken) >= max_rows or size > limits.BATCH_CHARACTERS:
            break
    return taken


def _fit(source: str, row: Record, first: Record, needed: int) -> list[str]:
    """Return a row at the table's width, if that takes no more than empty cells."""
    width = len(first.cells)
    if len(row.cells) == width:
        return row.cells
    if len(row.cells) < needed or any(row.cells[width:]):
        raise InputError(
            f"{source}, line {row.line}: {count(len(row.cells), 'field')} "
            f"({listing(row.cells)}), but line {first.line} has {width}. Correct or delete the "
            "line, give every column a name, quote values that contain the separator, or pass "
            "--separator."
        )
    return (row.cells + [""] * width)[:width]


def _column_names(cells: list[str], notes: list[str]) -> list[str]:
    """Return distinct names: a number for a column with none, a suffix for a repeat."""
    given = [" ".join(cell.split()) or str(number) for number, cell in enumerate(cells, start=1)]
    taken, seen = set(given), Counter[str]()
    names, renamed = [], []
    for name in given:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            name = f"{name} ({seen[name]})"
            taken.add(name)
            renamed.append(name)
        names.append(name)
    if renamed:
        notes.append(f"Some column names repeat. The repeats are called {listing(renamed)}.")
    return names
