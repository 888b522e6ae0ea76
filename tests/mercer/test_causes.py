"""`indefinite="auto"` shifts for rounding and noise, and flips for structure."""

import numpy as np
import pytest
from samples import BACKENDS, gaussian_gram, noisy_plane
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from kernreg import SVC, IndefiniteKernelWarning, MercerError, check_mercer

pytestmark = pytest.mark.filterwarnings("error::kernreg.IndefiniteKernelWarning")

X, y = make_moons(400, noise=0.3, random_state=0)
NEW, y_new = make_moons(1000, noise=0.3, random_state=1)
K = gaussian_gram(X)


def assert_is_the_model_of(exact, spoilt, labels, atol, **settings):
    with pytest.warns(IndefiniteKernelWarning, match='rounding.*shifted.*"shift".*"flip"'):
        model = SVC(kernel="precomputed", tol=1e-5, **settings).fit(spoilt, labels)
    reference = svm.SVC(kernel="precomputed", tol=1e-6).fit(exact, labels)
    expected = reference.decision_function(exact)
    np.testing.assert_allclose(model.decision_function(exact), expected, atol=atol)
    assert len(model.support_) == pytest.approx(len(reference.support_), rel=0.05)
    assert (model.mercer_.repair, model.rank_, model.fit_status_) == ("shift", None, 0)


@pytest.mark.parametrize(
    ("spoil", "atol"),
    [
        (lambda K: K.round(6), 1e-3),
        (lambda K: K.round(3), 5e-2),
        (lambda K: K.astype(np.float32).astype(float), 1e-3),
    ],
    ids=["6 decimals", "3 decimals", "float32"],
)
def test_rounding_leaves_the_model_as_it_was(spoil, atol):
    assert_is_the_model_of(K, spoil(K), y, atol)


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("exact", [K, -cdist(X, X, "sqeuclidean")], ids=["psd", "conditionally"])
def test_rounding_with_every_backend(solver, exact):
    exact = exact[:120, :120]
    assert_is_the_model_of(exact, exact.round(6), y[:120], 1e-3, solver=solver)


def test_rounding_beyond_the_size_that_is_checked_whole():
    points, labels = make_moons(2600, noise=0.3, random_state=0)
    exact = gaussian_gram(points)
    assert_is_the_model_of(exact, exact.round(6), labels, 2e-3)


def test_a_named_policy_is_followed_whatever_the_cause():
    model = SVC(kernel="precomputed", indefinite="flip").fit(K.round(6), y)
    assert (model.mercer_.repair, len(model.support_)) == ("flip", 400)


@pytest.mark.parametrize("shots", [32, 512])
def test_shot_noise_is_shifted(shots):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.binomial(shots, K) / shots, 1)
    noisy = upper + upper.T + np.eye(400)
    new = rng.binomial(shots, gaussian_gram(NEW, X)) / shots
    with pytest.warns(IndefiniteKernelWarning, match='noise.*shifted.*"flip"') as caught:
        model = SVC(kernel="precomputed", C=10).fit(noisy, y)
    lifted = noisy - np.linalg.eigvalsh(noisy)[0] * np.eye(400)
    expected = svm.SVC(kernel="precomputed", C=10, tol=1e-6).fit(lifted, y).decision_function(new)
    np.testing.assert_allclose(model.decision_function(new), expected, atol=5e-3)
    flipped = SVC(kernel="precomputed", C=10, indefinite="flip").fit(noisy, y)
    assert model.score(new, y_new) > flipped.score(new, y_new)
    advised = SVC(kernel="precomputed", C=10, **caught[0].message.way_out).fit(noisy, y)
    np.testing.assert_array_equal(advised.dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("n", [6, 400])
@pytest.mark.parametrize(
    "matrix", [np.tanh(X @ X.T), np.maximum(X @ X.T + 1, 0) ** 1.5], ids=["sigmoid", "power"]
)
def test_structure_is_flipped(matrix, n):
    with pytest.warns(IndefiniteKernelWarning, match='structure.*flipped.*"flip".*"shift"'):
        model = SVC(kernel="precomputed").fit(matrix[:n, :n], np.arange(n) % 2)
    assert model.mercer_.repair == "flip"


def test_a_kernel_that_declares_itself_invalid_is_flipped_however_slight_its_fault():
    with pytest.warns(IndefiniteKernelWarning, match="declares itself invalid.*flipped"):
        model = SVC(kernel="poly", degree=2.5, gamma=0.02, coef0=1).fit(X, y)
    assert 0 < -model.mercer_.min_eigenvalue < 1e-6 * model.mercer_.max_eigenvalue


def test_float32_rounding_in_a_float64_matrix_is_no_asymmetry():
    rows = np.random.default_rng(1).normal(size=(100, 40)).astype(np.float32)
    norms, labels = np.linalg.norm(rows, axis=1), rows[:, 0] > 0
    matrix = rows @ rows.T / norms[:, None] / norms + 0.01 * np.eye(100)
    assert 1e-8 < np.abs(matrix - matrix.T).max() < 1e-6
    model = SVC(kernel="precomputed", tol=1e-5).fit(matrix, labels)
    expected = svm.SVC(kernel="precomputed", tol=1e-6).fit(matrix, labels).decision_function(matrix)
    np.testing.assert_allclose(model.decision_function(matrix), expected, atol=1e-4)
    assert (model.mercer_.verdict, model.mercer_.repair) == ("psd", None)


def test_a_last_decimal_that_was_rounded_both_ways_is_no_asymmetry():
    matrix = (K + 1e-7 * np.random.default_rng(0).normal(size=K.shape)).round(4)
    assert np.abs(matrix - matrix.T).max() == pytest.approx(1e-4)
    assert_is_the_model_of(K, matrix, y, 1e-2)


def test_asymmetry_is_flagged_in_a_matrix_that_was_vouched_for():
    matrix = K + 1e-2 * np.triu(np.random.default_rng(0).normal(size=K.shape), 1)
    with pytest.warns(ConvergenceWarning):
        model = SVC(kernel="precomputed", mercer_check=False, tol=1e-5).fit(matrix, y)
    assert not model.certificate_.converged


@pytest.mark.parametrize("place", [(3, 250), (250, 3), (398, 399)])
def test_an_outlier_excuses_no_asymmetry_elsewhere(place):
    matrix = gaussian_gram(noisy_plane(400)[0])
    matrix[0, 0] = 1e6
    matrix[place] += 1e-3
    with pytest.raises(MercerError, match=rf"asymmetric.*\({min(place)}, {max(place)}\)"):
        SVC(kernel="precomputed").fit(matrix, y)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(3, 250), (250, 3), (399, 399), (5, 4)])
def test_one_value_that_is_not_finite_is_found_in_either_triangle(place, value):
    matrix = K.copy()
    matrix[place] = value
    assert f"rows {place[0]} and {place[1]} is {value}" in check_mercer(matrix).detail
