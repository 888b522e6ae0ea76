"""Whether a target is classes or measurements."""

from collections import Counter

from kernreg._base.errors import InputError
from kernreg._tables.cells import category_column, is_gap, with_either_mark
from kernreg._tables.containers import SparseSet, Table
from kernreg._tables.names import ColumnFinder
from kernreg._tables.roles import separator_hint
from kernreg._tables.schema import Task
from kernreg._tables.wording import quote

_MOST_CLASSES = 30
_MOST_NAMED_CLASSES = 100
_ROWS_IN_A_CLASS = 3


def target_cells(data: Table | SparseSet, target: str | None) -> list[str]:
    """Return the target of every row as text, "" where it is missing; [] if there is no target."""
    if isinstance(data, SparseSet):
        return category_column(data.labels)
    column = target_column(data, target)
    return [] if column is None else category_column(data.columns[column])


def target_column(table: Table, target: str | None) -> int | None:
    word = table.default_target if target is None else target
    return None if word is None else ColumnFinder(table).one(word, "--target")


def guess_task(data: Table | SparseSet, target: str | None, notes: list[str]) -> Task:
    """Return the likelier task. Numbers can be either, so the choice is then noted."""
    if isinstance(data, Table) and data.nominal and target_column(data, target) in data.nominal:
        return "classification"
    tally = Counter(cell for cell in target_cells(data, target) if not is_gap(cell))
    numbers = [number for cell in tally if (number := with_either_mark(cell)) is not None]
    if len(tally) <= 2:
        return "classification"
    if 2 * len(numbers) <= len(tally):
        _require_plausible_classes(data.source, tally)
        return "classification"
    few = len(tally) <= min(_MOST_CLASSES, tally.total() / _ROWS_IN_A_CLASS)
    if few and len(numbers) < len(tally):
        return "classification"  # such as doors: 2, 3, 4, "5more"
    found = f"The target has {len(numbers):,} different numbers"
    if few and all(number.is_integer() for number in numbers):
        notes.append(
            f"{found}, from {min(numbers):g} to {max(numbers):g}, taken as classes. "
            "To predict a quantity, pass --task regression."
        )
        return "classification"
    notes.append(f"{found}, taken as a quantity. If they are classes, pass --task classification.")
    return "regression"


def _require_plausible_classes(source: str, tally: Counter[str]) -> None:
    """Each pair of classes is a problem to solve, so a wrong --target could take hours."""
    thin = _ROWS_IN_A_CLASS * len(tally) > tally.total()
    if len(tally) > (_MOST_CLASSES if thin else _MOST_NAMED_CLASSES):
        raise InputError(
            f"{source}: the target has {len(tally):,} different values in {tally.total():,} rows, "
            f"such as {quote(next(iter(tally)))}. Check --target, remove any units if they are "
            "numbers, or pass --task classification if they are all classes."
            f"{separator_hint(tally)}"
        )
