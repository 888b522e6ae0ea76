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
import numpy as np
from threadpoolctl import ThreadpoolController

from kernreg._base.foreign import joblib_context

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Stop:
    is_set = False


class _Worker(threading.local):
    """What the pool must know of a thread: which jobs of `spread` it is working for."""

    stops: tuple[_Stop, ...] = ()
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
        self.calls: deque[_Job] = deque()  # One for each helper that a job wants.
        self.bell = np.zeros(1, np.int64)  # It changes with every call for help.
        self.idle = 0  # Helpers that will look at `calls` again without being woken.

    def call(self, job: "_Job", helpers: int) -> None:
        with self.lock:
            self.calls.extend([job] * helpers)
            for _ in range(min(len(self.calls) - self.idle, helpers)):
                self.pool.submit(self._help)
                self.idle += 1
        self.bell[0] += 1

    def _help(self) -> None:
        """Linger between jobs: waking a thread can take longer than a solver's round."""
        may_linger = True
        while True:
            with self.lock:
                rung, job = self.bell[0], self.calls.popleft() if self.calls else None
                if job or not may_linger:
                    self.idle -= 1
                    if not job:
                        return
            if job:
                job.help()
                del job
                with self.lock:
                    self.idle, may_linger = self.idle + 1, True
            else:
                may_linger = _changes_soon(self.bell, rung)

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
def _working(is_busy: bool, *stops: _Stop) -> Iterator[None]:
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
        if stop.is_set:
            raise Abandoned


def spread(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Map `work` over up to `threads` threads, in order. Work inside runs on one thread."""
    queue = list(items)
    if len(queue) == 1:
        return [work(queue[0])]
    others = max(min(usable(threads), len(queue)) - 1, 0)
    job = _Job(work, queue, others)
    with serial_blas() if others else nullcontext():
        try:
            if others:
                _process.call(job, others)
            job.take_part()
            job.wait()
        finally:
            job.stop.is_set = True
    if job.failures:
        raise job.failures[0]
    return job.results


class _Job:
    def __init__(self, work: Callable[[Any], Any], items: list[Any], helpers: int) -> None:
        self.work, self.items, self.stop, self.outer = work, items, _Stop(), _worker.stops
        self.results: list[Any] = [None] * len(items)
        self.failures: list[BaseException] = []
        # Without the GIL, threads cannot share an iterator. Each of them ends at a None.
        self.pending = deque([*range(len(items)), *[None] * (helpers + 1)])
        self.helpers: list[tuple[Any, Any]] = []

    def take_part(self) -> None:
        try:
            with _working(True, *self.outer, self.stop):
                while (position := self.pending.popleft()) is not None:
                    checkpoint()
                    self.results[position] = self.work(self.items[position])
        except BaseException as failure:
            self.failures.append(failure)
            self.stop.is_set = True

    def help(self) -> None:
        done, busy = np.zeros(1, np.int64), threading.Lock()
        with busy:
            self.helpers.append((done, busy))
            self.take_part()
        done[0] = 1

    def wait(self) -> None:
        """For the helpers that came in time. Later ones find nothing left to do."""
        for done, busy in list(self.helpers):
            if not (done[0] or _changes_soon(done, 0)):
                with busy:
                    pass


def _changes_soon(cell: Any, value: int) -> bool:
    from kernreg._base.spinning import changes_soon

    return changes_soon(cell, value)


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
