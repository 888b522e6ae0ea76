"""Groups, time and copies in calibration, and the false alarms of one class."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernreg import SVC, SVDD, NuSVC, OneClassSVM
from kernreg._training.copies import copy_groups
from kernreg._training.folds import deal, in_time
from kernreg._training.probability import fit_sigmoids


def subjects(count, rng):
    """Ten trials of each. The label is a subject's own, and unrelated to the columns."""
    who = np.repeat(np.arange(count), 10)
    return rng.normal(size=(count, 30))[who] + rng.normal(size=(len(who), 30)), who % 2, who


def sigmoid_from(X, y, folds):
    """Fitted to scikit-learn's held-out values."""
    fitted = [(svm.SVC(gamma=0.3, tol=1e-8).fit(X[a], y[a]), b) for a, b in folds]
    values = np.concatenate([model.decision_function(X[rows]) for model, rows in fitted])
    first = np.concatenate([y[rows] for _, rows in folds]) == 0
    return fit_sigmoids(-values, first, np.ones(len(first)), np.array([0, len(first)])).ravel()


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_with_groups_probabilities_hold_for_new_subjects(cls):
    rng = np.random.default_rng(0)
    (X, y, who), (Z, truth, _) = subjects(20, rng), subjects(100, rng)
    losses = [
        log_loss(truth, cls(probability=True).fit(X, y, groups=groups).predict_proba(Z))
        for groups in (who, None)
    ]
    assert losses[0] < np.log(2) + 0.05 < 0.9 < losses[1]


def test_calibration_takes_the_callers_folds_also_forward_in_time():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(120, 3))
    y, day = 1 * (X[:, 0] + rng.normal(size=120) > 0), rng.permutation(120) // 20
    model = SVC(gamma=0.3, tol=1e-8, probability=True)
    for groups, folds in [
        (day % 3, [(day % 3 != k, day % 3 == k) for k in range(3)]),
        (in_time(np.datetime64("2020") + day), [(day < k, day == k) for k in range(1, 6)]),
    ]:
        model.fit(X, y, groups=groups)
        assert_allclose([*model.probA_, *model.probB_], sigmoid_from(X, y, folds), atol=1e-5)


def test_groups_are_routed_without_being_requested():
    X, y, who = subjects(10, np.random.default_rng(0))
    expected = SVC(probability=True).fit(StandardScaler().fit_transform(X), y, groups=who)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(StandardScaler(), SVC(probability=True)).fit(X, y, groups=who)
    assert_allclose(routed[-1].probA_, expected.probA_)


@pytest.mark.parametrize("seed", range(5))
def test_dealing_keeps_groups_whole_and_spreads_a_rare_class(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 30, 300)
    labels = np.where((groups < 3) & (rng.random(300) < 0.5), 2, rng.integers(0, 2, 300))
    folds = deal(labels, seed, groups)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert len(set(folds[labels == 2])) == len(set(groups[labels == 2]))


def test_a_class_of_one_group_gets_its_share():
    X, y, who = subjects(9, np.random.default_rng(0))
    X[y == 1] += 2
    y[who == 8] = 2
    with pytest.warns(UserWarning, match="2 of 3 pairs of classes, such as 0 and 2"):
        model = SVC(probability=True).fit(X, y, groups=who)
    assert_array_equal(model.probA_ < 0, [True, False, False])
    assert_allclose(1 / (1 + np.exp(model.probB_[1:])), 0.8, atol=0.01)
    with pytest.warns(UserWarning, match="All rows are of one group"):
        assert SVC(probability=True).fit(X, y, groups=0 * who).probA_[0] < 0


def test_oversampling_does_not_make_a_rare_class_impossible():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 20)), np.arange(100) < 10
    rows, Z = np.r_[np.arange(100), np.tile(np.arange(10), 8)], rng.normal(size=(500, 20))
    assert 0.3 < np.median(SVC(probability=True).fit(X[rows], y[rows]).predict_proba(Z)[:, 1]) < 0.7


def test_rows_that_repeat_by_nature_keep_their_calibration():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (800, 4))
    chance = np.where(X.sum(axis=1) % 2, 0.9, 0.1)  # No combination tells of another.
    model = SVC(C=10, gamma=1, probability=True).fit(X, rng.random(800) < chance)
    assert_allclose(model.predict_proba(X)[:, 1], chance, atol=0.04)


def correlated_answers(rng):
    return rng.normal(size=(600, 1)) + rng.normal(size=(600, 6)) > 1


NATURAL = {
    "four yes/no columns": lambda rng: rng.integers(0, 2, (200, 4)),
    "ten of them": lambda rng: rng.integers(0, 2, (600, 10)),
    "rare answers": lambda rng: rng.random((600, 10)) < 0.1,
    "correlated answers": correlated_answers,
    "one dose": lambda rng: rng.integers(0, 6, (100, 1)),
    "one category": lambda rng: np.eye(6)[rng.integers(0, 6, 100)],
    "a rating and an age": lambda rng: rng.integers(0, [5, 50], (400, 2)),
}
DISTINCT = {
    "measurements": lambda rng: rng.normal(size=(100, 5)),
    "two measurements": lambda rng: rng.normal(size=(100, 2)),
    "fingerprints": lambda rng: rng.random((100, 200)) < 0.1,
    "fourteen yes/no columns": lambda rng: np.unique(rng.integers(0, 2, (100, 14)), axis=0),
    "with gaps": lambda rng: np.where(np.eye(100, 5), np.nan, rng.normal(size=(100, 5))),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", NATURAL)
def test_rows_that_repeat_by_nature_are_no_copies(name, form):
    X = NATURAL[name](np.random.default_rng(0)).astype(float)
    repeats = len(X) - len(np.unique(X, axis=0))
    groups = copy_groups(form(X))
    assert repeats > len(X) / 5
    assert groups is None or len(X) - len(set(groups)) < repeats / 5


@pytest.mark.parametrize("how", ["twice", "five times", "a few, often", "resampled"])
@pytest.mark.parametrize("name", DISTINCT)
def test_copies_are_found(name, how):
    rng = np.random.default_rng(0)
    X = DISTINCT[name](rng).astype(float)
    n = len(X)
    times = {"twice": 2, "five times": 5, "a few, often": np.where(np.arange(n) < 10, 9, 1)}
    rows = rng.permutation(np.repeat(np.arange(n), times.get(how, rng.poisson(1, n))))
    groups = copy_groups(X[rows], rows % 2)
    assert_array_equal(rows[groups], rows)
    # Among so few answers, most of them single, chance can explain the odd pair.
    ambiguous = (name, how) == ("fourteen yes/no columns", "resampled")
    assert len(set(groups)) - len(set(rows)) <= 0.1 * (len(rows) - len(set(rows))) * ambiguous


def test_copies_of_other_samples():
    assert copy_groups(["ab", "c", "ab", "d"]).tolist() == [0, 1, 0, 3]
    assert copy_groups(pd.DataFrame({"a": [*"xyxz"], "b": [np.nan, 1, np.nan, 2]}))[2] == 0
    assert copy_groups([np.ones(2), np.ones(3)]) is None
    assert copy_groups(np.ones((5, 2))) is None


@pytest.mark.parametrize("cls", [OneClassSVM, SVDD])
@pytest.mark.parametrize(("rows", "columns"), [(200, 10), (100, 50)])
def test_the_warning_foretells_the_false_alarms(cls, rows, columns):
    X, Z = np.split(np.random.default_rng(0).normal(size=(rows + 3000, columns)), [rows])
    with pytest.warns(UserWarning, match="will be flagged") as caught:
        model = cls(nu=0.01).fit(X)
    foretold = int(re.match(r"About (\d+)%", str(caught[0].message))[1]) / 100
    assert foretold == pytest.approx(np.mean(model.predict(Z) < 0), abs=0.1)


@pytest.mark.parametrize(
    ("nu", "draw"),
    [
        (0.1, lambda rng: rng.normal(size=(1000, 2))),
        (0.02, lambda rng: rng.random((1000, 4)) < 0.5),
    ],
)
def test_no_warning_where_nu_holds(nu, draw):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="error"):
        model = OneClassSVM(nu=nu).fit(draw(rng))
    assert np.mean(model.predict(draw(rng)) < 0) < nu + 0.05
