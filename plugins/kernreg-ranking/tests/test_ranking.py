import doctest
import itertools
import pickle
import re
from pathlib import Path

import cvxopt
import numpy as np
import pandas as pd
import pytest
import sklearn
from kernreg_ranking import RankSVM, SurvivalSVM, machines
from kernreg_ranking.pairs import Pairs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernreg

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 18, 3))
SIGNAL = X[:, 0] + np.sin(X[:, 1]) + 0.5 * RNG.normal(size=len(X))
GRADES, QUERIES = SIGNAL.round(), np.resize(["a", "b", "c"], len(X))
EVENT, TIME = RNG.random(len(X)) < 0.6, np.exp(-SIGNAL).round(1)
OUTCOMES = np.column_stack([EVENT, TIME])
DATA = {"rank_svm": (X, GRADES, None, QUERIES), "survival_svm": (X, OUTCOMES, None, None)}
KERNELS = {
    "linear": {},
    "rbf": {"gamma": 0.5},
    "poly": {"gamma": 0.5, "degree": 2.5, "coef0": 1, "indefinite": "flip"},
}


def listed(n, leads):
    return [pair for pair in itertools.permutations(range(n), 2) if leads(*pair)]


PAIRS = {
    "rank_svm": listed(len(X), lambda i, j: QUERIES[i] == QUERIES[j] and GRADES[i] > GRADES[j]),
    "survival_svm": listed(len(X), lambda i, j: EVENT[i] and TIME[i] < TIME[j]),
}


def by_a_dense_qp(kernel, pairs):
    """The values of NEW, from the flipped matrix of all pairs."""
    eigenvalues, V = np.linalg.eigh(kernel.real(X))
    T, m = np.array([np.eye(len(X))[i] - np.eye(len(X))[j] for i, j in pairs]), len(pairs)
    box = np.vstack([-np.eye(m), np.eye(m)]), np.repeat([0.0, 1], m)
    data = map(cvxopt.matrix, (T @ (V * abs(eigenvalues)) @ V.T @ T.T, -np.ones(m), *box))
    found = cvxopt.solvers.qp(*data, options={"show_progress": False, "reltol": 1e-12, "abstol": 0})
    return kernel.real(NEW, X) @ (V * np.sign(eigenvalues)) @ V.T @ T.T @ np.ravel(found["x"])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", DATA)
def test_the_model_is_that_of_all_pairs(name, kernel, kernreg_solver):
    arguments = {"kernel": kernel, "solver": kernreg_solver, "tol": 1e-6, **KERNELS[kernel]}
    model = kernreg.get_machine(name, **arguments).fit(*DATA[name])
    assert (model.certificate_.converged, len(model.alpha_)) == (True, len(PAIRS[name]))
    assert_allclose(model.predict(NEW), by_a_dense_qp(model.kernel_, PAIRS[name]), atol=1e-4)


@pytest.mark.parametrize("name", DATA)
def test_the_contract_is_kept(name, kernreg_machine_check):
    X, y, _, groups = DATA[name]
    kernreg_machine_check(name, X, y, groups)


@parametrize_with_checks([cls(tol=1e-9, C=0.01, max_pairs=1000) for cls in (RankSVM, SurvivalSVM)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_examples_run():
    assert doctest.testmod(machines) == (0, 4)
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", readme, re.S)), {})


@pytest.mark.parametrize("seed", range(20))
def test_pairs_and_concordance_against_a_list(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(8, 40))
    level, groups, values = rng.integers(4, size=(3, n))
    known, weights = rng.random(n) < 0.8, rng.random(n)
    expected = listed(n, lambda i, j: known[i] and groups[i] == groups[j] and level[i] > level[j])
    pairs = Pairs(level, groups, known)
    assert sorted(zip(*pairs.sample(None, rng), strict=True)) == expected
    some = set(zip(*pairs.sample(len(expected) // 2 + 1, rng), strict=True))
    assert (len(some), some <= set(expected)) == (len(expected) // 2 + 1, True)
    i, j = np.transpose(expected)
    share = np.average((1 + np.sign(values[i] - values[j])) / 2, weights=weights[i] * weights[j])
    assert pairs.concordance(values, weights) == pytest.approx(share)


def test_billions_of_pairs_are_sampled_evenly():
    pairs = Pairs(np.arange(100_000))
    above, below = pairs.sample(10_000, np.random.default_rng(0))
    assert (pairs.count, (above > below).all()) == (4_999_950_000, True)
    assert [above.mean(), below.mean()] == pytest.approx([2e5 / 3, 1e5 / 3], rel=0.02)


def test_the_sample_follows_random_state():
    models = [SurvivalSVM(max_pairs=20, random_state=s).fit(X, OUTCOMES) for s in (1, 1, 2)]
    first, again, other = (model.predict(NEW) for model in models)
    assert (len(models[0].alpha_), (first == again).all(), (first == other).all()) == (20, 1, 0)
    for state in (np.random.RandomState(0), np.random.default_rng(0)):
        assert len(SurvivalSVM(max_pairs=20, random_state=state).fit(X, OUTCOMES).alpha_) == 20


def test_concordance_worked_out_by_hand():
    model = SurvivalSVM(kernel="linear").fit([[1], [0]], [1, 2])
    # Row 0 leads rows 1 (censored at its time), 2 and 3, and row 2 leads row 3.
    y = [(True, 2), (False, 2), (True, 3), (False, 4)]
    assert model.score([[5], [6], [1], [1]], y) == (0 + 1 + 1 + 0.5) / 4


@pytest.mark.parametrize(
    "y",
    [
        OUTCOMES[:, ::-1],
        pd.DataFrame({"days": TIME, "died": EVENT}),
        np.array(list(zip(EVENT, TIME, strict=True)), [("event", bool), ("time", float)]),
    ],
)
def test_outcomes_in_any_form(y):
    usual, model = SurvivalSVM().fit(X, OUTCOMES), SurvivalSVM().fit(X, y)
    assert_array_equal(model.predict(NEW), usual.predict(NEW))
    assert model.score(X, y) == usual.score(X, OUTCOMES) > 0.7


@pytest.mark.parametrize(
    ("machine", "y", "words"),
    [
        (SurvivalSVM(), OUTCOMES + 1, "neither does"),
        (SurvivalSVM(), np.column_stack([EVENT, ~EVENT]), "both do"),
        (SurvivalSVM(), X, "It has 3 columns"),
        (SurvivalSVM(), OUTCOMES * [0, 1], "no pair"),
        (SurvivalSVM(), OUTCOMES * [1, np.nan], "NaN"),
        (RankSVM(), 0 * GRADES, "no pair"),
        (RankSVM(), QUERIES, "no numbers"),
        (RankSVM(), OUTCOMES, "one grade for each row"),
        (RankSVM(), None, "requires y"),
        (RankSVM(max_pairs=0), GRADES, "max_pairs must be"),
    ],
)
def test_bad_input_is_named(machine, y, words):
    with pytest.raises(kernreg.InputError, match=words):
        machine.fit(X, y)


def test_columns_far_from_the_origin_change_only_a_constant():
    near, far = (RankSVM(kernel="linear", tol=1e-7).fit(X + a, GRADES) for a in (0, 1e7))
    assert (far.certificate_.converged, far.intercept_[0]) == (True, 0)
    assert_allclose(far.coef_, near.coef_, atol=1e-5)
    assert_allclose(far.predict(NEW + 1e7), (NEW + 1e7) @ far.coef_[0], rtol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(far)).predict(NEW), far.predict(NEW))


@pytest.mark.parametrize("search", [GridSearchCV, kernreg.KernelSearchCV])
def test_a_search_trains_and_scores_within_queries(search):
    queries, folds = np.arange(len(X)) // 3, GroupKFold(2)
    expected = [
        RankSVM(tol=1e-7)
        .fit(X[train], SIGNAL[train], groups=queries[train])
        .score(X[test], SIGNAL[test], groups=queries[test])
        for train, test in folds.split(X, groups=queries)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        found = search(RankSVM(tol=1e-7), {"C": [1]}, cv=folds).fit(X, SIGNAL, groups=queries)
    assert found.best_score_ == pytest.approx(np.mean(expected))


def test_a_search_over_censored_times():
    grid = {"C": [0.1, 1], "gamma": [0.1, 1]}
    ours, theirs = (
        search(SurvivalSVM(tol=1e-7), grid, cv=2).fit(X, OUTCOMES).cv_results_["mean_test_score"]
        for search in (kernreg.KernelSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs)
