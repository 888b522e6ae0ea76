"""Inputs on which other SVM tools go wrong."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram, noisy_plane, standardised
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import GridSearchCV

import kernreg
from kernreg import SVC, SVR, NuSVC, NuSVR, OneClassSVM

X, y = noisy_plane()
K = gaussian_gram(X)
every_estimator = pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@dataclass
class SharedLetters(kernreg.Kernel):
    power: int = 1

    def gram(self, X, Z):
        return np.array([[len(set(x) & set(z)) for z in Z] for x in X]) ** self.power


@every_estimator
@pytest.mark.parametrize("kernel", ["precomputed", gaussian_gram])
def test_rows_of_weight_zero_are_absent(cls, kernel, backend):
    kept = np.flatnonzero(np.arange(60) % 3)
    weights = np.isin(np.arange(60), kept).astype(float)
    data = K if kernel == "precomputed" else X
    model = cls(kernel=kernel, solver=backend, tol=1e-7).fit(data, y, weights)
    reference = getattr(svm, cls.__name__)(gamma=0.5, tol=1e-7).fit(X[kept], y[kept])
    assert_allclose(values(model, data), values(reference, X), atol=1e-4)
    assert_array_equal(model.support_, kept[reference.support_])


@every_estimator
def test_whole_weights_equal_repeated_rows(cls, backend):
    weights = np.random.default_rng(1).integers(0, 4, 60)
    weighted = cls(solver=backend, tol=1e-8).fit(X, y, weights)
    repeated = getattr(svm, cls.__name__)(tol=1e-8).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(values(weighted, X), values(repeated, X), atol=1e-4)


def test_a_class_without_weight_is_absent():
    X, y = standardised("iris")
    model = SVC().fit(X, y, sample_weight=y != 1)
    assert_array_equal(model.classes_, [0, 2])
    assert model.dual_coef_.shape == (1, model.n_support_.sum())
    with pytest.raises(kernreg.InputError, match="1 class with a positive weight"):
        SVC().fit(X, y, sample_weight=y == 1)
    with pytest.raises(kernreg.InputError, match="class weight must be"):
        SVC(class_weight={1: 0}).fit(X, y)


def test_nu_svc_honours_class_weights(backend):
    model = NuSVC(class_weight={1: 2}, gamma=0.5, solver=backend, tol=1e-7).fit(X, y)
    times = np.where(y == 1, 2, 1)
    reference = svm.NuSVC(gamma=0.5, tol=1e-7).fit(X.repeat(times, 0), y.repeat(times))
    assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.1, 0.5, 1])
def test_at_most_nu_of_the_rows_are_outliers(nu, backend):
    model = OneClassSVM(nu=nu, solver=backend).fit(X)
    assert np.isfinite(model.offset_).all()
    assert np.mean(model.predict(X) == -1) <= nu
    assert model.predict([[50, 50, 50]]) == -1


def test_infeasible_nu_is_found_before_any_kernel_call():
    def untouchable(X, Z):
        pytest.fail("The kernel was called.")

    with pytest.raises(kernreg.InputError, match="nu is infeasible"):
        NuSVC(nu=0.95, kernel=untouchable).fit(X, y)


def test_a_margin_of_zero_is_an_error(backend):
    with pytest.raises(kernreg.SolverError, match=r"rho.*Raise nu"):
        NuSVC(nu=0.05, kernel="linear", solver=backend).fit(X, y)


def test_prediction_asks_for_support_vectors_only_and_in_blocks():
    shapes = []

    def recording(X, Z):
        shapes.append((len(X), len(Z)))
        return gaussian_gram(X, Z)

    model = SVC(kernel=recording).fit(X, y)
    shapes.clear()
    model.predict(np.zeros((20_000, 3)))
    assert {columns for _, columns in shapes} == {len(model.support_)}
    assert len(model.support_) < len(X)
    assert max(rows for rows, _ in shapes) < 5000


@every_estimator
@pytest.mark.parametrize("kernel", ["linear", "rbf", gaussian_gram])
def test_the_model_owns_its_data(cls, kernel):
    train = X.copy()
    model = cls(kernel=kernel).fit(train, y)
    before = values(pickle.loads(pickle.dumps(model)), X)
    train[:] = np.nan
    assert_array_equal(values(model, X), before)
    assert model.mercer_.verdict == "psd"


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_input_in_any_state(kernel):
    wide = np.hstack([X, np.zeros((60, 100))])
    expected = SVC(kernel=kernel, tol=1e-8).fit(wide, y).decision_function(wide)
    large = sparse.csr_array(wide)
    large.indices, large.indptr = large.indices.astype(np.int64), large.indptr.astype(np.int64)
    halves = np.hstack([X, X])[:, ::-1].ravel() / 2
    repeats = sparse.csr_matrix((halves, np.tile([2, 1, 0], 120), np.arange(61) * 6), wide.shape)
    for form in (large, repeats, sparse.coo_array(wide)):
        model = SVC(kernel=kernel, tol=1e-8).fit(form, y)
        assert_allclose(model.decision_function(form), expected, atol=1e-6)


def test_strings_in_a_grid_search():
    words = ["cab", "bad", "dab", "ace", "bead", "cede", "zoo", "you", "toy", "soy", "zoos", "out"]
    search = GridSearchCV(SVC(kernel=SharedLetters()), {"kernel__power": [1, 2]}, cv=3)
    search.fit(words, [0] * 6 + [1] * 6)
    assert_array_equal(search.predict(["decade", "oozy"]), [0, 1])


def test_a_gaussian_process_kernel():
    model = SVC(kernel=RBF(1.0), tol=1e-7).fit(X, y)
    reference = svm.SVC(gamma=0.5, tol=1e-7).fit(X, y)
    assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-5)


def test_arguments_that_go_unused_are_pointed_out():
    with pytest.warns(UserWarning, match="degree=5 is unused"):
        SVC(kernel="rbf", degree=5).fit(X, y)
    with pytest.warns(UserWarning, match="gamma=2 is unused"):
        SVC(gamma=2, kernel_params={"gamma": 3}).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"C": 0}, "'C'.*above 0"),
        ({"C": np.nan}, "'C'"),
        ({"degree": -1}, "'degree'"),
        ({"indefinite": "flp"}, "one of 'auto'"),
        ({"probability": "yes"}, "True or False"),
        ({"solver": "osqpp"}, "Did you mean 'osqp'"),
        ({"kernel": "rfb"}, "Did you mean 'rbf'"),
        ({"kernel": SharedLetters}, "instance"),
        ({"kernel": "precomputed"}, "square"),
    ],
)
def test_bad_arguments_name_the_cause(params, message):
    with pytest.raises(kernreg.KernregError, match=message) as caught:
        SVC(**params).fit(X, y)
    assert isinstance(caught.value, ValueError)


def test_a_failed_fit_leaves_the_earlier_model():
    model = SVC().fit(X, y)
    before = model.predict(X)
    with pytest.raises(kernreg.InputError):
        model.fit(X[:, :2], np.full(60, "same"))
    assert_array_equal(model.predict(X), before)


@every_estimator
def test_the_built_problem_certifies_the_fitted_solution(cls):
    weights = np.arange(60) % 4
    model = cls().fit(X, y, weights)
    certificate = cls().build_problem(X, y, weights).certify(model.alpha_)
    assert certificate.converged
    assert certificate.objective == pytest.approx(model.certificate_.objective, rel=1e-12)
    assert certificate.kkt_gap == pytest.approx(model.certificate_.kkt_gap, abs=1e-10)


@pytest.mark.parametrize("rank", [None, 40])
def test_a_shift_does_not_make_outliers(rank):
    model = OneClassSVM(nu=0.1, kernel="sigmoid", indefinite="shift", rank=rank).fit(X)
    assert np.mean(model.predict(X) == -1) <= 0.1


@pytest.mark.parametrize("data", [X + 1e8, X * (X > 0)])
def test_the_scale_of_sparse_input(data):
    gamma = SVC().fit(sparse.csr_array(data), y).kernel_.gamma
    assert gamma == pytest.approx(1 / (3 * data.var()), rel=1e-6)


@pytest.mark.parametrize("factor", [1e170, 1e-170])
def test_a_variance_beyond_float64_is_an_error(factor):
    with pytest.raises(kernreg.KernelError, match="Scale the data"):
        SVC().fit(X * factor, y)


def test_a_huge_bound_is_a_hard_margin():
    huge, hard = (SVC(C=C, tol=1e-6).fit(X, y).decision_function(X) for C in (1e100, np.inf))
    assert_allclose(huge, hard, atol=1e-3)


def test_a_kernel_that_depends_on_its_block_is_refused():
    def median_heuristic(X, Z):
        distances = cdist(X, Z)
        return np.exp(-distances / np.median(distances))

    with pytest.raises(kernreg.KernelError, match="in another block"):
        SVC(kernel=median_heuristic).fit(X, y)


def test_the_model_owns_its_kernels_arrays():
    @dataclass
    class Weighted(kernreg.Kernel):
        weights: np.ndarray

        def gram(self, X, Z):
            return (X * self.weights) @ Z.T

    kernel = Weighted(np.ones(3))
    model = SVC(kernel=kernel).fit(X, y)
    before = model.decision_function(X)
    kernel.weights[0] = 0
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: SVC().fit(X, pd.Series(["a", pd.NA, "b"] * 20, dtype="string")),
        lambda: SVC().fit(X, sparse.csr_array(y[:, None])),
        lambda: SVC().fit([{"a": 1}] * 60, y),
        lambda: SVC().set_params(kernel__width=3),
        lambda: SVC(kernel=type("Odd", (SharedLetters,), {"fit": lambda self, X: 0})()).fit(X, y),
        lambda: SVC(kernel=type("Odd", (SharedLetters,), {"prepare": lambda *_: None})()).fit(X, y),
    ],
)
def test_mistakes_of_type_raise_our_own_error(mistake):
    with pytest.raises(kernreg.KernregError):
        mistake()
