"""Makes a kernel pass for one of scikit-learn's Gaussian-process kernels, with nothing to optimise.

Its other kernel methods call such a kernel on whole blocks, and any other callable on each pair.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from wrapt import register_post_import_hook


class _Fallback:
    """An attribute of instances that a subclass's field of the same name replaces.

    A property would become that field's default, and take its assignments.
    """

    def __init__(self, read: Callable[[Any], object]) -> None:
        self._read = read

    def __get__(self, kernel: object, owner: type) -> Any:
        if kernel is None:
            raise AttributeError("Only a kernel has this attribute, not its class.")
        return self._read(kernel)


class FixedKernel:
    n_dims = _Fallback(lambda kernel: 0)
    theta = _Fallback(lambda kernel: np.empty(0))
    bounds = _Fallback(lambda kernel: np.empty((0, 2)))
    hyperparameters = _Fallback(lambda kernel: [])
    clone_with_theta = _Fallback(lambda kernel: lambda theta: kernel._copied_with())
    is_stationary = _Fallback(lambda kernel: lambda: False)  # It is not known to be.
    requires_vector_input = _Fallback(lambda kernel: kernel._takes_vectors)


def _register(_: object) -> None:
    from sklearn.gaussian_process.kernels import Kernel

    Kernel.register(FixedKernel)


# Importing that module here would slow the start of every program, and few use it.
register_post_import_hook(_register, "sklearn.gaussian_process.kernels")
