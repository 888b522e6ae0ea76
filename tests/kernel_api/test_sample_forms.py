"""Samples reach a kernel as they were given, whatever batch they come in."""

import pickle
import threading
import time
import tracemalloc
from collections import namedtuple
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import laplacian_kernel, nan_euclidean_distances
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import kernreg
from kernreg.testing import check_kernel
from kernreg.testing._kernel_checks import run_checks

X = np.random.default_rng(0).normal(size=(60, 4))
y = X[:, 0] > 0
K = X @ X.T
HOLES = np.where(np.arange(240).reshape(60, 4) % 29 == 1, np.nan, X)
BIG = 2**62


def jaccard(a, b):
    return len(set(a) & set(b)) / len(set(a) | set(b))


@dataclass
class Jaccard(kernreg.Kernel):
    def gram(self, X, Z):
        return np.array([[jaccard(x, z) for z in Z] for x in X])


class Bag:
    """Like a graph, it has a length and yields numbers, so NumPy would take it for a row."""

    def __init__(self, colours):
        self.colours = list(colours)

    def __len__(self):
        return len(self.colours)

    def __getitem__(self, place):
        return range(len(self))[place]


@dataclass
class SharedColours(kernreg.Kernel):
    def gram(self, X, Z):
        return np.array([[len(set(x.colours) & set(z.colours)) for z in Z] for x in X])

    def sample_to_plain(self, sample):
        return sample.colours

    def sample_from_plain(self, plain):
        return Bag(plain)


BAGS = [Bag(colours) for colours in ("abc", "abd", "acd", "xyz", "xyw", "xzw")]
SIDES = [0, 0, 0, 1, 1, 1]


@pytest.fixture
def reloaded(tmp_path):
    kernreg.register_kernel("shared_colours", SharedColours)
    kernreg.register_kernel("jaccard_of_rows", Jaccard)

    def reload(model):
        kernreg.save(model, tmp_path / "model")
        return kernreg.load(tmp_path / "model")

    return reload


@pytest.mark.parametrize("kernel", [kernreg.Pairwise(jaccard), Jaccard()])
@pytest.mark.parametrize("lengths", [(2, 3, 4, 2, 3, 4), (3,) * 6])
def test_hashes_keep_their_digits_in_any_batch(kernel, lengths, reloaded):
    hashes = [
        [BIG + 9 * side + i for i in range(n)] for side, n in zip(SIDES, lengths, strict=True)
    ]
    model = kernreg.SVC(kernel=kernel).fit(hashes, SIDES)
    models = [model, pickle.loads(pickle.dumps(model))]
    for each in [*models, reloaded(model)] if isinstance(kernel, Jaccard) else models:
        assert each.predict(hashes).tolist() == SIDES
        assert [each.predict([sample])[0] for sample in hashes] == SIDES
    assert kernel(hashes[:1], hashes[3:]).tolist() == [[0, 0, 0]]


def test_hashes_in_one_column_keep_their_digits():
    rows = [[0.5, [BIG + 9 * side + i for i in range(2 + n % 3)]] for n, side in enumerate(SIDES)]
    model = kernreg.SVC(kernel=Jaccard().on_columns([1])).fit(rows, SIDES)
    assert [model.predict([row])[0] for row in rows] == SIDES


def test_hashes_beside_floats_in_a_data_frame():
    frame = pd.DataFrame({"size": np.full(6, 0.5), "hash": BIG + np.array(SIDES)})
    model = kernreg.SVC(kernel=kernreg.Pairwise(lambda a, b: a[1] == b[1])).fit(frame, SIDES)
    assert model.predict(frame).tolist() == SIDES


def test_objects_with_a_length_stay_objects():
    model = kernreg.SVC(kernel=SharedColours())
    assert (
        cross_val_predict(model.set_params(C=10), BAGS, SIDES, cv=LeaveOneOut()).tolist() == SIDES
    )
    assert model.fit(BAGS, SIDES).predict(BAGS[:1]) == [0]
    check_kernel(SharedColours(), BAGS)


FUNCTIONS = {
    "row numbers": (np.arange(60)[:, None], lambda A, B: K[np.ix_(A[:, 0], B[:, 0])]),
    "a list of row numbers": (list(range(60)), lambda A, B: K[np.ix_(A, B)]),
    "booleans": (X > 0, lambda A, B: (A[:, None] & B[None]).sum(2)),
    "data frame": (
        pd.DataFrame(X, columns=list("abcd"), index=np.arange(60)[::-1]),
        lambda A, B: np.outer(A["a"], B["a"]),
    ),
    "series": (pd.Series(X[:, 0]), lambda A, B: np.outer(A.to_numpy(), B.to_numpy())),
    "3-D": (X.reshape(60, 2, 2), lambda A, B: A[:, 0] @ B[:, 0].T),
    "1-D": (X[:, 0], lambda A, B: np.exp(-((A[:, None] - B) ** 2))),
    "NaN": (HOLES, lambda A, B: np.nan_to_num(A) @ np.nan_to_num(B).T),
    "hashes": ((2**60 + y)[:, None], lambda A, B: 1.0 * (A == B.T)),
    "sparse hashes": (
        sparse.csr_array((2**60 + y)[:, None]),
        lambda A, B: 1.0 * (A.toarray() == B.toarray().T),
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("wrap", [lambda function: function, kernreg.Cached])
def test_a_function_gets_what_scikit_learn_gives_it(name, wrap):
    data, function = FUNCTIONS[name]
    values = function(data, data)
    expected = svm.SVC(kernel="precomputed", tol=1e-8).fit(values, y).decision_function(values)
    model = kernreg.SVC(kernel=wrap(function), tol=1e-8).fit(data, y)
    np.testing.assert_allclose(model.decision_function(data), expected, atol=1e-4)
    np.testing.assert_allclose(model.decision_function(data[:1]), expected[:1], atol=1e-4)


def test_a_search_hands_a_function_its_data_frame():
    data, function = FUNCTIONS["data frame"]
    search = kernreg.KernelSearchCV(kernreg.SVC(kernel=function), {"C": [1, 10]}, cv=3).fit(data, y)
    assert search.best_score_ > 0.9


def test_a_distance_that_skips_missing_values():
    def function(A, B):
        return np.exp(-(nan_euclidean_distances(A, B) ** 2) / 4)

    assert kernreg.SVC(kernel=function, indefinite="keep").fit(HOLES, y).score(HOLES, y) > 0.95


@pytest.mark.parametrize(
    ("data", "function"),
    [
        (X > 0, lambda A, B: A @ B.T),  # On booleans, this would be a logical "or".
        ((X > 0).astype(np.uint8) * 200, lambda A, B: A @ B.T / 200**2),
        (pd.DataFrame(X), lambda A, B: A[:, :2] @ B[:, :2].T),
        (X.tolist(), lambda A, B: A @ B.T),
        (
            17 * 10**17 + (X[:, :1] * 1e15).astype(int),
            lambda A, B: np.exp(-((A - B.T) ** 2) / 1e30),
        ),
    ],
)
def test_a_function_that_needs_floats_still_gets_them(data, function):
    floats = np.asarray(data, float)
    expected = svm.SVC(kernel=function, tol=1e-8).fit(floats, y).decision_function(floats)
    model = kernreg.SVC(kernel=function, tol=1e-8).fit(data, y)
    np.testing.assert_allclose(model.decision_function(data), expected, atol=1e-4)


def test_pairwise_gets_named_tuples():
    point = namedtuple("point", "x y")
    points = [point(*row) for row in X[:, :2]]
    model = kernreg.SVC(kernel=kernreg.Pairwise(lambda a, b: a.x * b.x), C=100).fit(points, y)
    assert model.score(points, y) > 0.95


def test_a_plain_function_runs_on_one_thread(monkeypatch):
    monkeypatch.setattr("kernreg._base.threads._cores", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    seen = set()

    def function(A, B):
        seen.add(threading.get_ident())
        time.sleep(1e-3)
        return A @ B.T

    labels, many = np.arange(60) % 3, np.tile(X, (200, 1))
    kernreg.SVC(kernel=function).fit(X, labels).predict(many)
    kernreg.KernelSearchCV(kernreg.SVC(kernel=function), {"C": [1, 2]}, cv=2).fit(X, labels)
    assert seen == {threading.get_ident()}
    kernreg.SVC(kernel=function, n_jobs=2).fit(X, labels).predict(many)
    assert len(seen) > 1


def test_check_kernel_finds_state_that_threads_share():
    class OneRegister(kernreg.Kernel):
        def gram(self, X, Z):
            rows = []
            for x in X:
                self.register = x
                time.sleep(0)
                rows.append(Z @ self.register)
            return np.array(rows)

    with pytest.raises(AssertionError, match="two threads"):
        check_kernel(OneRegister())


@dataclass
class Weighed(kernreg.Kernel):
    total: float = 0.0

    def gram(self, X, Z):
        return X @ Z.T


@pytest.mark.parametrize(
    ("fit", "total"),
    [
        (lambda k, X, y=None, sample_weight=None: replace(k, total=sample_weight.sum()), 120),
        (lambda k, X, y, *, sample_weight: replace(k, total=sample_weight.sum()), 120),
        (lambda k, X, weights: replace(k, total=weights.sum()), 120),
        (lambda k, X, y=None, w=None: replace(k, total=w.sum()), 120),
        (lambda k, X, y=None: replace(k, total=-1 if y is None else 1), -1),
    ],
)
def test_weights_arrive_as_weights(fit, total):
    kernel = type("Own", (Weighed,), {"fit": fit})()
    for each in (kernel, 2 * kernel, kernel.on_columns([0])):
        model = kernreg.SVC(kernel=each).fit(X, y, sample_weight=np.full(60, 2.0))
        assert model.kernel_.get_params()["total"] == total


def test_later_changes_do_not_reach_a_fitted_model():
    kernel, bags = RBF(), [Bag(bag.colours) for bag in BAGS]
    model = kernreg.SVC(kernel=kernel).fit(X, y)
    on_bags = kernreg.SVC(kernel=SharedColours()).fit(bags, SIDES)
    before = model.decision_function(X)
    kernel.set_params(length_scale=9)
    for bag in bags:
        bag.colours.clear()
    assert (model.decision_function(X) == before).all()
    assert on_bags.predict(BAGS).tolist() == SIDES


def test_samples_that_are_known_by_identity_are_not_copied():
    side = {id(bag): side for bag, side in zip(BAGS, SIDES, strict=True)}
    kernel = kernreg.Pairwise(lambda a, b: side[id(a)] == side[id(b)])
    assert kernreg.SVC(kernel=kernel).fit(BAGS, SIDES).predict(BAGS).tolist() == SIDES


def test_the_advice_for_a_noisy_function_works():
    rng = np.random.default_rng(0)

    def noisy(A, B):
        return A @ B.T + 0.01 * rng.normal(size=(len(A), len(B)))

    with pytest.raises(kernreg.KernelError, match=r"kernreg\.Cached"):
        kernreg.SVC(kernel=noisy).fit(X, y)
    assert kernreg.SVC(kernel=kernreg.Cached(noisy), indefinite="shift").fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("factor", [None, 2])
def test_wide_sparse_rows_are_made_dense_in_bounded_memory(factor):
    columns = np.random.default_rng(0).integers(10**6, size=3000)
    wide = sparse.csr_array((np.ones(3000), (np.arange(3000) // 10, columns)), shape=(300, 10**6))
    kernel = kernreg.get_kernel("laplacian", gamma=0.1)
    kernel(X)
    tracemalloc.start()
    model = kernreg.SVC(kernel=factor * kernel if factor else kernel).fit(wide, np.arange(300) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    expected = (factor or 1) * laplacian_kernel(wide[:, np.unique(columns)].toarray(), gamma=0.1)
    np.testing.assert_allclose(model.kernel_(wide), expected)


def test_a_plugin_gets_wide_sparse_rows_a_few_at_a_time():
    sizes = []

    class Dot(kernreg.Kernel):
        def gram(self, X, Z):
            sizes.append(X.nbytes + Z.nbytes)
            return X @ Z.T

    wide = sparse.eye_array(12, 400_000, format="csr")
    assert (Dot()(wide) == np.eye(12)).all()
    assert max(sizes) <= 2**25


@pytest.mark.parametrize("wrap", [lambda k: k, lambda k: (k + 2 * k).normalized(), kernreg.Cached])
def test_objects_save_through_their_plain_form(wrap, reloaded):
    model = kernreg.SVC(kernel=wrap(SharedColours())).fit(BAGS, SIDES)
    loaded, new = reloaded(model), [Bag("abx"), Bag("q")]
    assert isinstance(loaded.support_vectors_[0], Bag)
    assert (loaded.decision_function(new) == model.decision_function(new)).all()


@pytest.mark.parametrize("columns", [([0], [1]), (["bag"], ["size"])])
def test_a_column_of_objects_saves(columns, reloaded):
    frame = pd.DataFrame({"bag": pd.Series(BAGS), "size": X[:6, 0]})
    kernel = SharedColours().on_columns(columns[0]) * kernreg.get_kernel("rbf").on_columns(
        columns[1]
    )
    model = kernreg.SVC(kernel=kernel).fit(frame, SIDES)
    assert (reloaded(model).decision_function(frame) == model.decision_function(frame)).all()


@pytest.mark.parametrize(
    ("to_plain", "words"),
    [
        (lambda self, bag: bag.colours[1:], "samples change on their way"),
        (lambda self, bag: [bag], "cannot be saved"),
    ],
)
def test_a_faulty_plain_form_is_found(to_plain, words, reloaded):
    faulty = type("Faulty", (SharedColours,), {"sample_to_plain": to_plain})
    with pytest.raises(AssertionError, match=words):
        run_checks(["plain_samples"], faulty(), BAGS)
    kernreg.register_kernel("faulty_colours", faulty)
    with pytest.raises(kernreg.KernregError, match="sample_to_plain"):
        reloaded(kernreg.SVC(kernel=faulty()).fit(BAGS, SIDES))
