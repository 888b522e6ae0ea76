"""What the five classic SVMs get, any machine gets; or else a message that says why not."""

from dataclasses import dataclass

import numpy as np
import pytest
from duals import MACHINES, NEW, SIGNS, TARGETS, X, decisions
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import kernreg


def machine(name, **more):
    """The machine, and its y."""
    if name == "rank_svm":
        return kernreg.get_machine(name, **{"max_pairs": 100} | more), TARGETS
    return kernreg.get_machine(name, **MACHINES[name][0] | more), MACHINES[name][1]


def mean_decision(model, X, y=None):
    return decisions(model, X).mean()


each_machine = pytest.mark.parametrize("name", [*MACHINES, "rank_svm"])


@each_machine
@pytest.mark.parametrize("scoring", [mean_decision, "neg_mean_absolute_error"])
def test_a_search_gives_scikit_learns_scores(name, scoring):
    model, y = machine(name, tol=1e-7)[0], SIGNS if name in ("svc", "svdd") else TARGETS
    grid = {"nu" if name == "svdd" else "C": [0.3, 0.6], "kernel": ["linear", "rbf"]}
    grid |= {"fit_intercept": [True, False]} if name in ("svc", "svr") else {}
    grid |= {"quantile": [0.3, 0.8]} if name == "quantile_svr" else {}
    ours, theirs = (
        search(model, grid, cv=3, scoring=scoring, error_score="raise").fit(X + 1, y).cv_results_
        for search in (kernreg.KernelSearchCV, GridSearchCV)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=1e-5)


def test_a_search_repairs_only_the_candidates_without_an_intercept():
    model, grid = kernreg.SVC(kernel="power", indefinite="flip", tol=1e-7), [True, False, True]
    ours, theirs = (
        search(model, {"fit_intercept": grid}, cv=3, scoring=mean_decision).fit(X, SIGNS)
        for search in (kernreg.KernelSearchCV, GridSearchCV)
    )
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-5)


@each_machine
def test_backends_are_compared_and_libsvm_does_not_guess(name):
    model, y = machine(name, kernel="poly", coef0=1, degree=2)
    *rows, libsvm = kernreg.compare(model, X, y, ["smo", "osqp"], reference=True).rows
    assert [row.converged and row.decision_difference < 0.05 for row in rows] == [True, True]
    assert "LIBSVM solves only" in libsvm.error
    assert kernreg.benchmark(model, {"data": (X, y)}, ["smo"]).converged.tolist() == [True]


@pytest.mark.parametrize("model", [kernreg.SVDD(), kernreg.QuantileSVR()])
def test_libsvm_solves_a_dual_that_happens_to_be_one_of_its_own(model):
    assert kernreg.compare(model, X, TARGETS, ["smo"], reference=True).agree


@each_machine
def test_a_warm_start_ends_where_a_cold_one_does(name):
    model, y = machine(name, tol=1e-7, warm_start=True)
    model.fit(X, y).set_params(**{"nu" if name == "svdd" else "C": 0.4}).fit(X, y)
    assert_allclose(decisions(model, NEW), decisions(clone(model).fit(X, y), NEW), atol=1e-5)
    assert model.fit(X, y).n_iter_ == 0


@each_machine
def test_full_rank_landmarks_and_a_precomputed_matrix_give_the_same_model(name):
    (exact, y), (landmarks, _) = (machine(name, tol=1e-7, rank=r) for r in (None, len(X)))
    values = decisions(exact.fit(X, y), NEW)
    assert_allclose(decisions(landmarks.fit(X, y), NEW), values, atol=1e-4)
    if name != "svdd":
        given = machine(name, tol=1e-7, kernel="precomputed")[0].fit(exact.kernel_(X), y)
        assert_allclose(decisions(given, exact.kernel_(NEW, X)), values, atol=1e-5)


def test_differences_need_no_repair_of_a_conditionally_psd_kernel():
    model = machine("rank_svm", kernel="power", indefinite="raise")[0].fit(X, TARGETS)
    assert (model.mercer_.verdict, model.certificate_.is_global) == ("conditionally_psd", True)


@pytest.mark.parametrize("name", ["quantile_svr", "svc", "svr"])
def test_kernel_weights_are_the_best_of_a_grid(name):
    model, y = machine(name, tol=1e-6)
    kernels = [kernreg.get_kernel("rbf", gamma=1).on_columns([j]) for j in (0, 1)]
    found = kernreg.MKL(model, kernels, tol=1e-4).fit(X, y).estimator_.certificate_.objective
    sums = (share * kernels[0] + (1 - share) * kernels[1] for share in np.linspace(0.05, 0.95, 19))
    best = min(model.set_params(kernel=k).fit(X, y).certificate_.objective for k in sums)
    assert best * 0.99 < found < best * 1.0002


@pytest.mark.parametrize(
    ("name", "why"), [("svdd", "depends on the kernel"), ("rank_svm", "terms")]
)
def test_kernel_weights_are_refused_where_they_would_be_wrong(name, why):
    model, y = machine(name)
    with pytest.raises(kernreg.InputError, match=f"{type(model).__name__}, whose dual.*{why}"):
        kernreg.MKL(model, ["rbf", "linear"]).fit(X, y)


def test_without_an_intercept_only_psd_kernels_are_weighed():
    with pytest.raises(kernreg.MercerError, match=r"kernels\[1\] cannot be weighted"):
        kernreg.MKL(kernreg.SVC(fit_intercept=False), ["rbf", "power"]).fit(X, SIGNS)


@each_machine
def test_conversion_keeps_the_function_or_refuses(name, tmp_path):
    model, y = machine(name)
    model.fit(X, y)
    if name in ("svc", "svr"):
        assert_allclose(decisions(kernreg.convert.to_sklearn(model), NEW), decisions(model, NEW))
        return
    with pytest.raises(kernreg.InputError, match=f"and got .*{type(model).__name__}"):
        kernreg.convert.to_sklearn(model)
    with pytest.raises(kernreg.InputError, match=f"and got .*{type(model).__name__}"):
        kernreg.convert.write_libsvm(model, tmp_path / "model")


def test_a_ball_is_drawn_as_a_circle():
    from matplotlib.figure import Figure

    model = kernreg.SVDD(kernel="linear", nu=0.3).fit(X[:, :2])
    ax = kernreg.plot.decision_boundary(model, X[:, :2], ax=Figure().subplots())
    boundary = ax.collections[1].get_paths()[0].vertices
    assert_allclose(((boundary - model.coef_) ** 2).sum(axis=1), -model.offset_[0], rtol=1e-3)


@dataclass(kw_only=True, repr=False, eq=False)
class WideMargin(kernreg.KernelClassifier):
    def formulate(self, data):
        most = data.weights * data.y
        return kernreg.Dual(-2 * data.y, np.minimum(most, 0), np.maximum(most, 0), total=0)


def test_a_classifier_with_another_margin_has_its_own_primal_objective():
    wide, usual = WideMargin(tol=1e-8).fit(X, SIGNS), kernreg.SVC(C=0.5, tol=1e-8).fit(X, SIGNS)
    assert_allclose(wide.decision_function(NEW), 2 * usual.decision_function(NEW), atol=1e-6)
    assert wide.primal_objective_ == pytest.approx(4 * usual.primal_objective_)
