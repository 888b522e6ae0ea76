"""Complex samples, Hermitian matrices, and dissimilarities as input."""

import numpy as np
import pytest
from samples import BACKENDS, noisy_plane
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import kernreg
from kernreg import SVC, check_mercer, get_kernel

PARTS, y = noisy_plane(features=4)
X, NEW = PARTS.view(complex), noisy_plane(20, 4, seed=1)[0].view(complex)
KERNELS = {
    "linear": ({}, lambda A, B: A @ B.conj().T),
    "poly": ({"degree": 2, "gamma": 0.5, "coef0": 1}, lambda A, B: (A @ B.conj().T / 2 + 1) ** 2),
    "rbf": ({"gamma": 0.5}, lambda A, B: np.exp(-(np.abs(A[:, None] - B) ** 2).sum(axis=2) / 2)),
    "fidelity": ({}, lambda A, B: np.abs(A @ B.conj().T) ** 2),
}
DISTANCES = {"metric": "precomputed"}


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("name", KERNELS)
def test_complex_samples_and_their_hermitian_matrix_give_one_model(name, solver):
    params, values = KERNELS[name]
    np.testing.assert_allclose(get_kernel(name, **params)(NEW, X), values(NEW, X))
    reference = svm.SVC(kernel="precomputed", tol=1e-9).fit(values(X, X).real, y)
    expected = reference.decision_function(values(NEW, X).real)
    direct = SVC(kernel=name, solver=solver, tol=1e-8, **params).fit(X, y)
    given = SVC(kernel="precomputed", solver=solver, tol=1e-8).fit(values(X, X), y)
    np.testing.assert_allclose(direct.decision_function(NEW), expected, atol=1e-4)
    np.testing.assert_allclose(given.decision_function(values(NEW, X)), expected, atol=1e-4)
    for report in direct.mercer_, given.mercer_:
        assert report.verdict == "psd"
        assert report.structure == ("hermitian" if name in ("linear", "poly") else "real")


def test_fidelity_ignores_the_global_phase_and_the_overlap_does_not():
    turned = X * np.exp(2j * np.pi * np.random.default_rng(0).random((len(X), 1)))
    np.testing.assert_allclose(get_kernel("fidelity").real(turned), get_kernel("fidelity").real(X))
    assert not np.allclose(get_kernel("linear").real(turned), get_kernel("linear").real(X))


def test_centring_complex_samples():
    kernel = get_kernel("poly", degree=2, gamma=0.5, center=True).fit(X + 3 - 2j)
    expected = KERNELS["poly"][1](NEW - X.mean(axis=0), X - X.mean(axis=0))
    np.testing.assert_allclose(kernel(NEW + 3 - 2j, X + 3 - 2j), expected)


@pytest.mark.parametrize("settings", [{"kernel": "poly", "degree": 2.5}, {"kernel": "sigmoid"}])
def test_kernels_with_no_meaning_on_complex_samples_say_so(settings):
    with pytest.raises(kernreg.KernelError, match="fidelity"):
        SVC(**settings).fit(X, y)


@pytest.mark.parametrize("name", ["rbf", "exponential"])
@pytest.mark.parametrize("solver", BACKENDS)
def test_euclidean_distances_give_the_model_of_the_points(name, solver):
    points, new, weights = PARTS - PARTS.mean(axis=0), NEW.view(float), np.arange(60) % 3
    settings = {"kernel": name, "gamma": 0.3, "solver": solver, "tol": 1e-8}
    expected = SVC(**settings).fit(points, y, weights).decision_function(new)
    model = SVC(kernel_params=DISTANCES, **settings).fit(cdist(points, points), y, weights)
    np.testing.assert_allclose(model.decision_function(cdist(new, points)), expected, atol=1e-6)


def test_gamma_scale_is_one_over_the_total_variance():
    model = SVC(kernel_params=DISTANCES).fit(cdist(PARTS, PARTS), y)
    assert model.kernel_.gamma == pytest.approx(1 / PARTS.var(axis=0).sum())


def test_gamma_is_checked_and_tuned_on_dissimilarities():
    D = cdist(PARTS, PARTS, "cityblock")
    assert check_mercer(get_kernel("exponential", gamma=0.1, **DISTANCES), D).verdict == "psd"
    assert check_mercer(get_kernel("rbf", gamma=0.01, **DISTANCES), D).verdict == "indefinite"
    model = SVC(kernel_params=DISTANCES, indefinite="flip")
    search = GridSearchCV(model, {"gamma": [0.03, 100]}, cv=3, error_score="raise").fit(D, y)
    assert search.best_params_ == {"gamma": 0.03}
    assert search.best_score_ > 0.75
    assert search.best_estimator_.mercer_.repair == "flip"


def test_negative_distances_are_refused():
    with pytest.raises(kernreg.InputError, match="cannot be negative"):
        SVC(kernel_params=DISTANCES).fit(PARTS @ PARTS.T, y)
