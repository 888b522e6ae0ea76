"""Tells kernreg's own code, about which more is known, from a plugin's."""

from typing import Any


def is_built_in(definition: Any) -> bool:
    """Whether a class or a function was defined in this package."""
    return bool(definition.__module__.startswith("kernreg."))
