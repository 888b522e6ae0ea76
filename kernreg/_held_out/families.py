"""A grid's candidates, in the order that lets them share work."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

from sklearn import clone

from kernreg._base.parameters import field_names
from kernreg._held_out.targets import innermost
from kernreg._plugins import registry
from kernreg._plugins.discovery import Kind
from kernreg._svm.estimator import KernelMachine

# Arguments that leave the kernel's values alone, as do all that a machine adds, such as C.
SAME_KERNEL = {"indefinite", "solver", "tol", "max_iter", "shrinking", "cache_size"}
SAME_KERNEL |= {"mercer_check", "working_set"}
Chain = list[tuple[int, dict[str, Any]]]  # Each candidate's number, and its own parameters.


@dataclass(frozen=True, eq=False)
class Family:
    """Candidates with one kernel. Those of a chain differ only in C, which rises."""

    estimator: Any  # With the parameters that they have in common.
    chains: list[Chain]

    @property
    def size(self) -> int:
        return sum(map(len, self.chains))

    def svm_with(self, params: dict[str, Any]) -> Any:
        """A candidate's innermost estimator, not fitted."""
        svm, prefix, _ = innermost(self.estimator)
        svm = clone(svm)
        for name, value in params.items():
            setattr(svm, name.removeprefix(prefix), clone(value, safe=False))
        return svm


def can_share(svm: Any) -> bool:
    """Whether `train` may be called in place of `fit`. A subclass's own is not bypassed."""
    return isinstance(svm, KernelMachine) and all(
        getattr(type(svm), name) is getattr(KernelMachine, name) for name in ("fit", "set_params")
    )


def families_of(estimator: Any, grid: list[dict[str, Any]]) -> list[Family]:
    svm, prefix, _ = innermost(estimator)
    arguments = field_names(type(svm)) if isinstance(svm, KernelMachine) else ()
    of_kernel = set(field_names(KernelMachine)) - SAME_KERNEL
    harmless = {prefix + name for name in arguments if name not in of_kernel}
    families: dict[Any, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, params in enumerate(grid):
        keys = {(name, _identity(params[name])) for name in params if name != f"{prefix}C"}
        # A candidate that replaces the SVM, or a wrapper, may have other arguments.
        replaces = any(prefix.startswith(f"{name}__") for name in params)
        # A solver is set together with its fields.
        parents = {name.rpartition("__")[0] for name in params}
        common = frozenset(params.keys() - (() if replaces else harmless - parents))
        family = frozenset((name, _identity(params[name])) for name in common)
        families[common, family][frozenset(keys)].append(number)

    def bound(number: int) -> Any:
        C = grid[number].get(f"{prefix}C")
        return C if isinstance(C, Real) else 0

    def own(number: int, common: frozenset[str]) -> tuple[int, dict[str, Any]]:
        return number, {k: v for k, v in grid[number].items() if k not in common}

    found = []
    for (common, _), chains in families.items():
        first = grid[next(iter(chains.values()))[0]]
        params = clone({name: first[name] for name in first if name in common}, safe=False)
        ordered = [[own(n, common) for n in sorted(c, key=bound)] for c in chains.values()]
        found.append(Family(clone(estimator).set_params(**params), ordered))
    return found


def plugin_names(families: list[Family]) -> list[tuple[Kind, str]]:
    """The kernels and solvers that candidates name and that exist here."""
    known: dict[Kind, Any] = {"kernel": registry.list_kernels(), "solver": registry.list_solvers()}
    named = set()
    for family in families:
        svm, prefix, _ = innermost(family.estimator)
        for kind, (_, params) in itertools.product(known, itertools.chain(*family.chains)):
            if isinstance(name := params.get(prefix + kind, getattr(svm, kind, None)), str):
                named.add((kind, name))
    return sorted((kind, name) for kind, name in named if name in known[kind] or ":" in name)


def _identity(value: Any) -> Any:
    """Equal for the same grid value, whether or not that value can be hashed."""
    return (type(value), value) if isinstance(value, str | Real | None) else id(value)
