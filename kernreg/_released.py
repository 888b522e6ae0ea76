"""Lets pickles from the first release find the classes that have moved since.

Those pickles name private modules. This finder answers for each with a module that hands out
today's classes, and imports nothing until a pickle asks.
"""

import pkgutil
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_HOMES = {
    "_contracts.adapters": "_kernel_api.adapters",
    "_contracts.algebra": "_kernel_api.algebra",
    "_contracts.cached": "_kernel_api.cached.cached_kernel",
    "_contracts.certificate": "_qp.certificate",
    "_contracts.composite": "_kernel_api.composite",
    "_contracts.errors": "_base.errors",
    "_contracts.gram": "_gram.views",
    "_contracts.pair_store": "_kernel_api.cached.pair_store",
    "_contracts.pairwise": "_kernel_api.pairwise",
    "_contracts.problem": "_qp.problem",
    "_contracts.products": "_gram.products",
    "_contracts.samples": "_base.samples",
    "_contracts.solver": "_qp.solver",
    # cloudpickle stores a notebook's own classes with the names of their bases.
    "_contracts.kernel": "_kernel_api.kernel",
    "_contracts.formula": "_kernel_api.formula",
    "_estimators.classifiers": "_svm.classifiers",
    "_estimators.expansion": "_expansion.expansion",
    "_estimators.feature_map": "_svm.feature_map",
    "_estimators.outliers": "_svm.outliers",
    "_estimators.regressors": "_svm.regressors",
    "_estimators.search": "_search.search_cv",
    "_estimators.training": "_mercer.deferred",
    "_front.compare": "_compare.comparison",
    "_front.data.schema": "_tables.schema",
    "_front.data.step": "_tables.step",
    "_front.model_file.components": "_model_file.components",
}
_MOVED = {"OnColumns": "_kernel_api.columns", "Hessian": "_qp.hessian"}  # Apart from the rest.


class FormerModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != __package__:
            return None
        is_package = any(former.startswith(f"{inner}.") for former in _HOMES)
        if not (is_package or inner in _HOMES):
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if home := _HOMES.get(module.__name__.partition(".")[2]):
            vars(module)["__getattr__"] = lambda name: _today(_MOVED.get(name, home), name)


def _today(home: str, name: str) -> Any:
    found = getattr(pkgutil.resolve_name(f"{__package__}.{home}"), name)
    if name not in _MIGRATIONS:
        return found

    def restore(self: object, state: dict[str, Any]) -> None:
        self.__class__ = found
        vars(self).update(_MIGRATIONS[name](state))

    return type(name, (found,), {"__setstate__": restore})


def _hessian(state: dict[str, Any]) -> dict[str, Any]:
    return {name.lstrip("_"): state[name] for name in state}


def _deferred_report(state: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    parts = [rows if whole else np.r_[rows, -1] for rows, whole in state.pop("subsets")]
    return state | {"rows": np.concatenate(parts), "edges": np.cumsum([0, *map(len, parts)])}


_MIGRATIONS = {"Hessian": _hessian, "DeferredReport": _deferred_report}
