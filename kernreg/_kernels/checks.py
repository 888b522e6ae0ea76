"""Checks of the parameters that several built-ins share."""

from typing import Any

from kernreg._contracts.errors import KernelError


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
