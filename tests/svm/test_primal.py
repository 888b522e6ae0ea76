"""The weight vector, the margin, the slacks and the primal objective."""

import numpy as np
import pytest
from samples import BACKENDS, noisy_plane, standardised

from kernreg import SVC

X, y = noisy_plane()


@pytest.mark.parametrize("solver", BACKENDS)
def test_a_hard_margin_by_hand(solver):
    model = SVC(kernel="linear", C=np.inf, solver=solver, tol=1e-8)
    model.fit([[0, 0], [3, 4], [9, 9]], [0, 1, 1])
    np.testing.assert_allclose(model.coef_, [[6 / 25, 8 / 25]])
    np.testing.assert_allclose(model.slacks_, 0, atol=1e-8)
    assert (model.margin_, model.primal_objective_) == pytest.approx((5, 2 / 25))


@pytest.mark.parametrize("solver", BACKENDS)
def test_slacks_are_hinge_losses_and_primal_equals_dual(solver):
    weights = 1 + np.arange(60) % 3
    model = SVC(kernel="linear", C=2, solver=solver, tol=1e-8).fit(X, y, sample_weight=weights)
    (w,) = model.coef_
    hinge = np.maximum(1 - y * (X @ w + model.intercept_), 0)
    np.testing.assert_allclose(w, (y * model.alpha_) @ X, atol=1e-9)
    np.testing.assert_allclose(model.slacks_, hinge, atol=1e-9)
    assert model.margin_ == pytest.approx(2 / np.linalg.norm(w))
    assert model.primal_objective_ == pytest.approx(w @ w / 2 + 2 * weights @ hinge)
    assert model.primal_objective_ == pytest.approx(model.certificate_.objective, rel=1e-6)


def test_after_a_flip_they_belong_to_the_repaired_matrix():
    model = SVC(kernel="sigmoid", gamma=1, indefinite="flip", tol=1e-8).fit(X, y)
    values, V = np.linalg.eigh(np.tanh(X @ X.T))
    squared_norm = np.abs(values) @ ((y * model.alpha_) @ V) ** 2
    hinge = np.maximum(1 - y * model.decision_function(X), 0)
    np.testing.assert_allclose(model.slacks_, hinge, atol=1e-8)
    assert model.margin_ == pytest.approx(2 / np.sqrt(squared_norm))
    assert model.primal_objective_ == pytest.approx(model.certificate_.objective, rel=1e-6)
    assert not hasattr(model, "coef_")


def test_several_classes_have_them_for_each_pair():
    model = SVC(kernel="linear", tol=1e-8).fit(*standardised("iris"))
    np.testing.assert_allclose(model.margin_, 2 / np.linalg.norm(model.coef_, axis=1))
    assert [len(slacks) for slacks in model.slacks_] == [100] * 3
    assert model.primal_objective_ == pytest.approx(model.certificate_.objective, rel=1e-6)
