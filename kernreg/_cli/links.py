"""What links the rows of a file, and so decides how they may be held out: groups and time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._cli.dates import find_order, holds_dates, read_times
from kernreg._cli.flags import ColumnFlags, ValidationFlags
from kernreg._cli.identifiers import Identifier, find_identifiers
from kernreg._tables import SparseSet, Table, Task
from kernreg._tables.categories import learn_categories
from kernreg._tables.cells import locate, with_either_mark
from kernreg._tables.features import find_features
from kernreg._tables.names import ColumnFinder, flag_value
from kernreg._tables.roles import DATE_NAME
from kernreg._tables.targets import find_target
from kernreg._tables.wording import count, quote
from kernreg._training.copies import copy_groups
from kernreg._training.folds import FOLDS, in_time

_FEW_COLUMNS = 2  # These can agree by chance, so a copy must have the same target too.
_LARGEST_JOINED = 0.1  # Of the rows. Larger groups cannot be dealt into even folds.


@dataclass(frozen=True, eq=False)
class Links:
    groups: Array | None = None  # Equal for rows that stay in one fold.
    times: Array | None = None
    why_groups: str = ""  # Each ends a sentence that starts with "because".
    why_times: str = ""
    group_column: str | None = None
    time_column: str | None = None
    no_inputs: tuple[str, ...] = ()  # Columns, as --drop takes them.
    keeps_copies_together: bool = True
    group_names: frozenset[str] = frozenset()  # As the file spells them.

    def of_rows(self, rows: Array) -> "Links":
        groups, times = (None if each is None else each[rows] for each in (self.groups, self.times))
        return replace(self, groups=groups, times=times)

    def with_copies(self, X: Any, y: Array | None, has_columns: bool) -> "Links":
        """Forward in time, a row that comes again has been observed again, and is no copy."""
        if not self.keeps_copies_together or self.times is not None:
            return self
        if y is not None and isinstance(X, np.ndarray) and X.shape[1] <= _FEW_COLUMNS:
            X = np.column_stack([X, pd.factorize(y)[0]])
        if (copies := copy_groups(X, y, has_columns)) is None:
            return self
        if self.groups is not None:
            return replace(self, groups=_joined(self.groups, copies))
        extra = len(copies) - len(np.unique(copies))
        found = (
            "1 row is a copy of another" if extra == 1 else f"{extra:,} rows are copies of others"
        )
        return replace(self, groups=copies, why_groups=f"{found} (--groups none parts them)")

    def for_calibration(self, rows: int) -> Array | None:
        """Return the `groups` that make `fit` hold rows out alike. It finds copies itself."""
        if self.times is None:
            return self.groups if self.keeps_copies_together else np.arange(rows)
        if self.groups is None:
            return in_time(self.times)
        starts = pd.Series(self.times).groupby(self.groups).transform("min").to_numpy()
        return in_time(starts) if len(np.unique(starts)) > FOLDS else self.groups


def find_links(
    data: Table | SparseSet, columns: ColumnFlags, flags: ValidationFlags, task: Task
) -> Links:
    """Take the columns that --groups and --time name, or else look for them."""
    if isinstance(data, SparseSet):
        return _of_features(data, flags)
    finder, target = ColumnFinder(data), find_target(data, columns.target)[1]

    def named(word: str | None, flag: str) -> int | None:
        if word is None or (_is_none(word) and finder.named(word) is None):
            return None
        if (column := finder.one(word, flag)) == target:
            raise InputError(f"{flag} and --target name the same column. Change one of them.")
        return column

    group, time = named(flags.groups, "--groups"), named(flags.time, "--time")
    asked = {"--columns": columns.columns, "--include": columns.include}
    asked |= {
        "--categorical": columns.categorical,
        "--text": [columns.text] if columns.text else [],
    }
    chosen = {c for flag, words in asked.items() for c in finder.several(words or (), flag)}
    free = [c for c in range(len(data.names)) if c not in (target, group)]
    links = Links(keeps_copies_together=flags.groups is None or group is not None)
    links, time = _with_time(links, data, time, free if flags.time is None else [], chosen)
    free = [c for c in free if c != time and c not in chosen]
    found = find_identifiers(data, free, _target_values(data, target, task))
    _note_identifiers(data, found, finder.several(columns.drop or (), "--drop"))
    links = replace(links, no_inputs=(*links.no_inputs, *(data.names[i.column] for i in found)))
    if group is not None:
        links = replace(links, no_inputs=(*links.no_inputs, data.names[group]))
        name, groups = data.names[group], _read_groups(data, group, target, task)
        why = f"--groups names {quote(name)}"
    elif found and flags.groups is None:
        name, groups = data.names[found[0].column], found[0].groups
        for other in found[1:]:
            groups = _joined(groups, other.groups)
        why = f"the identifier {quote(name)} repeats (--groups none ignores it)"
    else:
        return links
    names = frozenset(data.columns[data.names.index(name)]) - {""}
    return replace(links, groups=groups, why_groups=why, group_column=name, group_names=names)


def _is_none(word: str) -> bool:
    return word.strip().lower() == "none"


def _with_time(
    links: Links, table: Table, named: int | None, candidates: list[int], chosen: set[int]
) -> tuple[Links, int | None]:
    """Also returns the column of the times."""
    if named is not None:
        column, times = named, read_times(table, named)
        why = f"--time names {quote(table.names[column])}"
    elif found := find_order(table, candidates):
        column, times = found
        why = f"the file is in the order of {quote(table.names[column])} (--time none shuffles)"
    else:
        return links, None
    name = table.names[column]
    # A number such as the month may also be a season, which a model can use.
    is_date = named is not None or holds_dates(table, column) or DATE_NAME.search(name)
    if is_date and column not in chosen:
        terminal.note(f"Left out the column {quote(name)}: it gives the rows' order in time.")
        links = replace(links, no_inputs=(name,))
    return replace(links, times=times, why_times=why, time_column=name), column


def _note_identifiers(table: Table, found: list[Identifier], dropped: list[int]) -> None:
    for column, groups, _ in found:
        if column not in dropped:
            terminal.note(
                f"Left out the column {quote(table.names[column])}: it looks like an identifier "
                f"that repeats ({count(groups.max() + 1, 'value')} in {len(groups):,} rows). "
                f"--include {flag_value(table, column)} makes it an input."
            )


def _target_values(table: Table, target: int | None, task: Task) -> Array | None:
    if target is None:
        return None
    codes, cells = pd.factorize(np.array(table.columns[target], dtype=object))
    numbers = np.array([with_either_mark(cell) for cell in cells], float)
    is_quantity = task == "regression" and np.isfinite(numbers).any()
    return np.where(np.isfinite(numbers), numbers, np.nan)[codes] if is_quantity else codes  # type: ignore[no-any-return]


def _read_groups(table: Table, column: int, target: int | None, task: Task) -> Array:
    notes: list[str] = []
    cells = learn_categories(table, column, notes)
    terminal.note(*notes)
    # A row with no target is left out, and needs no group.
    needs_target = target is not None and task != "outliers"
    for row in (row for row, cell in enumerate(cells) if not cell):
        if not (needs_target and table.is_missing(target or 0, table.columns[target or 0][row])):
            raise InputError(
                f"{locate(table, column, row)} names no group. Give every row one; "
                "a row that is on its own needs a name of its own."
            )
    return np.unique(np.array(cells, dtype=object), return_inverse=True)[1]


def _of_features(data: SparseSet, flags: ValidationFlags) -> Links:
    """The features of LIBSVM text have no names, so only flags can give them a role."""

    def feature(word: str | None, flag: str) -> tuple[str | None, Array | None]:
        if word is None or _is_none(word):
            return None, None
        column, *more = find_features(data, [word], flag)
        if more:
            raise InputError(f"{flag} takes one feature, not {word!r}.")
        return word, data.X[:, [column]].toarray().ravel()

    (group, groups), (time, times) = (
        feature(flags.groups, "--groups"),
        feature(flags.time, "--time"),
    )
    why = f"--groups names feature {group}", f"--time names feature {time}"
    no_inputs = tuple(word for word in (group, time) if word is not None)
    return Links(groups, times, *why, group, time, no_inputs, flags.groups == group)


def _joined(groups: Array, others: Array) -> Array:
    """Merge the groups that share one of the `others`, unless that chains most rows together."""
    first, second = (pd.factorize(each)[0] for each in (groups, others))
    n = len(first)
    graph = coo_array((np.ones(n), (first, n + second)), shape=(2 * n, 2 * n))
    joined: Array = connected_components(graph, directed=False)[1][first]
    largest = max(_LARGEST_JOINED * n, np.bincount(first).max())
    return joined if np.bincount(joined).max() <= largest else groups
