import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernreg._gram.placement import Layout, Readers, place
from kernreg._gram.products import Products
from kernreg._gram.recycling import Recycler
from kernreg._gram.views import DenseGram
from kernreg._kernel_api.adapters import Function
from kernreg._kernel_api.evaluator import Evaluator
from kernreg._kernel_api.kernel_gram import KernelGram


def symmetric(n, seed=0):
    half = np.random.default_rng(seed).normal(size=(n, n))
    return half + half.T


def computed(K, threads=1):
    """The Gram matrix of row numbers, under a kernel that looks its values up in K."""
    lookup = Function(lambda X, Z: K[np.ix_(X[:, 0].astype(int), Z[:, 0].astype(int))])
    return KernelGram.of(Evaluator(lookup), np.arange(len(K))[:, None], threads)


def for_a_search(K, threads=1):
    rows = np.arange(len(K))
    layout = Layout.of(Recycler(), rows, rows % 3)
    return place(computed(K, threads), Readers.MANY_PROBLEMS, np.inf, layout=layout)


def cached_by_row(K):
    return place(computed(K), Readers.ONE_SOLVER, 20 * 8 * len(K))


@pytest.mark.parametrize("store", [DenseGram, for_a_search, cached_by_row])
@pytest.mark.parametrize("seed", range(12))
def test_a_product_takes_any_rows_in_any_order_even_twice(seed, store):
    random, K = np.random.default_rng(seed), symmetric(621)
    starts = random.integers(621, size=3)
    stretches = np.concatenate([np.arange(621)[start : start + 70] for start in starts])
    rows = random.choice(stretches, random.choice([1, 10, 400]))
    columns = random.integers(621, size=random.integers(1, 30))
    weights = random.normal(size=len(columns))
    expected = K[np.ix_(rows, columns)] @ weights
    assert_allclose(store(K).product(rows, columns, weights), expected, atol=1e-13)


@pytest.mark.parametrize("n", [1, 7, 513, 803])
def test_a_matrix_is_rebuilt_from_its_lower_triangle(n):
    K = symmetric(n) * 10.0 ** np.round(4 * symmetric(n, seed=1))
    stored = for_a_search(K, threads=2)
    assert_array_equal(stored.dense(), K)
    assert_allclose(stored.fast().dense(), K, rtol=1e-7)
    assert_array_equal(DenseGram(K).dense(), K)


def test_values_beyond_single_precision_are_kept():
    K = symmetric(600)
    assert_array_equal(for_a_search(K * 1e-40).dense(), K * 1e-40)
    K[7, 201] = K[201, 7] = 1e-300
    assert_allclose(for_a_search(K).dense(), K, rtol=0, atol=1e-300)
    K[7, 201] = K[201, 7] = -1e39
    assert_array_equal(for_a_search(K).dense(), K)


def test_the_same_problem_at_a_larger_bound_asks_the_kernel_for_little():
    """Coefficients at their bound grow with it, and their part of the gradient is known."""
    K, asked = symmetric(100), []
    counting = Function(lambda X, Z: asked.append(len(X) * len(Z)) or X @ K @ Z.T)
    gram, products = KernelGram.of(Evaluator(counting), np.eye(100)), Products()
    weights = np.r_[np.ones(90), np.full(10, 0.4)]
    for each in (weights, np.where(weights == 1, 3.0, 0.5), np.where(weights == 1, 7.0, 0.2)):
        asked.clear()
        assert_allclose(products.multiply(gram, each), K @ each, atol=1e-12)
    assert sum(asked) < K.size / 4


@pytest.mark.parametrize("outlier", [1e3, 1e17, 1e308, np.inf, np.nan])
def test_a_cancelled_weight_leaves_no_trace(outlier):
    gram, products = DenseGram(symmetric(100)), Products()
    weights = np.ones(100)
    with np.errstate(all="ignore"):
        products.multiply(gram, weights)
        products.multiply(gram, np.r_[outlier, weights[1:]])
    assert_allclose(products.multiply(gram, weights), gram.matrix @ weights, rtol=0, atol=1e-13)


def test_rounding_does_not_pile_up_over_many_products():
    gram, products, random = DenseGram(symmetric(50)), Products(), np.random.default_rng(2)
    weights = np.ones(50)
    for _ in range(2000):
        weights = weights.copy()
        weights[random.integers(1, 50, 5)] = random.uniform(-1, 1, 5)
        values = products.multiply(gram, weights)
        assert_allclose(values, gram.matrix @ weights, rtol=0, atol=1e-13)


@pytest.mark.parametrize("outlier", [1, 2])
def test_a_cancelled_column_of_huge_values_leaves_no_trace(outlier):
    K = symmetric(100)
    K[outlier] = K[:, outlier] = 1e17
    gram, products, weights = DenseGram(K), Products(), np.ones(100)
    products.multiply(gram, weights)
    weights = 1.0 * (np.arange(100) != outlier)
    assert_allclose(products.multiply(gram, weights), K @ weights, rtol=1e-14, atol=1e-13)


@pytest.mark.parametrize("store", [DenseGram, computed])
@pytest.mark.parametrize("runs", [1, 3, 45])
@pytest.mark.parametrize("repeats", [1, 2])
def test_runs_with_most_terms_in_common_have_their_own_products(store, runs, repeats):
    random, K = np.random.default_rng(runs), symmetric(90)
    K[7] = K[:, 7] = 1e17  # Taking its term out of a common sum would leave no digits.
    usual = random.normal(size=90 * repeats) * (random.random(90 * repeats) < 0.6)
    usual[7], rows, weights, expected = 1, [], [], []
    for run in range(runs):
        kept = np.flatnonzero(np.arange(90 * repeats) % 90 != 2 * run + 5)
        own = kept % 90
        changed = usual[kept] + (random.random(len(kept)) < 0.02)
        rows.append(own)
        weights.append(changed)
        expected.append(K[np.ix_(own, own)] @ changed)
    edges = np.cumsum([0, *map(len, rows)])
    found = store(K).products(np.concatenate(rows), edges, np.concatenate(weights))
    assert_allclose(found, np.concatenate(expected), atol=1e-12, rtol=1e-12)


def test_common_terms_are_computed_once():
    entries = []
    kernel = Function(lambda X, Z: entries.append(len(X) * len(Z)) or X @ Z.T)
    gram = KernelGram.of(Evaluator(kernel), np.ones((200, 1)))
    rows = np.concatenate([np.delete(np.arange(200), left_out) for left_out in range(20)])
    assert_array_equal(gram.products(rows, 199 * np.arange(21), np.ones(len(rows))), 199)
    assert sum(entries) == 200 * 180 + 20 * 199 * 19
