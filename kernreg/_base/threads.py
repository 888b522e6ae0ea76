"""One thread pool for the whole process, safe to use from several threads and after a fork.

Numba's own parallel loops are avoided: depending on the threading layer, they abort in a
forked child or under concurrent callers.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
        self.blas_users = 0
        self.blas_limit: Any = None


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.__init__)  # type: ignore[misc]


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
    """Keep BLAS on one thread, whose idle helpers would spin on the cores that ours need."""
    with _process.lock:
        if _process.blas_users == 0:
            _process.blas_limit = _blas().limit(limits=1)
        _process.blas_users += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.blas_users -= 1
            if _process.blas_users == 0:
                _process.blas_limit.restore_original_limits()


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
    pending, stop, outer = iter(enumerate(queue)), threading.Event(), _worker.stops
    failures: list[BaseException] = []

    def take_part() -> None:
        try:
            with _working(True, *outer, stop):
                for position, item in pending:
                    checkpoint()
                    results[position] = work(item)
        except BaseException as failure:
            failures.append(failure)
            stop.set()

    others = min(usable(threads), len(queue)) - 1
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
