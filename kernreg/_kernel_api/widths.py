"""Widths for each column that come with the columns' names, as a Series or a dict.

Kernels compute on arrays, whose columns have positions alone. So whatever reads the user's samples
first calls `in_column_order`, which turns such widths into a list.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeVar

from kernreg._base.errors import InputError, KernelError, suggest
from kernreg._base.parameters import field_names
from kernreg._kernel_api.traits import Traits
from kernreg._kernel_api.unlisted import unlisted

AnyKernel = TypeVar("AnyKernel", bound=Traits)


class NamedWidths(dict[Any, float]):
    """A width for each column's name. The type tells it from a plugin's own dicts."""


def as_widths(value: Any) -> Any:
    """A Series or a dict as `NamedWidths`, and anything else as it is."""
    if isinstance(value, Mapping):
        return value if isinstance(value, NamedWidths) else NamedWidths(value)
    if not (hasattr(value, "iloc") and value.ndim == 1):
        return value
    names = value.index.tolist()
    if names == list(range(len(names))):  # pandas' default index names nothing.
        return value.tolist()
    if not value.index.is_unique:
        raise KernelError("The index of these widths names a column twice. Give each one value.")
    return NamedWidths(zip(names, value.tolist(), strict=True))


def in_column_order(kernel: AnyKernel, X: Any) -> AnyKernel:
    """The kernel with its named widths, and those of its parts, as lists in the order of X."""
    if not _has_named_widths(kernel):
        return kernel
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        columns = list(X[0])
    else:
        columns = list(getattr(X, "columns", ()))
    return _ordered(kernel, columns)  # type: ignore[no-any-return]


def _has_named_widths(value: Any) -> bool:
    if isinstance(value, Traits):
        return any(_has_named_widths(getattr(value, n, None)) for n in field_names(type(value)))
    if type(value) is dict and isinstance(next(iter(value.values()), None), Traits):
        return any(map(_has_named_widths, value.values()))  # The parts of a sum or a product.
    return isinstance(value, NamedWidths)


def _ordered(value: Any, columns: list[Any]) -> Any:
    if isinstance(value, NamedWidths):
        return _listed(value, columns)
    if not _has_named_widths(value):
        return value
    if isinstance(value, dict):
        return {name: _ordered(part, columns) for name, part in value.items()}
    if isinstance(value, unlisted("on_columns")):
        chosen = value.columns
        columns = [
            columns[c] if isinstance(c, Integral) and c < len(columns) else c for c in chosen
        ]
    fields = value.get_params(deep=False)
    named = (name for name in fields if _has_named_widths(fields[name]))
    return value._copied_with(**{name: _ordered(fields[name], columns) for name in named})


def _listed(widths: NamedWidths, columns: list[Any]) -> list[float]:
    """Widths of columns that the kernel does not read are left out."""
    missing = [column for column in columns if column not in widths]
    if columns and not missing:
        return [widths[column] for column in columns]
    if widths.keys() == set(range(len(widths))):  # The names are positions.
        return [widths[position] for position in range(len(widths))]
    if any(isinstance(column, str) for column in missing):
        raise InputError(
            f"The widths are given by name, and there is none for the column {missing[0]!r}. "
            f"{suggest(str(missing[0]), map(str, widths))}"
        )
    raise InputError(
        f"The widths are given by name, for {list(widths)!r:.80}, and the columns of X do not have "
        'those names. Pass a data frame; in a pipeline, set_output(transform="pandas") keeps the '
        "names. Or give the widths as a list, in the order of the columns."
    )
