"""Kernels made from what users already have: a function, or the matrix itself."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from kernreg._base.errors import KernelError
from kernreg._base.samples import VECTORS, Array, Domain, Samples, SamplesLike
from kernreg._kernel_api.forms import as_given, for_function
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.names import get_kernel

KernelLike: TypeAlias = Kernel | str | Callable[[Samples, Samples], Array]


@dataclass(repr=False)
class Function(Kernel):
    """A callable `f(X, Z)`, which a scikit-learn Gaussian-process kernel also is."""

    function: Callable[[Any, Any], Array]

    def gram(self, X: Samples, Z: Samples) -> Array:
        return self.function(X, Z)

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        # Such a kernel has `set_params`, which must not reach a fitted model.
        own = copy.deepcopy(self.function) if self._of_gaussian_process else self.function
        return self._replace(function=own)

    @property
    def accepts_sparse(self) -> bool:
        return not self._of_gaussian_process

    @property
    def accepts_missing(self) -> bool:
        return not self._of_gaussian_process

    @property
    def _of_gaussian_process(self) -> bool:
        """These need finite arrays. Any other function gets what scikit-learn's SVC gives it."""
        return hasattr(self.function, "is_stationary")

    @property
    def _learns(self) -> bool:
        return False

    @property
    def _calls_function(self) -> bool:
        return True

    def _settle(self, X: SamplesLike) -> Samples:
        return for_function(self, X, as_given)

    def __repr__(self) -> str:
        return f"The kernel {getattr(self.function, '__qualname__', None) or self.function!r}"


@dataclass
class Precomputed(Kernel):
    """Each row of the data holds the kernel's values against the training rows."""

    def gram(self, X: Samples, Z: Samples) -> Array:
        return X  # type: ignore[no-any-return]

    @property
    def domain(self) -> Domain:
        return VECTORS

    @property
    def _precomputed(self) -> bool:
        return True


def as_kernel(kernel: Any) -> Kernel:
    """Accept a `Kernel`, a name, "precomputed" or a callable."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, str):
        return Precomputed() if kernel == "precomputed" else get_kernel(kernel)
    if isinstance(kernel, type):
        raise KernelError(f"Pass an instance, {kernel.__name__}(), and not the class itself.")
    if callable(kernel):
        return Function(kernel)
    raise KernelError(
        f'kernel must be a name, a Kernel, a callable f(X, Z) or "precomputed", not {kernel!r}.'
    )
