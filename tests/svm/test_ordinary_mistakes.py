"""Mistakes that new users make get a message that names the cause."""

import numpy as np
import pytest
from sklearn.multioutput import MultiOutputRegressor

import kernreg

X = np.random.default_rng(0).normal(size=(40, 4))


def test_targets_inside_the_tube_give_a_warning():
    y = np.where(X[:, 0] > 0, 0.19, 0)
    with pytest.warns(UserWarning, match="span only 0.19.*lower epsilon to about 0.009"):
        assert len(kernreg.SVR().fit(X, y).support_) == 0
    assert kernreg.SVR(epsilon=0.009).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("span", [0, 0.21])
def test_equal_targets_and_wider_ones_give_none(span, recwarn):
    kernreg.SVR().fit(X, np.where(X[:, 0] > 0, span, 0))
    assert not recwarn


def test_a_search_for_one_class_asks_for_scoring():
    search = kernreg.KernelSearchCV(kernreg.OneClassSVM(), {"gamma": [0.1, 1]})
    with pytest.raises(kernreg.InputError, match="OneClassSVM has no score method"):
        search.fit(X)
    y = np.resize([1, 1, 1, -1], 40)
    assert search.set_params(scoring="roc_auc").fit(X + 20 * X * (y < 0)[:, None], y).best_score_


def test_several_targets_point_to_a_wrapper():
    with pytest.raises(kernreg.InputError, match="MultiOutputRegressor"):
        kernreg.SVR().fit(X, X[:, :2])
    with pytest.raises(kernreg.InputError, match="MultiOutputClassifier"):
        kernreg.SVC().fit(X, (X[:, :2] > 0).tolist())
    assert MultiOutputRegressor(kernreg.SVR()).fit(X, X[:, :2]).predict(X).shape == (40, 2)


@pytest.mark.parametrize("form", [np.asarray, list, np.real])
def test_density_matrices_are_to_be_flattened(form):
    states = X[:, :2] + 1j * X[:, 2:]
    matrices = np.einsum("ni,nj->nij", states, states.conj())
    with pytest.raises(kernreg.InputError, match="Flatten the samples"):
        kernreg.SVC(kernel="fidelity").fit(form(matrices), X[:, 0] > 0)
    traces = np.einsum("aij,bji->ab", matrices, matrices)
    np.testing.assert_allclose(kernreg.get_kernel("linear")(matrices.reshape(40, -1)), traces)
