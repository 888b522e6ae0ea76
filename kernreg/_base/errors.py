"""Errors and warnings. Each message names the cause and the way out."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class Advising(Exception):
    """`way_out` holds the estimator's arguments that the message advises, for other front ends.

    A value of `...` is for the user to choose.
    """

    def __init__(self, *args: object, way_out: Mapping[str, object] | None = None) -> None:
        super().__init__(*args)
        self.way_out = dict(way_out or {})


class KernregError(Advising):
    """Base of every error that kernreg raises on purpose."""


class InputError(KernregError, ValueError):
    """An argument, a data set or a file cannot be used."""


class ArgumentError(InputError):
    """An estimator's argument breaks its `rule`, which is such as "a number above 0"."""

    def __init__(self, message: str, rule: str = "") -> None:
        super().__init__(message)
        self.rule = rule


class InputTypeError(InputError, TypeError):
    """The data is of a type that cannot be used."""


class PluginError(KernregError, ValueError):
    """A name is unknown or claimed twice, or the plugin behind it is broken."""


class BrokenPluginError(PluginError):
    """A name is known, and what stands behind it cannot be used."""


class MissingDependencyError(BrokenPluginError, ImportError):
    """A plugin or an optional feature needs a package that is not installed."""


class KernelError(KernregError, ValueError):
    """A kernel has a bad parameter, or broke its contract."""


class MercerError(KernregError, ValueError):
    """A Gram matrix cannot be trained on. `report` holds the Mercer report."""

    def __init__(self, message: str, report: object = None, **advice: Any) -> None:
        super().__init__(message, **advice)
        self.report = report


class SolverError(KernregError, RuntimeError):
    """A backend failed, or gave an answer that cannot be used."""


class UnsolvableError(SolverError, ValueError):
    """The problem has no solution, or the named backend cannot take it."""


class IndefiniteKernelWarning(Advising, UserWarning):
    """The Gram matrix was indefinite, and `indefinite="auto"` repaired it."""


class PluginWarning(UserWarning):
    """An installed plugin failed to load."""


@contextmanager
def as_input_error() -> Iterator[None]:
    """scikit-learn's messages are the ones that users know; only their class changes."""
    try:
        yield
    except KernregError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
    except TypeError as error:
        raise InputTypeError(
            f"An argument has a type that cannot be used, or the data has a missing value: {error}"
        ) from error


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence with the near matches of `word`, then everything that is known."""
    names = sorted(known)
    near = get_close_matches(word, names) or get_close_matches(word.lower(), names)
    hint = f"Did you mean {' or '.join(map(repr, near))}? " if near else ""
    return f"{hint}Available: {', '.join(names) or 'none'}."
