"""Class weights are never dropped, and agree with repeated rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import noisy_plane, standardised
from sklearn import svm
from sklearn.ensemble import BaggingClassifier

import kernreg
from kernreg import SVC, NuSVC

X, signs = noisy_plane()
y = np.where(signs > 0, "yes", "no")


@pytest.mark.parametrize("weights", [None, np.r_[0, np.ones(59)]])
def test_a_misspelt_key_is_an_error(weights):
    with pytest.raises(kernreg.InputError, match="are not in class_weight"):
        SVC(class_weight={"Yes": 9}).fit(X, y, weights)


def test_keys_that_bagging_has_renumbered_are_an_error():
    bagging = BaggingClassifier(SVC(class_weight={"yes": 9, "no": 1}), 2, random_state=0)
    with pytest.raises(kernreg.InputError, match="are not in class_weight"):
        bagging.fit(X, y)


def test_a_key_may_name_a_class_that_has_no_weight():
    labels = np.where(np.arange(60) < 5, "maybe", y)
    model = SVC(class_weight={"maybe": 2, "yes": 9}).fit(X, labels, labels != "maybe")
    assert_array_equal(model.classes_, ["no", "yes"])
    assert_array_equal(model.class_weight_, [1, 9])


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_balanced_whole_weights_equal_repeated_rows(cls):
    X, y = standardised("wine")
    weights = np.random.default_rng(0).integers(0, 3, len(y)) * (y + 1)
    repeated = np.repeat(X, weights, axis=0), np.repeat(y, weights)
    model = cls(class_weight="balanced", tol=1e-8).fit(X, y, weights)
    right = cls(class_weight="balanced", tol=1e-8).fit(*repeated)
    theirs = svm.SVC(class_weight="balanced").fit(*repeated)
    assert_allclose(model.class_weight_, theirs.class_weight_)
    assert_allclose(model.decision_function(X), right.decision_function(X), atol=1e-6)


def test_bagging_with_a_class_that_some_members_never_see():
    """scikit-learn adds up the members' decision values as if all had seen every class."""
    labels = np.where(np.arange(60) == 0, "rare", y)
    bagging = BaggingClassifier(SVC(), 20, random_state=0).fit(X, labels)
    assert {len(member.classes_) for member in bagging.estimators_} == {2, 3}
    votes = np.mean([member.predict(X)[:, None] == range(3) for member in bagging], axis=0)
    assert_allclose(bagging.predict_proba(X), votes)
    with pytest.raises(ValueError, match="broadcast"):
        bagging.decision_function(X)
