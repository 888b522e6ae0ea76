"""Weka's ARFF. liac-arff parses it; line numbers and the spelling of cells are kept here."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

import arff

from kernreg._base.errors import InputError
from kernreg._tables.cells import clean
from kernreg._tables.containers import Record
from kernreg._tables.wording import quote

_DECLARATION = re.compile(r"^\s*(@relation|@attribute)\s+", re.IGNORECASE)
# Read as text, these are judged as any table's cells are. liac-arff has no dates at all.
_CONVERTED = re.compile(
    r"""^(@attribute (?:'.*?'|".*?"|\S+))\s+(?:numeric|real|integer|date)\b.*""", re.IGNORECASE
)
_FAULTS: dict[type, str] = {
    arff.BadDataFormat: "does not have one value for each @attribute",
    arff.BadNominalValue: "has a value that its @attribute does not list",
    arff.BadAttributeName: "repeats the name of an @attribute",
    arff.BadAttributeType: "is not of a numeric, nominal, string or date type",
}


def looks_like_arff(sample: list[str]) -> bool:
    filled = (line for line in sample if line.strip() and not line.lstrip().startswith("%"))
    return bool(_DECLARATION.match(next(filled, "")))


def arff_records(source: str, lines: Iterator[str]) -> tuple[Iterator[Record], frozenset[int]]:
    """Return the names and then every row, and which columns are declared nominal."""
    number, current = 0, ""

    def counted() -> Iterator[str]:
        nonlocal number, current
        for current in lines:
            number += 1
            yield _CONVERTED.sub(r"\1 string", _DECLARATION.sub(r"\1 ", current))

    nominal: set[int] = set()

    def records() -> Iterator[Record]:
        try:
            parsed = arff.load(counted(), return_type=arff.DENSE_GEN)
            names, types = zip(*parsed["attributes"], strict=True)
            nominal.update(column for column, kind in enumerate(types) if isinstance(kind, list))
            for row in chain([names], parsed["data"]):
                yield Record(number, [clean(cell or "?") for cell in row])
        except InputError:
            raise
        except (arff.ArffException, csv.Error, ValueError, IndexError, TypeError) as error:
            fault = _FAULTS.get(type(error), "is not valid ARFF here")
            raise InputError(
                f"{source}, line {number}: {quote(current.strip())} {fault}. Correct the line, "
                "and quote values that hold spaces; or export the data from Weka as CSV."
            ) from None

    rows = records()
    return chain([next(rows)], rows), frozenset(nominal)
