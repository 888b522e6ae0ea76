"""Kernels, solvers and machines, as a name and the values of their fields."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kernreg._base.errors import KernregError, PluginError
from kernreg._kernel_api.cached.cached_kernel import Cached
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.unlisted import UNLISTED, unlisted, unlisted_name
from kernreg._model_file.damage import Damage, Unsavable, require
from kernreg._plugins import registry
from kernreg._plugins.discovery import CORE, Kind
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Capabilities, Options, Solution, Solver, get_solver

_FUNCTIONS = ("function", "pairwise")
FUNCTION_ADVICE = (
    "a model file holds no code. Write the function as a kernreg.Kernel subclass, register it "
    "with kernreg.register_kernel or as a plugin, and fit again"
)


class Component(NamedTuple):
    name: str
    distribution: str
    parameters: dict[str, Any]


@dataclass
class SavedSolver(Solver):
    """Stands for a plugin's solver, which is not looked up until the model is fitted again."""

    name: str
    distribution: str
    parameters: dict[str, Any]

    @property
    def capabilities(self) -> Capabilities:  # type: ignore[override]
        return self._solver().capabilities

    def solve(self, problem: Problem, options: Options) -> Solution:
        return self._solver().solve(problem, options)

    def _solver(self) -> Solver:
        name = _installed_name("solver", self.name, self.distribution)
        return get_solver(name, **self.parameters)


def describe_kernel(kernel: Kernel) -> Component:
    name = unlisted_name(type(kernel))
    if name in _FUNCTIONS:
        raise Unsavable(f"its kernel is a function, and {FUNCTION_ADVICE}")
    parameters = kernel.get_params(deep=False)
    if isinstance(kernel, Cached):
        parameters.pop("path", None)
    if name:
        return Component(name, CORE, parameters)
    return Component(*_registration("kernel", type(kernel)), parameters)


def build_kernel(name: str, distribution: str, parameters: dict[str, Any]) -> Kernel:
    if distribution == CORE and name in UNLISTED and name not in _FUNCTIONS:
        cls = unlisted(name)
    else:
        cls = registry.find("kernel", _installed_name("kernel", name, distribution))
    if issubclass(cls, Cached):  # A file must not choose what is opened or written.
        require("path" not in parameters, "it gives a cached kernel a path")
    try:
        return cls(**parameters)  # type: ignore[no-any-return]
    except Exception as error:
        if distribution == CORE:
            raise Damage(f"the kernel {name!r} refuses its parameters: {error}") from error
        raise PluginError(
            f"The kernel {name!r} of {distribution} refuses the saved parameters: {error}. "
            "Use the version of that kernel with which the model was saved."
        ) from error


def describe_solver(solver: Solver) -> Component:
    if isinstance(solver, SavedSolver):
        return Component(solver.name, solver.distribution, solver.parameters)
    return Component(*_registration("solver", type(solver)), solver.get_params(deep=False))


def build_solver(name: str, distribution: str, parameters: dict[str, Any]) -> Solver:
    if distribution != CORE:
        return SavedSolver(name, distribution, parameters)
    try:
        return get_solver(f"{CORE}:{name}", **parameters)
    except (KernregError, ValueError) as error:
        raise Damage(f"its solver cannot be rebuilt: {error}") from error


def describe_machine_class(cls: type) -> dict[str, str]:
    name, distribution = _registration("machine", cls)
    return {"machine": name, "distribution": distribution}


def find_machine(name: str, distribution: str) -> type:
    return registry.find("machine", _installed_name("machine", name, distribution))


def _registration(kind: Kind, cls: type) -> tuple[str, str]:
    """With the distribution, so that a later claim to the name cannot change the model."""
    if entry := registry.entry_of(kind, cls):
        return entry.name, entry.distribution
    raise Unsavable(
        f"its {kind}, {cls.__name__}, is not registered. Call kernreg.register_{kind}(name, "
        f"{cls.__name__}) before saving and before loading, or install it as a plugin"
    )


def _installed_name(kind: Kind, name: str, distribution: str) -> str:
    claims = {entry.distribution for entry in registry.entries(kind) if entry.name == name}
    broken = {failure.distribution for failure in registry.installed().failures}
    if distribution in claims | broken:
        return f"{distribution}:{name}"
    # A notebook's class may since have become a plugin, and the other way round.
    if registry.LOCAL in claims:
        return f"{registry.LOCAL}:{name}"
    if distribution == registry.LOCAL and len(claims) == 1 and CORE not in claims:
        return name
    if distribution == registry.LOCAL:
        advice = f"Call kernreg.register_{kind}({name!r}, cls) first, as was done before saving"
    elif distribution == CORE:
        advice = "Upgrade kernreg"
    else:
        advice = f"Install the plugin {distribution!r}"
    raise PluginError(f"The model needs the {kind} {name!r}, which is missing here. {advice}.")
