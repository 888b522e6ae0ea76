"""Kernels by name."""

from kernreg._kernel_api.kernel import Kernel
from kernreg._plugins import registry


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
