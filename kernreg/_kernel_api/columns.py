"""A kernel on some columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Number
from typing import Any, Self

import numpy as np

from kernreg._base.errors import InputError, KernelError
from kernreg._base.samples import Array, Samples, is_table
from kernreg._kernel_api.compiled.steps import View
from kernreg._kernel_api.composite import Bundle, Demand, Wrapper, values_of
from kernreg._kernel_api.forms import conformed, is_missing, require_complete
from kernreg._kernel_api.kernel import Kernel

_NUMBER = Number | np.bool_


@dataclass
class OnColumns(Wrapper):
    """k(x[columns], z[columns])

    For a kernel that takes samples of any kind, `fit` notes their `form`: "list", or the dtype
    of a table. A later batch then takes that form, whatever it happens to look like.
    """

    columns: Sequence[int] | Sequence[str]
    form: str | None = field(default=None, repr=False, compare=False)

    _needs_samples = True
    _by_column = True

    def __post_init__(self) -> None:
        super().__post_init__()
        columns: Any = self.columns
        several = isinstance(columns, list | tuple | range | np.ndarray) and len(columns) > 0
        if not several or not (all(map(_is_position, columns)) or all(map(_is_name, columns))):
            raise KernelError(
                "columns must be a list of positions from 0 up, such as [0, 2], or of names, "
                f'such as ["age"], not {columns!r}.'
            )
        if self.form not in (None, "list", "float64", "int64", "uint64"):
            raise KernelError(f"form is for fit to set, and cannot be {self.form!r}.")
        if outside := set(self.kernel._column_names) - set(self._column_names):
            raise KernelError(
                f"{self.kernel!r} reads the columns {sorted(outside)}, which are not among "
                f"{list(columns)}. Name them there too."
            )

    def prepare(self, X: Samples) -> Bundle:
        return Bundle(super().prepare(X))

    def gram(self, X: Samples, Z: Samples) -> Array:
        return values_of(self.kernel, *self._encodings(X), *self._encodings(Z))

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        chosen = self._copied_with(form=None)._samples_for(self.kernel, self._as_samples(X))
        form = "list" if isinstance(chosen, list) else "float64" if is_table(chosen) else None
        if form is None and getattr(chosen, "dtype", None) in (np.int64, np.uint64):
            form = chosen.dtype.name
        fitted = self.kernel._fitted(chosen, sample_weight)
        return self._copied_with(kernel=fitted, form=form if self._form_is_open else None)

    @property
    def _learns(self) -> bool:
        return self._form_is_open or self.kernel._learns

    @property
    def _form_is_open(self) -> bool:
        return not (self.kernel._takes_vectors or self.kernel._by_column)

    @property
    def _column_names(self) -> list[str]:
        return [str(column) for column in self.columns] if _is_name(self.columns[0]) else []

    def _view_for(self, member: Kernel, view: View) -> View:
        # A part that reads cells gets them in another form than one that takes numbers.
        key = tuple(self.columns), self.form, member._takes_vectors
        return view.then(partial(self._samples_for, member), key)

    def _samples_for(self, member: Kernel, X: Samples) -> Samples:
        columns: list[Any] = list(self.columns)
        try:
            listed = isinstance(X, list)
            chosen = [[row[column] for column in columns] for row in X] if listed else X[:, columns]
        except (IndexError, KeyError, TypeError) as error:
            what = "those names" if self._column_names else f"at least {max(columns) + 1} columns"
            raise InputError(
                f"on_columns({columns}) needs rows with {what}, and these are not ({error}). "
                "Positions are counted from 0."
            ) from error
        chosen = self._in_form(chosen)
        if member._takes_vectors and not is_table(chosen):
            _refuse_as_numbers(member, X, columns)
        require_complete(member, chosen, columns)
        return chosen

    def _in_form(self, rows: Samples) -> Samples:
        kernel = self.kernel
        if kernel._column_names:
            return [dict(zip(self._column_names, row, strict=True)) for row in rows]
        if isinstance(rows, list) and len(self.columns) == 1 and not kernel._by_column:
            cells = [row[0] for row in rows]
            if self.form == "list" or not all(isinstance(cell, _NUMBER) for cell in cells):
                rows = cells  # One column of objects is handed on as those objects.
        if self.form is None:
            return kernel._settle(rows)
        return conformed(kernel, rows, [] if self.form == "list" else np.empty((0, 0), self.form))

    def _demands(self) -> list[Demand]:
        own: list[Any] = self._column_names or [int(column) for column in self.columns]

        def outer(inner: Sequence[Any]) -> list[Any]:
            return [i if _is_name(i) else own[i] for i in inner if _is_name(i) or i < len(own)]

        return [(own if inner is None else outer(inner), k) for inner, k in super()._demands()]


def _refuse_as_numbers(kernel: Kernel, X: Samples, columns: list[Any]) -> None:
    cells = ((column, row[column]) for row in X for column in columns)
    for column, cell in cells:
        if not isinstance(cell, _NUMBER):
            advice = "Fill it in" if is_missing(cell) else 'Compare categories with "overlap"'
            raise InputError(
                f"{kernel!r} needs a table of numbers, and the column {column!r} holds "
                f"{cell!r:.40}. {advice}, or leave the column out."
            )


def _is_position(column: Any) -> bool:
    return isinstance(column, Integral) and not isinstance(column, bool) and int(column) >= 0


def _is_name(column: Any) -> bool:
    return isinstance(column, str)
