"""Widths for each column, categories, named columns and missing values."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.gaussian_process.kernels import Matern
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags

import kernreg
from kernreg import get_kernel
from kernreg.testing import check_kernel, registered

rng = np.random.default_rng(0)
X, W = rng.random((30, 3)) + 0.1, np.array([0.1, 2.0, 0.5])
y = X[:, 1] > 0.6
D = X[:, None] - X
BY_COLUMN = [
    ("rbf", {"gamma": W}, np.exp(-(D**2) @ W)),
    ("exponential", {"gamma": W}, np.exp(-np.sqrt(D**2 @ W**2))),
    ("laplacian", {"gamma": W}, np.exp(-abs(D) @ W)),
    ("chi2", {"gamma": W}, np.exp(-(D**2 / (X[:, None] + X)) @ W)),
    ("anova", {"gamma": W}, np.exp(-(D**2) * W).sum(axis=2) ** 2),
    ("poly", {"gamma": W}, (X * W @ X.T + 1) ** 3),
    ("poly", {"gamma": W, "degree": 1.5, "coef0": -1}, (X * W @ X.T - 1 + 0j) ** 1.5),
    ("poly", {"gamma": W, "center": True}, ((X - X.mean(0)) * W @ (X - X.mean(0)).T + 1) ** 3),
    ("sigmoid", {"gamma": W}, np.tanh(X * W @ X.T)),
    ("matern", {"length_scale": W}, Matern(W)(X)),
    ("matern", {"length_scale": W, "nu": 0.8}, Matern(W, nu=0.8)(X)),
    ("rational_quadratic", {"length_scale": W}, 1 / (1 + D**2 @ W**-2 / 2)),
    ("periodic", {"length_scale": W}, np.exp(-2 * np.sin(np.pi * D) ** 2 @ W**-2)),
]


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        kernreg.save(model, tmp_path / "model")
        return kernreg.load(tmp_path / "model")

    return reload


@pytest.mark.parametrize(("name", "params", "expected"), BY_COLUMN)
def test_a_width_for_each_column(name, params, expected):
    kernel = clone(get_kernel(name, **params)).fit(X)
    assert_allclose(kernel(X), expected, atol=1e-12)
    assert_allclose(kernel.real(sparse.csr_array(X)), expected.real, atol=1e-12)
    with pytest.raises(kernreg.InputError, match="3 values, and the samples have 2 columns"):
        kernel(X[:, :2])


def test_widths_keep_the_digits_of_distant_and_of_sparse_rows():
    far, gamma = X + 1e12, np.linspace(0, 1, 100)
    expected = np.exp(-((far[:, None] - far) ** 2) @ W)
    evaluator = get_kernel("rbf", gamma=W)._evaluator(far)
    assert evaluator.fast().dtype == np.float32
    assert_allclose(get_kernel("rbf", gamma=W)(far), expected, atol=1e-14)
    wide = np.pad(X, [(0, 0), (50, 47)])
    found = get_kernel("rbf", gamma=gamma)(sparse.csr_array(wide))
    assert_allclose(found, np.exp(-(D**2) @ gamma[50:53]))


def test_an_estimator_takes_a_gamma_for_each_column(reloaded):
    gamma = W.tolist()
    model = kernreg.SVC(gamma=gamma, tol=1e-8).fit(X, y)
    gamma[0] = 99
    expected = svm.SVC(gamma=1, tol=1e-8).fit(X * W**0.5, y).decision_function(X * W**0.5)
    assert_allclose(reloaded(model).decision_function(X), expected, atol=1e-5)
    search = kernreg.KernelSearchCV(kernreg.SVC(C=10), {"gamma": [np.eye(3)[0], np.eye(3)[1]]})
    assert search.fit(X, y).best_index_ == 1


@pytest.mark.parametrize(
    "params",
    [{"gamma": []}, {"gamma": [1, -1]}, {"gamma": [[1]]}, {"gamma": [1], "metric": "precomputed"}],
)
def test_bad_widths_are_refused(params):
    with pytest.raises(kernreg.KernelError, match="column"):
        get_kernel("rbf", **params)


def test_overlap_by_hand():
    overlap = get_kernel("overlap")
    rows = [["a", 1, None, 2**62], ["a", True, np.nan, 2**62 + 1], ["b", "1", pd.NA, float(2**62)]]
    assert overlap(rows).tolist() == [[1, 0.75, 0.5], [0.75, 1, 0.25], [0.5, 0.25, 1]]
    assert overlap(["x", "y"], ["y"]).tolist() == [[0], [1]]
    assert overlap([[1, np.nan]], [[1.0, None], ["z", None]]).tolist() == [[1, 0.5]]
    assert overlap([[2**62]], [[2**62 + 1]]) == 0
    with pytest.raises(kernreg.InputError, match="one length"):
        overlap([["a"], ["a", "b"]])
    with pytest.raises(kernreg.InputError, match="strings or numbers"):
        overlap([["a", {1}]])


FRAME = pd.DataFrame(
    {
        "note": [None] * 30,
        "bill": X[:, 0],
        "island": pd.Categorical(rng.choice(["north", "south", "east"], 30)),
        "mass": (X[:, 1] * 4).astype(int),
        "sex": rng.choice(np.array(["f", "m", None]), 30),
    },
    index=rng.permutation(30),
)
CODES = np.column_stack([pd.factorize(FRAME[name])[0] for name in ("island", "sex")])
NUMBERS = FRAME[["bill", "mass"]].to_numpy()
MIXED = np.exp(-cdist(NUMBERS, NUMBERS, "sqeuclidean") / (2 * NUMBERS.var()))
MIXED *= 1 - cdist(CODES, CODES, "hamming")


def mixed(numbers=("bill", "mass"), categories=("island", "sex")):
    rbf, overlap = get_kernel("rbf", gamma="scale"), get_kernel("overlap")
    return rbf.on_columns(numbers) * overlap.on_columns(categories)


@pytest.mark.parametrize("kernel", [mixed(), mixed([1, 3], [2, 4])])
def test_a_raw_mixed_table_trains_and_saves(kernel, reloaded):
    expected = svm.SVC(kernel="precomputed", tol=1e-8).fit(MIXED, y).decision_function(MIXED)
    model = kernreg.SVC(kernel=kernel, tol=1e-8).fit(FRAME, y)
    assert model.feature_names_in_.tolist() == FRAME.columns.tolist()
    for each in (model, reloaded(model), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.decision_function(FRAME), expected, atol=1e-5)
        assert_allclose(each.decision_function(FRAME[:1]), expected[:1], atol=1e-5)
    assert_allclose(kernel.fit(FRAME)(FRAME), MIXED)
    check_kernel(kernel, FRAME)


def test_names_find_their_columns_and_positions_refuse_another_order():
    turned = FRAME[FRAME.columns[::-1]]
    model = kernreg.SVC(kernel=mixed()).fit(FRAME, y)
    for same in (turned.drop(columns="note"), FRAME.to_dict("records")):
        assert (model.decision_function(same) == model.decision_function(FRAME)).all()
    unseen = FRAME.assign(island="west", sex="x")
    assert (model.decision_function(unseen) == model.intercept_).all()
    with pytest.raises(kernreg.InputError, match="same order"):
        kernreg.SVC(kernel=mixed([1, 3], [2, 4])).fit(FRAME, y).predict(turned)


def test_named_parts_beside_others_and_in_a_search():
    frame, linear = pd.DataFrame(X, columns=list("abc")), get_kernel("linear")
    kernel = linear.on_columns(["c"]) + linear + linear.on_columns([0])
    expected = X * [2, 1, 2] @ X.T
    assert_allclose(kernel(frame), expected)
    model = kernreg.SVC(kernel=kernel).fit(frame, y)
    assert (model.decision_function(frame[["b", "c", "a"]]) == model.decision_function(frame)).all()
    grid = {"C": [1, 10], "kernel__rbf__gamma": [0.1, 1]}
    ours, theirs = (
        search(kernreg.SVC(kernel=mixed()), grid, cv=3).fit(FRAME, y).cv_results_["mean_test_score"]
        for search in (kernreg.KernelSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (FRAME.rename(columns={"bill": "bills"}), "no column 'bill'.*bills"),
        (FRAME.to_numpy(), "no names"),
        (FRAME.assign(bill="long"), "'bill' holds 'long'.*overlap"),
        (FRAME.assign(mass=pd.array([1, None] * 15, "Int64")), "NaN in row 1 of the column 'mass'"),
        (FRAME.rename(columns={"note": "sex"}), "Several columns"),
        (FRAME[:0], "no samples"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(data, words):
    with pytest.raises(kernreg.InputError, match=words):
        kernreg.SVC(kernel=mixed()).fit(data, y)
    with pytest.raises(kernreg.InputError, match=words):
        kernreg.SVC(kernel=mixed()).fit(FRAME, y).predict(data)


@dataclass
class KnownParts(kernreg.Kernel):
    gamma: float = 1.0

    def gram(self, X, Z):
        return self.gamma * np.nan_to_num(X) @ np.nan_to_num(Z).T

    @property
    def accepts_missing(self):
        return True


def test_a_kernel_that_accepts_missing_values(reloaded):
    kernreg.register_kernel("known_parts", KnownParts)
    holes = X.copy()
    holes[::4, 0] = np.nan
    filled, gamma = (
        np.nan_to_num(holes),
        1 / (np.nanvar(holes, 0).sum() + 3 * np.nanmean(holes, 0).var()),
    )
    expected = svm.SVC(kernel="linear", C=gamma, tol=1e-8).fit(filled, y).decision_function(filled)
    model = kernreg.SVC(kernel="known_parts", tol=1e-8).fit(holes, y)
    assert_allclose(reloaded(model).decision_function(holes), expected, atol=1e-5)
    rbf = get_kernel("rbf")
    assert (
        kernreg.SVC(kernel=KnownParts() + rbf.on_columns([1])).fit(holes, y).score(holes, y) > 0.9
    )
    with pytest.raises(kernreg.InputError, match="NaN in row 0 of the column 0, which Gaussian"):
        kernreg.SVC(kernel=KnownParts() + rbf).fit(holes, y)
    with pytest.raises(kernreg.InputError, match="infinity"):
        model.predict([[np.inf, 0, 0]])


def test_a_kernel_of_the_users_shares_the_name_overlap(reloaded):
    class Own(kernreg.Kernel):
        def gram(self, X, Z):
            return X @ Z.T

    rows = [[1, 2], [1, 3]]
    model = kernreg.SVC(kernel="overlap").fit(rows, [0, 1])
    with kernreg.testing.registered({"overlap": Own}):
        with pytest.raises(kernreg.PluginError, match="'kernreg-svm:overlap' or 'local:overlap'"):
            get_kernel("overlap")
        assert get_kernel("local:overlap")(rows)[0, 1] == 7
        assert get_kernel("kernreg-svm:overlap")(rows)[0, 1] == 0.5
        assert reloaded(model).kernel_(rows)[0, 1] == 0.5
    assert get_kernel("overlap")(rows)[0, 1] == 0.5


@dataclass
class Gappy(kernreg.Kernel):
    skips_gaps: bool = True

    def gram(self, X, Z):
        return np.nan_to_num(X) @ np.nan_to_num(Z).T

    @property
    def accepts_missing(self):
        return self.skips_gaps


@pytest.mark.parametrize("name", ["overlap", "gappy"])
def test_a_wrapper_lets_gaps_through_to_a_named_kernel_that_takes_them(name):
    table = np.tile([[1, np.nan, 0], [np.nan, 2, 3]], (5, 1))
    labels = np.tile([0, 1], 5)
    with registered(kernels={"gappy": Gappy}):
        selector = SequentialFeatureSelector(kernreg.SVC(kernel=name), n_features_to_select=1)
        assert selector.fit_transform(table, labels).shape == (10, 1)
        assert get_tags(kernreg.KernelMatrix(name)).input_tags.allow_nan


def test_a_named_kernel_takes_gaps_only_as_its_parameters_say():
    with registered(kernels={"gappy": Gappy}):
        strict = kernreg.SVC(kernel="gappy", kernel_params={"skips_gaps": False})
        for model in (strict, kernreg.SVC(), kernreg.SVC(kernel="unknown")):
            assert not get_tags(model).input_tags.allow_nan
