"""Weka's ARFF, split into words by the rules of Weka's own reader."""

import re
from collections.abc import Iterator
from itertools import chain

from kernreg._base.errors import InputError
from kernreg._tables.containers import Record
from kernreg._tables.wording import quote

# A quoted value, a comment, a bare word, a brace or an unclosed quote, or nothing between commas.
_WORD = re.compile(
    r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|%.*|[^\s,{}%'"]+|[{}'"]|(?<![^,])(?=,|$)""", re.ASCII
)
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_TYPES = ("numeric", "real", "integer", "string", "date")

Attributes = dict[str, dict[str, None]]  # by name, the nominal values in order; none for a number


def looks_like_arff(sample: list[str]) -> bool:
    filled = (line for line in sample if line.strip() and not line.lstrip().startswith("%"))
    return bool(re.match(r"(?i)\s*@(?:relation|attribute)[\s'\"]", next(filled, "")))


def arff_records(
    source: str, lines: Iterator[str], training: bool
) -> tuple[Iterator[Record], frozenset[int]]:
    """Return the names and then every row, and which columns are declared nominal."""
    attributes: Attributes = {}

    def records() -> Iterator[Record]:
        in_data = False
        for number, line in enumerate(lines, start=1):
            words = [word for word in _WORD.findall(line.strip()) if not word.startswith("%")]
            keyword = next(filter(None, words), "").lower()
            try:
                if keyword and in_data:
                    yield Record(number, _row(words, attributes, training))
                elif keyword == "@data" and attributes:
                    in_data = True
                    yield Record(number, list(attributes))
                elif keyword not in ("", "@relation"):
                    _declare(list(filter(None, words)), attributes)
            except ValueError as fault:
                shown = quote(line.strip())
                raise InputError(f"{source}, line {number}: {shown} {fault}.") from None
        if not in_data:
            raise InputError(f"{source} has no @data line. Export it again, or check --format.")

    rows = records()
    names = next(rows)
    return chain([names], rows), frozenset(i for i, own in enumerate(attributes.values()) if own)


def _declare(words: list[str], attributes: Attributes) -> None:
    if words[0].lower() != "@attribute" or len(words) < 3:
        raise ValueError("is not `@attribute NAME TYPE`. Correct it, or check --format")
    name, kind = _unquote(words[1]), words[2].lower()
    if name in attributes:
        raise ValueError("repeats the name of an @attribute. Rename it")
    if kind not in _TYPES and not (kind == "{" and "}" in words):
        raise ValueError(
            "is not of a numeric, {nominal}, string or date type. Quote a name that holds spaces, "
            "and flatten a relational attribute in Weka"
        )
    values = words[3 : words.index("}")] if kind == "{" else []
    attributes[name] = dict.fromkeys(map(_unquote, values))


def _row(words: list[str], attributes: Attributes, training: bool) -> list[str]:
    filled = list(filter(None, words))
    if len(filled) > 3 and filled[-3] == "{" and filled[-1] == "}":
        if training and not re.fullmatch(r"1(?:\.0*)?", filled[-2]):
            raise ValueError("has an instance weight, which the command cannot use. Remove it")
        words = filled = filled[:-3]
    if filled[0] == "{" and filled[-1] == "}" and len(filled) % 2 == 0:
        # A sparse row lists index and value. What it leaves out is 0, or the first nominal value.
        cells = [next(iter(values), "0") for values in attributes.values()]
        for index, value in zip(filled[1:-1:2], filled[2:-1:2], strict=True):
            if not index.isdecimal() or int(index) >= len(cells):
                raise ValueError(f"has an index that is not from 0 to {len(cells) - 1}. Correct it")
            cells[int(index)] = _unquote(value)
    else:
        # Weka passes over spare commas. Other programs write a missing value as an empty field.
        cells = [
            _unquote(word or "?") for word in (words if len(filled) < len(attributes) else filled)
        ]
    if len(cells) != len(attributes):
        raise ValueError("does not have one value for each @attribute. Quote values with spaces")
    for cell, (name, values) in zip(cells, attributes.items(), strict=True):
        if values and cell not in values and cell != "?":
            raise ValueError(f"has {quote(cell)}, which {quote(name)} does not list. Declare it")
    return cells


def _unquote(word: str) -> str:
    def unescape(found: re.Match[str]) -> str:
        code = found[1]
        return chr(int(code, 8)) if code[0] in "01234567" else _CONTROLS.get(code, code)

    if word in ("'", '"', "{", "}"):
        raise ValueError(f"has a stray {word}. Quote the value that holds it")
    return _ESCAPE.sub(unescape, word[1:-1]) if word[0] in "'\"" else word
