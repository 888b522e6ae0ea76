"""On a local cluster of separate processes."""

import importlib
import os
import signal

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from samples import noisy_plane, standardised
from sklearn.model_selection import KFold, cross_val_predict, permutation_test_score

import kernreg
from kernreg import SVC, KernelSearchCV
from kernreg._plugins import registry
from kernreg._plugins.discovery import Entry

pytestmark = pytest.mark.xdist_group("cluster")
X, y = noisy_plane(300)
GRID = {"C": [0.1, 1, 10], "gamma": [0.01, 0.1, 0.3, 1, "scale"]}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def on_cluster():
    return joblib.parallel_config(backend="dask")


def scores(search):
    return np.array([search.cv_results_[f"split{i}_test_score"] for i in range(5)])


def test_class_pairs_and_predictions_run_on_the_workers(client, tmp_path):
    def traced(X, Z):
        (tmp_path / str(os.getpid())).touch()
        return (X @ Z.T + 1) ** 2

    def processes():
        found = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
        for path in tmp_path.iterdir():
            path.unlink()
        return found

    X, y = standardised("iris")
    new = np.random.default_rng(0).normal(size=(12_000, 4))
    local = SVC(kernel=traced).fit(X, y)
    with on_cluster():
        remote = SVC(kernel=traced).fit(X, y)
        assert processes()
        values = remote.decision_function(new)
        assert processes()
    assert_array_equal(remote.dual_coef_, local.dual_coef_)
    assert_allclose(values, local.decision_function(new), atol=1e-10)


def test_a_search_sends_its_data_once_and_gives_the_local_results(client):
    sent = []

    class Traced(np.ndarray):
        def __reduce_ex__(self, protocol):
            sent.append(self.shape)
            return np.asarray(self).__reduce_ex__(protocol)

    with on_cluster():
        remote = KernelSearchCV(SVC(), GRID).fit(X.view(Traced), y)
    assert sent == [X.shape]
    assert_array_equal(scores(remote), scores(KernelSearchCV(SVC(), GRID).fit(X, y)))


def test_a_worker_that_lacks_a_plugin_names_it(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(
        "import kernreg\n"
        "class Dot(kernreg.Kernel):\n"
        "    def gram(self, X, Z):\n"
        "        return X @ Z.T\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    entry = Entry("kernel", "dot", importlib.import_module("only_here").Dot, "kernreg-only-here")
    monkeypatch.setattr(registry.installed(), "entries", [*registry.installed().entries, entry])
    with on_cluster():
        with pytest.raises(kernreg.PluginError, match=r"worker.*lacks a plugin.*'dot'"):
            KernelSearchCV(SVC(kernel="dot"), {"C": [1, 2]}).fit(X, y)
        with pytest.raises(kernreg.PluginError, match=r"worker.*lacks a plugin.*only.here"):
            SVC(kernel="dot").fit(*standardised("iris"))


def test_a_search_outlives_a_killed_worker(client, tmp_path):
    parent, marker = os.getpid(), tmp_path / "killed"

    def fatal_half_way(model, X, y):
        if model.gamma == 0.3 and os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return model.decision_function(X).mean()

    with on_cluster():
        remote = KernelSearchCV(SVC(), GRID, scoring=fatal_half_way).fit(X, y)
    assert marker.exists()
    local = KernelSearchCV(SVC(), GRID, scoring=fatal_half_way).fit(X, y)
    assert_allclose(scores(remote), scores(local), atol=1e-12)


def test_any_machine_runs_on_the_cluster(client):
    class WideMargin(kernreg.KernelClassifier):
        def formulate(self, data):
            most = data.weights * data.y
            return kernreg.Dual(-2 * data.y, np.minimum(most, 0), np.maximum(most, 0))

    X = np.random.default_rng(0).normal(size=(40, 3))
    y, ranking = np.digitize(X[:, 0], [-0.5, 0.5]), kernreg.get_machine("rank_svm", tol=1e-7)

    def results():
        search = kernreg.KernelSearchCV(ranking, {"C": [0.1, 1]}, cv=2).fit(X, y)
        classifier = WideMargin(tol=1e-7, decision_function_shape="ovo").fit(X, y)
        return np.append(search.cv_results_["mean_test_score"], classifier.decision_function(X))

    alone = results()
    with on_cluster():
        np.testing.assert_allclose(results(), alone, atol=1e-5, equal_nan=False)


def test_cross_validation_runs_on_the_workers(client):
    def process(model, X, y):
        return os.getpid()

    model, options = SVC(gamma=0.5, tol=1e-8), {"cv": KFold(20), "method": "decision_function"}
    with on_cluster():
        processes = kernreg.cross_val_score(model, X, y, scoring=process)
        values = kernreg.cross_val_predict(model, X, y, **options)
        shuffled = kernreg.permutation_test_score(model, X, y, n_permutations=3)[1]
    assert os.getpid() not in processes
    assert_allclose(values, cross_val_predict(model, X, y, **options), atol=1e-6)
    assert_allclose(shuffled, permutation_test_score(model, X, y, n_permutations=3)[1])
