"""Fits on landmarks."""

import tracemalloc

import numpy as np
import pytest
from samples import BACKENDS, noisy_plane, standardised
from scipy.spatial.distance import cdist
from sklearn import svm

import kernreg
from kernreg import SVC

X, y = noisy_plane()
NEW = noisy_plane(25, seed=1)[0]
POLY = {"kernel": "poly", "degree": 1.5, "gamma": 1, "coef0": 1}


def gram(A, B):
    return np.maximum(A @ B.T + 1, 0) ** 1.5


def rings(n, seed):
    points = np.random.default_rng(seed).normal(size=(n, 2))
    return points, np.hypot(*points.T) > 1.2


def assert_full_rank_is_exact(estimator, train, target, new, weights=None, **settings):
    exact, low = (
        estimator(rank=rank, tol=1e-8, **settings).fit(train, target, sample_weight=weights)
        for rank in (None, len(train))
    )
    method = "decision_function" if hasattr(exact, "decision_function") else "predict"
    np.testing.assert_allclose(getattr(low, method)(new), getattr(exact, method)(new), atol=1e-5)
    assert low.certificate_.objective == pytest.approx(exact.certificate_.objective, rel=1e-6)
    assert low.mercer_.repair == exact.mercer_.repair


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("policy", ["flip", "clip", "shift"])
@pytest.mark.parametrize("weights", [None, np.arange(60) % 4])
def test_full_rank_is_exact(policy, solver, weights):
    assert_full_rank_is_exact(SVC, X, y, NEW, weights, indefinite=policy, solver=solver, **POLY)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "rbf"},
        {"kernel": "linear"},
        {"kernel": lambda A, B: -cdist(A, B)},
        {"indefinite": "flip", **POLY},
    ],
    ids=["rbf", "linear", "conditionally_psd", "indefinite"],
)
def test_full_rank_is_exact_for_any_kernel_and_estimator(name, settings):
    assert_full_rank_is_exact(getattr(kernreg, name), X, y, NEW, **settings)


def test_full_rank_is_exact_for_several_classes():
    data, labels = standardised("wine")
    data = data[:, :3]
    assert_full_rank_is_exact(SVC, data[::2], labels[::2], data[1::2], indefinite="flip", **POLY)


@pytest.mark.parametrize("policy", ["flip", "clip", "shift", "keep"])
def test_a_policy_acts_on_the_nystroem_approximation(policy):
    model = SVC(rank=20, indefinite=policy, tol=1e-8, **POLY).fit(X, y)
    landmarks = X[model.support_]
    assert len(landmarks) == model.rank_ == model.mercer_.rank == 20
    right = np.linalg.solve(gram(landmarks, landmarks), gram(landmarks, X))
    K, rows = gram(X, landmarks) @ right, gram(NEW, landmarks) @ right
    values, V = np.linalg.eigh(K)
    assert values[0] < -0.1
    if policy == "keep":
        expected = rows @ (y * model.alpha_) + model.intercept_
        assert model.certificate_.is_global is False
    else:
        factors = {"flip": np.sign(values), "clip": values > 0, "shift": 1}[policy]
        mapping, lift = (V * factors) @ V.T, -values[0] * (policy == "shift")
        reference = svm.SVC(kernel="precomputed", tol=1e-9).fit(K @ mapping + lift * np.eye(60), y)
        expected = reference.decision_function(rows @ mapping)
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-4)


def test_raise_still_raises():
    with pytest.raises(kernreg.MercerError, match="indefinite"):
        SVC(rank=20, indefinite="raise", **POLY).fit(X, y)


def test_the_seed_chooses_the_landmarks_in_any_form_of_input():
    def values(seed):
        model = SVC(rank=15, random_state=seed, indefinite="flip", tol=1e-8, **POLY)
        return model.fit(X, y).decision_function(NEW)

    np.testing.assert_array_equal(values(None), values(None))
    np.testing.assert_array_equal(values(3), values(3))
    assert np.abs(values(3) - values(4)).max() > 0.01
    model = SVC(kernel="precomputed", rank=15, random_state=3, indefinite="flip", tol=1e-8)
    from_matrix = model.fit(gram(X, X), y).decision_function(gram(NEW, X))
    np.testing.assert_allclose(from_matrix, values(3), atol=1e-5)


@pytest.mark.parametrize("policy", ["flip", "clip", "shift", "keep"])
def test_beyond_the_exact_size_only_flip_and_clip_go_low_rank(policy):
    model = SVC(indefinite=policy, C=0.1, **POLY | {"degree": 2.5, "gamma": 0.3})
    model.fit(*rings(2501, 0))
    assert model.rank_ == model.mercer_.rank == (500 if policy in ("flip", "clip") else None)
    assert model.mercer_.repair == (None if policy == "keep" else policy)
    assert not model.mercer_.exhaustive
    assert model.score(*rings(500, 1)) > 0.95


def test_the_warning_tells_of_the_landmarks():
    with pytest.warns(kernreg.IndefiniteKernelWarning, match="on 20 landmarks"):
        SVC(rank=20, **POLY).fit(X, y)


def test_memory_stays_far_below_the_whole_matrix():
    n, model = 10_000, SVC(rank=30, indefinite="flip", C=0.01, **POLY)
    model.fit(X, y)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        model.fit(*rings(n, 0))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * n * n / 8
