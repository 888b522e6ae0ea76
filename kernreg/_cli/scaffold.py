"""Writes a new plugin package from the templates."""

import os
import re
from importlib.resources import files
from pathlib import Path
from string import Template

import kernreg
from kernreg._base.errors import InputError
from kernreg._plugins import registry
from kernreg._plugins.discovery import CORE, KINDS, Kind, normalised


def scaffold(kind: str, name: str, folder: str | os.PathLike[str] = ".") -> Path:
    """Write the installable package `kernreg-NAME` inside `folder`, and return its path."""
    if kind not in KINDS:
        raise InputError(f'A plugin holds a "machine", a "kernel" or a "solver", not {kind!r}.')
    _require_free(kind, name)
    words = re.split("[-_]", name)
    module = "_".join(["kernreg", *words])
    values = {
        "kind": kind,
        "name": name,
        "module": module,
        "cls": "".join(word.capitalize() for word in [*words, kind]),
        "version": kernreg.__version__,
        "call": f'get_machine("{name}")' if kind == "machine" else f'SVC({kind}="{name}")',
    }
    templates = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{module}.py": kind,
        f"tests/test_{module}.py": f"test_{kind}",
    }
    root = Path(folder) / f"kernreg-{name}"
    if os.path.lexists(root):
        raise InputError(f"{root} exists already. Remove it, or choose another name.")
    try:
        (root / "tests").mkdir(parents=True)
        for path, template in templates.items():
            text = (files("kernreg._cli") / "templates" / f"{template}.txt").read_text("utf-8")
            (root / path).write_text(Template(text).substitute(values), "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {root}: {error.strerror}. Use another folder.") from error
    return root


def _require_free(kind: Kind, name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise InputError(
            f"{name!r} cannot name a package. Start with a letter, and use lower-case letters and "
            f"digits with a single _ or - between words, as in my_{kind}."
        )
    built_in = [entry.name for entry in registry.entries(kind) if entry.distribution == CORE]
    if name in (*built_in, registry.KEYWORDS.get(kind)) or normalised(f"kernreg-{name}") == CORE:
        raise InputError(f"The name {name!r} is reserved by kernreg itself. Choose another.")
