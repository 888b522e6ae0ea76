"""Spreading work over the Dask cluster that joblib's active backend points to.

Data is scattered, so that it stays out of the task graph. Dask cannot compute scattered data
again when its worker dies, so the client then sends it anew.
"""

import pickle
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from kernreg._base.errors import InputError, PluginError, SolverError
from kernreg._base.foreign import joblib_context, running_workers
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._base.threads import serial_blas
from kernreg._plugins import registry
from kernreg._plugins.discovery import Kind

Result = TypeVar("Result")
Names = Sequence[tuple[Kind, str]]

LARGEST_IN_GRAPH = 2**19  # Bytes. A smaller argument goes with its task, which saves a trip.
ATTEMPTS = 4  # Workers lost at one step. After so many, the work itself is what kills workers.


def active_client() -> Any:
    """The Dask client inside `joblib.parallel_config(backend="dask")`, else None."""
    if "distributed" not in sys.modules:  # Asking joblib is a thirtieth of a small fit.
        return None
    client, in_task = joblib_context()
    # A task that waited for tasks of its own could fill every worker with waiting.
    return None if in_task else client


def capacity(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


@dataclass(eq=False, repr=False)
class Parcel:
    """An object that only a task unpickles, so that a missing plugin is that task's error."""

    pickled: bytes

    @classmethod
    def of(cls, content: Any) -> "Parcel":
        try:
            return cls(cloudpickle.dumps(content))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The model or its data cannot be sent to Dask's workers: {error}. Make it "
                "picklable, or leave joblib's Dask backend for this call."
            ) from error

    def __reduce__(self) -> Any:
        return Parcel, (self.pickled,)

    def __sizeof__(self) -> int:
        return len(self.pickled)

    def opened(self, names: Names = ()) -> Any:
        """A new copy of the object. The plugins in `names` are required too."""
        from distributed import get_worker

        try:
            for kind, name in names:
                registry.find(kind, name)
            return cloudpickle.loads(self.pickled)
        except (ImportError, PluginError) as error:
            raise PluginError(
                f"The worker at {get_worker().address} lacks a plugin that this model needs: "
                f"{error} Install it on every worker."
            ) from error

    @lazy
    def content(self) -> Any:
        """The one copy that the tasks on this worker share."""
        return self.opened()


def distribute(
    client: Any,
    work: Callable[[Any, Any, int], Result],
    shared: Any,
    items: Iterable[Any],
    names: Names = (),
) -> list[Result]:
    """Return `work(shared, item, threads)` for each item. Workers need the plugins in `names`."""
    from distributed import KilledWorker

    common, pending = Parcel.of(shared), dict(enumerate(items))
    results: dict[int, Result] = {}
    losses: Counter[int] = Counter()  # Workers that were lost while each item was due.
    while pending:
        workers, futures, killed = _workers(client), {}, {}
        try:
            with suppress(CancelledError):
                sent = _scatter(client, common)
                for k, item in pending.items():
                    own = _argument(client, Parcel.of(item))
                    futures[k] = client.submit(_run, work, sent, own, names, pure=False)
            for k, future in futures.items():
                try:
                    results[k] = future.result()
                    del pending[k]
                except CancelledError:  # Its data was lost.
                    pass
                except KilledWorker as error:
                    killed[k] = _deaths(error)
                    if killed[k] >= ATTEMPTS:
                        break
        finally:
            client.cancel(list(futures.values()))
        if pending:
            # Dask's own retries may have cost several workers before the data was lost, and the
            # first unfinished item takes the blame. One outage, however large, is not the end.
            gone = len(workers.keys() - running_workers(client).keys())
            losses.update(killed or {min(pending): min(max(gone, 1), ATTEMPTS - 1)})
            if max(losses.values()) >= ATTEMPTS:
                raise _workers_keep_dying()
    return [results[k] for k in sorted(results)]


def _run(
    work: Callable[[Any, Any, int], Result], shared: Parcel, item: Parcel, names: Names
) -> Result:
    # Dask runs a task on each of a worker's threads, so one is this task's share.
    with serial_blas():
        return work(shared.opened(names), item.opened(), 1)


class Shards:
    """Rows that stay on the workers between calls, until this object is dropped.

    They are dealt out in runs of `run` rows, in proportion to each worker's threads, and dealt
    again when a worker leaves or joins. `pack(rows)` makes the object that a worker keeps.
    """

    def __init__(self, client: Any, size: int, run: int, pack: Callable[[Array], Any]) -> None:
        self.client, self.size, self.run, self.pack = client, size, run, pack
        self._threads: dict[str, int] = {}
        self._held: dict[str, tuple[Array, Any]] = {}  # Each worker's rows, and their future.

    def evaluate(self, work: Callable[..., Array], message: Any, wanted: Array) -> Array:
        """Return a value for each row, which is 0 unless the mask `wanted` asks for it.

        Each worker calls `work(packed, message, positions, threads)` for the wanted positions
        among its rows.
        """
        from distributed import KilledWorker

        parcel, failures = Parcel.of(message), 0
        while failures < ATTEMPTS:
            try:
                self._deal()
                return self._evaluate(work, _argument(self.client, parcel), wanted)
            except (CancelledError, KilledWorker) as error:
                failures += _deaths(error) if isinstance(error, KilledWorker) else 1
                self._threads = {}
        raise _workers_keep_dying()

    def _deal(self) -> None:
        threads = _workers(self.client)
        if threads == self._threads:
            return
        self._threads, self._held = {}, {}
        turns = np.repeat(np.arange(len(threads)), list(threads.values()))
        owners = turns[np.arange(self.size) // self.run % len(turns)]
        for number, worker in enumerate(threads):
            if len(rows := np.flatnonzero(owners == number)):
                parcel = Parcel.of(self.pack(rows))
                self._held[worker] = rows, _scatter(self.client, parcel, [worker])
        self._threads = threads

    def _evaluate(self, work: Callable[..., Array], message: Any, wanted: Array) -> Array:
        places, futures, everything = [], [], wanted.all()
        try:
            for worker, (rows, shard) in self._held.items():
                own = wanted[: len(rows)] if everything else wanted[rows]
                if own.any():
                    places.append(rows if everything else rows[own])
                    mask = None if everything else np.packbits(own)
                    task = work, shard, message, mask, len(rows), self._threads[worker]
                    # A worker that retires hands its data on, and the task has to follow.
                    where = {"workers": [worker], "allow_other_workers": True}
                    futures.append(self.client.submit(_run_shard, *task, pure=False, **where))
            values = np.zeros(self.size)
            for rows, part in zip(places, self.client.gather(futures), strict=True):
                values[rows] = part
            return values
        finally:
            for future in futures:  # Else a traceback would keep them running.
                future.release()


def _run_shard(
    work: Callable[..., Array],
    shard: Parcel,
    message: Parcel,
    mask: Array | None,
    size: int,
    threads: int,
) -> Array:
    positions = np.arange(size) if mask is None else np.flatnonzero(np.unpackbits(mask))
    with serial_blas():
        return work(shard.content, message.opened(), positions, threads)


def _workers(client: Any) -> dict[str, int]:
    """The threads of each worker that takes data now. If there is none, wait for one."""
    while not (threads := running_workers(client)):
        client.submit(int, pure=False).result()  # An adaptive cluster grows only for a task.
    return threads


def _scatter(client: Any, parcel: Parcel, workers: list[str] | None = None) -> Any:
    """Raises `CancelledError` if the worker has gone, as a task does whose data has."""
    try:
        return client.scatter(parcel, workers, hash=False, timeout=2)
    except (OSError, KeyError) as error:  # It died meanwhile, or the scheduler has dropped it.
        raise CancelledError from error


def _argument(client: Any, parcel: Parcel) -> Any:
    return parcel if len(parcel.pickled) <= LARGEST_IN_GRAPH else _scatter(client, parcel)


def _deaths(error: Any) -> int:
    """Dask tries a task on several workers itself, before it raises `KilledWorker`."""
    return int(error.allowed_failures) + 1


def _workers_keep_dying() -> SolverError:
    return SolverError(
        f"Dask's workers were lost {ATTEMPTS} times in a row at the same step. Their logs say "
        "why; usually they ran out of memory, or a kernel crashed."
    )
