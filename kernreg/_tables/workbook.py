"""Rows of an xlsx sheet."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.cells import StoredNumber
from kernreg._tables.containers import UNSAVED, Record
from kernreg._tables.names import name_key, suggest_name
from kernreg._tables.wording import listing, quote

_SHEET_ROWS = 2**20  # Excel's own limit
_RANKED_ROWS = 50


def workbook_records(path: Path, sheet: str | None, notes: list[str]) -> Iterator[Record]:
    """Yield every row of one sheet, without its trailing empty cells."""
    try:
        stale = _awaits_calculation(path)
        with ExitStack() as files:
            chosen = _choose_sheet(path, _sheets(path, files, data_only=True), sheet, notes)
            formulas = _formulas(path, files, chosen.title)
            for line, row in enumerate(_rows(path, chosen), start=1):
                cells = [_as_text(cell.value) for cell in row]
                if blank := [i for i, cell in enumerate(row) if _may_be_unsaved(cell, stale)]:
                    written = next(written for at, written in formulas if at == line)
                    for i in blank:
                        cells[i] = UNSAVED if written[i].data_type == "f" else cells[i]
                while cells and not cells[-1]:
                    cells.pop()
                yield Record(line, cells)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error class for a damaged file
        raise InputError(
            f"{path} cannot be read as an xlsx workbook ({quote(str(error))}). "
            "Save it again as xlsx or CSV, or name its real format with --format."
        ) from None


def _sheets(path: Path, files: ExitStack, data_only: bool) -> list[Any]:
    import openpyxl  # slow to import, and most files are not workbooks

    stream = files.enter_context(path.open("rb"))
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        return list(openpyxl.load_workbook(stream, read_only=True, data_only=data_only).worksheets)


def _formulas(path: Path, files: ExitStack, title: str) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """openpyxl gives values or formulas, never both. This second pass starts only if it is used."""
    sheet = next(sheet for sheet in _sheets(path, files, data_only=False) if sheet.title == title)
    yield from enumerate(_rows(path, sheet), start=1)


def _may_be_unsaved(cell: Any, stale: bool) -> bool:
    """For a formula that it has not calculated, openpyxl saves no value and XlsxWriter saves 0."""
    blank = cell.value is None or (stale and cell.value == 0)
    return blank and cell.data_type == "n" and hasattr(cell, "coordinate")


def _awaits_calculation(path: Path) -> bool:
    """Check the workbook's size, and say whether it asks to be calculated when it is opened."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise InputError(
                f"{path} unpacks to more than {limits.WORKBOOK_BYTES // 2**20} MiB, the limit for "
                "a workbook. Save the sheet as CSV."
            )
        # Read from the file, since openpyxl reports the request even where there is none.
        parts = (name for name in archive.namelist() if name.endswith("workbook.xml"))
        return any(b'fullCalcOnLoad="1"' in archive.read(name) for name in parts)


def _rows(path: Path, sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs declare a wrong size, which would cut rows off
    rows = sheet.iter_rows()
    for _ in range(_SHEET_ROWS + 1):
        with warnings.catch_warnings(action="ignore"):  # about drop-down lists and the like
            row = next(rows, None)
        if row is None:
            return
        yield row
    raise InputError(f"{path} has more rows than a sheet can hold. Save it as CSV.")


def _choose_sheet(path: Path, sheets: list[Any], wanted: str | None, notes: list[str]) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is None:
        chosen = max(sheets, key=lambda sheet: _promise(path, sheet))
        if len(sheets) > 1:
            notes.append(
                f"Read the sheet {quote(chosen.title)} of {listing(titles)}; --sheet picks another."
            )
        return chosen
    for keys in ([name_key(title) for title in titles], [str(i + 1) for i in range(len(titles))]):
        if name_key(wanted) in keys:
            return sheets[keys.index(name_key(wanted))]
    raise InputError(f"{path} has no sheet {wanted!r} (--sheet). {suggest_name(wanted, titles)}")


def _promise(path: Path, sheet: Any) -> tuple[bool, bool, bool]:
    """Rank a sheet, so that a cover page loses to the first sheet with a table on it."""
    rows = islice(_rows(path, sheet), _RANKED_ROWS)
    widths = [sum(cell.value is not None for cell in row) for row in rows]
    return sheet.sheet_state == "visible", sum(width > 1 for width in widths) > 1, any(widths)


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()  # as the sheet shows it, and as its CSV export spells it
    if isinstance(value, int | float):
        return StoredNumber(value)
    return "" if value is None else str(value)
