"""From names to kernels, solvers and machines."""

import contextlib
import os
import pkgutil
import threading
from functools import cache
from typing import Any

from kernreg._base.errors import BrokenPluginError, MissingDependencyError, PluginError, suggest
from kernreg._base.parameters import by_class, error_type, require_fields
from kernreg._plugins.discovery import (
    CORE,
    Entry,
    Installed,
    Kind,
    load_waiting,
    normalised,
    require_name,
    scan,
)

LOCAL = "local"
KEYWORDS: dict[Kind, str] = {"kernel": "precomputed", "solver": "auto"}
# Built-ins that came after a release. A stored model may need a user's own class under such a name,
# so it can still be registered; the bare name is then claimed twice, and means neither.
UNRESERVED = {("kernel", "overlap"), ("kernel", "minmax")}
_BASES = {"kernel": "Kernel", "solver": "Solver", "machine": "KernelMachine"}

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # The thread that held it is not in the child.
    os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.RLock()))
_installed: Installed | None = None
local: dict[tuple[Kind, str], Entry] = {}
# The local registrations of the process that sent us an estimator, still pickled.
inherited: dict[tuple[Kind, str], bytes] = {}


def installed() -> Installed:
    """Everything that entry points offer. They are scanned on the first call."""
    global _installed
    with _lock:
        if _installed is None:
            _installed = scan()
        if _installed.waiting:
            try:
                load_waiting(_installed)
            except KeyboardInterrupt:
                _installed = None
                raise
        return _installed


def entries(kind: Kind) -> list[Entry]:
    return [entry for entry in (*installed().entries, *local.values()) if entry.kind == kind]


def _claims(kind: Kind, name: str) -> list[Entry]:
    distribution, _, bare = name.rpartition(":")
    claims = [entry for entry in installed().entries if entry.name == bare and entry.kind == kind]
    claims += [local[kind, bare]] if (kind, bare) in local else []
    if distribution:
        return [entry for entry in claims if entry.distribution == normalised(distribution)]
    if not _is_reserved(kind, name, claims):
        return claims
    return [entry for entry in claims if entry.distribution == CORE]


def _is_reserved(kind: Kind, name: str, claims: list[Entry]) -> bool:
    built_in = any(entry.distribution == CORE for entry in claims)
    return name == KEYWORDS.get(kind) or (built_in and (kind, name) not in UNRESERVED)


def usable_name(entry: Entry) -> str:
    """The bare name if it leads to this entry alone, else `distribution:name`."""
    return entry.name if _claims(entry.kind, entry.name) == [entry] else entry.qualified


def find(kind: Kind, name: str) -> type[Any]:
    """Return the class behind a name, or say exactly why there is none."""
    if not isinstance(name, str):
        raise PluginError(f"The name of a {kind} is a string, not {name!r}.")
    if built_in := _built_in(kind, name):
        return built_in
    claims = _claims(kind, name)
    if len(claims) == 1:
        return load(claims[0])
    if claims:
        choices = " or ".join(sorted(repr(entry.qualified) for entry in claims))
        raise PluginError(f"The {kind} name {name!r} is claimed more than once. Use {choices}.")
    distribution, _, bare = name.rpartition(":")
    if (kind, bare) in inherited and distribution in ("", LOCAL):
        import cloudpickle

        return load(Entry(kind, bare, cloudpickle.loads(inherited[kind, bare]), LOCAL))
    failures = installed().failures
    for failure in failures:
        if failure.name == bare or failure.distribution == normalised(distribution):
            raise _unusable(kind, name, failure.distribution, failure.error) from failure.error
    broken = "".join(f" {failure}." for failure in failures)
    raise PluginError(
        f"Unknown {kind} {name!r}. {suggest(name, _names(kind))} "
        f"If a plugin provides it, install that plugin.{broken}"
    )


@cache
def _built_in(kind: Kind, name: str) -> type[Any] | None:
    """The class behind a name that no plugin can claim.

    Every fit looks up a few, so they are cached. A plugin's class is not: its author may reload it.
    """
    claims = _claims(kind, name)
    is_ours = name.startswith(f"{CORE}:") or _is_reserved(kind, name, claims)
    return load(claims[0]) if claims and is_ours else None


def load(entry: Entry) -> type[Any]:
    """Import an entry's class, and check that it is what it claims to be."""
    try:
        cls = pkgutil.resolve_name(entry.target) if isinstance(entry.target, str) else entry.target
    except Exception as error:
        raise _unusable(entry.kind, entry.name, entry.distribution, error) from error
    if not (isinstance(cls, type) and getattr(cls, "_kind", None) == entry.kind):
        raise BrokenPluginError(
            f"The {entry.kind} {entry.name!r} must be a subclass of "
            f"kernreg.{_BASES[entry.kind]}, but {cls!r} was registered."
        )
    return cls


def _unusable(kind: Kind, name: str, distribution: str, error: BaseException) -> PluginError:
    if isinstance(error, ModuleNotFoundError):
        return missing_dependency(f"The {kind} {name!r} of {distribution}", error)
    return BrokenPluginError(
        f"The {kind} {name!r} comes from {distribution}, which is broken and failed to load: "
        f"{type(error).__name__}: {error}. Repair or uninstall that plugin."
    )


def missing_dependency(who: str, error: ModuleNotFoundError) -> MissingDependencyError:
    return MissingDependencyError(
        f"{who} needs the module {error.name or str(error)!r}, which is not installed. "
        "Install the package that provides it."
    )


def entry_of(kind: Kind, cls: type) -> Entry | None:
    """Where a class is registered, if anywhere. It imports no plugin to find out."""
    return next((entry for entry in entries(kind) if entry.leads_to(cls)), None)


def name_of(kind: Kind, cls: type) -> str | None:
    return usable_name(entry) if (entry := entry_of(kind, cls)) else None


@by_class
def is_built_in(cls: type) -> bool:
    """Whether kernreg's own distribution registered this very class, and so vouches for it."""
    return any(e.distribution == CORE and e.leads_to(cls) for e in installed().entries)


def _names(kind: Kind) -> list[str]:
    return sorted({usable_name(entry) for entry in entries(kind)})


def create(kind: Kind, name: str, params: dict[str, Any]) -> Any:
    return instance_of(find(kind, name), name, params)


def instance_of(cls: type[Any], name: str, params: dict[str, Any]) -> Any:
    """For a class that `find` gave for this name."""
    require_fields(cls, params)
    try:
        return cls(**params)
    except TypeError as error:
        raise error_type(cls)(f"The {cls._kind} {name!r} could not be created: {error}") from error


def register(kind: Kind, name: str, cls: type | str) -> None:
    require_name(name)
    if _is_reserved(kind, name, _claims(kind, name)):
        raise PluginError(f"The {kind} name {name!r} is reserved for a built-in. Choose another.")
    entry = Entry(kind, name, cls, LOCAL)
    if not isinstance(cls, str):
        load(entry)
    local[kind, name] = entry


def export_local() -> tuple[int, dict[tuple[Kind, str], bytes]] | None:
    """Pack this process's own registrations, to travel with an estimator to a worker."""
    if not local and not inherited:
        return None
    import cloudpickle

    packed = dict(inherited)
    for key, entry in local.items():
        with contextlib.suppress(Exception):  # The worker says so if it needs this one.
            packed[key] = cloudpickle.dumps(entry.target)
    return os.getpid(), packed


def inherit(pid: int, packed: dict[tuple[Kind, str], bytes]) -> None:
    if pid != os.getpid():
        inherited.update(packed)


def name_as_sent(kind: Kind, name: Any, packed: dict[tuple[Kind, str], bytes]) -> Any:
    """For an unpickled estimator: a name that meant its sender's own class goes on meaning it."""
    own = isinstance(name, str) and (kind, name) in UNRESERVED and (kind, name) in packed
    return f"{LOCAL}:{name}" if own else name


def list_kernels() -> list[str]:
    """Return the names of all kernels, sorted.

    Examples
    --------
    >>> import kernreg
    >>> "rbf" in kernreg.list_kernels()
    True
    """
    return _names("kernel")


def list_solvers() -> list[str]:
    """Return the names of all solvers, sorted.

    Examples
    --------
    >>> import kernreg
    >>> "smo" in kernreg.list_solvers()
    True
    """
    return _names("solver")


def list_machines() -> list[str]:
    """Return the names of all machines, sorted.

    Examples
    --------
    >>> import kernreg
    >>> "svdd" in kernreg.list_machines()
    True
    """
    return _names("machine")
