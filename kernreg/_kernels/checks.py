"""Checks of parameters and of data that several built-ins share."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

from kernreg._base.errors import InputError, KernelError
from kernreg._base.parameters import require_number
from kernreg._base.samples import Samples
from kernreg._kernel_api.formula import require_table
from kernreg._kernel_api.internals import is_precomputed
from kernreg._kernel_api.widths import NamedWidths, as_widths

Widths: TypeAlias = float | Sequence[float]


def require_gamma(kernel: Any) -> None:
    if not isinstance(kernel.gamma, str):
        require_widths(kernel, "gamma")
    elif kernel.gamma not in ("scale", "auto"):
        raise KernelError(f'gamma must be "scale", "auto" or a number, not {kernel.gamma!r}.')


def require_widths(kernel: Any, name: str, *, strict: bool = False) -> None:
    """A number from 0 up (above 0, if `strict`), or one for each column."""
    values = as_widths(getattr(kernel, name))
    if getattr(values, "ndim", 0):  # A list compares and prints as other parameters do.
        values = values.tolist()
    setattr(kernel, name, values)
    if isinstance(values, NamedWidths):
        values = list(values.values())
    if not isinstance(values, list | tuple):
        require_number(kernel, name, 0, strict=strict)
        return
    numbers = all(isinstance(value, Real) and 0 <= float(value) < math.inf for value in values)
    if not (values and numbers) or (strict and 0 in values):
        raise KernelError(
            f"{name} of {type(kernel).__name__} must be a finite number "
            f"{'above 0' if strict else 'from 0 up'}, or one for each column, not {values!r:.80}."
        )
    if is_precomputed(kernel):
        raise KernelError(f"Distances have no columns to weigh. Give {name} a single number.")


def require_metric(kernel: Any) -> None:
    if kernel.metric not in ("euclidean", "precomputed"):
        raise KernelError(
            f'metric must be "euclidean" or "precomputed", not {kernel.metric!r}. '
            'For another metric, compute the distances and pass them as "precomputed".'
        )


def require_tables(kernel: Any, X: Samples, Z: Samples, *, real: bool = True) -> None:
    require_table(kernel, X, real=real)
    require_table(kernel, Z, real=real)
    if X.shape[1] != Z.shape[1]:
        raise InputError(
            f"{kernel!r} got samples with {X.shape[1]} and with {Z.shape[1]} features."
        )
