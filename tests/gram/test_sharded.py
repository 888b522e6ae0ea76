"""One fit on a local cluster of separate processes."""

import os
import signal
import threading
import time
from dataclasses import dataclass

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram, noisy_plane
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import clone

import kernreg
from kernreg import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from kernreg._base.stopwatch import Stopwatch
from kernreg._gram import sharded
from kernreg._gram.placement import Readers, place
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._kernel_api.kernel_shards import on_workers
from kernreg._plugins import cluster

X, y = noisy_plane(2600)  # Past the size at which the Mercer check stores a plugin's matrix.
TARGET = X[:, 0] + 0.1 * y
NEW = noisy_plane(200, seed=1)[0]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as local, Client(local) as client:
        yield client


@pytest.fixture
def requests(client, monkeypatch):
    """Shards small problems too. Lists the number of columns in each request to the workers."""
    monkeypatch.setattr(sharded, "FEWEST_ROWS", 0)
    monkeypatch.setattr(sharded, "LEAST_WORK", 0)
    monkeypatch.setattr(sharded, "LATENCY", 1e6)
    evaluate, seen = cluster.Shards.evaluate, []

    def counted(self, work, message, wanted):
        seen.append(len(message[2]))
        return evaluate(self, work, message, wanted)

    monkeypatch.setattr(cluster.Shards, "evaluate", counted)
    return seen


def remote_fit(model, *data):
    with joblib.parallel_config(backend="dask"):
        return clone(model).fit(*data)


def values(model, samples=NEW):
    return getattr(model, "decision_function", model.predict)(samples)


def cauchy(on_call=lambda entries: None):
    """A plugin kernel in NumPy. The class is made here, so that it travels by value."""

    @dataclass
    class Cauchy(kernreg.Kernel):
        valid = True

        def gram(self, X, Z):
            on_call(len(X) * len(Z))
            return 1 / (1 + cdist(X, Z, "sqeuclidean"))

    return Cauchy()


def sharded_gram(client, kernel, samples):
    local = KernelGram.of(kernel._evaluator(samples), samples)
    workers = on_workers(client, kernel, samples, Stopwatch())
    return place(local, Readers.ONE_SOLVER, 0, workers=workers)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_every_formulation_gives_libsvms_model(requests, kind):
    target, settings = TARGET if kind in (SVR, NuSVR) else y, {"gamma": 0.1, "tol": 1e-3}
    remote = remote_fit(kind(**settings), X, target)
    assert requests
    assert remote.certificate_.converged
    libsvm = getattr(svm, kind.__name__)(**settings | {"tol": 1e-5}).fit(X, target)
    assert_allclose(values(remote), values(libsvm), atol=1e-2)
    assert_allclose(values(remote), values(kind(**settings).fit(X, target)), atol=1e-2)


@pytest.mark.parametrize("name", ["cvxopt", "osqp"])
def test_a_dense_backends_working_sets_are_sharded_too(requests, name):
    remote = remote_fit(SVC(solver=name, gamma=0.1), X, y)
    assert max(requests[:-1]) <= 200 < len(remote.support_)  # A round sends only what moved.
    assert (remote.solver_, remote.certificate_.converged) == (name, True)
    assert_allclose(values(remote), values(svm.SVC(gamma=0.1, tol=1e-5).fit(X, y)), atol=1e-2)


def test_two_workers_share_the_kernel_and_the_client_computes_little(client, tmp_path):
    def note(entries):
        with (tmp_path / str(os.getpid())).open("a") as file:
            print(entries, file=file)

    X, y = noisy_plane(20_000)  # Sharded at the usual thresholds.
    model = remote_fit(SVC(kernel=cauchy(note)), X, y)
    entries = {
        int(path.name): sum(map(int, path.read_text().split())) for path in tmp_path.iterdir()
    }
    total = sum(entries.values())
    assert model.certificate_.converged
    assert entries.pop(os.getpid()) < total / 10
    assert len(entries) == 2
    assert min(entries.values()) >= total / 3


def test_a_product_is_the_matrixs_for_any_rows_and_columns(client, requests, monkeypatch):
    monkeypatch.setattr(sharded, "MOST_COLUMNS", 400)
    monkeypatch.setattr(cluster, "LARGEST_IN_GRAPH", 8000)  # The longer requests are scattered.
    rng = np.random.default_rng(0)
    wide = sparse.random(2600, 60, 0.1, "csr", random_state=0)
    for samples, dense in ((X + 1e4, X), (wide, wide.toarray())):
        gram = sharded_gram(client, kernreg.get_kernel("rbf", gamma=0.5), samples)
        for rows in (gram.everything, rng.integers(2600, size=900), np.tile(np.arange(7), 99)):
            columns, weights = rng.integers(2600, size=500), rng.normal(size=500)
            expected = gaussian_gram(dense[rows], dense[columns]) @ weights
            assert_allclose(gram.product(rows, columns, weights), expected, atol=1e-9)
            assert_allclose(gram.fast().product(rows, columns, weights), expected, atol=1e-4)
    assert requests == [400, 100] * 12


def test_samples_may_be_objects_that_a_plugin_prepares(requests):
    @dataclass
    class Letters(kernreg.Kernel):
        valid = True

        def prepare(self, words):
            return np.array([[word.count(letter) for letter in "abc"] for word in words])

        def gram(self, X, Z):
            return np.exp(-0.1 * cdist(X, Z, "sqeuclidean"))

    counts = np.abs(3 * X).astype(int)
    words, labels = ["a" * a + "b" * b + "c" * c for a, b, c in counts], X[:, 0] ** 2 > 0.5
    remote = remote_fit(SVC(kernel=Letters()), words, labels)
    assert requests
    libsvm = svm.SVC(gamma=0.1).fit(counts, labels)
    assert_allclose(values(remote, words[:200]), values(libsvm, counts[:200]), atol=1e-2)


def test_small_cheap_or_remembered_matrices_stay_on_the_client(client):
    def is_sharded(kernel, rows):
        return bool(sharded_gram(client, kernel, noisy_plane(rows)[0]).latency)

    def slow(entries):
        np.sin(np.arange(100.0 * entries))

    rbf = kernreg.get_kernel("rbf", gamma=1.0)
    assert not is_sharded(rbf, 10_000)
    assert is_sharded(rbf, 100_000)
    assert not is_sharded(2 * kernreg.Cached(rbf), 100_000)
    assert not is_sharded(cauchy(slow), 9_999)
    assert is_sharded(cauchy(slow), 10_000)


def test_a_fit_leaves_nothing_on_the_workers(client, requests):
    model = remote_fit(SVC(), X, y)
    assert requests
    deadline = time.monotonic() + 120
    while (left := [key for keys in client.has_what().values() for key in keys]) and (
        time.monotonic() < deadline
    ):
        time.sleep(0.05)
    assert not left
    assert model.certificate_.converged


def test_faults_on_a_worker_are_named(client, requests):
    parent, lock = os.getpid(), threading.Lock()

    def raises(entries):
        if os.getpid() != parent:
            raise OSError("no licence here")

    with pytest.raises(kernreg.KernelError, match="no licence here"):
        remote_fit(SVC(kernel=cauchy(raises)), X, y)
    with pytest.raises(kernreg.InputError, match="cannot be sent to Dask's workers"):
        remote_fit(SVC(kernel=cauchy(lambda entries: lock)), X, y)
    huge = np.where(np.arange(len(X))[:, None] == 1234, 1e200, X)
    gram = sharded_gram(client, kernreg.get_kernel("poly", gamma=1.0), huge)
    with pytest.raises(kernreg.KernelError, match="infinity for row 1234"):
        gram.product(gram.everything, np.arange(100), np.ones(100))


def test_workers_that_die_join_and_retire_change_no_bit(client, requests, tmp_path, monkeypatch):
    parent, armed, evaluate = os.getpid(), tmp_path / "armed", cluster.Shards.evaluate

    def fatal_once(entries):
        if os.getpid() != parent:
            try:
                armed.unlink()
            except FileNotFoundError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    model = SVC(kernel=cauchy(fatal_once))
    undisturbed, first, holders = remote_fit(model, X, y), set(client.nthreads()), []

    def eventful(self, *request):
        if len(requests) == 1:
            armed.touch()
        if len(requests) == 2:
            client.wait_for_workers(2)  # Dask replaces the one that was killed.
        if len(requests) == 3:
            client.retire_workers(list(first & set(client.nthreads())))
        sums = evaluate(self, *request)
        holders.append(set(self._held))
        return sums

    requests.clear()
    monkeypatch.setattr(cluster.Shards, "evaluate", eventful)
    disturbed = remote_fit(model, X, y)
    assert not armed.exists()
    assert holders[0] == first
    assert len(holders[2]) == 2
    assert holders[3] == holders[2] - first
    assert_array_equal(disturbed.dual_coef_, undisturbed.dual_coef_)
    assert_allclose(values(disturbed), values(model.fit(X, y)), atol=1e-2)
