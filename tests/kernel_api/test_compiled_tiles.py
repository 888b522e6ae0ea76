"""The compiled routes against SciPy, in both precisions and at awkward sizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import gaussian_gram, noisy_plane
from scipy import sparse
from scipy.spatial.distance import cdist

import kernreg
from kernreg._kernel_api.kernel_gram import KernelGram


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_blocks_and_products(name, seed):
    rng = np.random.default_rng(seed)
    width, density = [(1, 1), (7, 1), (65, 1), (200, 1), (200, 0.1), (3000, 0.002)][seed % 6]
    X = rng.normal(size=(600, width)) * (rng.random((600, width)) < density)
    gamma = 1 / (width * density)
    rows, columns = (rng.permutation(600)[: rng.integers(1, 600)] for _ in range(2))
    K = (
        gaussian_gram(X[rows], X[columns], gamma)
        if name == "rbf"
        else (gamma * X[rows] @ X[columns].T + 1) ** 3
    )
    data = sparse.csr_array(X) if seed >= 6 else X
    exact = KernelGram.of(kernreg.get_kernel(name, gamma=gamma)._evaluator(data), data)
    weights = rng.normal(size=len(columns))
    for gram, precision in [(exact, 1e-14), (exact.fast(), 1e-5)]:
        atol = precision * np.abs(K).max()
        assert_allclose(gram.block(rows, columns), K, atol=atol, rtol=0)
        assert_allclose(gram.product(rows, columns, weights), K @ weights, atol=30 * atol, rtol=0)
        assert_allclose(gram.product(rows[:3], columns, weights), K[:3] @ weights, atol=30 * atol)


@pytest.mark.parametrize("n", [1, 31, 65, 200, 1100])
@pytest.mark.parametrize(("width", "density"), [(5, 1), (70, 1), (70, 0.1)])
def test_a_square_block_is_its_lower_triangle_mirrored(n, width, density):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, width)) * (rng.random((n, width)) < density)
    exact = KernelGram.of(kernreg.get_kernel("rbf", gamma=0.02)._evaluator(X), X, threads=3)
    rows = rng.permutation(n)
    for gram, precision in [(exact, 1e-14), (exact.fast(), 1e-6)]:
        K = gram.block(rows, rows)
        assert_allclose(K, gaussian_gram(X[rows], X[rows], 0.02), atol=precision, rtol=0)
        assert_array_equal(K, K.T)


@pytest.mark.parametrize("empty_columns", [0, 100])
def test_distances_far_from_the_origin_keep_their_digits(empty_columns):
    X = np.hstack([noisy_plane()[0] + 1e8, np.zeros((60, empty_columns))])
    assert_allclose(kernreg.get_kernel("exponential")(X), np.exp(-cdist(X, X)), rtol=1e-14)


def test_exp_is_exact_over_its_whole_range():
    points = np.concatenate([np.linspace(0, 26.5, 10**5), [0.0, 40, 1e200]])[:, None]
    values = kernreg.get_kernel("rbf")(np.zeros((1, 1)), points)[0]
    with np.errstate(over="ignore"):
        assert_allclose(values, np.exp(-(points[:, 0] ** 2)), rtol=1e-15, atol=0)


def test_the_problem_gives_its_matrix_in_parts():
    X, y = noisy_plane(600)
    Q, expected = kernreg.SVC(gamma=0.5).build_problem(X, y).Q, gaussian_gram(X) * np.outer(y, y)
    assert_allclose(Q.dense(), expected, atol=1e-14)
    assert_allclose(Q.block([5, 2], slice(3)), expected[[5, 2], :3], atol=1e-14)
    assert_allclose(Q.diagonal(), 1)
    vector = np.random.default_rng(0).random(600)
    for _ in range(3):  # The later products start from the first.
        assert_allclose(Q @ vector, expected @ vector, atol=1e-11)
        vector[:5] += 1


@pytest.mark.parametrize("used", [1000, 1100, 1473])
@pytest.mark.parametrize(("width", "density"), [(5, 1), (70, 1), (70, 0.1)])
def test_a_product_with_its_own_rows_needs_only_a_triangle(used, width, density):
    rng = np.random.default_rng(used)
    X = rng.normal(size=(1500, width)) * (rng.random((1500, width)) < density)
    evaluator = kernreg.get_kernel("rbf", gamma=0.02)._evaluator(X)
    alone, together = (KernelGram.of(evaluator, X, threads) for threads in (1, 3))
    weights, K = rng.normal(size=used), gaussian_gram(X, X, 0.02)
    for repeats in (False, True):
        rows, columns = (rng.choice(1500, size, repeats) for size in (1490, used))
        expected, found = K[np.ix_(rows, columns)] @ weights, alone.product(rows, columns, weights)
        assert_allclose(found, expected, atol=3e-13, rtol=0)
        assert_allclose(alone.fast().product(rows, columns, weights), expected, atol=3e-4, rtol=0)
        assert_array_equal(together.product(rows, columns, weights), found)


@pytest.mark.parametrize("apart", [0, 3, 30])
def test_single_precision_does_not_cancel_in_clusters_far_from_the_centre(apart):
    """The rows are floats, and centred, so that converting them loses nothing."""
    rng = np.random.default_rng(apart)
    half = rng.integers(-500, 500, (120, 6)) / 1024 + apart * (rng.random((120, 1)) < 0.3)
    X, everything = np.vstack([half, -half]), np.arange(240)
    gram = KernelGram.of(kernreg.get_kernel("rbf", gamma=1)._evaluator(X), X).fast()
    for columns in rng.permutation(240).reshape(-1, 8):
        expected = gaussian_gram(X, X[columns], 1).sum(axis=1)
        assert_allclose(gram.product(everything, columns, np.ones(8)), expected, atol=2e-6, rtol=0)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_rows_that_are_empty_in_some_ranges_of_features(seed):
    rng = np.random.default_rng(seed)
    used = (rng.random((150, 7)) < 0.5).repeat(100, axis=1) & (rng.random((150, 700)) < 0.5)
    X = rng.normal(size=used.shape) * used
    kernel, given = kernreg.get_kernel("rbf", gamma=0.003), sparse.csr_array(X)
    assert_allclose(kernel(given[:40], given), gaussian_gram(X[:40], X, 0.003), atol=1e-14, rtol=0)
