"""Kernels made from what users already have: a function, or the matrix itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from kernreg._base.errors import KernelError
from kernreg._base.samples import VECTORS, Array, Domain, Samples
from kernreg._kernel_api.kernel import Kernel, get_kernel

KernelLike: TypeAlias = Kernel | str | Callable[[Samples, Samples], Array]


@dataclass(repr=False)
class Function(Kernel):
    """A callable `f(X, Z)`, which a scikit-learn Gaussian-process kernel also is."""

    function: Callable[[Any, Any], Array]

    def gram(self, X: Samples, Z: Samples) -> Array:
        return self.function(X, Z)

    @property
    def accepts_sparse(self) -> bool:
        # As in scikit-learn's SVC, except for its Gaussian-process kernels, which need arrays.
        return not hasattr(self.function, "is_stationary")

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
