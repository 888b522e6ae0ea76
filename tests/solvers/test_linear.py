"""The backend "linear", and when "auto" picks it. LIBSVM gives the expected values."""

import tracemalloc
from dataclasses import replace

import numpy as np
import oracle
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import kernreg
from kernreg._native import core
from kernreg._solvers.linear import Linear


def table(rows, columns, share=1.0, seed=0):
    """Rows, and a noisy linear score."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < share)
    X /= np.sqrt(share * columns)
    score = X @ rng.normal(size=columns)
    score = score / score.std() + 0.5 * rng.normal(size=rows)
    return sparse.csr_matrix(X) if share < 1 else X, score


TALL, WIDE = table(2400, 5), table(2100, 900, 0.01)
FORMS = {
    "tall": TALL,
    "many columns": table(2100, 70),
    "sparse": table(2100, 80, 0.03),
    "wide": WIDE,
}


def target(kind, score):
    return score > 0.3 if kind.endswith("SVC") else score


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["SVC", "SVR", "NuSVC", "NuSVR"])
def test_the_model_is_libsvms(kind, form):
    (X, score), settings = FORMS[form], {"kernel": "linear", "tol": 1e-5}
    y, weights = target(kind, score), 0.5 + np.arange(len(score)) % 3 / 2
    ours = getattr(kernreg, kind)(**settings).fit(X, y, weights)
    theirs = getattr(svm, kind)(**settings).fit(X, y, weights)
    assert (ours.solver_, ours.certificate_.converged) == ("linear", True)
    values = "decision_function" if kind.endswith("SVC") else "predict"
    assert getattr(ours, values)(X) == pytest.approx(getattr(theirs, values)(X), abs=2e-3)


def test_one_class():
    X = TALL[0] + 1
    ours, theirs = (each.OneClassSVM(kernel="linear", nu=0.9).fit(X) for each in (kernreg, svm))
    assert ours.solver_ == "linear"
    assert ours.coef_ == pytest.approx(theirs.coef_, rel=1e-4)


@pytest.mark.parametrize("form", ["tall", "wide"])
def test_no_intercept(form):
    X, score = FORMS[form]
    ours = kernreg.SVC(kernel="linear", fit_intercept=False, tol=1e-5).fit(X, score > 0.3)
    theirs = svm.LinearSVC(loss="hinge", fit_intercept=False, tol=1e-7, max_iter=10**6)
    assert ours.solver_ == "linear"
    expected = theirs.fit(X, score > 0.3).decision_function(X)
    assert ours.decision_function(X) == pytest.approx(expected, abs=1e-3)


def test_classes_probabilities_and_searches():
    X, score = table(4500, 4)
    y = np.digitize(score, np.quantile(score, [0.33, 0.67]))
    settings = {"kernel": "linear", "probability": True, "random_state": 0}
    ours, smo = (kernreg.SVC(**settings, solver=name).fit(X, y) for name in ("auto", "smo"))
    assert ours.solver_ == "linear"
    assert ours.predict_proba(X) == pytest.approx(smo.predict_proba(X), abs=5e-3)
    grid = {"C": [0.001, 0.1]}
    found = kernreg.KernelSearchCV(kernreg.SVC(kernel="linear"), grid, cv=3).fit(X, y > 0)
    expected = GridSearchCV(svm.SVC(kernel="linear"), grid, cv=3).fit(X, y > 0)
    scores = (each.cv_results_["mean_test_score"] for each in (found, expected))
    assert next(scores) == pytest.approx(next(scores), abs=1e-3)


@pytest.mark.parametrize("rare", [0.5, 0.002])
def test_a_start_from_a_sample_reaches_the_optimum(rare):
    X, score = table(20_000, 3)
    signs = np.where(score > np.quantile(score, 1 - rare), 1, -1)
    model = kernreg.SVC(kernel="linear").fit(X, signs)
    assert model.solver_ == "linear"
    assert signs @ model.alpha_ == pytest.approx(0, abs=1e-9)
    assert oracle.gap_of(signs - X @ ((signs * model.alpha_) @ X), signs, model.alpha_, 1) <= 1e-3


def test_a_rare_class_of_outliers_takes_few_steps():
    X, _ = table(10_000, 8)
    rare = np.arange(len(X)) < 10
    X[rare] *= np.logspace(0, 2, 10)[:, None]
    model = kernreg.SVC(kernel="linear").fit(X + 2 * rare[:, None], rare)
    assert (model.solver_, model.certificate_.converged) == ("linear", True)
    assert model.n_iter_[0] < 100


def test_equal_rows_share_their_low_rank_features():
    X, score = table(800, 2)
    settings = {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": 1, "tol": 1e-5}
    ours = kernreg.SVC(**settings, rank=30).fit(np.tile(X, (3, 1)), np.tile(abs(score) > 1, 3))
    theirs = svm.SVC(**settings, C=3).fit(X, abs(score) > 1)
    assert ours.solver_ == "linear"
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_column_far_from_zero_costs_no_digits(form):
    X, score = (TALL[0] * 1024).round() / 1024, TALL[1]
    near, far = X, X + np.array([2.0**31, 0, 0, 0, 0])
    first, second = (kernreg.SVC(kernel="linear").fit(form(Z), score > 0) for Z in (near, far))
    assert second.solver_ == "linear"
    expected = first.decision_function(form(near))
    assert second.decision_function(form(far)) == pytest.approx(expected, abs=2e-3)


def test_hashed_columns_are_never_made_dense():
    X, score = WIDE
    hashed = sparse.csr_matrix((X.data, X.indices * 1000, X.indptr), (X.shape[0], 2**20))
    expected = kernreg.SVC(kernel="linear").fit(X, score > 0).certificate_.objective
    tracemalloc.start()
    model = kernreg.SVC(kernel="linear").fit(hashed, score > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.certificate_.objective == pytest.approx(expected, rel=1e-6)
    assert peak < 100e6


def test_newton_takes_over_where_coordinate_descent_crawls():
    X, score = table(700, 650, 0.01)
    rng = np.random.default_rng(1)
    X = sparse.hstack([X, 1e4 * rng.normal(size=(700, 2))], "csr")
    assert kernreg.SVC(kernel="linear", solver="linear").fit(X, score > 0).certificate_.converged


@pytest.mark.parametrize(("rows", "columns"), [(300, 3), (2100, 600)])
def test_auto_leaves_small_and_wide_dense_problems_to_smo(rows, columns):
    X, score = table(rows, columns)
    assert kernreg.SVC(kernel="linear").fit(X, score > 0).solver_ == "smo"


def test_auto_goes_on_with_smo_from_an_uncertified_answer(monkeypatch):
    monkeypatch.setattr(Linear, "solve", lambda _, problem, __: kernreg.Solution(0 * problem.p))
    model = kernreg.SVC(kernel="linear").fit(TALL[0], TALL[1] > 0)
    assert (model.solver_, model.certificate_.converged) == ("smo", True)
    assert model.route_.startswith("linear left a KKT gap of 2")


@pytest.mark.parametrize("form", ["tall", "wide"])
def test_limits_and_warm_starts(form):
    X, score = FORMS[form]
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = kernreg.SVC(kernel="linear", max_iter=2).fit(X, score > 0)
    assert (model.solver_, model.n_iter_[0]) == ("linear", 2)
    cold = model.set_params(max_iter=-1, warm_start=True).fit(X, score > 0).n_iter_[0]
    assert model.fit(X, score > 0).n_iter_[0] < cold / 2


def test_a_hard_margin():
    X, score = table(200, 3)
    model = kernreg.SVC(kernel="linear", solver="linear", C=np.inf)
    margins = np.sign(X[:, 0]) * model.fit(X, X[:, 0] > 0).decision_function(X)
    assert margins.min() == pytest.approx(1, abs=1e-3)
    with pytest.raises(kernreg.SolverError, match="not separable"):
        model.fit(X, score > 0)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("equality", [True, False])
def test_a_plugin_that_asks_for_the_factor_always_gets_one(kernel, equality):
    sizes = []

    class Factored(kernreg.Solver):
        capabilities = kernreg.Capabilities(needs_dense=False, needs_factor=True)

        def solve(self, problem, options):
            features, rows = problem.Q.gram.factored()
            V = features[rows] * problem.Q.signs[:, None]
            assert np.allclose(problem.Q.scale * V @ V.T, problem.Q.dense(), rtol=0, atol=1e-9)
            sizes.append(len(rows))
            return Linear().solve(problem, options)

    X, score = table(410, 3)
    problem = kernreg.SVR(kernel=kernel).build_problem(X, score)
    problem = problem if equality else replace(problem, A=None, b=None)
    assert kernreg.solve(problem, Factored()).certificate.converged
    assert (min(sizes) >= 820) == (kernel == "linear")


def test_the_compiled_sweeps_refuse_indices_out_of_range():
    ones, none = np.ones(1), np.zeros(0)

    def sweep(starts=(0, 1), column=0, row=0):
        rows = np.array(starts), np.array([column], np.int32), ones, np.array([row])
        point = alpha, *_ = np.zeros(1), np.zeros(1), none, none
        core.descend_by_coordinates(*rows, ones, -ones, 5 * ones, ones, 1, 1, *point, 0, 9, 99, 0)
        return alpha

    assert sweep() == 1
    for wrong in ({"starts": (0, 2)}, {"starts": (1, 0)}, {"column": 1}, {"row": 1}):
        with pytest.raises((ValueError, IndexError)):
            sweep(**wrong)


def test_low_rank_repairs_and_searches_reach_it(monkeypatch):
    X, score = table(3200, 3)
    flipped = kernreg.SVC(kernel="poly", degree=2.5, coef0=1, indefinite="flip", rank=50)
    assert flipped.fit(X, score > 0).solver_ == "linear"
    solve, sizes = Linear.solve, []

    def counted(self, problem, options):
        sizes.append(len(problem.p))
        return solve(self, problem, options)

    monkeypatch.setattr(Linear, "solve", counted)
    search = kernreg.KernelSearchCV(kernreg.SVC(kernel="linear"), {"C": [1]}, cv=4, refit=False)
    search.fit(X, score > 0)
    assert sizes == [2400] * 4
