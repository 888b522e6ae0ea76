"""How a check fails."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
from sklearn.base import clone


class Fault(Exception):
    """What a check found, and what to mend."""


@contextmanager
def reporting(subject: object, check: str) -> Iterator[None]:
    """Turn whatever goes wrong into an `AssertionError` that names the subject and the check."""
    try:
        yield
    except Fault as fault:
        raise AssertionError(f"{subject} fails the check {check!r}: {fault}") from fault.__cause__
    except Exception as error:
        raise AssertionError(
            f"{subject} fails the check {check!r} with {type(error).__name__}: {error}"
        ) from error


def copies(subject: Any) -> Iterator[tuple[str, Any]]:
    """A clone and an unpickled copy, made as a parallel search makes them."""
    ways: dict[str, Callable[[Any], Any]] = {
        "cloned": clone,
        "pickled": lambda original: cloudpickle.loads(cloudpickle.dumps(original)),
    }
    for how, make in ways.items():
        try:
            copied = make(subject)
        except Exception as error:
            raise Fault(
                f"it cannot be {how} ({error}). Make it a dataclass whose fields hold plain "
                "values, stored as they were given."
            ) from error
        yield how, copied
