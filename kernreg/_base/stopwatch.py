"""Tells kernel work and checks from the rest of a fit, with which they are interleaved."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from kernreg._native import core

Result = TypeVar("Result")
Account = Literal["kernel", "check"]


class Stopwatch:
    def __init__(self) -> None:
        # By account and thread.
        self._seconds: dict[tuple[Account, int], float] = defaultdict(float)
        self.in_core = core.Timer()  # Of the kernel values that compiled code asks for.

    def __reduce__(self) -> tuple[Any, ...]:
        return Stopwatch, ()

    def time(self, account: Account, work: Callable[..., Result], *arguments: Any) -> Result:
        began = time.perf_counter()
        result = work(*arguments)
        self._seconds[account, threading.get_ident()] += time.perf_counter() - began
        return result

    def seconds(self, account: Account) -> float:
        """Wall time: where work ran side by side, the mean over its threads."""
        in_core = self.in_core.seconds()
        total = sum(seconds for (name, _), seconds in self._seconds.items() if name == account)
        total += sum(in_core.values()) if account == "kernel" else 0
        return total / max(len({thread for _, thread in self._seconds} | in_core.keys()), 1)
