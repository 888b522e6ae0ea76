"""Errors and warnings. Each message names the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class KernregError(Exception):
    """Base of every error that kernreg raises on purpose."""


class InputError(KernregError, ValueError):
    """An argument, a data set or a file cannot be used."""


class InputTypeError(InputError, TypeError):
    """The data is of a type that cannot be used."""


class PluginError(KernregError, ValueError):
    """A name is unknown or claimed twice, or the plugin behind it is broken."""


class MissingDependencyError(PluginError, ImportError):
    """A plugin or an optional feature needs a package that is not installed."""


class KernelError(KernregError, ValueError):
    """A kernel has a bad parameter, or broke its contract."""


class MercerError(KernregError, ValueError):
    """A Gram matrix cannot be trained on. `report` holds the Mercer report."""

    def __init__(self, message: str, report: object = None) -> None:
        super().__init__(message)
        self.report = report


class SolverError(KernregError, RuntimeError):
    """A backend failed, or gave an answer that cannot be used."""


class UnsolvableError(SolverError, ValueError):
    """The problem has no solution, or the named backend cannot take it."""


class IndefiniteKernelWarning(UserWarning):
    """The Gram matrix was indefinite, and `indefinite="auto"` repaired it."""


class PluginWarning(UserWarning):
    """An installed plugin failed to load."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence with the near matches of `word`, then everything that is known."""
    names = sorted(known)
    near = get_close_matches(word, names) or get_close_matches(word.lower(), names)
    hint = f"Did you mean {' or '.join(map(repr, near))}? " if near else ""
    return f"{hint}Available: {', '.join(names) or 'none'}."
