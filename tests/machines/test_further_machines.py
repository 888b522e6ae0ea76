"""SVDD, QuantileSVR, and SVC and SVR without an intercept, against what is known of them."""

import numpy as np
import pytest
from duals import KERNELS, MACHINES, NEW, SIGNS, TARGETS, X, decisions, dual_of, expected
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import QuantileRegressor
from sklearn.svm import LinearSVC, OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernreg
from kernreg import SVC, SVDD, SVR, QuantileSVR


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", MACHINES)
def test_the_model_is_that_of_the_published_dual(name, kernel, kernreg_solver):
    arguments, y = MACHINES[name]
    model = kernreg.get_machine(
        name, solver=kernreg_solver, tol=1e-6, **arguments | KERNELS[kernel]
    )
    assert model.fit(X, y).certificate_.converged
    assert_allclose(decisions(model, NEW), expected(name, kernel, dual_of(name, kernel)), atol=1e-4)


@parametrize_with_checks(
    [SVDD(tol=1e-9), QuantileSVR(tol=1e-9)]
    + [cls(tol=1e-9, fit_intercept=False) for cls in (SVC, SVR)],
    expected_failed_checks=lambda model: (
        {"check_complex_data": "complex samples are supported"} if type(model) is SVDD else {}
    ),
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_linear_models_are_scikit_learns():
    ours = QuantileSVR(kernel="linear", quantile=0.3, C=1e4, tol=1e-7).fit(X, TARGETS)
    theirs = QuantileRegressor(quantile=0.3, alpha=0).fit(X, TARGETS)
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=1e-5)
    ours = SVC(kernel="linear", fit_intercept=False, tol=1e-7).fit(X, SIGNS)
    theirs = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6).fit(X, SIGNS)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert ours.intercept_ == 0


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.85])
def test_a_quantile_bounds_the_shares_on_both_sides(quantile):
    residuals = TARGETS - QuantileSVR(quantile=quantile, tol=1e-8).fit(X, TARGETS).predict(X)
    assert np.mean(residuals < -1e-7) <= quantile
    assert np.mean(residuals > 1e-7) <= 1 - quantile


def test_a_quantile_is_scored_by_its_own_loss():
    model = QuantileSVR(kernel="linear", quantile=0.9, C=100).fit([[0], [1]], [1, 2])
    # It is 1 too high once. The best constant, 3, is 3 too high once.
    assert model.score([[0], [2], [2]], [0, 3, 3]) == pytest.approx(1 - 0.1 * 1 / (0.1 * 3))


def test_without_an_intercept_smo_takes_about_as_many_steps():
    X = np.random.default_rng(0).normal(size=(2500, 4))
    usual, without = (
        SVR(fit_intercept=flag).fit(X, np.sin(X.sum(axis=1))) for flag in (True, False)
    )
    assert without.n_iter_ < 2 * usual.n_iter_


def test_with_a_constant_diagonal_the_ball_is_the_one_class_boundary():
    ours, theirs = (cls(nu=0.2, gamma=0.2, tol=1e-8).fit(X) for cls in (SVDD, OneClassSVM))
    scaled = 2 * theirs.decision_function(NEW) / (0.2 * len(X))
    assert_allclose(ours.decision_function(NEW), scaled, atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 0), (1e-2, 50), (1, 1e4)])
def test_a_linear_ball_moves_and_scales_with_the_data(scale, offset):
    usual = SVDD(kernel="linear", nu=0.2, tol=1e-9).fit(X)
    centre = usual.coef_[0]
    assert_allclose(usual.score_samples(NEW), -((NEW - centre) ** 2).sum(axis=1), atol=1e-9)
    moved = SVDD(kernel="linear", nu=0.2).fit(X * scale + offset)
    values = moved.decision_function(NEW * scale + offset) / scale**2
    assert_allclose(values, usual.decision_function(NEW), atol=0.1)
    assert np.mean(moved.predict(X * scale + offset) < 0) <= 0.2


def test_without_an_intercept_a_conditionally_psd_kernel_is_indefinite():
    assert SVC(kernel="power").fit(X, SIGNS).mercer_.verdict == "conditionally_psd"
    with pytest.warns(kernreg.IndefiniteKernelWarning):
        model = SVC(kernel="power", fit_intercept=False).fit(X, SIGNS)
    assert (model.mercer_.repair, model.certificate_.is_global) == ("flip", True)
    assert model.score(X, SIGNS) > 0.9
    kept = SVC(kernel="power", fit_intercept=False, indefinite="keep").fit(X, SIGNS)
    assert kept.certificate_.is_global is False


def test_probabilities_without_an_intercept():
    y = np.digitize(TARGETS, [-0.7, 0.7])
    model = SVC(fit_intercept=False, probability=True, C=10).fit(X, y)
    assert_array_equal(model.intercept_, 0)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.8


def test_svdd_refuses_a_precomputed_matrix():
    with pytest.raises(kernreg.InputError, match=r"SVDD needs k\(x, x\) for new samples"):
        SVDD(kernel="precomputed").fit(X @ X.T)
