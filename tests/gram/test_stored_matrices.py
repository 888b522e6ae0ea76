import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernreg._base.threads import using_threads
from kernreg._gram.products import Products
from kernreg._gram.split import SplitGram
from kernreg._gram.views import DenseGram


def symmetric(n, seed=0):
    half = np.random.default_rng(seed).normal(size=(n, n))
    return half + half.T


def split(K):
    return SplitGram.of(
        DenseGram(K), np.full(K.shape, np.nan, np.float32), np.ones(K.shape, np.int32)
    )


class Counted(DenseGram):
    columns = 0

    def product(self, rows, columns, weights):
        self.columns += len(columns)
        return super().product(rows, columns, weights)


@pytest.mark.parametrize("store", [DenseGram, split])
@pytest.mark.parametrize("seed", range(20))
def test_a_product_takes_any_rows_in_any_order_even_twice(seed, store):
    random, K = np.random.default_rng(seed), symmetric(321)
    starts = random.integers(321, size=3)
    stretches = np.concatenate([np.arange(321)[start : start + 70] for start in starts])
    rows = random.choice(stretches, random.choice([1, 10, 400]))
    columns = random.integers(321, size=random.integers(1, 30))
    weights = random.normal(size=len(columns))
    expected = K[np.ix_(rows, columns)] @ weights
    assert_allclose(store(K).product(rows, columns, weights), expected, atol=1e-13)


@pytest.mark.parametrize("n", [1, 7, 193, 803])
def test_a_matrix_is_rebuilt_from_its_lower_triangle(n):
    K = symmetric(n) * 10.0 ** np.round(4 * symmetric(n, seed=1))
    with using_threads(2):
        stored = split(K)
    assert_array_equal(stored.dense(), K)
    assert_array_equal(stored.fast().dense(), K.astype(np.float32))
    assert_array_equal(DenseGram(K).dense(), K)


def test_values_beyond_single_precision_are_not_split():
    K = symmetric(300)
    assert split(K * 1e-30) is None
    K[7, 201] = K[201, 7] = 1e-300
    assert_allclose(split(K).dense(), K, rtol=0, atol=1e-300)
    K[7, 201] = K[201, 7] = -1e39
    assert split(K) is None


def test_a_scaled_vector_costs_only_the_columns_that_differ():
    gram, products = Counted(symmetric(100)), Products()
    weights = np.random.default_rng(1).uniform(0.1, 0.9, 100)
    weights[0] = 1
    products.multiply(gram, weights)
    weights = weights / 3 * 10
    weights[5:8] = 0
    assert_allclose(products.multiply(gram, weights), gram.matrix @ weights, atol=1e-12)
    assert gram.columns == 103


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
