"""Finding columns by the names that people type."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from kernreg._base.errors import InputError
from kernreg._tables.containers import Table
from kernreg._tables.wording import listing, quote

_SUGGESTED_NAMES = 40


def name_key(name: str) -> str:
    """Return what is left of a name without letter case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def suggest_name(word: str, names: Sequence[str]) -> str:
    """Return near matches and the known names, in a sentence of bounded length."""
    near = get_close_matches(word, names) or get_close_matches(word.lower(), names)
    hint = f"Did you mean {' or '.join(map(quote, near))}? " if near else ""
    return f"{hint}Available: {listing(names, _SUGGESTED_NAMES)}."


def flag_value(table: Table, column: int) -> str:
    """Return what to type after a flag for this column: its number, if its name is awkward."""
    name = table.names[column]
    return quote(name) if quote(name) == f"'{name}'" else str(column + 1)


class ColumnFinder:
    """Looks up a table's columns. An exact name wins over a loose one."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._exact = {name: index for index, name in enumerate(table.names)}
        self._loose: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(table.names):
            self._loose[name_key(name)].append(index)

    def named(self, name: str) -> int | None:
        """Return the index of the column with this name, if there is one."""
        if name in self._exact:
            return self._exact[name]
        matches = self._loose.get(name_key(name), [])
        if len(matches) > 1:
            rivals = listing([self._table.names[index] for index in matches])
            raise InputError(
                f"{self._table.source}: {quote(name)} could be any of the columns {rivals}. "
                "Spell the name exactly, or rename one of them."
            )
        return matches[0] if matches else None

    def one(self, word: str, flag: str) -> int:
        """Return the index of the column that `flag` gives by name, by number or as "last"."""
        index, names = self.named(word), self._table.names
        if index is not None:
            return index
        if name_key(word) == "last":
            return len(names) - 1
        if re.fullmatch(r"\s*\d{1,9}\s*", word) and 1 <= int(word) <= len(names):
            return int(word) - 1
        raise InputError(f"{self._table.source} has no column {word!r} ({flag}). {self.hint(word)}")

    def several(self, words: Iterable[str], flag: str) -> list[int]:
        """Return the columns given by `words`, each of which may be a list with commas."""
        return [
            self.one(part, flag)
            for word in words
            for part in ([word] if self.named(word) is not None else word.split(","))
        ]

    def hint(self, word: str) -> str:
        """Return a sentence on which columns there are."""
        if self._table.has_header:
            return suggest_name(word, self._table.names)
        return (
            f"It was read without a header: give a number from 1 to {len(self._table.names)}, "
            "or pass --header if its first row holds names."
        )
