"""One thread pool for the whole process, safe to use from several threads and after a fork.

Numba's own parallel loops are avoided: depending on the threading layer, they abort in a
forked child or under concurrent callers.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from kernreg._base.foreign import joblib_context

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Worker(threading.local):
    """What the pool must know of a thread: which jobs of `spread` it is working for."""

    stops: tuple[threading.Event, ...] = ()
    is_busy = False  # With a job that has the cores already.


_worker = _Worker()


class Abandoned(BaseException):
    """Unwinds a worker whose caller has failed or was interrupted."""


class _Process:
    """What threads share. A forked child starts afresh, as it inherits no threads."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max(32, os.cpu_count() or 1), "kernreg")
        self.lock = threading.Lock()
        self.blas_limits: set[Any] = set()

    def restart(self) -> None:
        for limit in self.blas_limits:
            with limit:  # Leaving lifts it, which its owner is not here to do.
                pass
        _Process.__init__(self)


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.restart)


def usable(threads: int) -> int:
    """How many of `threads` a `spread` from here would get."""
    return 1 if _worker.is_busy else threads


@contextmanager
def _working(is_busy: bool, *stops: threading.Event) -> Iterator[None]:
    before = _worker.is_busy, _worker.stops
    _worker.is_busy, _worker.stops = is_busy, stops
    try:
        yield
    finally:
        _worker.is_busy, _worker.stops = before


def while_others_wait() -> AbstractContextManager[None]:
    """For a step that the other threads of a job wait for, which may therefore use their cores."""
    return _working(False, *_worker.stops)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread, whose idle helpers would spin on the cores that ours need.

    Only the thread that set a limit can lift it. So one that finds a limit in place leaves it
    alone, and goes on without it once its owner is done.
    """
    with ExitStack() as stack:
        with _process.lock:
            if any(library.num_threads != 1 for library in _blas().lib_controllers):
                limit = stack.enter_context(_blas().limit(limits=1))
                _process.blas_limits.add(limit)
                stack.callback(_process.blas_limits.discard, limit)
        yield


def checkpoint() -> None:
    """Call between steps of long work, so that Ctrl-C ends it in worker threads too."""
    for stop in _worker.stops:
        if stop.is_set():
            raise Abandoned


def spread(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Map `work` over up to `threads` threads, in order. Work inside runs on one thread."""
    queue = list(items)
    if len(queue) == 1:
        return [work(queue[0])]
    results: list[Any] = [None] * len(queue)
    others = min(usable(threads), len(queue)) - 1
    # Without the GIL, threads cannot share an iterator. Each of them ends at a None.
    pending = deque([*range(len(queue)), *[None] * (max(others, 0) + 1)])
    stop, outer = threading.Event(), _worker.stops
    failures: list[BaseException] = []

    def take_part() -> None:
        try:
            with _working(True, *outer, stop):
                while (position := pending.popleft()) is not None:
                    checkpoint()
                    results[position] = work(queue[position])
        except BaseException as failure:
            failures.append(failure)
            stop.set()

    with serial_blas() if others > 0 else nullcontext():
        helpers = [_process.pool.submit(take_part) for _ in range(others)]
        try:
            take_part()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        finally:
            stop.set()
    if failures:
        raise failures[0]
    return results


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
