"""Acts on another library's module once it is imported, without paying for that import."""

import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


def on_import(name: str, action: Callable[[ModuleType], object]) -> None:
    sys.meta_path.insert(0, _Watcher(name, action))
    if name in sys.modules:
        action(importlib.import_module(name))  # Waits, if another thread is still importing it.


@dataclass(frozen=True)
class _Watcher:
    name: str
    action: Callable[[ModuleType], object]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == self.name else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            self.action(module)

        vars(spec.loader)["exec_module"] = execute_and_act  # The loader serves this module alone.
        return spec
