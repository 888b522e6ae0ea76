"""Spreading work over the Dask cluster that joblib's active backend points to."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import cloudpickle

from kernreg._base.errors import PluginError
from kernreg._base.foreign import joblib_context
from kernreg._base.threads import count_threads
from kernreg._plugins import registry
from kernreg._plugins.discovery import Kind

Result = TypeVar("Result")


def active_client() -> Any:
    """The Dask client inside `joblib.parallel_config(backend="dask")`, else None."""
    client, in_task = joblib_context()
    # A task that waited for tasks of its own could fill every worker with waiting.
    return None if in_task else client


def capacity(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


def distribute(
    client: Any,
    work: Callable[[Any, Any, int], Result],
    shared: Any,
    items: Iterable[Any],
    names: Sequence[tuple[Kind, str]] = (),
) -> list[Result]:
    """Return `work(shared, item, threads)` for each item. Workers need the plugins in `names`."""
    # As a task's result, unlike scattered data, it survives the worker that holds it.
    # Each worker fetches it once.
    parcel = client.submit(bytes, cloudpickle.dumps(shared), pure=False)
    futures = [client.submit(_run, work, parcel, item, names, pure=False) for item in items]
    try:
        return list(client.gather(futures))
    finally:
        client.cancel([parcel, *futures])


def _run(
    work: Callable[[Any, Any, int], Result],
    parcel: bytes,
    item: Any,
    names: Sequence[tuple[Kind, str]],
) -> Result:
    from distributed import get_worker

    try:
        shared = cloudpickle.loads(parcel)
        for kind, name in names:
            registry.find(kind, name)
    except (ImportError, PluginError) as error:
        raise PluginError(
            f"The worker at {get_worker().address} lacks a plugin that this model needs: {error} "
            "Install it on every worker."
        ) from error
    return work(shared, item, count_threads(None))
