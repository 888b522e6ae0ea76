"""What sets the rows to predict apart from those of training, counted over batches."""

from collections import Counter, defaultdict

import numpy as np

from kernreg._base.samples import Array
from kernreg._tables import Batch, Preparation
from kernreg._tables.wording import count, listing, quote

_ENOUGH_ROWS = 10
_NOTED_COLUMNS = 3


def has_inputs(batch: Batch, step: Preparation) -> Array:
    """Return which rows hold anything to predict from. A LIBSVM row without pairs is all zeros."""
    if step.schema.is_libsvm:
        return np.ones(len(batch.lines), dtype=bool)
    return np.asarray((batch.X.notna() & (batch.X != "")).any(axis=1))


class Unusual:
    """Counts empty rows, gaps, new categories and numbers out of range, to note each once."""

    def __init__(self, step: Preparation) -> None:
        self._step = step
        self._rows = self._empty = self._first_empty = self._gaps = self._beyond = 0
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)
        self._first_lines: dict[tuple[str, str], int] = {}
        width = 0 if step.lowest_ is None else len(step.lowest_)
        self._outside, self._far = np.zeros(width, dtype=int), np.zeros(width, dtype=int)

    def add(self, batch: Batch) -> None:
        step, filled = self._step, has_inputs(batch, self._step)
        X, lines = batch.X[filled], np.asarray(batch.lines)
        if not filled.all():
            self._first_empty = self._first_empty or int(lines[~filled][0])
        self._empty += int((~filled).sum())
        self._rows += int(filled.sum())
        self._beyond += batch.beyond
        if step.schema.numeric:
            self._gaps += int(np.isnan(step.numbers(X)).sum())
        for name, known in step.known_categories.items():
            new = ~X[name].isin(known).to_numpy()
            tally = self._unseen[name]
            for value, line in zip(X[name][new], lines[filled][new].tolist(), strict=True):
                # Beyond the first few values only the total matters, and memory stays bounded.
                value = value if value in tally or len(tally) < 100 else next(reversed(tally))
                tally[value] += 1
                self._first_lines.setdefault((name, value), line)
        if step.lowest_ is not None:
            numbers = step.numbers(X)
            excess = np.maximum(step.lowest_ - numbers, numbers - step.highest_)
            self._outside += (excess > 0).sum(axis=0)
            self._far += (excess > step.highest_ - step.lowest_).sum(axis=0)

    def notes(self) -> list[str]:
        notes = [self._unseen_note(name) for name, tally in self._unseen.items() if tally]
        if self._empty:
            notes.append(
                f"No prediction for {count(self._empty, 'row')} with no value in any of the "
                f"model's columns, first on line {self._first_empty}."
            )
        if self._gaps:
            notes.append(
                f"Filled {count(self._gaps, 'missing number')} with the median from training."
            )
        if self._beyond:
            notes.append(
                f"Ignored {count(self._beyond, 'value')} of features beyond the "
                f"{self._step.schema.n_features:,} seen in training."
            )
        return notes + (self._range_notes() if self._outside.any() else [])

    def _unseen_note(self, name: str) -> str:
        tally = self._unseen[name]
        value = next(filter(None, tally), "")  # A real value says more than a missing one.
        return (
            f"The column {quote(name)} has a category not seen in training in "
            f"{count(tally.total(), 'row')}, such as {quote(value) if value else 'a missing value'}"
            f" on line {self._first_lines[name, value]}. It counts as none of the known ones."
        )

    def _range_notes(self) -> list[str]:
        """Note values a whole range beyond training's, and columns that lie mostly outside it."""
        step, schema = self._step, self._step.schema
        shifted = (2 * self._outside > self._rows) & (self._rows >= _ENOUGH_ROWS)
        columns = np.flatnonzero(shifted | (self._far > 0))
        columns = columns[np.argsort(-self._outside[columns], kind="stable")].tolist()
        features = np.delete(np.arange(schema.n_features), schema.unused) + (not schema.zero_based)
        names = schema.numeric or features.tolist()
        noun = "feature" if schema.is_libsvm else "column"
        notes = [
            f"The {noun} {listing(names[c : c + 1])} lies outside its range in training, "
            f"{step.lowest_[c]:g} to {step.highest_[c]:g}, in {self._outside[c]:,} of "
            f"{count(self._rows, 'row')}. Predictions there are unreliable: check its unit."
            for c in columns[:_NOTED_COLUMNS]
        ]
        if others := [names[column] for column in columns[_NOTED_COLUMNS:]]:
            notes.append(f"Also outside the range of training: {listing(others)}.")
        return notes
