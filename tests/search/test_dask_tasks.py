"""On clusters inside this process, whose workers are few or die."""

import time

import dask
import joblib
import pytest
from distributed import Client, get_worker
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, cross_val_score

import kernreg
from kernreg import SVC, KernelSearchCV
from kernreg._plugins import cluster

pytestmark = pytest.mark.xdist_group("cluster")
X, y = make_blobs(90, centers=3, cluster_std=3, random_state=0)
GRID = {"C": [0.1, 10]}


def local_client(workers, threads):
    where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    return Client(n_workers=workers, threads_per_worker=threads, processes=False, **where)


@pytest.mark.parametrize(("workers", "threads"), [(1, 1), (1, 2), (2, 1)])
def test_scikit_learns_parallel_loops_end(workers, threads):
    def scores(n_jobs):
        models = [
            SVC(probability=True, random_state=0),
            GridSearchCV(SVC(), GRID, cv=2, n_jobs=n_jobs),
            KernelSearchCV(SVC(), GRID, cv=2, n_jobs=n_jobs),
        ]
        return [cross_val_score(model, X, y, cv=3, n_jobs=n_jobs) for model in models]

    expected = scores(1)
    with local_client(workers, threads), joblib.parallel_config(backend="dask"):
        assert_array_equal(scores(-1), expected)


@pytest.mark.parametrize(("allowed", "copies"), [(0, 5), (3, 5), (3, 2), (3, 1)])
def test_a_task_that_kills_its_workers_is_a_solver_error(allowed, copies, monkeypatch, tmp_path):
    def fatal(shared, item, threads):
        worker = get_worker()
        (tmp_path / str(worker.name)).touch()
        worker.loop.add_callback(worker.batched_stream.abort)  # How a crash looks from outside.
        while worker.status.name == "running":
            time.sleep(0.01)

    def scatter(client, parcel):
        """While a worker holds a copy of the data, Dask retries the task by itself."""
        holders = sorted(client.nthreads())[:copies]
        return client.scatter(parcel, holders, broadcast=True, hash=False)

    monkeypatch.setattr(cluster, "_scatter", scatter)
    settings = {"allowed-failures": allowed, "active-memory-manager.start": False}
    retries = dask.config.set({f"distributed.scheduler.{k}": v for k, v in settings.items()})
    with retries, local_client(5, 1) as client:
        with pytest.raises(kernreg.SolverError, match="lost 4 times"):
            cluster.distribute(client, fatal, "data", [0])
        assert len(list(tmp_path.iterdir())) == 4
