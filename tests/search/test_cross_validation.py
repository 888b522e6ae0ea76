"""The three functions give what scikit-learn's give for the same kernreg model."""

import functools
import inspect
import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram, noisy_plane
from scipy import sparse
from sklearn import model_selection as theirs
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from kernreg._driver.fitting import Fit

TIGHT = {"tol": 1e-8}
LEAVE_ONE_OUT = theirs.LeaveOneOut()
X, y = noisy_plane(60)
y = (y > 0).astype(int)
X[:20] = 2 * X[:20] + 1  # The folds differ, so a leak would show.
THREE = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.3, 2])


def assert_same(name, *arguments, **options):
    ours, expected = (getattr(each, name)(*arguments, **options) for each in (kernreg, theirs))
    if not isinstance(expected, tuple | list):
        ours, expected = [ours], [expected]
    for own, other in zip(ours, expected, strict=True):
        assert np.asarray(own).dtype == np.asarray(other).dtype
        if np.asarray(other).dtype.kind == "f":
            assert_allclose(own, other, atol=2e-6)
        else:
            assert_array_equal(own, other)


@pytest.fixture
def solved(monkeypatch):
    """The number of problems in each batch that is solved."""
    sizes, solve = [], Fit.solve
    monkeypatch.setattr(Fit, "solve", lambda fit: sizes.append(len(fit.batch)) or solve(fit))
    return sizes


def draw(seed):
    """A model, its data and the arguments of a cross-validation."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    n, cls = 40, (SVC, SVR, NuSVC, SVC, NuSVR, OneClassSVM)[seed % 6]
    X = rng.normal(size=(n, 4)) * rng.uniform(0.5, 2, 4) + pick(0, 2)
    y = X[:, 0] + X[:, 1] * X[:, 2] / 4 + rng.normal(size=n) / 2
    kernel = pick(
        {"gamma": 0.2},
        {"gamma": 0.2},
        {"gamma": "scale"},
        {"kernel": "linear" if cls in (SVC, SVR) else "laplacian"},
        {"kernel": "precomputed"},
        {"kernel": "sigmoid", "gamma": 0.05, "indefinite": pick("flip", "clip", "shift")},
    )
    model = cls(**kernel, **TIGHT)
    if is_classifier(model):
        y = np.array([*"abcd"])[y.argsort().argsort() * pick(2, 2, 3, 4) // n]
        model.set_params(class_weight=pick(None, None, "balanced"))
    params = pick({}, {"sample_weight": rng.uniform(0.5, 2, n) * (rng.random(n) > 0.1)})
    if model.kernel == "precomputed":
        X = gaussian_gram(X, gamma=0.2)
    elif rng.random() < 0.25:
        model = make_pipeline(StandardScaler(), model)
        params = {f"{cls.__name__.lower()}__{name}": value for name, value in params.items()}
    else:
        X = pick(np.asarray, np.asarray, sparse.csr_array, pd.DataFrame)(X)
    shuffled, by_group = theirs.KFold(4, shuffle=True, random_state=seed), theirs.GroupKFold(3)
    cv = pick(3, shuffled, by_group, LEAVE_ONE_OUT, theirs.KFold(20, shuffle=True, random_state=0))
    groups = rng.integers(0, 7, n) if cv is by_group else None
    return model, X, y, {"cv": cv, "groups": groups, "params": params, "n_jobs": None}


def mean_value(model, X, y=None):
    return np.mean(np.tanh(getattr(model, "decision_function", model.predict)(X)))


@pytest.mark.parametrize("seed", range(36))
def test_results_are_those_of_scikit_learn(seed):
    model, X, y, options = draw(seed)
    has_values = hasattr(model, "decision_function")
    if is_classifier(model) or not has_values:
        assert_same("cross_val_predict", model, X, y, **options)
    if is_classifier(model):
        assert_same("cross_val_predict", model, X, y, method="decision_function", **options)
    elif has_values:
        assert_same("cross_val_predict", model, X, method="decision_function", **options)
    if theirs.check_cv(options["cv"]).get_n_splits(X, y, options["groups"]) < 10:
        named = [None, "balanced_accuracy", "f1_macro"]
        if not is_classifier(model):
            named = [None, "neg_mean_squared_error", "neg_mean_absolute_error", "neg_max_error"]
        scoring = named[seed // 6 % len(named)] if hasattr(model, "score") else mean_value
        assert_same("cross_val_score", model, X, y, scoring=scoring, **options)
        options |= {"n_permutations": 2, "random_state": seed, "scoring": scoring}
        assert_same("permutation_test_score", model, X, y, **options)


@pytest.mark.parametrize("name", ["cross_val_score", "cross_val_predict", "permutation_test_score"])
def test_the_signature_is_that_of_scikit_learn(name):
    def described(library):
        found = inspect.signature(getattr(library, name)).parameters.values()
        current = (each for each in found if each.name != "fit_params")  # Deprecated in 1.6.
        return [(each.name, each.kind, repr(each.default)) for each in current]

    assert described(kernreg) == described(theirs)


def test_leave_one_out_refits_only_the_rows_that_can_matter(solved):
    reference = svm.SVC(gamma=0.3, **TIGHT).fit(X, y)
    wrong = np.sum(reference.predict(X) != y)
    assert 0 < wrong < len(reference.support_) < len(X)
    for method, spared in (("decision_function", 0), ("predict", wrong)):
        solved.clear()
        options = {"cv": LEAVE_ONE_OUT, "method": method}
        found = kernreg.cross_val_predict(SVC(gamma=0.3, **TIGHT), X, y, **options)
        assert solved == [1, len(reference.support_) - spared]
        assert_allclose(found, theirs.cross_val_predict(reference, X, y, **options), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SVC(gamma=0.3, C=1e-5), np.arange(60) % 2),
        (SVC(gamma=0.3, max_iter=3), y),
        (SVC(gamma=0.3, **TIGHT), np.where(np.arange(60) == 7, 3, THREE)),
        (SVR(gamma=0.01, C=0.01, epsilon=0.5, **TIGHT), X[:, 0]),
    ],
    ids=["any point meets tol", "stops early", "a class of one row", "no free variable"],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_fit_on_all_rows_does_not_shape_a_fold(model, target):
    assert_same("cross_val_predict", model, X, target, cv=LEAVE_ONE_OUT)


@pytest.mark.parametrize("cv", [3, LEAVE_ONE_OUT])
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (SVC(), X),
        (NuSVC(gamma=1, nu=0.3, class_weight="balanced"), pd.DataFrame(X)),
        (SVC(kernel="precomputed"), gaussian_gram(X)),
        (SVR(kernel="linear"), sparse.csr_array(X)),
        (OneClassSVM(), X),
    ],
)
def test_a_bare_estimator_is_not_trained_fold_by_fold(model, data, cv, monkeypatch):
    """That route is the fallback for any error, so a broken batch would only show as slowness."""
    monkeypatch.setattr("kernreg._held_out.fold.train", None)
    assert len(kernreg.cross_val_predict(model, data, THREE, cv=cv)) == len(X)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_permutations_are_one_batch(solved, kernel):
    kernreg.permutation_test_score(SVC(kernel=kernel), X, THREE, n_permutations=9)
    assert solved == [10 * 5 * 3]


@pytest.mark.parametrize("cv", [4, LEAVE_ONE_OUT])
@pytest.mark.parametrize("offset", [0, 1e11])
@pytest.mark.parametrize("kernel", ["rbf", "exponential", "laplacian", "anova"])
@pytest.mark.parametrize("cls", [SVC, NuSVR, OneClassSVM])
@pytest.mark.filterwarnings("ignore:.*flagged as outliers")
def test_each_fold_learns_its_own_gamma(cls, kernel, offset, cv):
    data, weights = X[::2] + offset, np.resize([1, 2, 0.5, 1, 0], 30)
    data[1] += 20  # The folds without this row have a much larger gamma.
    data[4] += 1e6  # It has no weight, and so no say.
    options = {"cv": cv, "params": {"sample_weight": weights}}
    options["method"] = "predict" if cls is NuSVR else "decision_function"
    target = None if cls is OneClassSVM else THREE[::2]
    assert_same("cross_val_predict", cls(kernel=kernel, **TIGHT), data, target, **options)


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_each_permutation_gets_the_stratified_folds_of_scikit_learn(classes):
    def fingerprint(model, X, y):
        return X.sum() + X[y == 0].sum() ** 2

    labels = np.random.default_rng(classes).permutation(np.arange(59) % 7 % classes)
    options = {"scoring": fingerprint, "n_permutations": 8, "cv": 3}
    assert_same("permutation_test_score", SVC(), X[:59], labels, **options)


def test_a_step_that_reads_the_labels_sees_each_permutation():
    model = make_pipeline(SelectKBest(k=1), SVC(**TIGHT))
    assert_same("permutation_test_score", model, X, pd.Series(y), n_permutations=3, cv=3)


def test_a_generator_may_serve_both_the_splitter_and_the_permutations():
    found = []
    for library in (kernreg, theirs):
        rng = np.random.RandomState(0)
        options = {"cv": theirs.ShuffleSplit(2, random_state=rng), "random_state": rng}
        found.append(
            library.permutation_test_score(SVC(**TIGHT), X, y, n_permutations=4, **options)
        )
    assert_array_equal(found[0][1], found[1][1])


def test_probabilities_have_a_column_for_a_class_that_a_fold_lacks():
    labels = np.where(np.arange(60) == 7, 3, THREE)
    options = {"method": "predict_proba", "cv": theirs.KFold(3)}
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        assert_same("cross_val_predict", SVC(probability=True, **TIGHT), X, labels, **options)


def test_metadata_is_routed_to_the_fit_the_splitter_and_the_scorer():
    params = {"sample_weight": 1.0 + np.arange(60) % 4, "groups": np.arange(60) % 7}
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVC(**TIGHT).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True)
        options = {"params": params, "cv": theirs.GroupKFold(3)}
        assert_same("cross_val_score", model, X, y, **options)
        assert_same("cross_val_predict", model, X, y, method="decision_function", **options)
        assert_same("permutation_test_score", model, X, y, n_permutations=2, **options)
        with pytest.raises(ValueError, match="params="):
            kernreg.cross_val_score(model, X, y, groups=params["groups"])


@dataclass(kw_only=True, repr=False, eq=False)
class Neighbours(kernreg.KernelMachine):
    """Each variable stands for the difference of two rows, and the target has two columns."""

    def formulate(self, data):
        steps = sparse.csr_array(np.diff(np.eye(len(data.y)), axis=0))
        return kernreg.Dual(p=-steps @ data.y.sum(axis=1), lower=-1, upper=1, terms=steps)


@dataclass(kw_only=True, repr=False, eq=False)
class ByGroup(kernreg.KernelMachine):
    """Its bounds depend on the diagonal, and on how the groups are numbered."""

    def formulate(self, data):
        most = (1 + data.groups) / data.diagonal
        return kernreg.Dual(p=-data.y, lower=-most, upper=most, total=0)


@pytest.mark.parametrize("cv", [3, theirs.KFold(20)])
@pytest.mark.parametrize(
    ("model", "data", "target", "method"),
    [
        (kernreg.SVDD(kernel="poly", gamma=0.1, coef0=1), X, None, "decision_function"),
        (kernreg.QuantileSVR(gamma=0.3, quantile=0.8), X, X[:, 0], "predict"),
        (SVC(gamma=0.3, fit_intercept=False), X, THREE, "decision_function"),
        (SVR(kernel="linear", fit_intercept=False), X + 3, X[:, 0] ** 2, "predict"),
        (Neighbours(gamma=0.3), X, X[:, :2], "predict"),
        (ByGroup(kernel="precomputed"), gaussian_gram(X) + X @ X.T, X[:, 0] ** 2, "predict"),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else "",
)
def test_any_machine_gives_the_same_result(model, data, target, method, cv):
    options = {"cv": cv, "method": method, "params": {"groups": np.arange(60) // 10}}
    assert_same("cross_val_predict", model.set_params(**TIGHT), data, target, **options)


class Mirrored(SVC):
    def decision_function(self, X):
        return super().decision_function(-np.asarray(X)) + len(self.support_vectors_)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        Mirrored(gamma=0.3, **TIGHT),
        kernreg.KernelSearchCV(SVC(**TIGHT), {"C": [0.1, 10]}, cv=2),
        SVC(gamma=0.3, rank=10, **TIGHT),
    ],
    ids=lambda model: type(model).__name__,
)
def test_what_cannot_share_work_gives_the_same_result(model):
    assert_same("cross_val_predict", model.fit(X, y), X, y, cv=3, method="decision_function")


def test_only_the_folds_at_fault_fail():
    rows = np.arange(60)
    options = {"cv": [(rows[10:], rows[:10]), (rows[y == 0], rows[:10])], "error_score": -1}
    with pytest.warns(FitFailedWarning, match="1 fits failed out of a total of 2"):
        scores = kernreg.cross_val_score(SVC(gamma=1), X, y, **options)
    assert scores.tolist() == [svm.SVC(gamma=1).fit(X[10:], y[10:]).score(X[:10], y[:10]), -1]
    with pytest.raises(kernreg.InputError, match="number of classes"):
        kernreg.cross_val_score(SVC(gamma=1), X, y, **options | {"error_score": "raise"})


def test_folds_that_stop_early_give_one_warning():
    with warnings.catch_warnings(record=True, action="always") as caught:
        kernreg.cross_val_score(SVC(gamma=1, max_iter=1), X, y)
    (only,) = caught
    assert issubclass(only.category, ConvergenceWarning)
    assert (only.filename, str(only.message)[:14]) == (__file__, "In 5 of 5 fits")


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="only works for partitions"):
        kernreg.cross_val_predict(SVC(), X, y, cv=theirs.TimeSeriesSplit())
    with pytest.raises(ValueError, match="n_permutations"):
        kernreg.permutation_test_score(SVC(), X, y, n_permutations=0)


@dataclass
class Counting(kernreg.Kernel):
    entries: ClassVar[list] = []

    def gram(self, X, Z):
        self.entries.append(len(X) * len(Z))
        return gaussian_gram(X, Z)


LABELS = np.column_stack([y, THREE == 1, X[:, 2] > 0]).astype(int)
SEVERAL_TARGETS = [
    (OneVsRestClassifier, SVC, THREE, "accuracy"),
    (OneVsRestClassifier, SVC, np.column_stack([LABELS, 0 * y]), "f1_micro"),
    (MultiOutputClassifier, SVC, np.column_stack([y, THREE]), None),
    (MultiOutputRegressor, SVR, X[:, :2] ** 2, "r2"),
]


@pytest.mark.parametrize("scaled", ["not", "outside", "inside"])
@pytest.mark.parametrize(("wrapper", "cls", "targets", "scoring"), SEVERAL_TARGETS)
@pytest.mark.filterwarnings("ignore:Label not")
def test_all_targets_of_a_search_share_one_matrix(wrapper, cls, targets, scoring, scaled):
    model = cls(kernel=Counting(), **TIGHT)
    model = wrapper(make_pipeline(StandardScaler(), model) if scaled == "inside" else model)
    model = make_pipeline(StandardScaler(), model) if scaled == "outside" else model
    (C,) = (name for name in model.get_params() if name.endswith("__C"))
    options = {"scoring": scoring, "cv": 2, "refit": False, "error_score": "raise"}
    Counting.entries.clear()
    ours = kernreg.KernelSearchCV(model, {C: [0.3, 3]}, **options).fit(X, targets)
    assert sum(Counting.entries) < 1.5 * len(X) ** 2
    expected = theirs.GridSearchCV(model, {C: [0.3, 3]}, **options).fit(X, targets)
    for key in ("split0_test_score", "split1_test_score"):
        assert_allclose(ours.cv_results_[key], expected.cv_results_[key], atol=1e-6)


@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, MultiOutputClassifier])
def test_probabilities_of_several_targets(wrapper):
    model = wrapper(SVC(probability=True, **TIGHT))
    assert_same("cross_val_predict", model, X, LABELS, cv=2, method="predict_proba")


def test_a_subclass_that_wraps_formulate_is_posed_for_each_fold():
    class PerRow(kernreg.SVR):
        @functools.wraps(kernreg.SVR.formulate)
        def formulate(self, data):
            most = 20 * data.weights / data.sum(data.weights)
            return kernreg.Dual(p=-data.y, lower=-most, upper=most, total=0)

    rows = np.random.default_rng(0).normal(size=(40, 2))
    given = PerRow(gamma=0.5, tol=1e-8), rows, 3 * rows[:, 0]
    expected = theirs.cross_val_predict(*given, cv=2)
    assert kernreg.cross_val_predict(*given, cv=2) == pytest.approx(expected, abs=1e-6)


def test_a_fill_value_in_later_rows_does_not_reach_an_earlier_fold():
    data = np.vstack([X, *[X + np.array([1e20, 0, 0])] * 2])
    options = {"cv": theirs.TimeSeriesSplit(5), "scoring": "roc_auc"}
    assert_same("cross_val_score", SVC(**TIGHT), data, np.tile(y, 3), **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fold_that_stops_early_ends_where_a_fit_does():
    data, target = noisy_plane(500)
    assert_same("cross_val_predict", SVC(max_iter=20), data, target, method="decision_function")


@pytest.mark.filterwarnings("ignore:.*flagged as outliers")
def test_a_one_class_fold_has_the_tolerance_of_its_own_kernel():
    data = noisy_plane(200)[0]
    data[1] = 1e4  # With this row, the kernel is almost constant on the others.
    found = kernreg.cross_val_predict(OneClassSVM(), data, method="decision_function")
    exact = theirs.cross_val_predict(OneClassSVM(tol=1e-10), data, method="decision_function")
    usual = np.median(np.abs(exact[40:]))  # The first fold holds that row out.
    assert_allclose(found[40:], exact[40:], atol=0.05 * usual, rtol=0)


FEW_OUT = theirs.PredefinedSplit(np.minimum(np.arange(400) // 12, 7) + (np.arange(400) >= 240))


@pytest.mark.parametrize("cv", [5, 10, FEW_OUT, LEAVE_ONE_OUT])
@pytest.mark.parametrize("model", [SVC(), SVC(gamma=1), SVR(gamma=1)])
def test_the_number_of_threads_changes_no_digit(model, cv):
    data, target = noisy_plane(400)
    options = {"cv": cv, "method": "decision_function" if is_classifier(model) else "predict"}
    alone, *others = (
        kernreg.cross_val_predict(model, data, target, n_jobs=threads, **options)
        for threads in (1, 2, 7, None)
    )
    for found in others:
        assert_array_equal(found, alone)
