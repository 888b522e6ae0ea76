import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram, noisy_plane, standardised
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, NuSVC
from kernreg._training.folds import deal
from kernreg._training.probability import fit_sigmoids, probabilities


def three_classes(n=90, seed=0):
    X, _ = noisy_plane(n, seed=seed)
    return X, np.digitize(X[:, 0] + 0.4 * np.random.default_rng(seed).normal(size=n), [-0.5, 0.4])


def platt(values, positive, weights=1.0):
    """A and B by a general minimiser, from the loss of Lin, Lin and Weng."""
    plus, minus = positive.sum(), (~positive).sum()
    targets = np.where(positive, (plus + 1) / (plus + 2), 1 / (minus + 2))

    def loss(line):
        z = line[0] * values + line[1]
        return np.sum(weights * (np.logaddexp(0, z) - (1 - targets) * z))

    return minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-13}).x


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_sigmoids_minimise_platts_loss_in_any_unit(seed, unit):
    rng = np.random.default_rng(seed)
    positive, weights = rng.random(90) < 0.4, rng.uniform(0.2, 3, 90)
    values = positive * np.repeat([1.0, 30.0], [40, 50]) + rng.normal(size=90)
    found = fit_sigmoids(values * unit, positive, weights / unit, np.array([0, 40, 90]))
    expected = [platt(values[s], positive[s], weights[s]) for s in (slice(40), slice(40, 90))]
    assert_allclose(found.T * [unit, 1], expected, atol=1e-4)


@pytest.mark.parametrize("values", [[0.0] * 4, [0.1] * 4, [-1.0, 1, 2, 3]])
def test_values_that_say_nothing_or_the_opposite_give_the_shares_of_the_classes(values):
    positive = np.array([True, False, False, False])
    (A,), (B,) = fit_sigmoids(np.array(values), positive, np.ones(4), np.array([0, 4]))
    assert A == 0
    assert expit(-B) == pytest.approx((2 / 3 + 3 / 5) / 4)


@pytest.mark.parametrize("k", [2, 3, 7])
def test_coupling_recovers_the_probabilities_behind_consistent_pairs(k):
    p = np.random.default_rng(k).dirichlet(np.full(k, 2), 50)
    i, j = np.triu_indices(k, 1)
    sigmoids = np.array([-np.ones(len(i)), np.zeros(len(i))])
    found = probabilities(logit(p[:, i] / (p[:, i] + p[:, j])), sigmoids, k, None)
    assert_allclose(found, p, atol=6e-3)  # LIBSVM's stopping rule.


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("SVC", {"C": 3, "gamma": 0.3, "class_weight": {0: 2}}),
        ("SVC", {"kernel": "linear"}),
        ("NuSVC", {"nu": 0.55, "gamma": 0.3}),
    ],
)
def test_sigmoids_come_from_models_that_never_saw_the_rows(name, arguments, classes):
    X, y = three_classes()
    X, y = X + 5, y.clip(max=classes - 1)
    arguments = arguments | {"tol": 1e-7, "decision_function_shape": "ovo"}
    model = getattr(kernreg, name)(probability=True, random_state=4, **arguments).fit(X, y)
    values = np.empty((len(y), len(model.intercept_)))
    for train, test in PredefinedSplit(deal(y, 4)).split():
        theirs = getattr(svm, name)(**arguments).fit(X[train], y[train])
        values[test] = theirs.decision_function(X[test]).reshape(len(test), -1)
    values *= -1 if classes == 2 else 1
    for pair, (i, j) in enumerate(zip(*np.triu_indices(classes, 1), strict=True)):
        own = (y == i) | (y == j)
        expected = platt(values[own, pair], y[own] == i)
        assert_allclose([model.probA_[pair], model.probB_[pair]], expected, atol=2e-3)


@pytest.mark.parametrize(
    "arguments",
    [
        *({"indefinite": policy} for policy in ("flip", "clip", "shift", "keep")),
        {"indefinite": "flip", "rank": 20},
    ],
)
def test_each_fold_is_repaired_and_weighted_as_a_fit_of_its_own_rows(arguments):
    X, y = noisy_plane(70)
    weights = np.random.default_rng(0).uniform(0.5, 2, 70)
    model = SVC(kernel="poly", degree=1.5, gamma=1.0, coef0=1.0, tol=1e-7, **arguments)
    split, params = PredefinedSplit(deal((y > 0).astype(int), 0)), {"sample_weight": weights}
    values = cross_val_predict(model, X, y, cv=split, method="decision_function", params=params)
    model.set_params(probability=True).fit(X, y, weights)
    assert_allclose([*model.probA_, *model.probB_], platt(-values, y < 0, weights), atol=1e-4)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_every_backend_gives_the_same_probabilities(cls, backend):
    X, y = three_classes(60)
    first, second = (cls(probability=True, tol=1e-6, solver=s).fit(X, y) for s in ("auto", backend))
    assert_allclose(second.probA_, first.probA_, atol=1e-3)
    assert_allclose(second.probB_, first.probB_, atol=1e-3)


def test_every_form_of_a_kernel_gives_the_same_probabilities():
    X, y = three_classes()
    expected = SVC(gamma=0.5, probability=True, tol=1e-8).fit(X, y).predict_proba(X)
    words, rows = [f"row {i}" for i in range(len(X))], {f"row {i}": x for i, x in enumerate(X)}
    for kernel, samples in [
        ("precomputed", gaussian_gram(X)),
        (gaussian_gram, X),
        (kernreg.get_kernel("rbf", gamma=0.5), sparse.csr_array(X)),
        (lambda A, B: gaussian_gram([rows[a] for a in A], [rows[b] for b in B]), words),
    ]:
        model = SVC(kernel=kernel, probability=True, tol=1e-8).fit(samples, y)
        assert_allclose(model.predict_proba(samples), expected, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_folds_ask_a_function_for_no_further_values(classes):
    X, y = three_classes(600)
    asked = {False: [], True: []}
    for probability, sizes in asked.items():

        def kernel(A, B, sizes=sizes):
            sizes.append(len(A) * len(B))
            return gaussian_gram(A, B)

        SVC(kernel=kernel, probability=probability).fit(X, y.clip(max=classes - 1))
    assert sum(asked[True]) == sum(asked[False])


def test_log_loss_on_digits_is_as_good_as_scikit_learns():
    X, y = load_digits(return_X_y=True)
    ours = SVC(probability=True).fit(X[::2], y[::2]).predict_proba(X[1::2])
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theirs = svm.SVC(probability=True, random_state=0).fit(X[::2], y[::2])
    assert log_loss(y[1::2], ours) < 1.05 * log_loss(y[1::2], theirs.predict_proba(X[1::2]))


@pytest.mark.parametrize("n", [90, 1500])
def test_fits_repeat_and_the_model_itself_does_not_change(n):
    X, y = three_classes(n)
    plain = SVC().fit(X, y)
    first, again, other = (SVC(probability=True, random_state=s).fit(X, y) for s in (None, None, 1))
    assert_array_equal(first.decision_function(X), plain.decision_function(X))
    assert first.certificate_ == plain.certificate_
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.array_equal(first.probA_, other.probA_)
    assert_allclose(first.predict_proba(X).sum(axis=1), 1)
    assert_allclose(np.exp(first.predict_log_proba(100 * X)), first.predict_proba(100 * X))


def test_probabilities_exist_only_when_they_were_asked_for():
    X, y = three_classes()
    for unasked in (False, "deprecated"):
        model = SVC(probability=True).fit(X, y).set_params(probability=unasked).fit(X, y)
        assert not hasattr(model, "predict_proba")
        assert not hasattr(model, "predict_log_proba")
        assert model.probA_.shape == model.probB_.shape == (0,)
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)
    with pytest.raises(NotFittedError):
        SVC(probability=True).predict_proba(X)


@pytest.mark.parametrize("model", [SVC(C=10), NuSVC(nu=0.1)], ids=["c", "nu"])
@pytest.mark.parametrize("sizes", [(1, 1), (1, 2), (2, 2), (1, 12), (2, 12), (1, 2, 12)])
def test_classes_of_one_or_two_rows(model, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 3 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(len(y), 3)) / 10
    found = model.set_params(probability=True).fit(X, y).predict_proba(X)
    assert_allclose(found.sum(axis=1), 1)
    assert_array_equal(found.argmax(axis=1), y)


def test_the_largest_feasible_nu_stays_feasible_in_the_folds():
    X, _ = noisy_plane(28)
    y = X[:, 0].argsort().argsort() < 7
    assert NuSVC(nu=0.5, probability=True).fit(X, y).probA_ < 0


def test_a_fold_without_a_margin_gives_values_of_zero():
    rng = np.random.default_rng(14)
    X = rng.normal(size=(40, 2))
    y = X[:, 0] + rng.normal(size=40) > 0
    model, values, refused = NuSVC(kernel="linear", tol=1e-7), np.zeros(40), 0
    for train, test in PredefinedSplit(deal(1 * y, 0)).split():
        try:
            values[test] = model.fit(X[train], y[train]).decision_function(X[test])
        except kernreg.SolverError:
            refused += 1
    assert 0 < refused < 5
    model.set_params(probability=True).fit(X, y)
    assert_allclose([*model.probA_, *model.probB_], platt(-values, ~y), atol=1e-3)


def test_rows_of_weight_zero_and_the_unit_of_the_weights_change_nothing():
    X, y = three_classes()
    weights = np.random.default_rng(0).integers(3, size=len(y))
    kept = weights > 0
    first = SVC(probability=True, tol=1e-8).fit(X[kept], y[kept], weights[kept])
    second = SVC(probability=True, tol=1e-8, C=1000).fit(X, y, weights / 1000)
    assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-6)


def test_folds_that_stop_early_are_not_passed_over_in_silence():
    class Tiring(kernreg.Solver):
        def solve(self, problem, options):
            if len(problem.p) < 60:
                return kernreg.Solution(np.zeros(len(problem.p)))
            return kernreg.get_solver("smo").solve(problem, options)

    with pytest.warns(ConvergenceWarning, match="not the folds behind its probabilities"):
        model = SVC(probability=True, solver=Tiring()).fit(*noisy_plane(60))
    assert model.certificate_.converged


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("name", ["breast_cancer", "iris"])
def test_a_search_scores_probabilities_as_scikit_learns_does(name, scaled):
    X, y = (part[::2] for part in standardised(name))
    steps = [StandardScaler()] * scaled
    model = make_pipeline(*steps, SVC(probability=True, gamma=0.05, tol=1e-8))
    settings = {"scoring": ["neg_log_loss", "roc_auc_ovr"], "refit": "neg_log_loss", "cv": 3}
    ours, theirs = (
        search(model, {"svc__C": [1, 10]}, error_score="raise", **settings).fit(X, y)
        for search in (kernreg.KernelSearchCV, GridSearchCV)
    )
    for key in ("mean_test_neg_log_loss", "mean_test_roc_auc_ovr"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_soft_voting_averages_our_probabilities():
    X, y = three_classes()
    members = [("c", SVC(probability=True)), ("nu", NuSVC(probability=True))]
    members.append(("logistic", LogisticRegression()))
    expected = np.mean([member.fit(X, y).predict_proba(X) for _, member in members], axis=0)
    assert_allclose(VotingClassifier(members, voting="soft").fit(X, y).predict_proba(X), expected)


def test_model_files_and_pickles_keep_the_probabilities(tmp_path):
    X, y = three_classes()
    model = SVC(probability=True).fit(X, y)
    kernreg.save(model, tmp_path / "model.krm")
    for copy in (kernreg.load(tmp_path / "model.krm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
