"""A new pickle names only what is public, and holds no training row that it does not need."""

import copy
import io
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import skops.io
from model_files import kinds
from model_files.kinds import TABLE, TRAINING, TWO
from numpy.testing import assert_allclose, assert_array_equal
from released import record
from released.record import QUERIES, ROWS
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kernreg
from kernreg import SVC, SVR, get_kernel, get_solver

# The others are pipelines with the command's own step.
ESTIMATORS = [kind for kind in kinds.ALL_KINDS if not kind.startswith(("table", "libsvm", "text"))]


@pytest.fixture(autouse=True)
def _the_notebooks_kernel():
    with kernreg.testing.registered({"overlap": kinds.Overlap}):
        yield


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith("kernreg"):
            assert module == "kernreg", f"{module}.{name}"
            assert name in kernreg.__all__
        return super().find_class(module, name)


def reloaded(thing):
    return PublicOnly(io.BytesIO(pickle.dumps(thing))).load()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_comes_back_whole(kind):
    model, samples = kinds.fitted(kind), kinds.queries(kind)
    back = reloaded(model)
    assert_array_equal(kinds.decisions(back, samples), kinds.decisions(model, samples))
    svm, back = kinds.machine(model), kinds.machine(back)
    fitted = [name for name in dir(svm) if name[0] != "_" == name[-1] and hasattr(svm, name)]
    assert [name for name in fitted if not hasattr(back, name)] == []
    assert (back.certificate_, str(back.mercer_)) == (svm.certificate_, str(svm.mercer_))
    np.testing.assert_equal(back.alpha_, svm.alpha_)
    assert repr(back.kernel) == repr(svm.kernel)


def test_kernels_and_solvers_go_by_name():
    for kernel, samples in record.kernels().values():
        values = kernel(samples)
        back = reloaded(kernel)
        assert type(back) is type(kernel)
        assert_array_equal(back(samples), values)
        assert getattr(back, "n_evaluations", 0) == getattr(kernel, "n_evaluations", 0)
    for name in ("smo", "osqp", "cvxopt", "clarabel"):
        assert reloaded(get_solver(name)) == get_solver(name)


def test_searches_reports_and_feature_maps_name_public_classes():
    grid = {"kernel": [get_kernel("rbf"), kinds.algebra()], "solver": [get_solver("smo")]}
    search = kernreg.KernelSearchCV(SVC(), grid, cv=2).fit(ROWS, TWO)
    assert_array_equal(reloaded(search).predict(QUERIES), search.predict(QUERIES))
    report = kernreg.check_mercer(get_kernel("sigmoid"), ROWS)
    assert reloaded(report).verdict is kernreg.Verdict.INDEFINITE
    assert_array_equal(reloaded(report).witness.vector, report.witness.vector)
    assert reloaded(search.best_estimator_.certificate_).converged
    features = kernreg.FeatureMap(get_kernel("poly", degree=2)).fit(ROWS)
    assert_array_equal(reloaded(features).transform(QUERIES), features.transform(QUERIES))


@dataclass(slots=True)
class Slotted(kernreg.Kernel):
    factor: float

    def gram(self, X, Z):
        return self.factor * X @ Z.T


def test_a_class_that_no_plugin_registered_is_pickled_as_usual():
    model = SVC(kernel=Slotted(2.0) + get_kernel("rbf")).fit(ROWS, TWO)
    for back in (reloaded(model), copy.deepcopy(model)):
        assert_array_equal(back.decision_function(QUERIES), model.decision_function(QUERIES))


@pytest.mark.parametrize("make", [SVC, lambda: SVR(epsilon=3), lambda: SVR(epsilon=30)])
def test_only_the_support_vectors_are_kept(make):
    X, y = load_digits(return_X_y=True)
    X = X[:400] + np.random.default_rng(0).random((400, 64))
    model = make().fit(X, y[:400])
    content = pickle.dumps(model)
    assert {i for i, row in enumerate(X) if row.tobytes() in content} == set(model.support_)
    report = pickle.loads(content).mercer_
    assert (report.verdict, report.exhaustive) == ("psd", False)
    assert report.n_examined == len(model.support_)
    whole = model.mercer_  # Once it has been read, it is kept.
    assert_allclose(reloaded(model).mercer_.eigenvalues, whole.eigenvalues)


def with_columns(*steps):
    columns = make_column_transformer(
        (StandardScaler(), ["länge", "depth"]), (OneHotEncoder(), ["c"])
    )
    return make_pipeline(columns, *steps).fit(TABLE[:TRAINING], TWO)


def through_skops(model, *ours):
    content = skops.io.dumps(model)
    asked = skops.io.get_untrusted_types(data=content)
    assert {name for name in asked if not name.startswith("sklearn.")} == {
        f"kernreg.{name}" for name in ours
    }
    back = skops.io.loads(content, trusted=asked)
    assert_array_equal(back.decision_function(TABLE), model.decision_function(TABLE))
    return back


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"kernel": "linear", "probability": True},
        {"kernel": "sigmoid", "indefinite": "flip"},
        {"kernel": kinds.algebra(), "solver": get_solver("smo")},
    ],
)
def test_skops_needs_to_trust_the_estimator_alone(arguments):
    model = with_columns(SVC(**arguments))
    assert str(through_skops(model, "SVC")[-1].mercer_) == str(model[-1].mercer_)


def test_skops_needs_no_trust_in_the_kernels_of_our_other_estimators():
    kernels = [get_kernel("rbf"), get_kernel("linear")]
    back = through_skops(with_columns(kernreg.MKL(SVC(), kernels)), "MKL", "SVC")
    assert back[-1].kernels == kernels
    matrix = kernreg.KernelMatrix(kernels[0]), SVC(kernel="precomputed")
    through_skops(with_columns(*matrix), "KernelMatrix", "SVC")
    grid = [{"kernel": kernels, "solver": [get_solver("smo")]}, {"C": [2]}]
    model = with_columns(kernreg.KernelSearchCV(SVC(), grid, cv=2))
    for search in (through_skops(model, "KernelSearchCV", "SVC")[-1], model[-1]):
        assert search.param_grid == grid
        assert search.cv_results_["param_kernel"].tolist() == [*kernels, None]


def test_a_skops_file_brings_no_pickled_code():
    assert skops.io.loads(skops.io.dumps(SVC(C=3)), trusted=["kernreg.SVC"]).C == 3
    forged = SVC(kernel="stowaway")
    forged._registered = (0, [(("kernel", "stowaway"), pickle.dumps(kinds.Overlap))])
    with pytest.raises(kernreg.PluginError, match="Unknown kernel"):
        skops.io.loads(skops.io.dumps(forged), trusted=["kernreg.SVC"]).fit(ROWS, TWO)
