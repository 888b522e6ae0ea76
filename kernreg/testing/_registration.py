"""Names that last for one test."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from kernreg._kernel_api.kernel import Kernel
from kernreg._plugins import registry
from kernreg._plugins.discovery import KINDS
from kernreg._qp.solver import Solver
from kernreg._svm.estimator import KernelMachine


@contextmanager
def registered(
    kernels: Mapping[str, type[Kernel] | str] | None = None,
    solvers: Mapping[str, type[Solver] | str] | None = None,
    machines: Mapping[str, type[KernelMachine] | str] | None = None,
) -> Iterator[None]:
    """Register classes by name inside a `with` block, and put back what was there afterwards.

    Parameters
    ----------
    kernels, solvers, machines : mapping of str to class or str, optional
        By name, each class or its path as "module:Class".

    Examples
    --------
    >>> import kernreg
    >>> from kernreg.testing import registered
    >>> class Dot(kernreg.Kernel):
    ...     def gram(self, X, Z):
    ...         return X @ Z.T
    >>> with registered(kernels={"dot": Dot}):
    ...     "dot" in kernreg.list_kernels()
    True
    >>> "dot" in kernreg.list_kernels()
    False
    """
    local, inherited = dict(registry.local), dict(registry.inherited)
    try:
        for kind, classes in zip(
            KINDS, (kernels or {}, solvers or {}, machines or {}), strict=True
        ):
            for name, cls in classes.items():
                registry.register(kind, name, cls)
        yield
    finally:
        registry.local.clear()
        registry.local.update(local)
        registry.inherited.clear()  # A pickle that was opened in the block may have brought names.
        registry.inherited.update(inherited)
