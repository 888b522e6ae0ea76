"""Tells kernel work from the rest of a fit, with which it is interleaved."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Literal, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Account = Literal["kernel", "check"]


class Stopwatch:
    """Seconds by account. Time in a nested account is taken off the outer one."""

    def __init__(self) -> None:
        self._by_thread: dict[int, dict[Account, float]] = {}

    def add(self, account: Account, seconds: float) -> None:
        self._by_thread.setdefault(threading.get_ident(), defaultdict(float))[account] += seconds

    def seconds(self, account: Account) -> float:
        """Wall time: where class pairs ran side by side, the mean over their threads."""
        threads = self._by_thread.values()
        return sum(accounts[account] for accounts in threads) / max(len(threads), 1)


_running: ContextVar[tuple[Stopwatch, Account | None] | None] = ContextVar("watch", default=None)


@contextmanager
def stopwatch() -> Iterator[Stopwatch]:
    watch = Stopwatch()
    token = _running.set((watch, None))
    try:
        yield watch
    finally:
        _running.reset(token)


def charged_to(
    account: Account,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Count a function's time, if a stopwatch is running."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            running = _running.get()
            if running is None or running[1] == account:
                return function(*args, **kwargs)
            watch, outer = running
            token, began = _running.set((watch, account)), time.perf_counter()
            try:
                return function(*args, **kwargs)
            finally:
                seconds = time.perf_counter() - began
                _running.reset(token)
                watch.add(account, seconds)
                if outer:
                    watch.add(outer, -seconds)

        return call

    return decorate
