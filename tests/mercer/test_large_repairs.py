"""Flip and clip beyond the size where they are exact. Most tests divide all limits by ten."""

import pickle
import warnings

import numpy as np
import pytest
from samples import BACKENDS
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

import kernreg
from kernreg import SVC
from kernreg._mercer import low_rank, negative_part, policy

POLY = {"kernel": "poly", "degree": 2.5, "C": 10, "indefinite": "flip"}
ROUGH = "measured error stayed at"


@pytest.fixture
def tenth(monkeypatch):
    for module in (policy, negative_part):
        monkeypatch.setattr(module, "EXACT_ROWS", 250)
    monkeypatch.setattr(policy, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(policy, "RANKS", (50, 100, 200))


def problem(rows, columns):
    shape = {"n_informative": max(2, columns // 2), "n_redundant": 0, "class_sep": 2.0}
    shape["n_clusters_per_class"] = 10 if columns > 20 else 2
    X, y = make_classification(rows + 2000, columns, random_state=0, **shape)
    X = scale(X)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def power(A, B):
    return np.maximum(A @ B.T / A.shape[1], 0) ** 2.5


def exact_decisions(X, y, new, repair="flip"):
    values, V = np.linalg.eigh(K := power(X, X))
    mapping = (V * (np.sign(values) if repair == "flip" else values > 0)) @ V.T
    reference = svm.SVC(kernel="precomputed", C=10, tol=1e-6).fit(K @ mapping, y)
    return reference.decision_function(power(new, X) @ mapping)


def fitted(X, y, **settings):
    """The model, and whether it warned of a rough repair."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(**POLY | settings, gamma=1 / X.shape[1]).fit(X, y)
    assert model.certificate_.converged
    assert all(ROUGH in str(each.message) for each in caught)
    return model, bool(caught)


def test_one_more_row_of_100_columns_loses_nothing():
    X, y, new, _ = problem(2501, 100)
    model, warned = fitted(X, y, tol=1e-5)
    np.linalg.cholesky(K := power(X, X))  # So the exact flip changes nothing.
    reference = svm.SVC(kernel="precomputed", C=10, tol=1e-5).fit(K, y)
    expected = reference.decision_function(power(new, X))
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-3)
    assert (warned, model.rank_, model.mercer_.approximation_error) == (False, None, 0)
    assert model.mercer_.min_eigenvalue > 0
    assert "declares itself invalid" in model.mercer_.detail


@pytest.mark.parametrize("columns", [2, 4, 10, 30])
@pytest.mark.parametrize("rows", [251, 600])
def test_a_repair_is_within_a_point_of_the_exact_one_or_warns(tenth, rows, columns):
    X, y, new, labels = problem(rows, columns)
    model, warned = fitted(X, y)
    assert warned == (model.mercer_.approximation_error > 0.01)
    assert not (warned and (rows == 251 or columns == 2))
    exact = np.mean((exact_decisions(X, y, new) > 0) == labels)
    assert warned or model.score(new, labels) >= exact - 0.01


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("repair", ["flip", "clip"])
def test_the_negative_part_of_all_rows_is_exact(tenth, monkeypatch, repair, solver):
    monkeypatch.setattr(negative_part, "EXACT_ROWS", 251)
    X, y, new, _ = problem(251, 10)
    assert np.linalg.eigvalsh(power(X, X))[0] < -0.01
    model, _ = fitted(X, y, indefinite=repair, solver=solver, tol=1e-6)
    assert "negative part" in model.mercer_.detail
    expected = exact_decisions(X, y, new, repair)
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-3)


def test_in_the_negative_part_a_whole_weight_equals_repeated_rows(tenth, monkeypatch):
    monkeypatch.setattr(negative_part, "EXACT_ROWS", 251)
    (X, y, new, _), weights = problem(251, 10), 1 + np.arange(251) % 2
    model = SVC(**POLY, gamma=0.1, tol=1e-6).fit(X, y, sample_weight=weights)
    expected = exact_decisions(X.repeat(weights, axis=0), y.repeat(weights), new)
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-3)


def test_more_landmarks_are_taken_until_the_error_is_small(tenth):
    X, y, *_ = problem(600, 2)
    model, warned = fitted(X, y)
    assert (model.rank_, warned) == (100, False)
    fewer, warned = fitted(X, y, rank=50)
    assert fewer.mercer_.approximation_error > 0.01 >= model.mercer_.approximation_error
    assert not warned  # The user chose the size.


def test_of_the_landmarks_that_were_tried_the_best_are_kept(tenth):
    X, y, *_ = problem(600, 6)
    errors = [fitted(X, y, rank=rank)[0].mercer_.approximation_error for rank in (50, 200)]
    assert fitted(X, y)[0].mercer_.approximation_error == errors[0] < errors[1]


def test_the_landmarks_are_bounded_in_bytes(tenth, monkeypatch):
    monkeypatch.setattr(low_rank, "FEATURE_BYTES", 8 * 600 * 99)
    monkeypatch.setattr(policy, "MENDABLE_ERROR", 0)
    model, warned = fitted(*problem(600, 2)[:2])
    assert (model.rank_, warned) == (50, True)


def test_both_ways_out_of_a_rough_repair_work(tenth):
    X, y, new, labels = problem(600, 10)
    assert fitted(X, y)[1]
    for advice in ({"indefinite": "shift"}, {"rank": 600}):
        model, warned = fitted(X, y, **advice)
        assert not warned
        assert model.score(new, labels) > 0.8


def test_the_error_is_printed_and_stored(tenth, tmp_path):
    model, _ = fitted(*problem(600, 10)[:2])
    error = model.mercer_.approximation_error
    assert f"approx. error {error:.2g}" in str(model.mercer_)
    kernreg.save(model, tmp_path / "model")
    for copy in (kernreg.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.mercer_.approximation_error == error > 0
