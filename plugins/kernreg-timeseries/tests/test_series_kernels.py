import math

import numpy as np
import pytest

import kernreg
from kernreg.testing import check_kernel

SERIES = [np.random.default_rng(seed).normal(size=n) for seed, n in enumerate([1, 3, 4, 5, 5])]


def alignments(i, j):
    """Every path of index pairs from (0, 0) to (i, j)."""
    if i < 0 or j < 0:
        return []
    if i == j == 0:
        return [[(0, 0)]]
    before = alignments(i - 1, j) + alignments(i, j - 1) + alignments(i - 1, j - 1)
    return [[*path, (i, j)] for path in before]


@pytest.mark.parametrize("window", [None, 0, 1])
def test_dtw_takes_the_best_of_all_alignments(window):
    def distance(x, z):
        reach = math.inf if window is None else max(window, abs(len(x) - len(z)))
        return min(
            sum((x[i] - z[j]) ** 2 for i, j in path)
            for path in alignments(len(x) - 1, len(z) - 1)
            if all(abs(i - j) <= reach for i, j in path)
        )

    expected = np.exp([[-0.3 * distance(x, z) for z in SERIES] for x in SERIES])
    found = kernreg.get_kernel("dtw", gamma=0.3, window=window)(SERIES)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_gak_sums_over_all_alignments():
    def total(x, z):
        g = np.exp(-(np.subtract.outer(x, z) ** 2) / (2 * 1.5**2))
        paths = alignments(len(x) - 1, len(z) - 1)
        return sum(math.prod(g[pair] / (2 - g[pair]) for pair in path) for path in paths)

    sums = np.array([[total(x, z) for z in SERIES] for x in SERIES])
    expected = sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))
    np.testing.assert_allclose(kernreg.get_kernel("gak", sigma=1.5)(SERIES), expected, rtol=1e-12)


def test_gak_does_not_overflow():
    def log_paths(m, n):  # Constant series score 1 on each path, and Delannoy numbers count those.
        return math.log(sum(math.comb(m - 1, k) * math.comb(n - 1, k) * 2**k for k in range(m)))

    assert log_paths(500, 520) > math.log(np.finfo(float).max)
    expected = math.exp(log_paths(500, 520) - (log_paths(500, 500) + log_paths(520, 520)) / 2)
    found = kernreg.get_kernel("gak")([np.zeros(500)], [np.zeros(520)])
    assert found[0, 0] == pytest.approx(expected, rel=1e-9)


def test_dtw_is_indefinite():
    X = np.random.default_rng(0).normal(size=(40, 6))
    kernel = kernreg.get_kernel("dtw", gamma=0.1)
    assert kernel.valid is False
    assert kernreg.check_mercer(kernel, X).verdict == "indefinite"


@pytest.mark.parametrize("name", ["dtw", "gak"])
def test_keeps_the_contract(name):
    check_kernel(name)


@pytest.mark.parametrize("name", ["dtw", "gak"])
def test_tells_rising_from_falling_series_of_unequal_length(name):
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 40)
    X = [sign * np.linspace(-1, 1, n) for sign, n in zip(y, rng.integers(8, 16, 40), strict=True)]
    X = [x + 0.1 * rng.normal(size=len(x)) for x in X]
    model = kernreg.SVC(kernel=name, indefinite="flip").fit(X[:20], y[:20])
    assert model.score(X[20:], y[20:]) == 1


@pytest.mark.parametrize("name", ["dtw", "gak"])
@pytest.mark.parametrize("bad", [[], [1.0, math.nan], "text", np.eye(2)])
def test_names_the_sample_that_is_no_series(name, bad):
    with pytest.raises(kernreg.InputError, match="sample 1 is not"):
        kernreg.get_kernel(name)([[1.0, 2.0, 3.0], bad])


@pytest.mark.parametrize(
    ("name", "params"), [("dtw", {"gamma": -1}), ("dtw", {"window": 0.1}), ("gak", {"sigma": 0})]
)
def test_refuses_bad_parameters(name, params):
    with pytest.raises(kernreg.KernelError, match=next(iter(params))):
        kernreg.get_kernel(name, **params)
