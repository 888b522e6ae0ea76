import pickle
import tracemalloc
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram, noisy_plane, standardised
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import clone, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, SVR, KernelSearchCV, NuSVC, NuSVR, OneClassSVM

X, y = noisy_plane(120)
X[:40] = 3 * X[:40] + 1  # The folds differ, so a leak would show.
TIGHT = {"tol": 1e-8}


def mean_value(model, X, y=None):
    """Unlike accuracy, it moves with any change in the model."""
    return np.mean(np.tanh(getattr(model, "decision_function", model.predict)(X)))


@dataclass
class Counting(kernreg.Kernel):
    width: float = 0.5
    entries: ClassVar[list] = []

    def gram(self, X, Z):
        self.entries.append(len(X) * len(Z))
        return gaussian_gram(X, Z, self.width)


def assert_same_scores(ours, theirs, atol=1e-5):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        if key.startswith("split"):
            assert_allclose(ours.cv_results_[key], expected, atol=atol, err_msg=key)


@pytest.mark.parametrize("cache_size", [0, 0.08, np.inf])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_results_are_those_of_scikit_learn(name, cache_size):
    grid = {"gamma": [0.3, "scale"]} | (
        {"C": [10, 0.5, 3]} if name[0] == "S" else {"nu": [0.4, 0.6]}
    )
    options = {"scoring": mean_value, "cv": 3, "return_train_score": True}
    ours = KernelSearchCV(getattr(kernreg, name)(**TIGHT), grid, cache_size=cache_size, **options)
    theirs = GridSearchCV(getattr(svm, name)(**TIGHT), grid, **options)
    assert_same_scores(ours.fit(X, y), theirs.fit(X, y))
    assert (ours.best_params_, ours.n_splits_) == (theirs.best_params_, 3)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)


@pytest.mark.parametrize(
    ("estimator", "grid", "data"),
    [
        (
            SVC(kernel="poly", gamma=0.2, coef0=1, **TIGHT),
            {"degree": [2, 2.5], "indefinite": ["flip", "clip", "shift", "keep"], "C": [0.1, 1]},
            X,
        ),
        (
            SVC(kernel="poly", kernel_params={"center": True}, gamma=0.1, **TIGHT),
            {"coef0": [1, 2], "C": [0.1, 1]},
            X,
        ),
        (SVC(kernel=Counting(), **TIGHT), {"kernel__width": [0.1, 1], "C": [1, 5]}, X),
        (SVC(kernel="precomputed", **TIGHT), {"C": [1, 5]}, gaussian_gram(X)),
        (SVC(gamma=0.5, **TIGHT), {"rank": [None, 20], "solver": ["smo", "cvxopt"]}, X),
        (NuSVC(**TIGHT), [{"kernel": ["linear"]}, {"gamma": [0.5], "nu": [0.5, 0.7]}], X),
        (NuSVR(gamma=0.5, **TIGHT), {"C": [1, 5]}, sparse.csr_array(X)),
        (OneClassSVM(gamma=0.5, **TIGHT), {"nu": [0.1, 0.5]}, pd.DataFrame(X, columns=[*"abc"])),
        (
            make_pipeline(StandardScaler(), SVC(gamma=0.5, **TIGHT)),
            {"standardscaler__with_std": [True, False], "svc__C": [1, 5]},
            X,
        ),
        (
            make_pipeline(SelectFromModel(SVC(kernel="linear"), threshold=0), SVC(**TIGHT)),
            {"svc__C": [1, 5]},
            X,
        ),
        (
            TransformedTargetRegressor(SVR(**TIGHT), transformer=StandardScaler()),
            {"regressor__C": [1, 5]},
            X,
        ),
    ],
)
def test_sharing_changes_no_result(estimator, grid, data):
    ours, theirs = (
        search(estimator, grid, scoring=mean_value, cv=3, error_score="raise").fit(data, y)
        for search in (KernelSearchCV, GridSearchCV)
    )
    assert_same_scores(ours, theirs)


def test_groups_weights_several_metrics_and_classes():
    X, y = standardised("wine")
    params = {"groups": np.arange(len(y)) % 7, "sample_weight": np.arange(len(y)) % 3}
    options = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "cv": GroupKFold(3)}
    ours, theirs = (
        search(SVC(**TIGHT), {"C": [0.1, 1], "gamma": [0.02, 0.5]}, **options).fit(X, y, **params)
        for search in (KernelSearchCV, GridSearchCV)
    )
    assert_same_scores(ours, theirs, atol=1e-12)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_kernel_values_are_computed_once_for_all_folds_and_bounds():
    Counting.entries.clear()
    grid = {"kernel__width": [0.1, 1], "C": [0.1, 1, 10]}
    KernelSearchCV(
        SVC(kernel=Counting()), grid, cv=ShuffleSplit(5, random_state=0), refit=False
    ).fit(X, y)
    assert sum(Counting.entries) < 2 * 1.05 * len(X) ** 2


def test_kernel_values_are_shared_inside_a_target_transformer():
    Counting.entries.clear()
    model = TransformedTargetRegressor(SVR(kernel=Counting()), transformer=StandardScaler())
    KernelSearchCV(model, {"regressor__C": [0.1, 1, 10]}, refit=False).fit(X, y)
    assert sum(Counting.entries) < 1.05 * len(X) ** 2


def test_a_scorer_may_fit_another_kernel_to_the_same_rows():
    def with_linear_kernel(model, X, y):
        return mean_value(model.set_params(kernel="linear").fit(X, y), X)

    options = {"scoring": with_linear_kernel, "cv": [(np.arange(len(X)),) * 2]}
    ours = KernelSearchCV(SVC(**TIGHT), {"C": [1, 5]}, **options).fit(X, y)
    assert_same_scores(ours, GridSearchCV(svm.SVC(**TIGHT), {"C": [1, 5]}, **options).fit(X, y))


@pytest.mark.parametrize("model", [SVR(gamma=0.5, **TIGHT), SVR(**TIGHT)])
def test_a_scorer_may_change_its_data_in_place(model):
    def importance(model, X, y):
        shuffles = permutation_importance(model, X, y, n_repeats=2, random_state=0)
        X[:, 0] = 0
        return shuffles.importances_mean.max() + mean_value(model, X)

    options = {"scoring": importance, "cv": 2, "return_train_score": True}
    ours = KernelSearchCV(model, {"C": [1, 5]}, **options).fit(X, y)
    theirs = GridSearchCV(svm.SVR(gamma=model.gamma, **TIGHT), {"C": [1, 5]}, **options).fit(X, y)
    assert_same_scores(ours, theirs)


def test_fits_start_from_the_next_lower_bound():
    def steps(model, X, y):
        return model.n_iter_[0]

    grid = {"C": [1.0, 1.02, 1.01]}
    search = KernelSearchCV(SVC(), grid, scoring=steps).fit(X, y)
    first, *later = search.cv_results_["mean_test_score"]
    assert max(later) < 0.7 * first


@pytest.mark.parametrize("cache_size", [0, 2000])
@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
def test_certificates_along_a_chain_hold_on_a_fresh_matrix(name, cache_size):
    """Large enough for float32, recycled memory and merged duplicates, some of other labels."""
    X, y = noisy_plane(3300)
    X[3000:], y[3000:3200] = X[:300], y[:200]

    def gap_error(model, *_):
        certificate = model.build_problem(X[fold[0]], y[fold[0]]).certify(model.alpha_)
        assert certificate.converged
        assert certificate.objective == pytest.approx(model.certificate_.objective, rel=1e-11)
        held_out = gaussian_gram(X[fold[1]], model.support_vectors_, model.gamma)
        values = getattr(model, "decision_function", model.predict)(X[fold[1]])
        assert_allclose(values, held_out @ model.dual_coef_[0] + model.intercept_, atol=1e-10)
        return abs(certificate.kkt_gap - model.certificate_.kkt_gap)

    fold = np.flatnonzero(np.arange(3300) % 5), np.arange(0, 3300, 5)
    options = {"cv": [fold], "refit": False, "error_score": "raise", "n_jobs": 1}
    grid = {"gamma": [0.1, 1], "C": [0.2, 0.3, 0.7, 2]}
    model = getattr(kernreg, name)()
    search = KernelSearchCV(model, grid, scoring=gap_error, cache_size=cache_size, **options)
    assert search.fit(X, y).cv_results_["mean_test_score"].max() < 1e-10


def test_a_failing_candidate_scores_nan():
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        search = KernelSearchCV(NuSVC(), {"nu": [0.2, 0.9]}).fit(X, X[:, 0] > 1)
    assert_array_equal(np.isnan(search.cv_results_["mean_test_score"]), [False, True])


def test_a_warning_is_given_once():
    search = KernelSearchCV(SVC(kernel="sigmoid"), {"C": [1, 2]}, refit=False)
    with pytest.warns(kernreg.IndefiniteKernelWarning, match="In 10 of 10 fits") as caught:
        clone(search).fit(X, y)
    assert len(caught) == 1


def test_other_estimators_are_sent_to_grid_search():
    with pytest.raises(kernreg.InputError, match="use GridSearchCV"):
        KernelSearchCV(svm.SVC(), {"C": [1]}).fit(X, y)


@dataclass(slots=True)
class Slotted(kernreg.Kernel):
    gamma: object = "scale"

    def gram(self, X, Z):
        return gaussian_gram(X, Z, self.gamma)


class LearnsInPlace(kernreg.Kernel):
    def fit(self, X, sample_weight=None):
        self.spread = X.std(axis=0)
        return self

    def gram(self, X, Z):
        return gaussian_gram(X / self.spread, Z / self.spread)


@pytest.mark.parametrize("kernel", [Slotted(), LearnsInPlace(), LearnsInPlace() + Counting()])
def test_what_a_kernel_learns_stays_in_its_fold(kernel):
    ours, theirs = (
        search(SVC(kernel=kernel, **TIGHT), {"C": [1, 5]}, scoring=mean_value, cv=3).fit(X, y)
        for search in (KernelSearchCV, GridSearchCV)
    )
    assert_same_scores(ours, theirs)


class WidthFromC(SVC):
    def fit(self, X, y, sample_weight=None):
        self.gamma = 1 / self.C
        return super().fit(X, y, sample_weight)


class WidthFromData(SVC):
    def fit(self, X, y, sample_weight=None):
        self.gamma = 1 / np.median(pdist(X, "sqeuclidean"))
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("cls", [WidthFromC, WidthFromData])
def test_a_subclass_may_choose_its_kernel_in_fit(cls):
    ours, theirs = (
        search(cls(**TIGHT), {"C": [1, 5]}, scoring=mean_value, cv=3).fit(X, y)
        for search in (KernelSearchCV, GridSearchCV)
    )
    assert_same_scores(ours, theirs)


@pytest.mark.parametrize(
    ("rows", "cv", "megabytes"),
    [
        (20_000, ShuffleSplit(2, train_size=800, test_size=0.9, random_state=0), 10),
        (3000, ShuffleSplit(2, train_size=300, test_size=300, random_state=0), 2000),
        (3000, TimeSeriesSplit(3), 30),
    ],
    ids=["many held-out rows", "folds that use few rows", "growing folds"],
)
def test_memory_stays_within_the_budget_and_the_need(rows, cv, megabytes):
    X, y = noisy_plane(rows)
    search = KernelSearchCV(SVC(gamma=1), {"C": [0.1, 1]}, cv=cv, refit=False, n_jobs=2)
    search.set_params(cache_size=megabytes).fit(X, y)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        search.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
    assert peak < min(megabytes, 30) + 10  # Fits have working memory of their own.


def test_bounds_below_tol_start_cold():
    ours, theirs = (
        search(SVC(gamma=1), {"C": [1e-5, 1e-4, 1e-3]}, scoring="roc_auc", cv=3).fit(X, y)
        for search in (KernelSearchCV, GridSearchCV)
    )
    assert_same_scores(ours, theirs)


@pytest.mark.parametrize(("grid", "cv"), [({"CC": [1]}, 3), ({"C": [1]}, 1000), ({"C": [-1]}, 3)])
def test_mistakes_raise_our_own_error(grid, cv):
    with pytest.raises(kernreg.InputError):
        KernelSearchCV(SVC(), grid, cv=cv).fit(X, y)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("gamma", [0.3, "scale"])
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_named_scorers_read_stored_values_and_agree_with_scikit_learn(name, gamma, scaled):
    scoring = ["roc_auc", "accuracy"] if name == "SVC" else ["r2", "neg_max_error"]
    options = {"scoring": scoring, "refit": False, "cv": 3, "return_train_score": True}
    found = []
    for library, search in ((kernreg, KernelSearchCV), (svm, GridSearchCV)):
        model = getattr(library, name)(gamma=gamma, **TIGHT)
        if name == "SVR":
            model = TransformedTargetRegressor(model, transformer=StandardScaler())
        model = Pipeline([("scale", StandardScaler() if scaled else None), ("last", model)])
        grid = {"last__C" if name == "SVC" else "last__regressor__C": [1, 5]}
        found.append(search(model, grid, **options).fit(X, y))
    assert_same_scores(*found)


def test_a_custom_scorer_gets_an_ordinary_fitted_estimator():
    def check(model, X, y):
        assert (type(model), type(model[-1])) == (Pipeline, SVC)
        assert model[-1].n_features_in_ == 3
        return pickle.loads(pickle.dumps(model)).score(X[::-1], y[::-1])

    model, grid = make_pipeline(StandardScaler(), SVC(**TIGHT)), {"svc__C": [1, 5]}
    ours = KernelSearchCV(model, grid, scoring=check, error_score="raise").fit(X, y)
    assert_same_scores(ours, GridSearchCV(model, grid).fit(X, y))


def test_a_resampler_acts_on_the_training_rows_alone():
    steps = [RandomUnderSampler(random_state=0), StandardScaler()]
    ours, theirs = (
        search(resampling_pipeline(*steps, library.SVC(**TIGHT)), {"svc__C": [1, 5]}, **options)
        for search, library in ((KernelSearchCV, kernreg), (GridSearchCV, svm))
        for options in [{"scoring": "roc_auc", "return_train_score": True}]
    )
    assert_same_scores(ours.fit(X, X[:, 1] > 1), theirs.fit(X, X[:, 1] > 1))


def test_a_candidate_may_replace_the_svm_or_mend_its_argument():
    model = make_pipeline(StandardScaler(), SVC(C=-1, **TIGHT))
    grid = [{"svc__C": [1, 5]}, {"svc": [NuSVC(**TIGHT)], "svc__nu": [0.4, 0.6]}]
    ours, theirs = (
        search(model, grid, scoring="roc_auc", error_score="raise").fit(X, y)
        for search in (KernelSearchCV, GridSearchCV)
    )
    assert_same_scores(ours, theirs)
