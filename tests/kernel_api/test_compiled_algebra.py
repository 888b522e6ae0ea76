"""Kernels made of formulas run as one compiled program, against values worked out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.metrics.pairwise import chi2_kernel

import kernreg
from kernreg import get_kernel
from kernreg._kernel_api.kernel_gram import KernelGram

LEAVES = [
    (get_kernel("rbf", gamma=0.5), lambda X: np.exp(-0.5 * cdist(X, X, "sqeuclidean"))),
    (get_kernel("poly", degree=2, gamma=0.1), lambda X: (0.1 * X @ X.T + 1) ** 2),
    (get_kernel("linear"), lambda X: X @ X.T),
    (get_kernel("laplacian", gamma=0.2), lambda X: np.exp(-0.2 * cdist(X, X, "cityblock"))),
    (get_kernel("chi2", gamma=0.3), lambda X: chi2_kernel(X, gamma=0.3)),
    (get_kernel("intersection"), lambda X: np.minimum(X[:, None], X).sum(axis=2)),
    (get_kernel("overlap"), lambda X: (X[:, None] == X).mean(axis=2)),
]


def drawn(rng, X, depth, leaves=LEAVES, steps=7):
    """A random expression, and its matrix."""
    if depth == 0:
        kernel, matrix = leaves[rng.integers(len(leaves))]
        return kernel, matrix(X)
    step = rng.integers(steps)
    if step == 6:
        columns = rng.permutation(X.shape[1])[: rng.integers(1, X.shape[1] + 1)]
        kernel, K = drawn(rng, X[:, columns], depth - 1)
        return kernel.on_columns(columns), K
    kernel, K = drawn(rng, X, depth - 1, leaves, steps)
    if step < 2:
        other, L = drawn(rng, X, depth - 1, leaves, steps)
        return (kernel + other, K + L) if step else (kernel * other, K * L)
    if step == 5:
        lengths = np.sqrt(np.where(K.diagonal() == 0, 1, K.diagonal()))
        return kernel.normalized(), K / np.outer(lengths, lengths)
    n = int(rng.integers(4))
    return [(2.5 * kernel, 2.5 * K), (kernel + 0.5, K + 0.5), (kernel**n, K**n)][step - 2]


def assert_compiled_values(kernel, X, K, rng):
    exact = KernelGram.of(kernel._evaluator(X), X)
    assert exact.fast().evaluator.dtype == np.float32
    rows, columns = (rng.permutation(len(K))[: rng.integers(1, len(K))] for _ in range(2))
    K, weights = K[np.ix_(rows, columns)], rng.normal(size=len(columns))
    for gram, precision in [(exact, 1e-13), (exact.fast(), 2e-5)]:
        atol = precision * np.abs(K).max()
        assert_allclose(gram.block(rows, columns), K, atol=atol, rtol=0)
        assert_allclose(gram.product(rows, columns, weights), K @ weights, atol=30 * atol, rtol=0)


@pytest.mark.parametrize("seed", range(60))
def test_any_expression_of_formulas_is_compiled(seed):
    rng = np.random.default_rng(seed)
    shape = 150, [1, 5, 70][seed % 3]
    X = rng.random(shape) * (rng.random(shape) < 0.7) / np.sqrt(shape[1])
    X[3] = 0
    kernel, K = drawn(rng, X, seed % 4)
    assert_compiled_values(kernel, X, K, rng)
    assert_allclose(kernel.real(X[:9], X), K[:9], atol=1e-13 * np.abs(K).max())
    assert_allclose(kernel(X[:9], X), K[:9], atol=1e-13 * np.abs(K).max())


@pytest.mark.parametrize("seed", range(12))
def test_expressions_on_wide_sparse_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((90, 200)) * (rng.random((90, 200)) < 0.02)
    kernel, K = drawn(rng, X, 3, LEAVES[:3], steps=6)
    assert_compiled_values(kernel, sparse.csr_array(X), K, rng)
    kernel, K = drawn(rng, X, 2)
    assert_allclose(kernel.real(sparse.csr_array(X)), K, atol=1e-13 * np.abs(K).max())


def test_the_real_part_of_complex_values_is_taken_last():
    X = np.random.default_rng(0).normal(size=(20, 3))
    root, K = get_kernel("poly", degree=0.5, coef0=0), np.sqrt((X @ X.T).astype(complex))
    rbf, L = LEAVES[0][0], LEAVES[0][1](X)
    for kernel, expected in [(root * root, K * K), (root**2, K * K), (2 * root * rbf, 2 * K * L)]:
        assert_allclose(kernel.real(X), expected.real, atol=1e-13)


def test_a_mixed_kernel_trains_as_its_matrix_does():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 4))
    y = X[:, 0] + 0.2 * rng.normal(size=1500) > X[:, 1]
    (rbf, A), (poly, B), _, (laplacian, C) = LEAVES[:4]
    K = 2 * A(X) * B(X) + C(X[:, :2])
    model = kernreg.SVC(kernel=2 * rbf * poly + laplacian.on_columns([0, 1]), tol=1e-6).fit(X, y)
    expected = svm.SVC(kernel="precomputed", tol=1e-6).fit(K, y).decision_function(K)
    assert_allclose(model.decision_function(X), expected, atol=1e-3)
