"""The advice that comes with searching, checking, saving and converting works too."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from advice.following import COMPLEX, FRAME, FROM_DISTANCES, RBF, Median, X, assert_usable, fit, y
from samples import gaussian_gram
from scipy.spatial.distance import cdist
from sklearn import svm as libsvm
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import (
    SVC,
    Cached,
    KernelSearchCV,
    convert,
    get_kernel,
)


def test_naming_the_policy_silences_the_warning_and_keeps_the_model():
    with pytest.warns(kernreg.IndefiniteKernelWarning) as caught:
        model = SVC(kernel="sigmoid").fit(X, y)
    with warnings.catch_warnings(action="error"):
        named = SVC(kernel="sigmoid", **caught[0].message.way_out).fit(X, y)
    assert np.array_equal(named.decision_function(X), model.decision_function(X))


def test_probabilities_come_with_another_fit():
    model = SVC().fit(X, y).set_params(probability=True)
    with pytest.raises(NotFittedError, match="Fit again"):
        model.predict_proba(X)
    assert np.allclose(model.fit(X, y).predict_proba(X).sum(axis=1), 1)


def test_a_problem_is_built_from_one_pair():
    labels = np.arange(60) % 3
    with pytest.raises(kernreg.InputError, match="Pass the rows of one pair"):
        SVC().build_problem(X, labels)
    assert SVC().build_problem(X[labels < 2], labels[labels < 2]).Q.shape == (40, 40)


def test_other_estimators_go_to_grid_search():
    with pytest.raises(kernreg.InputError, match="use GridSearchCV"):
        KernelSearchCV(LogisticRegression(), {"C": [1]}).fit(X, y)
    assert GridSearchCV(LogisticRegression(), {"C": [1]}).fit(X, y).best_score_ > 0.7


def test_a_store_that_cannot_be_used_is_given_another_path(tmp_path):
    (tmp_path / "notes").write_text("Not a store. " * 100)
    with pytest.raises(kernreg.KernregError, match="Give another path"):
        SVC(kernel=Cached(RBF, path=tmp_path / "notes")).fit(X, y)
    assert_usable(*fit(kernel=Cached(RBF, path=tmp_path / "store"))())


def stored(model, path):
    kernreg.save(model, path / "model")
    return kernreg.load(path / "model")


def test_a_pipeline_that_cannot_be_saved(tmp_path):
    model = make_pipeline(PCA(2), SVC()).fit(X, y)
    with pytest.raises(kernreg.KernregError, match="Save the estimator alone"):
        stored(model, tmp_path)
    assert_usable(stored(model[-1], tmp_path), model[0].transform(X))


def test_an_unfitted_model_is_fitted_and_saved(tmp_path):
    with pytest.raises(kernreg.KernregError, match="Call fit first"):
        stored(SVC(), tmp_path)
    assert_usable(stored(SVC().fit(X, y), tmp_path), X)


def test_an_unregistered_kernel_is_registered_and_saved(tmp_path):
    @dataclass
    class Unknown(Median): ...

    model = SVC(kernel=Unknown(1.0)).fit(X, y)
    with pytest.raises(kernreg.KernregError, match=r"Call kernreg.register_kernel\(name, Unknown"):
        stored(model, tmp_path)
    kernreg.register_kernel("advised", Unknown)
    assert_usable(stored(model, tmp_path), X)


def test_output_that_a_file_cannot_hold_is_set_to_pandas(tmp_path):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y).set_output(transform="polars")
    with pytest.raises(kernreg.KernregError, match=r'Use set_output\(transform="pandas"\)'):
        stored(model, tmp_path)
    assert_usable(stored(model.set_output(transform="pandas").fit(FRAME, y), tmp_path), FRAME)


def test_a_dense_backend_without_room_gets_working_sets(monkeypatch):
    monkeypatch.setattr("kernreg._driver.backend.available_memory", lambda: 10**8)
    rows, labels = np.repeat([[-1.0], [1.0]], 2000, axis=0), np.repeat([0, 1], 2000)
    with pytest.raises(kernreg.KernregError, match=r"'smo'.*working_set=.auto."):
        SVC(solver="cvxopt", working_set=None).fit(rows, labels)
    assert_usable(*fit(X=rows, y=labels, solver="smo", working_set=None)())
    assert_usable(*fit(X=rows, y=labels, solver="cvxopt", working_set="auto")())


def test_a_complex_model_is_split_into_columns_or_saved(tmp_path):
    model, columns = SVC().fit(COMPLEX, y), np.c_[COMPLEX.real, COMPLEX.imag]
    with pytest.raises(
        kernreg.KernregError, match=r"imaginary parts as columns, or .*kernreg.save"
    ):
        convert.to_sklearn(model)
    assert convert.to_sklearn(SVC().fit(columns, y)).score(columns, y) > 0.7
    assert_usable(stored(model, tmp_path), COMPLEX)


def test_libsvm_gets_the_last_step_of_a_pipeline(tmp_path):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    with pytest.raises(kernreg.KernregError, match=r"pipeline\[-1\], and apply those steps"):
        convert.write_libsvm(model, tmp_path / "model")
    convert.write_libsvm(model[-1], tmp_path / "model")
    read = convert.read_libsvm(tmp_path / "model")
    assert np.array_equal(read.predict(model[0].transform(X)), model.predict(X))


def test_models_of_scikit_learn_that_cannot_be_converted_are_fitted_again():
    with pytest.raises(kernreg.KernregError, match="Fit kernreg's SVC with that function"):
        convert.from_sklearn(libsvm.SVC(kernel=gaussian_gram).fit(X, y))
    assert_usable(*fit(kernel=gaussian_gram)())
    labels = np.r_[2, y[1:]]
    with pytest.raises(kernreg.KernregError, match="again without that class's rows"):
        convert.from_sklearn(libsvm.SVC().fit(X, labels, labels != 2))
    assert convert.from_sklearn(libsvm.SVC().fit(X[1:], y[1:])).score(X, y) > 0.7


def test_a_benchmark_takes_its_backends_apart():
    with pytest.raises(kernreg.InputError, match=r"Pass the backends as solvers="):
        kernreg.benchmark(SVC(), {"plane": (X, y)}, param_grid={"solver": ["smo"]})
    assert kernreg.benchmark(SVC(), {"plane": (X, y)}, solvers=["smo"])["converged"].all()


def test_a_matrix_is_checked_where_there_are_no_points_to_search():
    with pytest.raises(kernreg.KernregError, match=r"check_mercer\(kernel, matrix\)"):
        kernreg.check_mercer(FROM_DISTANCES)
    assert kernreg.check_mercer(FROM_DISTANCES, cdist(X, X)).verdict == "psd"
    with pytest.raises(kernreg.KernregError, match=r"call check_mercer\(kernel, X\)"):
        kernreg.check_mercer(X)
    assert kernreg.check_mercer(RBF, X).verdict == "psd"


@pytest.mark.parametrize("parameters", [{"gamma": "scale"}, {"gamma": 1, "center": True}])
def test_a_kernel_that_learns_is_fitted_first(parameters):
    kernel = get_kernel("poly", degree=2, coef0=0, **parameters)
    with pytest.raises(kernreg.KernelError, match=r"[cC]all fit\(X\) first"):
        kernel(X)
    assert_usable(*fit(X=kernel.fit(X)(X), kernel="precomputed")())
