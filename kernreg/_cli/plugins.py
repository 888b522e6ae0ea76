"""`kernreg plugins`: what is installed, and what is broken."""

import inspect
import warnings
from dataclasses import asdict
from typing import Any

from kernreg._base.errors import PluginError, PluginWarning
from kernreg._base.parameters import field_names
from kernreg._cli import terminal
from kernreg._plugins import registry
from kernreg._plugins.discovery import KINDS, Entry
from kernreg._svm.estimator import KernelMachine


def run(as_json: bool) -> None:
    with warnings.catch_warnings(action="ignore", category=PluginWarning):  # Listed below.
        broken = registry.installed().failures
    failures = [_origin(failure.name, failure) | {"error": str(failure)} for failure in broken]
    found: dict[str, list[dict[str, Any]]] = {f"{kind}s": [] for kind in KINDS}
    for kind in KINDS:
        for entry in sorted(registry.entries(kind), key=registry.usable_name):
            origin = _origin(registry.usable_name(entry), entry)
            try:
                found[f"{kind}s"].append(origin | _details(entry))
            except PluginError as error:
                failures.append(origin | {"error": str(error)})
    if as_json:
        terminal.show_json(found | {"failures": failures})
        return
    origins = ["distribution", "version"]
    terminal.show_table([["kernel", *origins, "parameters"], *map(_row, found["kernels"])], left=4)
    terminal.show()
    header = ["solver", *origins, "parameters", "capabilities"]
    terminal.show_table([header, *map(_row, found["solvers"])], left=5)
    terminal.show()
    machines = [["machine", *origins, "parameters"], *map(_row, found["machines"])]
    terminal.show_table(machines, left=4)
    for failure in failures:
        terminal.show()
        terminal.show("Failed: {name} ({distribution} {version})".format_map(failure), "bold red")
        terminal.show(failure["error"])


def _origin(name: str, source: Any) -> dict[str, Any]:
    return {"name": name, "distribution": source.distribution, "version": source.version}


def _details(entry: Entry) -> dict[str, Any]:
    cls: Any = registry.load(entry)
    declared = inspect.signature(cls).parameters
    defaults = {name: declared[name].default for name in field_names(cls)}
    if entry.kind == "machine":  # Only its own, and not those that all machines have.
        defaults = {k: v for k, v in defaults.items() if k not in field_names(KernelMachine)}
    parameters = {k: None if v is inspect.Parameter.empty else v for k, v in defaults.items()}
    abilities = {"capabilities": asdict(cls.capabilities)} if entry.kind == "solver" else {}
    return {"parameters": parameters} | abilities


def _row(plugin: dict[str, Any]) -> list[str]:
    parameters = ", ".join(
        name if value is None else f"{name}={value}" for name, value in plugin["parameters"].items()
    )
    row = [plugin["name"], plugin["distribution"], plugin["version"], parameters]
    if "capabilities" in plugin:
        row.append(", ".join(k.replace("_", " ") for k, on in plugin["capabilities"].items() if on))
    return row
