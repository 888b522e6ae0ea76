"""Kernels made from what users give: a name, a function, or the matrix itself."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from kernreg._base.errors import KernelError
from kernreg._base.samples import VECTORS, Array, Samples, SamplesLike
from kernreg._kernel_api.forms import as_given, for_function
from kernreg._kernel_api.kernel import Kernel
from kernreg._plugins import registry

KernelLike: TypeAlias = Kernel | str | Callable[[Samples, Samples], Array]


@dataclass(repr=False)
class Function(Kernel):
    """A callable `f(X, Z)`, which a scikit-learn Gaussian-process kernel also is."""

    function: Callable[[Any, Any], Array]

    _learns = False
    _calls_function = True

    def gram(self, X: Samples, Z: Samples) -> Array:
        return self.function(X, Z)

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        # Such a kernel has `set_params`, which must not reach a fitted model.
        own = copy.deepcopy(self.function) if self._of_gaussian_process else self.function
        return self._copied_with(function=own)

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

    def _settle(self, X: SamplesLike) -> Samples:
        return for_function(self, X, as_given)

    def __repr__(self) -> str:
        return f"The kernel {getattr(self.function, '__qualname__', None) or self.function!r}"


@dataclass
class Precomputed(Kernel):
    """Each row of the data holds the kernel's values against the training rows."""

    domain = VECTORS
    _precomputed = True

    def gram(self, X: Samples, Z: Samples) -> Array:
        return X  # type: ignore[no-any-return]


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


def get_kernel(name: str, /, **params: object) -> Kernel:
    """Return a new kernel by its name.

    Parameters
    ----------
    name : str
        One of `list_kernels()`, or `distribution:name`.
    **params
        Values for the kernel's fields.

    Returns
    -------
    Kernel
        With its own defaults for the other fields.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("rbf", gamma=0.5)
    Gaussian(gamma=0.5, metric='euclidean')
    """
    return registry.create("kernel", name, params)  # type: ignore[no-any-return]


def register_kernel(name: str, cls: type[Kernel] | str) -> None:
    """Give a kernel class a name in this process. Doing so again under one name replaces it.

    Parameters
    ----------
    name : str
        The name for `get_kernel`, for estimators and in model files.
    cls : subclass of Kernel, or str
        The class, or its path as "module:Class", which is imported on first use.

    Examples
    --------
    >>> import kernreg
    >>> class Dot(kernreg.Kernel):
    ...     def gram(self, X, Z):
    ...         return X @ Z.T
    >>> kernreg.register_kernel("my_dot", Dot)
    >>> kernreg.get_kernel("my_dot")([[1, 2]], [[3, 4]])
    array([[11.]])
    """
    registry.register("kernel", name, cls)
