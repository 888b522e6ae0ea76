"""One thread pool for the whole process, safe to use from several threads and after a fork.

Numba's own parallel loops are avoided: depending on the threading layer, they abort in a
forked child or under concurrent callers.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed: ContextVar[int] = ContextVar("threads", default=1)
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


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


def allowed_threads() -> int:
    return _allowed.get()


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    token = _allowed.set(threads)
    try:
        yield
    finally:
        _allowed.reset(token)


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
    if any(event.is_set() for event in _abandoned.get()):
        raise Abandoned


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map `work` over the allowed threads, in order. Work inside runs on one thread."""
    queue = list(items)
    if len(queue) == 1:
        return [work(queue[0])]
    threads = min(_allowed.get(), len(queue))
    results: list[Any] = [None] * len(queue)
    pending = iter(enumerate(queue))

    def drain() -> None:
        for position, item in pending:
            checkpoint()
            results[position] = work(item)

    if threads <= 1:
        drain()
        return results

    stop = threading.Event()
    failures: list[BaseException] = []

    def take_part() -> None:
        _allowed.set(1)
        _abandoned.set((*_abandoned.get(), stop))
        try:
            drain()
        except BaseException as failure:
            failures.append(failure)
            stop.set()

    with serial_blas():
        helpers = [_process.pool.submit(copy_context().run, take_part) for _ in range(threads - 1)]
        try:
            copy_context().run(take_part)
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
    backend, _ = joblib.parallel.get_active_backend()
    in_worker = backend.nesting_level and threading.current_thread() is not threading.main_thread()
    return 1 if in_worker else _cores()
