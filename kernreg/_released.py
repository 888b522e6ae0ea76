"""Lets pickles from the first release find the classes that have moved since.

Those pickles name private modules. This finder answers for each with a module that hands out
today's classes, and imports nothing until a pickle asks.
"""

import pkgutil
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_FORMER_PACKAGES = ("_contracts", "_estimators", "_front")
_HOMES = {
    "_contracts.adapters": "_kernel_api.adapters",
    "_contracts.algebra": "_kernel_api.algebra",
    "_contracts.cached": "_kernel_api.cached.memory",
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
    "_estimators.expansion": "_svm.expansion",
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


class FormerModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != __package__ or inner.partition(".")[0] not in _FORMER_PACKAGES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if home := _HOMES.get(module.__name__.partition(".")[2]):
            today = pkgutil.resolve_name(f"{__package__}.{home}")
            vars(module)["__getattr__"] = lambda name: getattr(_home_of(name, today), name)


def _home_of(name: str, usual: ModuleType) -> object:
    moved = name == "OnColumns"
    return pkgutil.resolve_name(f"{__package__}._kernel_api.columns") if moved else usual
