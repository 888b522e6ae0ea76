"""Checks of parameters and of data that several built-ins share."""

from typing import Any

from kernreg._base.errors import InputError, KernelError
from kernreg._base.samples import Samples, is_complex


def require_gamma(kernel: Any) -> None:
    if not isinstance(kernel.gamma, str):
        kernel._require_number("gamma", 0)
    elif kernel.gamma not in ("scale", "auto"):
        raise KernelError(f'gamma must be "scale", "auto" or a number, not {kernel.gamma!r}.')


def require_metric(kernel: Any) -> None:
    if kernel.metric not in ("euclidean", "precomputed"):
        raise KernelError(
            f'metric must be "euclidean" or "precomputed", not {kernel.metric!r}. '
            'For another metric, compute the distances and pass them as "precomputed".'
        )


def require_table(kernel: Any, X: Samples, *, real: bool = True) -> None:
    if isinstance(X, list) or X.shape[1] == 0:
        raise InputError(f"{kernel!r} needs a two-dimensional table of numbers, a row a sample.")
    if real and is_complex(X):
        raise InputError(
            f"{kernel!r} needs real numbers. Give real and imaginary parts columns of their own."
        )


def require_tables(kernel: Any, X: Samples, Z: Samples, *, real: bool = True) -> None:
    require_table(kernel, X, real=real)
    require_table(kernel, Z, real=real)
    if X.shape[1] != Z.shape[1]:
        raise InputError(
            f"{kernel!r} got samples with {X.shape[1]} and with {Z.shape[1]} features."
        )
