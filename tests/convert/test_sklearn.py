import pickle
from dataclasses import dataclass

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from convert.cases import KERNELS, KINDS, QUERIES, X, arguments, assert_same_answers, case
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram
from scipy import sparse
from skl2onnx import to_onnx
from sklearn import clone, svm
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, InputError, get_kernel
from kernreg._base import foreign
from kernreg.convert import from_sklearn, to_sklearn

# scikit-learn is giving up its probabilities.
pytestmark = pytest.mark.filterwarnings("ignore:.*prob[aAB].*:FutureWarning")
TWO, FOUR = case("SVC 2")[1], case("SVC 4")[1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", KINDS)
def test_models_go_there_and_back(kind, kernel, form):
    name, y = case(kind)
    theirs = getattr(svm, name)(**arguments(kind, kernel)).fit(form(X), y)
    ours = getattr(kernreg, name)(**arguments(kind, kernel), indefinite="keep").fit(form(X), y)
    for model, there, back in (theirs, from_sklearn, to_sklearn), (ours, to_sklearn, from_sklearn):
        converted = there(model)
        assert type(converted) is type(ours if model is theirs else theirs)
        assert_same_answers(converted, model, form(QUERIES))
        assert_same_answers(back(converted), model, form(QUERIES))
        assert_array_equal(converted.n_support_, model.n_support_)


@pytest.mark.parametrize("kind", KINDS)
def test_precomputed_models(kind):
    (name, y), K, queries = case(kind), gaussian_gram(X), gaussian_gram(QUERIES, X)
    for library, convert in (svm, from_sklearn), (kernreg, to_sklearn):
        model = getattr(library, name)(**arguments(kind, "precomputed")).fit(K, y)
        assert_same_answers(convert(model), model, queries)


@pytest.mark.parametrize(
    "model",
    [
        *(SVC(kernel="sigmoid", indefinite=policy) for policy in ("flip", "clip", "shift")),
        SVC(rank=3, probability=True, random_state=np.random.default_rng(0)),
        SVC(kernel=kernreg.Cached(get_kernel("rbf", gamma="scale")), break_ties=True),
        SVC(kernel="poly", kernel_params={"degree": 2.0}, class_weight="balanced"),
        SVC(kernel="linear", C=0.1),
        kernreg.SVR(epsilon=100),
    ],
)
def test_repaired_low_rank_and_other_models_convert(model):
    theirs = to_sklearn(model.fit(X + 2, FOUR, sample_weight=np.arange(len(X)) % 3))
    assert_same_answers(theirs, model, QUERIES + 2)
    assert_same_answers(from_sklearn(theirs), model, QUERIES + 2)
    assert b"kernreg" not in pickle.dumps(theirs)
    clone(theirs).fit(X, FOUR)  # Its arguments are valid there.


def test_a_converted_model_says_that_it_has_no_certificate_until_it_is_fitted(tmp_path):
    theirs = svm.SVC(C=3, probability=True).fit(X, FOUR)
    model = from_sklearn(theirs)
    kernreg.save(model, tmp_path / "model.krm")
    for each in (model, kernreg.load(tmp_path / "model.krm"), pickle.loads(pickle.dumps(model))):
        assert each.certificate_ is each.mercer_ is each.alpha_ is each.fit_status_ is None
        assert each.route_ == "converted from scikit-learn, so it has no certificate"
        assert_same_answers(each, theirs, QUERIES)
    assert model.fit(X, FOUR).certificate_.converged
    assert (len(model.alpha_), len(model.slacks_), model.C) == (6, 6, 3)


def test_pipelines_searches_names_and_text_labels_come_along():
    frame, labels = pd.DataFrame(X, columns=list("abcde")), FOUR.astype(str)
    steps = make_pipeline(StandardScaler().set_output(transform="pandas"), svm.SVC())
    search = GridSearchCV(steps, {"svc__C": [1, 5]}, cv=2).fit(frame, labels)
    expected, ours = search.decision_function(frame), from_sklearn(search)
    assert list(to_sklearn(ours)[-1].feature_names_in_) == list(frame)
    assert_same_answers(ours, search, frame)
    ours.fit(frame * 9, labels)
    assert_array_equal(search.decision_function(frame), expected)
    with pytest.raises(InputError, match="Convert that search"):
        from_sklearn(make_pipeline(StandardScaler(), search).fit(frame, labels))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", KINDS)
def test_onnxruntime_runs_an_exported_model(kind, kernel):
    (name, y), queries = case(kind), QUERIES.astype(np.float32)
    model = getattr(kernreg, name)(**arguments(kind, kernel), indefinite="flip")
    model = make_pipeline(StandardScaler(), model).fit(X, y)
    options = {"zipmap": False} if " " in kind else None
    graph = to_onnx(to_sklearn(model), queries[:1], options=options)
    outputs = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": queries})
    assert_allclose(outputs[0].ravel(), model.predict(queries), atol=1e-3)
    if " " in kind:
        assert_allclose(outputs[1], model.predict_proba(queries), atol=1e-2)


@dataclass
class Doubled(type(get_kernel("rbf"))):
    def gram(self, X, Z):
        return 2 * super().gram(X, Z)


@pytest.mark.parametrize(
    ("arguments", "samples", "words"),
    [
        ({"kernel": "poly", "degree": 2.5}, X, "no fractional degree"),
        ({"kernel": "poly", "kernel_params": {"center": True}}, X, "center=True"),
        ({"kernel_params": {"metric": "precomputed"}}, abs(X[:, :1] - X[:, 0]), "metric="),
        ({"kernel": "laplacian"}, X, "only the linear, poly, rbf and sigmoid"),
        ({"kernel": "spectrum"}, ["ACGT", "GGTA"] * 30, "only the linear"),
        ({"kernel": Doubled()}, X, "only the linear"),
        ({"kernel": gaussian_gram}, X, "only the linear"),
        ({"kernel": "linear"}, X + 1j, "complex"),
    ],
)
def test_what_the_others_cannot_express_is_refused(arguments, samples, words, tmp_path):
    model = SVC(indefinite="flip", **arguments).fit(samples, TWO)
    with pytest.raises(InputError, match=words):
        to_sklearn(model)
    with pytest.raises(InputError, match=words):
        kernreg.convert.write_libsvm(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_other_things_than_fitted_svms_are_refused():
    for convert, model in (from_sklearn, svm.SVC()), (to_sklearn, SVC()):
        with pytest.raises(NotFittedError):
            convert(model)
    for convert, model, words in [
        (from_sklearn, svm.LinearSVC().fit(X, TWO), "got sklearn's LinearSVC"),
        (from_sklearn, SVC().fit(X, TWO), "got kernreg's SVC"),
        (to_sklearn, svm.SVC().fit(X, TWO), "got sklearn's SVC"),
        (from_sklearn, svm.SVC(kernel=gaussian_gram).fit(X, TWO), "is a function"),
        (from_sklearn, svm.SVC().fit(X, FOUR, sample_weight=FOUR != 4), "class without weight"),
    ]:
        with pytest.raises(InputError, match=words):
            convert(model)


def test_a_scikit_learn_without_probabilities(monkeypatch):
    """From 1.11 on, an SVC has neither the argument nor the sigmoids."""
    theirs, ours = svm.SVC().fit(X, FOUR), SVC(probability=True).fit(X, FOUR)
    monkeypatch.delattr(foreign, "svm_sigmoids")
    names = [name for name in theirs.get_params() if name != "probability"]
    monkeypatch.setattr("kernreg.convert._sklearn.field_names", lambda cls: names)
    assert_same_answers(from_sklearn(theirs), theirs, QUERIES)
    with pytest.raises(InputError, match=r"set_params\(probability=False\)"):
        to_sklearn(ours)
    assert_same_answers(to_sklearn(ours.set_params(probability=False)), ours, QUERIES)


class Accelerated(svm.SVC):
    """Stands for the class that scikit-learn-intelex puts into `sklearn.svm`."""

    __module__ = "sklearnex.svm"


def test_a_patched_scikit_learn(monkeypatch):
    own_class = svm.SVC
    monkeypatch.setattr(svm, "SVC", Accelerated)
    assert foreign.svm_class("SVC") is own_class
    theirs = Accelerated(probability=True).fit(X, TWO)
    with pytest.raises(InputError, match=r"intelex.*set_params\(probability=False\)"):
        from_sklearn(theirs)
    assert_same_answers(from_sklearn(theirs.set_params(probability=False)), theirs, QUERIES)
    theirs.dual_coef_ = -theirs.dual_coef_  # What it shows is now not what it predicts with.
    with pytest.raises(InputError, match="predictions would change"):
        from_sklearn(theirs)
