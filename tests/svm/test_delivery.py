"""The certificate covers the model that predicts, and not only the solver's answer."""

import pickle
import tracemalloc
from dataclasses import dataclass, replace

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import BACKENDS, gaussian_gram, noisy_plane, standardised
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import kernreg
from kernreg import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from kernreg._driver.fitting import Fit
from kernreg._matrices.kinds import matrix_of
from kernreg._svm.posing import pose
from kernreg._training import train as training

X, y = noisy_plane()
MANY = np.random.default_rng(0).normal(size=(120, 3)), np.arange(120) // 10
FITS = {
    "SVC": (SVC(), X, y),
    "NuSVC": (NuSVC(), X, y),
    "SVR": (SVR(), X, X[:, 0]),
    "NuSVR": (NuSVR(), X, X[:, 0]),
    "one class": (OneClassSVM(), X, None),
    "three classes": (SVC(), *standardised("iris")),
    "more classes than trial rows": (SVC(), *MANY),
    "linear": (SVC(kernel="linear"), X, y),
    "sparse": (SVC(kernel="linear"), sparse.csr_array(X), y),
    "narrow kernel": (SVC(gamma=1e4), X, y),
    "precomputed": (SVC(kernel="precomputed"), gaussian_gram(X), y),
    "flipped": (SVC(kernel="sigmoid", indefinite="flip"), X, y),
    "shifted": (SVC(kernel="sigmoid", indefinite="shift"), X, y),
    "shifted, one class": (OneClassSVM(kernel="sigmoid", indefinite="shift"), X, None),
    "low rank": (SVC(rank=20), X, y),
}


def wrong_intercept(model):
    intercepts = model.intercepts.copy()
    intercepts[-2 % len(intercepts)] += 0.01
    return replace(model, intercepts=intercepts)


def dropped_vector(model):
    kept, sizes = np.delete(np.arange(len(model.support)), 1), model.class_sizes.copy()
    sizes[0] -= 1
    vectors = model.vectors[kept] if model.vectors.size else model.vectors
    parts = {"support": model.support[kept], "coefficients": model.coefficients[:, kept].copy()}
    return replace(model, vectors=vectors, class_sizes=sizes, **parts)


def shuffled_vectors(model):
    order = np.roll(np.arange(len(model.support)), 7)
    vectors = model.vectors[order] if model.vectors.size else model.vectors
    return replace(model, vectors=vectors, support=model.support[order])


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("damage", [wrong_intercept, dropped_vector, shuffled_vectors])
def test_a_broken_model_is_not_certified(name, damage, monkeypatch):
    model, X, y = FITS[name]
    assert model.fit(X, y).certificate_.converged
    assemble = training.assemble
    monkeypatch.setattr(training, "assemble", lambda *given: damage(assemble(*given)))
    with pytest.warns(ConvergenceWarning, match="predictions may be .* away"):
        model.fit(X, y)
    assert (model.certificate_.converged, model.fit_status_) == (False, 1)
    assert model.certificate_.kkt_gap > model.tol


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "one class", "three classes"])
def test_a_wrong_rule_for_the_intercept_is_caught(name, monkeypatch):
    def with_wrong_rule(*given):
        problems = pose(*given)
        rule = problems.intercept_rule
        return replace(problems, intercept_rule=lambda solved: np.add(rule(solved), [[0.01], [0]]))

    monkeypatch.setattr("kernreg._svm.estimator.pose", with_wrong_rule)
    model, X, y = FITS[name]
    with pytest.warns(ConvergenceWarning):
        assert not model.fit(X, y).certificate_.converged


def test_a_gradient_that_is_not_the_kernels_is_caught(monkeypatch):
    solve = Fit.solve

    def with_other_values(fit):
        other = matrix_of(kernreg.get_kernel("rbf", gamma=0.51), X)
        return solve(replace(fit, matrix=other))

    monkeypatch.setattr(Fit, "solve", with_other_values)
    with pytest.warns(ConvergenceWarning):
        assert not SVC(gamma=0.5).fit(X, y).certificate_.converged


def test_the_check_reads_a_bounded_number_of_rows(monkeypatch):
    @dataclass
    class Counting(kernreg.Kernel):
        def gram(self, X, Z):
            shapes.append((len(X), len(Z)))
            return gaussian_gram(X, Z)

    shapes, solve = [], Fit.solve
    monkeypatch.setattr(Fit, "solve", lambda fit: (solve(fit), shapes.clear())[0])
    model = SVC(kernel=Counting()).fit(*noisy_plane(300))
    assert shapes == [(8, len(model.support_))]


def test_rows_of_weight_zero_in_a_precomputed_matrix():
    K, weights = gaussian_gram(X), np.arange(60) % 3
    model = SVC(kernel="precomputed", tol=1e-6).fit(K, y, weights)
    right = svm.SVC(gamma=0.5, tol=1e-6).fit(X, y, weights)
    assert_allclose(model.decision_function(K), right.decision_function(X), atol=1e-4)


def with_timestamps(spread):
    rng = np.random.default_rng(0)
    u, v = rng.uniform(-1, 1, 200), rng.normal(size=200)
    return np.c_[np.round(u * spread), v], u + 0.5 * v + 0.4 * rng.normal(size=200)


@pytest.mark.parametrize(
    ("offset", "spread", "C", "accuracy"),
    [(1.7e12, 6e4, 1, 0.87), (1.7e9, 86400, 100, 0.85), (1.7e9, 1e6, 1, 0.87)],
)
def test_a_column_of_timestamps(offset, spread, C, accuracy):
    near, signal = with_timestamps(spread)
    far = near + np.array([offset, 0])
    model = SVC(kernel="linear", C=C).fit(far, signal > 0)
    assert model.score(far, signal > 0) == accuracy
    values = model.decision_function(far)
    assert_allclose(np.maximum(1 - np.sign(signal) * values, 0), model.slacks_, atol=1e-3)
    assert_allclose(far @ model.coef_[0] + model.intercept_, values, atol=1e-6)
    assert_allclose(model.decision_function(sparse.csr_array(far)), values, atol=1e-12)


@pytest.mark.parametrize(
    ("classes", "solver"), [*((k, name) for k in (0, 2, 3) for name in BACKENDS), (15, "auto")]
)
def test_a_linear_model_far_from_the_origin_survives_being_stored(classes, solver, tmp_path):
    near, signal = with_timestamps(3)
    near, signal = near[:60], signal[:60]
    far = near + np.array([1e12, 0])
    y = signal.argsort().argsort() * classes // 60 if classes else signal
    name, method = ("SVC", "decision_function") if classes else ("SVR", "predict")
    options = {"decision_function_shape": "ovo"} if classes else {}
    weights = np.random.default_rng(0).uniform(1, 2, 60)  # They make each intercept unique.
    model = getattr(kernreg, name)(kernel="linear", tol=1e-7, solver=solver, **options)
    right = getattr(svm, name)(kernel="linear", tol=1e-7, **options)
    model.fit(far, y, weights), right.fit(near, y, weights)
    values = getattr(model, method)(far)
    assert_allclose(values, getattr(right, method)(near), atol=2e-5)
    assert_allclose(far @ model.coef_.T + model.intercept_, values.reshape(60, -1), atol=1e-3)
    kernreg.save(model, tmp_path / "model")
    for stored in (kernreg.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(getattr(stored, method)(far), values)
        assert_array_equal(stored.intercept_, model.intercept_)


@pytest.mark.parametrize("classes", [0, 2, 3, 15])
def test_timestamps_beside_sparse_columns(classes, tmp_path):
    near, signal = (each[:60] for each in with_timestamps(3))
    near = np.c_[near, np.eye(60)[np.arange(60) % 7]]
    far = sparse.csr_array(near + 1e12 * np.eye(62)[0])
    y = signal.argsort().argsort() * classes // 60 if classes else signal
    name, method = ("SVC", "decision_function") if classes else ("SVR", "predict")
    options = {"kernel": "linear", "tol": 1e-7}
    options |= {"decision_function_shape": "ovo"} if classes else {}
    weights = np.random.default_rng(0).uniform(1, 2, 60)
    model = getattr(kernreg, name)(**options).fit(far, y, weights)
    right = getattr(svm, name)(**options).fit(near, y, weights)
    values = getattr(model, method)(far)
    assert_allclose(values, getattr(right, method)(near), atol=2e-5)
    assert_allclose(getattr(model, method)(far[:9].toarray()), values[:9], atol=1e-12)
    assert_allclose(model.coef_.toarray(), right.coef_, atol=2e-5)
    assert_allclose(far @ model.coef_.T + model.intercept_, values.reshape(60, -1), atol=1e-3)
    kernreg.save(model, tmp_path / "model")
    assert_array_equal(getattr(kernreg.load(tmp_path / "model"), method)(far), values)


@pytest.mark.parametrize("classes", [2, 10, 25])
def test_a_wide_sparse_linear_model_stays_sparse(classes):
    columns = np.sort(np.random.default_rng(0).choice(2**20, (200, 10), replace=False)).ravel()
    X = sparse.csr_matrix((np.ones(2000), columns, np.arange(0, 2001, 10)), (200, 2**20))
    y = np.arange(200) % classes
    options = {"kernel": "linear", "tol": 1e-6, "decision_function_shape": "ovo"}
    model = pickle.loads(pickle.dumps(SVC(**options).fit(X, y)))
    tracemalloc.start()
    values, weights = model.decision_function(X[:1]), model.coef_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6  # Dense weights would take 8 MB for each pair.
    # The rows are orthogonal, each of squared length 10, so every coefficient is 1/10.
    i, j = np.triu_indices(classes, 1)
    signs = (1.0 * (y == i[:, None]) - (y == j[:, None])) * (-1 if classes == 2 else 1)
    assert_allclose(values.ravel(), signs[:, 0], atol=1e-5)
    assert type(weights) is sparse.csr_matrix
    assert abs(weights - sparse.csr_matrix(signs / 10) @ X).max() < 1e-6


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_coef_cannot_be_changed(form):
    model = SVC(kernel="linear").fit(form(X), y)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 0


def test_certify_depends_on_its_arguments_alone():
    alpha = SVC(gamma=0.5).fit(X, y).alpha_
    used, fresh = (SVC(gamma=0.5).build_problem(X, y) for _ in range(2))
    used.Q @ alpha
    used.Q.products._last.values[:] = 0  # What the next product would build on.
    assert used.certify(alpha) == fresh.certify(alpha)
    right = oracle.kkt_gap(gaussian_gram(X), y, alpha, 1)
    assert used.certify(alpha).kkt_gap == pytest.approx(right, abs=1e-12)


def test_targets_too_large_to_resolve_tol_are_flagged():
    with pytest.warns(ConvergenceWarning):
        assert (
            not SVR(C=1e-3, epsilon=0, tol=1e-9).fit(X, 1e12 + 1e6 * X[:, 0]).certificate_.converged
        )


@pytest.mark.parametrize("kernel", [{"gamma": 0.5}, {"kernel": "linear"}])
def test_one_row_at_a_time_among_many_classes(kernel):
    X, y = MANY
    options, weights = {"tol": 1e-8, "decision_function_shape": "ovo"}, 1 + X[:, 0] ** 2
    model, right = (cls(**kernel, **options).fit(X, y, weights) for cls in (SVC, svm.SVC))
    values = np.vstack([model.decision_function(row[None]) for row in X])
    assert_allclose(values, right.decision_function(X), atol=1e-4)
    assert_array_equal([model.predict(row[None])[0] for row in X], right.predict(X))


def test_a_warning_names_the_tolerance_that_held():
    targets = 1e-4 * (y > 0)
    with pytest.warns(ConvergenceWarning, match="above tol=0.001, tightened to 4e-07"):
        SVR(epsilon=0, max_iter=1).fit(X, targets)
