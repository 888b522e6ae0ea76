"""Each policy against NumPy's eigendecomposition and LIBSVM's solver."""

from itertools import combinations

import numpy as np
import osqp
import pytest
from samples import BACKENDS, gaussian_gram, noisy_plane, standardised
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm

import kernreg
from kernreg import SVC

pytestmark = pytest.mark.filterwarnings("error::kernreg.IndefiniteKernelWarning")

X, y = noisy_plane()
NEW = noisy_plane(25, seed=1)[0]
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X))
REPAIRS = ["flip", "clip", "shift"]
POLY = {"kernel": "poly", "degree": 1.5, "gamma": 1, "coef0": 1, "tol": 1e-8}
LIBSVM_ERROR = 1e-4  # It holds the matrix in single precision.


def gram(A, B):
    return np.maximum(A @ B.T + 1, 0) ** 1.5


def repaired(policy, train, new):
    """The matrix to train on, and the rows to predict from."""
    K, rows = gram(train, train), gram(new, train)
    values, V = np.linalg.eigh(K)
    assert values[0] < -0.1
    if policy == "shift":
        return K - values[0] * np.eye(len(K)), rows
    factors = np.sign(values) if policy == "flip" else 1.0 * (values > 0)
    return (V * values * factors) @ V.T, rows @ (V * factors) @ V.T


def expected_values(policy, train, labels, new, **settings):
    K, rows = repaired(policy, train, new)
    model = svm.SVC(kernel="precomputed", tol=1e-9, **settings)
    return model.fit(K, labels).decision_function(rows)


def as_objects(A):
    return [{"at": row} for row in A]


def object_kernel(A, B):
    return gram(np.array([a["at"] for a in A]), np.array([b["at"] for b in B]))


FORMS = {
    "dense": (POLY, X, NEW),
    "sparse": (POLY, sparse.csr_array(X), sparse.csr_array(NEW)),
    "precomputed": ({"kernel": "precomputed", "tol": 1e-8}, gram(X, X), gram(NEW, X)),
    "objects": ({"kernel": object_kernel, "tol": 1e-8}, as_objects(X), as_objects(NEW)),
}


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("policy", REPAIRS)
@pytest.mark.parametrize("weighted", [False, True])
def test_new_rows_are_mapped_and_weights_repeat_rows(policy, form, solver, weighted):
    settings, train, new = FORMS[form]
    model = SVC(indefinite=policy, solver=solver, **settings)
    model.fit(train, y, sample_weight=WEIGHTS if weighted else None)
    rows = np.repeat(np.arange(len(X)), WEIGHTS if weighted else 1)
    expected = expected_values(policy, X[rows], y[rows], NEW)
    np.testing.assert_allclose(model.decision_function(new), expected, atol=LIBSVM_ERROR)
    by_hand = gram(NEW, X[model.support_]) @ model.dual_coef_.T + model.intercept_
    np.testing.assert_allclose(by_hand.ravel(), expected, atol=LIBSVM_ERROR)
    assert (model.mercer_.verdict, model.mercer_.repair) == ("indefinite", policy)
    assert (model.certificate_.is_global, model.rank_) == (True, None)


@pytest.mark.parametrize("policy", REPAIRS)
def test_class_weights_leave_the_repair_alone(policy):
    model = SVC(indefinite=policy, class_weight={1: 3}, **POLY).fit(X, y)
    expected = expected_values(policy, X, y, NEW, class_weight={1: 3})
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=LIBSVM_ERROR)


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("policy", REPAIRS)
def test_each_pair_of_classes_is_repaired_by_itself(policy, solver):
    data, labels = standardised("iris")
    train, labels, new = data[::2], labels[::2], data[1::6]
    model = SVC(indefinite=policy, solver=solver, decision_function_shape="ovo", **POLY)
    values = model.fit(train, labels).decision_function(new)
    for column, pair in zip(values.T, combinations(range(3), 2), strict=True):
        rows = np.isin(labels, pair)
        expected = -expected_values(policy, train[rows], labels[rows], new)
        np.testing.assert_allclose(column, expected, atol=LIBSVM_ERROR)


@pytest.mark.parametrize("policy", REPAIRS)
@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_other_estimators(name, policy):
    target = X[:, 0] * X[:, 1] if "SVR" in name else y
    method = "predict" if "SVR" in name else "decision_function"
    K, rows = repaired(policy, X, NEW)
    reference = getattr(svm, name)(kernel="precomputed", tol=1e-9).fit(K, target)
    model = getattr(kernreg, name)(indefinite=policy, **POLY).fit(X, target)
    expected = getattr(reference, method)(rows)
    if (name, policy) == ("OneClassSVM", "shift"):
        # The boundary passes through the training rows as prediction sees them, unshifted.
        inside = np.delete(X, reference.support_[reference.dual_coef_[0] == 1], axis=0)
        expected -= reference.decision_function(repaired(policy, X, inside)[1]).min()
    np.testing.assert_allclose(getattr(model, method)(NEW), expected, atol=LIBSVM_ERROR)


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weights", [np.ones(len(X)), WEIGHTS])
def test_keep_reaches_a_stationary_point_of_the_matrix_as_it_is(form, solver, weights):
    settings, train, new = FORMS[form]
    model = SVC(indefinite="keep", solver=solver, **settings).fit(train, y, sample_weight=weights)
    alpha = model.alpha_
    margins = y * (gram(X, X) @ (y * alpha) + model.intercept_)
    assert (margins[alpha < weights] > 1 - 1e-7).all()
    assert (margins[alpha > 0] < 1 + 1e-7).all()
    assert ((alpha >= 0) & (alpha <= weights)).all()
    assert y @ alpha == pytest.approx(0, abs=1e-10)
    expected = gram(NEW, X) @ (y * alpha) + model.intercept_
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-9)
    assert (model.mercer_.repair, model.certificate_.is_global) == (None, False)
    assert ("convex-concave" in model.route_) == (solver != "smo")


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_keep_converges_for_the_other_estimators(name, solver):
    model = getattr(kernreg, name)(indefinite="keep", solver=solver, **POLY | {"tol": 1e-4})
    certificate = model.fit(X, y).certificate_
    assert (certificate.converged, certificate.is_global) == (True, False)


@pytest.mark.parametrize("solver", BACKENDS)
def test_keep_with_a_hard_margin_can_be_unbounded(solver):
    model = SVC(kernel="precomputed", indefinite="keep", C=np.inf, solver=solver)
    with pytest.raises(kernreg.SolverError, match="finite C"):
        model.fit(-gaussian_gram(X), y)


@pytest.mark.parametrize("policy", ["auto", "keep", "raise", *REPAIRS])
@pytest.mark.parametrize("matrix", [gaussian_gram(X), -cdist(X, X)])
def test_a_valid_or_conditionally_valid_kernel_is_left_alone(policy, matrix):
    model = SVC(kernel="precomputed", indefinite=policy, tol=1e-8).fit(matrix, y)
    expected = svm.SVC(kernel="precomputed", tol=1e-9).fit(matrix, y).decision_function(matrix)
    np.testing.assert_allclose(model.decision_function(matrix), expected, atol=LIBSVM_ERROR)
    assert model.mercer_.repair is None


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_a_conditionally_psd_kernel_in_the_other_estimators(name, solver):
    matrix, method = -cdist(X, X), "predict" if "SVR" in name else "decision_function"
    reference = getattr(svm, name)(kernel="precomputed", tol=1e-9).fit(matrix, y)
    model = getattr(kernreg, name)(kernel="precomputed", solver=solver, tol=1e-8).fit(matrix, y)
    np.testing.assert_allclose(
        getattr(model, method)(matrix), getattr(reference, method)(matrix), atol=LIBSVM_ERROR
    )


def test_osqp_gets_none_of_the_zeros_under_shift(monkeypatch):
    given, set_up = [], osqp.OSQP.setup

    def spy(self, P, *arguments, **settings):
        given.append(P)
        return set_up(self, P, *arguments, **settings)

    monkeypatch.setattr(osqp.OSQP, "setup", spy)
    SVC(indefinite="shift", solver="osqp", **POLY).fit(X, y)
    stored = np.count_nonzero(np.triu(gram(X, X)))
    assert stored < 0.85 * 60 * 61 / 2
    assert {P.nnz for P in given} == {stored}
