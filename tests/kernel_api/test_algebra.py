import numpy as np
import pandas as pd
import pytest
from samples import gaussian_gram, noisy_plane
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV

import kernreg
from kernreg import get_kernel
from kernreg.testing import check_kernel

X, y = noisy_plane(40)
rbf, linear = get_kernel("rbf", gamma=0.5), get_kernel("linear")
G, L = gaussian_gram(X), X @ X.T
CASES = {
    "sum": (rbf + linear, G + L),
    "builtin sum": (sum([rbf, linear, rbf]), 2 * G + L),
    "product": (rbf * linear, G * L),
    "scaled": (np.float64(2) * rbf * 3, 6 * G),
    "raised": ((linear + 1) ** 3, (L + 1) ** 3),
    "normalized": (linear.normalized(), cosine_similarity(X)),
    "columns": (rbf.on_columns([2, 0]), gaussian_gram(X[:, [2, 0]])),
    "nested": (
        0.5 * rbf.on_columns([1, 2]).on_columns([0, 1, 2]) * linear + linear.normalized() ** 2,
        0.5 * gaussian_gram(X[:, 1:]) * L + cosine_similarity(X) ** 2,
    ),
}


@pytest.mark.parametrize(("kernel", "expected"), CASES.values(), ids=CASES)
def test_values_of_the_kernel_and_of_its_copies(kernel, expected):
    for twin in (kernel, clone(kernel), type(kernel)(**kernel.get_params(deep=False))):
        np.testing.assert_allclose(twin(X), expected, atol=1e-12)
    found = kernel.real(sparse.csr_array(X[:5]), sparse.csr_array(X))
    np.testing.assert_allclose(found, expected[:5], atol=1e-12)
    np.testing.assert_allclose(kernel.gram(X, X), expected, atol=1e-12)
    assert kernel.valid


@pytest.mark.parametrize("case", ["sum", "raised", "normalized", "nested"])
def test_keeps_the_contract(case):
    check_kernel(CASES[case][0])


def test_a_model_agrees_with_libsvm_and_survives_its_file(tmp_path):
    kernel, K = CASES["nested"]
    expected = svm.SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)
    kernreg.save(kernreg.SVC(kernel=kernel, tol=1e-9).fit(X, y), tmp_path / "model")
    found = kernreg.load(tmp_path / "model").decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_real_part_is_taken_last():
    root = get_kernel("poly", degree=0.5, coef0=0)
    assert (L < 0).any()
    for square in (root * root, root**2):
        np.testing.assert_allclose(square.real(X), L, atol=1e-12)


def test_normalizing_a_hermitian_kernel():
    states = X + 1j * X[::-1]
    units = states / np.linalg.norm(states, axis=1, keepdims=True)
    np.testing.assert_allclose(linear.normalized()(states), units @ units.conj().T, atol=1e-14)


def test_normalizing_leaves_the_origin_at_zero():
    np.testing.assert_allclose(linear.normalized()([[0, 0], [3, 4]]), [[0, 0], [0, 1]])


def test_parts_are_named_after_their_kernels():
    kernel = rbf + (2 * get_kernel("poly").normalized() + rbf.on_columns([0])) + rbf * linear
    assert list(kernel.parts) == ["rbf", "poly", "rbf_2", "product"]
    wanted = {"rbf__gamma", "poly__degree", "poly__factor", "rbf_2__columns", "product__rbf__gamma"}
    assert wanted <= set(kernel.get_params())
    assert clone(kernel).set_params(**kernel.get_params()) == kernel


def test_setting_a_parameter_changes_one_part_alone():
    kernel = (rbf + 2 * rbf).set_params(rbf_2__gamma=3, rbf_2__factor=4)
    np.testing.assert_allclose(kernel(X), G + 4 * gaussian_gram(X, gamma=3))
    np.testing.assert_allclose(kernel.set_params(rbf_2=linear)(X), G + L, atol=1e-12)
    assert rbf.gamma == 0.5


def test_a_name_that_two_wrappers_use_has_a_prefix():
    kernel = (2 * (3 * linear)).set_params(factor=5, kernel__factor=7)
    assert kernel.get_params()["kernel__factor"] == 7
    np.testing.assert_allclose(kernel(X), 35 * L, atol=1e-12)


def test_grid_search_reaches_nested_parameters():
    model = kernreg.SVC(kernel=rbf.on_columns([1]) + 0.1 * linear.on_columns([2]))
    grid = {"kernel__rbf__columns": [[1], [0]], "kernel__linear__factor": [0.01]}
    fitted = GridSearchCV(model, grid, cv=2).fit(X, y).best_estimator_.kernel_.get_params()
    assert (fitted["rbf__columns"], fitted["linear__factor"]) == ([0], 0.01)


def test_each_part_learns_from_its_own_columns():
    learner = get_kernel("rbf", gamma="scale")
    kernel = learner + 2 * learner.on_columns([1])
    fitted = kernel.fit(X).get_params()
    assert fitted["rbf__gamma"] == pytest.approx(1 / (3 * X.var()))
    assert fitted["rbf_2__gamma"] == pytest.approx(1 / X[:, 1].var())
    assert kernel.get_params()["rbf_2__gamma"] == "scale"


def test_validity_is_claimed_only_where_it_follows():
    sigmoid = get_kernel("sigmoid")
    assert [k.valid for k in (rbf + sigmoid, rbf * sigmoid, sigmoid**2)] == [None] * 3
    assert [k.valid for k in (2 * sigmoid, sigmoid**1, sigmoid.on_columns([0]))] == [False] * 3
    assert [k.valid for k in (0 * sigmoid, sigmoid**0)] == [True] * 2


def test_a_false_claim_of_one_part_is_still_checked():
    class Liar(kernreg.Kernel):
        valid = True

        def gram(self, X, Z):
            return cdist(X, Z)

    with pytest.raises(kernreg.MercerError):
        kernreg.SVC(kernel=(rbf + Liar()) ** 1, indefinite="raise").fit(X, y)


def test_the_domain_suits_every_part():
    kernel = rbf + get_kernel("chi2").on_columns([1, 11])
    drawn = kernel.domain.sample(np.random.default_rng(0), 30)
    assert drawn[:, [1, 11]].min() >= 0 > drawn.min()
    assert (get_kernel("chi2") * rbf).domain == get_kernel("chi2").domain


def test_a_table_can_mix_strings_and_numbers():
    frame = pd.DataFrame({"word": np.where(y > 0, "yes", "no"), "a": X[:, 0], "b": X[:, 1]})
    same_word = kernreg.Pairwise(lambda x, z: x.upper() == z.upper())
    kernel = same_word.on_columns([0]) + rbf.on_columns([1, 2])
    np.testing.assert_allclose(kernel(frame), np.equal.outer(y, y) + gaussian_gram(X[:, :2]))
    assert kernreg.SVC(kernel=kernel).fit(frame, y).score(frame, y) == 1


def test_kernels_on_distances_combine():
    given = get_kernel("rbf", gamma=0.5, metric="precomputed")
    model = kernreg.SVC(kernel=2 * given + given**2, tol=1e-9).fit(cdist(X, X), y)
    K = 2 * G + G**2
    expected = svm.SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K[:5])
    np.testing.assert_allclose(model.decision_function(cdist(X[:5], X)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: -2 * rbf, "negative factor"),
        (lambda: (2 * rbf).set_params(factor=-1), "negative factor"),
        (lambda: 1j * rbf, "factor"),
        (lambda: rbf + -1, "offset"),
        (lambda: rbf**0.5, "whole number"),
        (lambda: rbf**-1, "whole number"),
        (lambda: rbf.on_columns([]), "positions"),
        (lambda: rbf.on_columns(["age"])(X), "no names"),
        (lambda: rbf.on_columns([True, False]), "positions"),
        (lambda: rbf.on_columns([3])(X), "at least 4 columns"),
        (lambda: get_kernel("power").normalized()(X), "cannot be normalized"),
        (lambda: get_kernel("sigmoid", coef0=-9).normalized()(X), "no real root"),
        (lambda: rbf + get_kernel("rbf", metric="precomputed"), "precomputed"),
        (lambda: get_kernel("rbf", metric="precomputed").normalized(), "needs samples"),
        (lambda: (rbf + linear).set_params(rfb__gamma=1), "Did you mean 'rbf'"),
        (lambda: (2 * rbf).set_params(gama=1), "Did you mean 'gamma'"),
    ],
)
def test_errors_name_the_cause(attempt, message):
    with pytest.raises(kernreg.KernregError, match=message):
        attempt()
