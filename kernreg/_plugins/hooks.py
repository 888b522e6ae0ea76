"""The hooks that plugins implement."""

from collections.abc import Callable

import pluggy

hookspec = pluggy.HookspecMarker("kernreg")
hookimpl = pluggy.HookimplMarker("kernreg")

Register = Callable[[str, type | str], None]


@hookspec
def register_kernels(register: Register) -> None:
    """Call `register(name, cls)` for each kernel; `cls` may be "package.module:Class"."""


@hookspec
def register_solvers(register: Register) -> None:
    """Call `register(name, cls)` for each solver; `cls` may be "package.module:Class"."""


@hookspec
def register_machines(register: Register) -> None:
    """Call `register(name, cls)` for each machine; `cls` may be "package.module:Class"."""
