"""Small problems are solved and judged together, with the same outcome as one by one."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, svm

import kernreg

SMO = type(kernreg.get_solver("smo"))


@dataclass
class OneByOne(SMO):
    def solve(self, problem, options):
        return super().solve(problem, options)


@dataclass
class BatchesOnly(SMO):
    batch_limit = 1000

    def solve(self, problem, options):
        raise AssertionError("The batch left a problem uncertified.")


def blobs(classes, rows, seed=0):
    return datasets.make_blobs(classes * rows, 4, centers=classes, cluster_std=3, random_state=seed)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("seed", range(4))
def test_a_batch_agrees_with_single_problems_and_with_libsvm(name, seed):
    X, y = blobs(5, 20, seed)
    weights = np.random.default_rng(seed).choice([0.5, 1, 2], len(y))
    params = {"kernel": ["rbf", "linear"][seed % 2], "tol": 1e-7}
    if seed % 2 == 0:
        params["gamma"] = 0.25
    if name.endswith("SVC"):
        params["decision_function_shape"] = "ovo"
    X = X / 10 + (name == "OneClassSVM")
    together, apart = (
        getattr(kernreg, name)(solver=solver, **params).fit(X, y, weights)
        for solver in ("smo", OneByOne())
    )
    assert together.certificate_.converged
    assert together.certificate_.objective == pytest.approx(apart.certificate_.objective, rel=1e-8)
    assert together.certificate_.duality_gap < 1e-4
    if name != "NuSVC":  # LIBSVM's own does not weigh its rows in the same way.
        theirs = getattr(svm, name)(**params).fit(X, y, weights)
        values = "predict" if name.endswith("SVR") else "decision_function"
        assert getattr(together, values)(X) == pytest.approx(getattr(theirs, values)(X), abs=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_matrix_too_large_to_store_gives_the_same_model(kernel):
    X, y = blobs(30, 25)
    params = {"kernel": kernel, "tol": 1e-6, "decision_function_shape": "ovo"}
    ours, theirs = kernreg.SVC(cache_size=0.1, **params).fit(X, y), svm.SVC(**params).fit(X, y)
    assert ours.certificate_.converged
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=0.02)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_pairs_too_large_for_one_block_take_their_rounds_together(name, form):
    X, y = blobs(3, 400)
    params = {"tol": 1e-5, "decision_function_shape": "ovo", "gamma": 0.1}
    ours = getattr(kernreg, name)(cache_size=0.1, solver=BatchesOnly(), **params).fit(form(X), y)
    theirs = getattr(svm, name)(**params).fit(X, y)
    assert ours.certificate_.converged
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-3)


def python_calls(model, X, y):
    model.fit(X, y)
    calls = []
    sys.setprofile(lambda *event: calls.append(None))
    try:
        model.fit(X, y)
    finally:
        sys.setprofile(None)
    return len(calls)


def test_python_does_not_pay_for_each_pair_of_classes():
    few, many = (python_calls(kernreg.SVC(n_jobs=1), *blobs(k, 120 // k)) for k in (3, 60))
    assert many - few < 60 * 59 / 2


def test_a_plugin_may_take_batches_and_is_not_believed():
    batches = []

    @dataclass
    class Lazy(kernreg.Solver):
        capabilities = SMO.capabilities
        batch_limit = 100

        def solve(self, problem, options):
            return SMO().solve(problem, options)

        def solve_batch(self, batch, gram, start, tol, max_iter):
            batches.append(len(batch))
            return start + np.resize([np.nan, 0.5, -1], len(start)), 0 * tol, tol > 0

    X, y = blobs(4, 15)
    model = kernreg.SVC(solver=Lazy(), tol=1e-6).fit(X, y)
    assert batches == [6]
    assert model.certificate_.converged
    assert model.intercept_ == pytest.approx(svm.SVC(tol=1e-6).fit(X, y).intercept_, abs=1e-4)


def test_a_progress_bar_moves_during_a_batch_and_changes_no_digit():
    batches = []

    @dataclass
    class Counting(SMO):
        def solve_batch(self, batch, *arguments):
            batches.append(len(batch))
            return super().solve_batch(batch, *arguments)

    X, y = blobs(30, 40)
    silent = kernreg.SVC(solver=Counting(), n_jobs=1).fit(X, y)
    assert batches[0] == 435
    batches.clear()
    watched = kernreg.SVC(solver=Counting(), n_jobs=1, verbose=True).fit(X, y)
    assert max(batches) < 435 / 3
    assert np.array_equal(watched.dual_coef_, silent.dual_coef_)
    assert np.array_equal(watched.intercept_, silent.intercept_)


def test_the_limit_on_iterations_covers_the_batch_and_what_follows():
    with pytest.warns(Warning, match="max_iter"):
        model = kernreg.SVC(max_iter=3).fit(*blobs(4, 30))
    assert model.n_iter_.tolist() == [3] * 6
