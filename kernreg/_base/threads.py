"""Parallel work in Python, on the compiled core's pool of threads."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, ClassVar, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from kernreg._base.foreign import joblib_context
from kernreg._native import core

Item = TypeVar("Item")
Result = TypeVar("Result")


def spread(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Map `work` over up to `threads` threads, in order. Work inside runs on one thread."""
    queue = list(items)
    if len(queue) == 1:
        return [work(queue[0])]
    with serial_blas() if queue and usable(threads) > 1 else nullcontext():
        return core.spread(work, queue, threads)


def usable(threads: int) -> int:
    """How many of `threads` a `spread` from here would get."""
    return core.usable(threads)


def checkpoint() -> None:
    """Call between steps of long work, so that Ctrl-C ends it in the pool's threads too."""
    core.checkpoint()


@contextmanager
def while_others_wait() -> Iterator[None]:
    """For a step that the other threads of a job wait for, which may therefore use their cores."""
    was_serial = core.keep_serial(False)
    try:
        yield
    finally:
        core.keep_serial(was_serial)


def serial_blas() -> AbstractContextManager[None]:
    """Keep BLAS on one thread, whose idle helpers would spin on the cores that ours need.

    Only the thread that set a limit can lift it. So one that finds a limit in place leaves it
    alone, and goes on without it once its owner is done.
    """
    limit = _BlasLimit()
    return core.Undoing(limit.impose, limit.lift)


class _BlasLimit:
    """Ctrl-C may come between any two lines, so `lift` undoes however much of `impose` has run."""

    lock = threading.RLock()
    in_force: ClassVar[set["_BlasLimit"]] = set()
    restorer: Any = None

    def impose(self) -> None:
        libraries = _blas().lib_controllers
        with self.lock:
            if any(library.num_threads != 1 for library in libraries):
                self.restorer = _blas().limit().__enter__()  # With no limits, it changes nothing.
                self.in_force.add(self)
                for library in libraries:
                    library.set_num_threads(1)

    def lift(self) -> None:
        if self.restorer is not None:
            self.restorer.__exit__(None, None, None)
            self.restorer = None
            self.in_force.discard(self)

    @classmethod
    def after_fork(cls) -> None:
        """The threads that would lift the limits are not in the child."""
        cls.lock = threading.RLock()
        for limit in list(cls.in_force):
            limit.lift()


os.register_at_fork(after_in_child=_BlasLimit.after_fork)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def count_threads(n_jobs: int | None) -> int:
    """All cores by default, but only this worker's share inside a parallel search."""
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))
    share = os.environ.get("OMP_NUM_THREADS", "")  # Set by joblib and Dask in their workers.
    if share.isdigit():
        return max(1, min(int(share), _cores()))
    in_worker = threading.current_thread() is not threading.main_thread() and joblib_context()[1]
    return 1 if in_worker else _cores()
