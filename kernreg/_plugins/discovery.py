"""Loads the entry-point group `kernreg`, so that no plugin can harm another."""

import re
import sys
import warnings
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

import pluggy

from kernreg._base.errors import PluginError, PluginWarning, suggest
from kernreg._base.foreign import is_being_imported
from kernreg._plugins import hooks

Kind = Literal["kernel", "solver", "machine"]
KINDS: tuple[Kind, ...] = ("kernel", "solver", "machine")
CORE = "kernreg-svm"


@dataclass(frozen=True)
class Entry:
    """One claim to a name. `target` is a class, or the path to import it from."""

    kind: Kind
    name: str
    target: Any
    distribution: str
    version: str = ""

    @property
    def qualified(self) -> str:
        return f"{self.distribution}:{self.name}"

    def leads_to(self, cls: type) -> bool:
        return self.target is cls or self.target == f"{cls.__module__}:{cls.__qualname__}"


@dataclass(frozen=True)
class Failure:
    """An entry point that could not be loaded."""

    name: str
    distribution: str
    version: str
    error: BaseException

    def __str__(self) -> str:
        return (
            f"The plugin {self.name!r} of {self.distribution} failed to load: "
            f"{type(self.error).__name__}: {str(self.error).rstrip('.')}"
        )


@dataclass
class Installed:
    entries: list[Entry] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    waiting: list[EntryPoint] = field(default_factory=list)


def normalised(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def require_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[\w.+-]+", name):
        raise PluginError(f"A name is made of letters, digits and _ . + -, and {name!r} is not.")


def scan() -> Installed:
    """Built-ins come first, so that a plugin may use them as it is imported."""
    origins = [(_origin(point), point) for point in entry_points(group="kernreg")]
    origins.sort(key=lambda each: (each[0][0] != CORE, each[0]))
    return Installed(waiting=[point for _, point in origins])


def load_waiting(installed: Installed) -> None:
    # A look-up from inside a plugin finds nothing waiting, and gets what is loaded so far.
    points, installed.waiting = installed.waiting, []
    unready, earlier = [], len(installed.failures)
    for point in points:
        if _being_imported(point):
            unready.append(point)
            continue
        try:
            installed.entries += [entry for entry in _load(point) if entry not in installed.entries]
        except (Exception, SystemExit) as error:
            installed.failures.append(Failure(point.name, *_origin(point), error))
    installed.waiting = unready
    for failure in installed.failures[earlier:]:
        warnings.warn(f"{failure}. Repair or uninstall it.", PluginWarning, stacklevel=2)


def _being_imported(point: EntryPoint) -> bool:
    """A plugin that the user imports may look a name up before it has defined its hooks."""
    module = sys.modules.get(point.value.partition(":")[0].strip())
    return is_being_imported(module)


def _origin(point: EntryPoint) -> tuple[str, str]:
    return (normalised(point.dist.name), point.dist.version) if point.dist else (point.module, "")


def _load(point: EntryPoint) -> list[Entry]:
    # A manager of its own keeps one plugin's exception from aborting the others' hooks.
    manager = pluggy.PluginManager("kernreg")
    manager.add_hookspecs(hooks)
    plugin = point.load()
    manager.register(plugin)
    known = [f"register_{kind}s" for kind in KINDS]
    used = [caller.name for caller in manager.get_hookcallers(plugin) or ()]
    try:
        manager.check_pending()
    except pluggy.PluginValidationError:
        name = next(name for name in used if name not in known)
        raise PluginError(f"There is no hook {name!r}. {suggest(name, known)}") from None
    if not used:
        raise PluginError(f"It has no hook. Decorate {' or '.join(known)} with @kernreg.hookimpl.")
    entries: list[Entry] = []
    origin = _origin(point)  # It parses the distribution's metadata each time.
    for kind in KINDS:

        def register(name: str, target: type | str, kind: Kind = kind) -> None:
            require_name(name)
            entries.append(Entry(kind, name, target, *origin))

        getattr(manager.hook, f"register_{kind}s")(register=register)
    return entries
