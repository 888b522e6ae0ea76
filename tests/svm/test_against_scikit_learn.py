"""Changing the import is enough: the same values, in the same layouts."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import noisy_plane, standardised
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernreg

ESTIMATORS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
LAYOUT = ["support_", "support_vectors_", "dual_coef_", "intercept_", "n_support_", "n_iter_"]


def both(name, X, y, sample_weight=None, solver="auto", **params):
    params = {"tol": 1e-6} | params
    ours = getattr(kernreg, name)(solver=solver, **params).fit(X, y, sample_weight)
    return ours, getattr(svm, name)(**params).fit(X, y, sample_weight)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def task(name):
    if not name.endswith("R"):
        return standardised("wine")
    X, y = standardised("diabetes")
    return X[:200], y[:200] / y.std()


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_svc_decision_values(name, kernel, backend):
    X, y = standardised(name)
    ours, theirs = both("SVC", X, y, solver=backend, kernel=kernel, decision_function_shape="ovo")
    assert ours.certificate_.converged
    assert ours.solver_ == backend
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3, rtol=0)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    assert ours.dual_coef_.shape == (len(theirs.dual_coef_), ours.n_support_.sum())
    assert (np.diff(y[ours.support_]) >= 0).all()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_has_the_same_attributes(name, backend):
    X, y = task(name)
    ours, theirs = both(name, X, y, solver=backend)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3, rtol=0)
    for attribute in LAYOUT:
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute)), attribute
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    assert (ours.shape_fit_, ours.fit_status_) == (theirs.shape_fit_, 0)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_takes_the_same_arguments_and_defaults(name):
    theirs = inspect.signature(getattr(svm, name)).parameters
    ours = getattr(kernreg, name)().get_params()
    expected = {key: each.default for key, each in theirs.items() if key != "probability"}
    assert {key: ours[key] for key in expected} == expected


@pytest.mark.parametrize("name", ESTIMATORS)
def test_large_problems_go_through_blocks_to_the_same_answer(name):
    X, y = noisy_plane(1500, 4)
    ours, theirs = both(name, X, X[:, 0] * X[:, 1] if name.endswith("R") else y, solver="smo")
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_linear_weights(name):
    X, y = task(name)
    ours, theirs = both(name, X + 1, y, kernel="linear")
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3)
    assert not hasattr(getattr(kernreg, name)().fit(X, y), "coef_")


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_ties(break_ties):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(80, 2)), rng.choice(list("abcd"), 80), rng.normal(size=(500, 2))
    ours, theirs = both("SVC", X, y, tol=1e-9, break_ties=break_ties)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4)
    assert_allclose(ours.decision_function(new[:1]), theirs.decision_function(new[:1]), atol=1e-4)


@pytest.mark.parametrize("class_weight", [None, {0: 3.0, 2: 0.5}])
def test_weights(class_weight, backend):
    X, y = standardised("wine")
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    ours, theirs = both("SVC", X, y, weights, backend, gamma=0.1, class_weight=class_weight)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_allclose(ours.class_weight_, theirs.class_weight_)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("width", [8, 300])
def test_sparse_input(kernel, width):
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix(rng.normal(size=(600, width)) * (rng.random((600, width)) < 0.2))
    scale = {} if kernel == "linear" else {"gamma": 2 / width}
    ours, theirs = both("SVC", X, X[:, :4].sum(axis=1).A1 > 0.1, kernel=kernel, **scale)
    for new in (X, X.toarray(), X[:1]):
        assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-3)
    assert sparse.issparse(ours.support_vectors_)
    assert sparse.issparse(ours.dual_coef_)


def test_one_class_scores_and_offset():
    X, _ = noisy_plane()
    ours, theirs = both("OneClassSVM", X, None, nu=0.2)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-4)
    assert_allclose(ours.offset_, theirs.offset_, atol=1e-4)


@pytest.mark.parametrize("name", ESTIMATORS[:4])
def test_data_frames_in_a_pipeline_in_a_search(name):
    X, y = task(name)
    frame = pd.DataFrame(X).add_prefix("x")
    scores = []
    for module in (kernreg, svm):
        scaler = StandardScaler().set_output(transform="pandas")
        pipeline = make_pipeline(scaler, getattr(module, name)(tol=1e-6))
        search = GridSearchCV(pipeline, {f"{name.lower()}__gamma": [0.01, 0.1]}, cv=3).fit(frame, y)
        assert list(search.best_estimator_[-1].feature_names_in_) == list(frame)
        scores.append(search.cv_results_["mean_test_score"])
    assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_calibrated_probabilities(name):
    X, y = standardised("wine")
    ours, theirs = (
        CalibratedClassifierCV(getattr(module, name)(tol=1e-6), ensemble=False).fit(X, y)
        for module in (kernreg, svm)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


def expected_failures(estimator):
    if isinstance(estimator, kernreg.OneClassSVM):
        return {"check_complex_data": "complex samples are supported"}
    if isinstance(estimator, kernreg.NuSVC):
        weighted = [
            f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")
        ]
        reason = "weights are honoured, and these make the default nu infeasible"
        return dict.fromkeys([*weighted, "check_class_weight_classifiers"], reason)
    return {}


# The checks compare weighted with repeated rows to seven digits, which takes a tight tol.
@parametrize_with_checks(
    [getattr(kernreg, name)(tol=1e-9) for name in ESTIMATORS],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_textbook_example_has_its_round_numbers():
    model = kernreg.SVC(kernel="linear").fit([[-3, 0], [-1, -1], [1, 1], [2, 2]], [0, 0, 1, 1])
    assert (model.dual_coef_.tolist(), model.intercept_) == ([[-0.25, 0.25]], 0)


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_dense_sparse_and_precomputed_data_give_one_solution_far_within_tol(name):
    X, y = standardised(name)
    X, model = X + 3, kernreg.SVC(kernel="linear")
    expected = model.fit(X, y).dual_coef_
    assert_allclose(model.fit(sparse.csr_array(X), y).dual_coef_.toarray(), expected, atol=1e-9)
    assert_allclose(
        kernreg.SVC(kernel="precomputed").fit(X @ X.T, y).dual_coef_, expected, atol=1e-9
    )
