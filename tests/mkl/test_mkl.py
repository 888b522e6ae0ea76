import itertools
import pickle
import tracemalloc

import cvxopt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kernreg
from kernreg import MKL, SVC, SVR, get_kernel

GAMMAS = [0.05, 0.5, 4.0]


def rbf(gamma=0.5):
    return get_kernel("rbf", gamma=gamma)


def by_column(count):
    return [rbf().on_columns([j]) for j in range(count)]


def problem(kind="binary", n=36, seed=0):
    """X, y, five kernels, and their matrices from scikit-learn."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=n)
    if kind != "regression":
        y = np.digitize(y, [0] if kind == "binary" else [-0.5, 0.5])
    kernels = [*map(rbf, GAMMAS), rbf().on_columns([0]), get_kernel("linear")]
    matrices = [*(rbf_kernel(X, gamma=g) for g in GAMMAS), rbf_kernel(X[:, :1], gamma=0.5), X @ X.T]
    return X, y, kernels, matrices


def cone_optimum(matrices, y, model, p):
    """Maximise gain'a - t/2, where a'Q_m a <= u_m and the dual norm of u is at most t."""
    n, count = len(y), len(matrices)
    if is_regressor(model):
        duals = [(np.r_[:n, :n], np.repeat([1, -1], n))]
        gain = np.r_[y, -y] - model.epsilon
    else:
        pairs = [
            (np.flatnonzero((y == i) | (y == j)), j) for i, j in itertools.combinations(set(y), 2)
        ]
        duals = [(rows, np.where(y[rows] == j, 1, -1)) for rows, j in pairs]
        gain = np.ones(sum(len(rows) for rows, _ in duals))
    a, u, [t] = np.split(np.eye(len(gain) + count + 1), [len(gain), -1])
    owns = np.split(a, np.cumsum([len(rows) for rows, _ in duals])[:-1])
    signed = [signs[:, None] * own for (_, signs), own in zip(duals, owns, strict=True)]
    cones = []  # (G, h), with h - G x in the second-order cone.
    for K, bound in zip(matrices, u, strict=True):
        values, vectors = np.linalg.eigh(K)
        root = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-10]
        images = [2 * root[rows].T @ own for (rows, _), own in zip(duals, signed, strict=True)]
        G = -np.vstack([bound, bound, *images])
        cones.append((G, np.r_[1.0, -1.0, np.zeros(len(G) - 2)]))
    G, h = np.vstack([-a, a]), np.repeat([0.0, model.C], len(a))
    if p == 1:
        G, h = np.vstack([G, u - t]), np.r_[h, np.zeros(count)]
    else:
        cones.append((-np.vstack([t, u]), np.zeros(count + 1)))
    A = np.array([own.sum(axis=0) for own in signed])
    linear = map(cvxopt.matrix, (t / 2 - gain @ a, G, h))
    conic = ([cvxopt.matrix(each) for each in side] for side in zip(*cones, strict=True))
    equal = map(cvxopt.matrix, (A, np.zeros(len(A))))
    found = cvxopt.solvers.socp(*linear, *conic, *equal)
    assert found["status"] == "optimal"
    return -found["primal objective"]


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("kind", ["binary", "three classes", "regression"])
@pytest.mark.parametrize(("seed", "C"), [(0, 1.0), (1, 30.0)])
def test_reaches_the_optimum_of_the_cone_program(seed, C, kind, p):
    X, y, kernels, matrices = problem(kind, seed=seed)
    model = (SVR if kind == "regression" else SVC)(C=C)
    mkl, best = MKL(model, kernels, norm=p).fit(X, y), cone_optimum(matrices, y, model, p)
    certificate = mkl.estimator_.certificate_
    assert certificate.converged
    assert certificate.objective == pytest.approx(best, rel=1e-3)
    # The gap is a true bound.
    primal = certificate.objective + certificate.duality_gap
    assert 1 - best / primal - 1e-5 <= mkl.duality_gap_ <= 1e-3
    assert mkl.weights_.min() >= 0
    assert np.linalg.norm(mkl.weights_, p) == pytest.approx(1)


@pytest.mark.parametrize("p", [1, 1.01, 1.5, 4, 1e6, np.inf])
def test_libsvm_confirms_the_weights_for_any_norm(p):
    X, y, kernels, matrices = problem(n=60)
    mkl = MKL(SVC(C=5), kernels, norm=p, tol=1e-6).fit(X, y)
    K = np.tensordot(mkl.weights_, matrices, 1)
    peer = svm.SVC(C=5, kernel="precomputed", tol=1e-9).fit(K, y)
    beta, rows = peer.dual_coef_[0], np.ix_(peer.support_, peer.support_)
    s = np.array([beta @ each[rows] @ beta for each in matrices])
    dual_norm = s.max() * np.linalg.norm(s / s.max(), np.inf if p == 1 else 1 / (1 - 1 / p))
    assert dual_norm == pytest.approx(mkl.weights_ @ s, rel=1e-4)
    assert_allclose(mkl.decision_function(X), peer.decision_function(K), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_weight_goes_to_the_three_columns_of_twenty_that_matter(seed):
    X = np.random.default_rng(seed).normal(size=(300, 20))
    y = np.sin(2 * X[:, 2]) + X[:, 7] ** 2 + X[:, 11] > 1
    assert MKL(SVC(C=1), by_column(20)).fit(X, y).weights_[[2, 7, 11]].sum() >= 0.8


@pytest.mark.parametrize("solver", ["osqp", "cvxopt"])
def test_every_backend_gives_the_same_weights(solver):
    X, y, kernels, _ = problem()
    ours, other = (MKL(SVC(solver=name), kernels, tol=1e-5).fit(X, y) for name in ("smo", solver))
    assert other.estimator_.solver_ == solver
    assert_allclose(other.weights_, ours.weights_, atol=1e-3)


def test_each_svm_starts_from_an_earlier_one():
    starts = []

    class Watching(kernreg.Solver):
        capabilities = kernreg.get_solver("smo").capabilities

        def solve(self, problem, options):
            starts.append(options.start is not None and options.start.any())
            return kernreg.get_solver("smo").solve(problem, options)

    X, y, kernels, _ = problem()
    mkl = MKL(SVC(solver=Watching()), kernels).fit(X, y)
    assert len(starts) > mkl.n_iter_ > 2
    assert starts == [False] + [True] * (len(starts) - 1)


def test_the_estimator_is_an_ordinary_model_without_the_unused_kernels(tmp_path):
    X, y, _, _ = problem(n=80)
    X = np.column_stack([X[:, 0] + y, np.ones(80), X[:, 1] - y])
    mkl = MKL(SVC(kernel="poly", degree=2, probability=True), by_column(3)).fit(X, y)
    assert mkl.weights_[1] == 0
    kept = [(part.kernel.columns, part.factor) for part in mkl.estimator_.kernel_.parts.values()]
    assert kept == [([0], mkl.weights_[0]), ([2], mkl.weights_[2])]
    kernreg.save(mkl.estimator_, tmp_path / "model")
    for copy in (kernreg.load(tmp_path / "model"), pickle.loads(pickle.dumps(mkl))):
        assert_array_equal(copy.predict_proba(X), mkl.predict_proba(X))
    again = clone(mkl.estimator_).fit(X, y)
    assert_allclose(again.decision_function(X), mkl.decision_function(X), atol=0.01)


def test_a_pipeline_that_ends_in_it_saves(tmp_path):
    X, y, kernels, _ = problem()
    pipeline = make_pipeline(StandardScaler(), MKL(SVC(), kernels)).fit(X, y)
    kernreg.save(pipeline, tmp_path / "model")
    loaded = kernreg.load(tmp_path / "model")
    assert_array_equal(loaded.decision_function(X), pipeline.decision_function(X))
    with pytest.raises(kernreg.InputError, match="MKL is not fitted"):
        kernreg.save(MKL(SVC(), kernels), tmp_path / "model")


@pytest.mark.parametrize(("name", "params"), [("rbf", {}), ("poly", {"gamma": 2, "degree": 2})])
def test_a_name_means_what_it_does_to_the_estimator(name, params):
    X, y, _, _ = problem()
    mkl, peer = MKL(SVC(tol=1e-7, **params), [name]), svm.SVC(kernel=name, tol=1e-7, **params)
    assert_allclose(*(each.fit(X, y).decision_function(X) for each in (mkl, peer)), atol=1e-3)


def test_a_whole_sample_weight_repeats_a_row():
    X, y, kernels, _ = problem()
    counts, mkl = np.arange(len(y)) % 3, MKL(SVC(), [*kernels, "rbf"], norm=2, tol=1e-7)
    repeated = clone(mkl).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(mkl.fit(X, y, counts).weights_, repeated.weights_, atol=1e-4)


def test_columns_of_few_values_close_the_gap():
    """Rows that the chosen kernels cannot tell apart leave the SVM many solutions."""
    random = np.random.default_rng(0)
    X = random.integers(2, size=(40, 6)).astype(float)
    y = (X[:, 0] > 0) ^ (random.random(40) < 0.15)
    matrices = [rbf_kernel(X[:, [j]], gamma=0.5) for j in range(6)]
    mkl = MKL(SVC(C=10), by_column(6)).fit(X, y)
    expected = cone_optimum(matrices, y, SVC(C=10), 1)
    assert mkl.estimator_.certificate_.objective == pytest.approx(expected, rel=1e-3)


def test_a_hard_margin_keeps_the_kernel_that_it_needs():
    X, y, _, _ = problem(n=24)
    mkl = MKL(SVC(C=np.inf), [50 * get_kernel("linear"), rbf(2)]).fit(X, y)
    assert ((2 * y - 1) * mkl.decision_function(X)).min() > 0.99


def test_a_target_inside_the_tube_has_no_gap():
    X, y, kernels, _ = problem("regression")
    mkl = MKL(SVR(epsilon=100), kernels).fit(X, y)
    assert (mkl.duality_gap_, mkl.n_iter_) == (0, 1)


def test_named_columns_of_a_mixed_table():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"word": random.choice(["a", "bb"], 40), "noise": random.normal(size=40)})

    words = kernreg.Pairwise(lambda x, z: float(x == z)).on_columns(["word"])
    mkl = MKL(SVC(), [rbf().on_columns(["noise"]), words]).fit(table, table["word"] == "a")
    assert mkl.weights_.tolist() == [0, 1]
    assert mkl.score(table, table["word"] == "a") == 1


@pytest.mark.parametrize("cache_size", [200, 0.01])
def test_precomputed_distances_give_the_scores_of_their_samples(cache_size):
    X, y, _, _ = problem()
    on_distances = [get_kernel("rbf", gamma=gamma, metric="precomputed") for gamma in GAMMAS]
    found, expected = (
        cross_val_score(
            MKL(SVC(cache_size=cache_size), kernels, tol=1e-6), data, y, cv=2, scoring="roc_auc"
        )
        for kernels, data in ((on_distances, pairwise_distances(X)), (list(map(rbf, GAMMAS)), X))
    )
    assert_allclose(found, expected)


def test_kernels_that_fit_in_the_cache_are_not_evaluated_for_each_trial():
    X, y, _, _ = problem(n=100)
    asked = []

    def counted(gamma):
        return lambda X, Z: asked.append(len(X) * len(Z)) or rbf_kernel(X, Z, gamma=gamma)

    mkl = MKL(SVC(), list(map(counted, GAMMAS)), norm=2, tol=1e-7).fit(X, y)
    assert mkl.n_iter_ > 4
    assert sum(asked) < 3.5 * len(GAMMAS) * 100**2


def test_memory_does_not_grow_with_the_kernels():
    X, y, _, _ = problem(n=400)  # A matrix has 1.3 MB.
    kernels = [rbf(gamma) for gamma in np.geomspace(0.1, 10, 40)]
    stored = MKL(SVC(), kernels, norm=2).fit(X, y)
    tracemalloc.start()
    try:
        bounded = MKL(SVC(cache_size=8), kernels, norm=2).fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()
    assert_allclose(bounded.weights_, stored.weights_, atol=1e-3)


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
def test_a_conditionally_valid_kernel_acts_as_its_valid_form(solver):
    X, y, _, _ = problem()

    def minus_distance(X, Z):
        return -np.abs(X[:, :1] - Z[:, 0])

    def valid_form(X, Z):
        return np.abs(X[:, :1]) + np.abs(Z[:, 0]) + minus_distance(X, Z)

    found, expected = (
        MKL(SVC(solver=solver), [kernel, rbf()], norm=2, tol=1e-6).fit(X, y).weights_
        for kernel in (minus_distance, valid_form)
    )
    assert_allclose(found, expected, atol=1e-3)


def test_an_indefinite_kernel_is_named_even_if_the_sum_is_valid():
    X, y, _, _ = problem()
    kernels = [1e3 * rbf(50), get_kernel("sigmoid", gamma=1, coef0=1)]
    assert np.linalg.eigvalsh(sum(kernels)(X)).min() > 0
    with pytest.raises(kernreg.MercerError, match=r"kernels\[1\].*indefinite.*Leave") as caught:
        MKL(SVC(), kernels).fit(X, y)
    assert caught.value.report.verdict is kernreg.Verdict.INDEFINITE


@pytest.mark.parametrize(
    ("mkl", "advice"),
    [
        (MKL(SVC(), by_column(3), max_iter=1), "Raise max_iter"),
        (MKL(SVC(time_limit=0), by_column(3)), "time_limit"),
    ],
)
def test_an_open_gap_gives_a_warning_and_a_model(mkl, advice):
    X, y, _, _ = problem()
    with pytest.warns(ConvergenceWarning) as caught:
        mkl.fit(X, y)
    assert any("duality gap" in str(w.message) and advice in str(w.message) for w in caught)
    assert (mkl.duality_gap_ > mkl.tol, mkl.n_iter_, len(mkl.predict(X))) == (True, 1, len(y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": kernreg.NuSVC()}, "SVC or a kernreg.SVR"),
        ({"estimator": svm.SVC()}, "SVC or a kernreg.SVR"),
        ({"estimator__rank": 5}, "rank=None"),
        ({"estimator__C": -1}, "'C' parameter"),
        ({"norm": 0.5}, "from 1 up"),
        ({"norm": np.nan}, "from 1 up"),
        ({"tol": 0}, "above 0"),
        ({"max_iter": 2.5}, "whole number"),
        ({"kernels": []}, "one or more"),
        ({"kernels": "rbf"}, "one or more"),
        ({"kernels": [np.eye(36)]}, "not their matrices"),
        ({"kernels": ["rfb"]}, "Did you mean 'rbf'"),
        ({"kernels": [lambda X, Z: X @ Z.T + X[:, :1]]}, r"kernels\[0\].*asymmetric"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    X, y, _, _ = problem()
    with pytest.raises(kernreg.KernregError, match=message):
        MKL(SVC(), ["rbf"]).set_params(**change).fit(X, y)


def test_a_search_reaches_the_norm_and_the_svm():
    X, y, kernels, _ = problem(n=60)
    grid = {"norm": [1, 2], "estimator__C": [1e-3, 10]}
    search = GridSearchCV(MKL(SVC(), kernels), grid, cv=2).fit(X, y)
    assert search.best_estimator_.estimator_.C == 10
    assert is_classifier(search)


@pytest.mark.parametrize("model", [SVC, SVR])
def test_scikit_learn_accepts_it(model):
    # The checks compare weighted with repeated rows to seven digits, which takes fixed weights.
    check_estimator(MKL(model(tol=1e-9), ["rbf", rbf()], norm=np.inf), on_skip=None)


def test_kernels_given_by_name_take_the_estimators_kernel_params():
    rows = np.random.default_rng(0).normal(size=(30, 2))
    labels, svm = rows[:, 0] > 0, SVC(kernel="matern", kernel_params={"nu": 2.5})
    spelt_out = [kernreg.get_kernel("matern", nu=2.5), kernreg.get_kernel("linear")]
    found = MKL(svm, ["matern", "linear"], norm=2).fit(rows, labels)
    expected = MKL(SVC(), spelt_out, norm=2).fit(rows, labels)
    assert found.decision_function(rows) == pytest.approx(expected.decision_function(rows))
    for kernels in (["linear"], spelt_out):
        with pytest.raises(kernreg.InputError, match="kernel_params has 'nu'"):
            MKL(svm, kernels).fit(rows, labels)
