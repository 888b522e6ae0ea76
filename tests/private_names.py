"""Part of `make lint`: no code may use a private attribute of another folder's object.

A folder may use a private attribute only if one of its own classes defines it, or on `self`, as
a subclass does. Other libraries' private names belong in `_base/foreign.py`.
"""

import ast
import sys
from collections import defaultdict
from pathlib import Path

BY_NAME = ("getattr", "setattr", "hasattr", "delattr")
PUBLIC = ("_asdict", "_fields", "_replace")  # Of named tuples.


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC


def is_own(node):
    return ast.unparse(node) in ("self", "cls", "super()", "type(self)")


def defined(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for member in node.body:
                if isinstance(member, ast.FunctionDef):
                    yield member.name
                elif isinstance(member, ast.Assign | ast.AnnAssign):
                    names = (each for each in ast.walk(member) if isinstance(each, ast.Name))
                    yield from (name.id for name in names if isinstance(name.ctx, ast.Store))
        elif isinstance(node, ast.Attribute) and is_own(node.value):
            yield from [node.attr] if isinstance(node.ctx, ast.Store) else []


def used(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and not is_own(node.value):
            yield node.attr, node.lineno
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in BY_NAME:
            match node.args:
                case [owner, ast.Constant(name), *_] if not is_own(owner):
                    yield name, node.lineno


def reaches(package):
    """A line for each use of another folder's private attribute."""
    files = [path for path in sorted(package.rglob("*.py")) if path.name != "foreign.py"]
    trees = {path: ast.parse(path.read_text("utf-8")) for path in files}
    own = defaultdict(set)
    for path, tree in trees.items():
        own[path.relative_to(package).parts[0]].update(defined(tree))
    return [
        f"{path}:{line}: {name} is private to another folder"
        for path, tree in trees.items()
        for name, line in used(tree)
        if is_private(name) and name not in own[path.relative_to(package).parts[0]]
    ]


if __name__ == "__main__":
    sys.exit("\n".join(reaches(Path("kernreg"))) or None)
