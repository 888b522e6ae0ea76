"""The row for LIBSVM, against scikit-learn used directly."""

import numpy as np
import pytest
from samples import gaussian_gram, noisy_plane, standardised
from sklearn import svm

import kernreg
from kernreg._compare import reference

X, y = noisy_plane()
NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def with_reference(model, X, y, **options):
    return kernreg.compare(model, X, y, ["smo"], reference=True, **options)


@pytest.mark.parametrize("name", NAMES)
def test_the_row_is_scikit_learns_fit(name):
    weights, target = np.linspace(0.5, 2, len(y)), X[:, 0] + y if "SVR" in name else y
    model = getattr(kernreg, name)(gamma=0.5, tol=1e-5)
    comparison = with_reference(model, X, target, sample_weight=weights)
    ours, row = comparison.rows
    direct = getattr(svm, name)(gamma=0.5, tol=1e-5).fit(X, target, weights)
    assert (row.solver, row.converged, comparison.agree) == ("libsvm", True, True)
    assert row.n_support == len(direct.support_)
    assert row.objective == pytest.approx(ours.objective, rel=1e-6)


def test_a_loose_tol_shows_libsvms_own_answer_and_no_other_solvers():
    row = with_reference(kernreg.SVC(gamma=0.5, tol=0.3), X, y).rows[1]
    direct = svm.SVC(gamma=0.5, tol=0.3).fit(X, y)
    beta = direct.dual_coef_[0]
    objective = np.abs(beta).sum() - beta @ gaussian_gram(direct.support_vectors_) @ beta / 2
    assert row.objective == pytest.approx(objective, rel=1e-9)
    assert row.n_iter == direct.n_iter_[0]


@pytest.mark.filterwarnings("ignore::kernreg.IndefiniteKernelWarning")
@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "poly", "degree": 2.5, "coef0": 1},
        {"kernel": "sigmoid", "indefinite": "shift"},
        {"kernel": "matern", "class_weight": {0: 3}, "working_set": 10},
        {"C": np.inf},
        {"rank": 20},
    ],
    ids=str,
)
def test_it_trains_on_the_same_matrix_for_every_pair_of_classes(settings):
    comparison = with_reference(kernreg.SVC(**settings), *standardised("iris"))
    assert comparison.agree, comparison
    assert comparison.rows[1].largest_set is None


@pytest.mark.parametrize("name", NAMES)
def test_merged_duplicates_and_rows_without_weight(name):
    again, weights = np.arange(2000) % len(y), np.arange(2000) % 7 / 100
    target = X[:, 0] + y if "SVR" in name else y
    model = getattr(kernreg, name)()
    comparison = with_reference(model, X[again], target[again], sample_weight=weights)
    assert comparison.agree, comparison


def test_single_precision_is_shown_and_is_no_disagreement_within_the_tolerances():
    model = kernreg.SVC(C=100, tol=1e-10)
    comparison = with_reference(model, X, y, decision_atol=1e-3)
    assert comparison.rows[1].kkt_gap > 1e-9
    assert not comparison.rows[1].converged
    assert comparison.agree
    assert "its KKT gap is above tol" in str(comparison)
    assert with_reference(model, X, y).faults[0] == "libsvm did not converge."


def test_a_matrix_that_does_not_fit_is_a_row_that_says_so(monkeypatch):
    monkeypatch.setattr(reference, "available_memory", lambda: 1000)
    ours, row = with_reference(kernreg.SVC(), X, y).rows
    assert ours.converged
    assert "Compare on fewer rows" in row.error
