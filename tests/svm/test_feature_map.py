"""Explicit feature maps."""

import math

import numpy as np
import pandas as pd
import pytest
from samples import gaussian_gram, noisy_plane
from scipy.special import binom
from sklearn.utils.estimator_checks import check_estimator

import kernreg
from kernreg import FeatureMap, get_kernel

X, y = noisy_plane(20)
ROOT = math.sqrt(2)


def products(mapping, A=X):
    F = mapping.fit_transform(A)
    return (F * mapping.signs_) @ F.T


def test_the_maps_that_the_papers_print():
    mapping = FeatureMap(get_kernel("poly", degree=2)).fit(pd.DataFrame({"u": [2], "v": [3]}))
    features = mapping.set_output(transform="pandas").transform(pd.DataFrame({"u": [2], "v": [3]}))
    assert list(features) == ["1", "u", "v", "u^2", "u v", "v^2"]
    np.testing.assert_allclose(features, [[1, 2 * ROOT, 3 * ROOT, 4, 6 * ROOT, 9]])
    half = FeatureMap(get_kernel("poly", degree=2, coef0=0.5))
    np.testing.assert_allclose(half.fit_transform([[3]]), [[0.5, 3, 9]])


@pytest.mark.parametrize(
    ("degree", "coef0", "dimension"),
    [(0, 0, 1), (1, 2, 4), (3, 0.5, 20), (3, 0, 10), (3, -1, 20), (2, -2, 10), (5, 1, 56)],
)
def test_a_whole_degree_is_exact_and_smallest(degree, coef0, dimension):
    kernel = get_kernel("poly", degree=degree, gamma=0.7, coef0=coef0)
    mapping, many = FeatureMap(kernel), noisy_plane(80)[0]
    np.testing.assert_allclose(
        products(mapping, many), (0.7 * many @ many.T + coef0) ** degree, atol=1e-9
    )
    assert np.linalg.matrix_rank(mapping.transform(many)) == dimension
    assert len(set(mapping.get_feature_names_out())) == len(mapping.signs_) == dimension
    assert kernel.feature_dimension(3) == dimension


@pytest.mark.parametrize(("name", "power"), [("linear", 1), ("fidelity", 2)])
def test_kernels_by_name(name, power):
    mapping = FeatureMap(name)
    np.testing.assert_allclose(products(mapping), (X @ X.T) ** power, atol=1e-12)
    assert len(mapping.signs_) == get_kernel(name).feature_dimension(3)


@pytest.mark.filterwarnings("error")
def test_a_fractional_degree_follows_its_series_with_signs():
    kernel, t = get_kernel("poly", degree=2.5, gamma=0.1, coef0=2), 0.1 * X @ X.T
    series = sum(binom(2.5, k) * 2 ** (2.5 - k) * t**k for k in range(6))
    np.testing.assert_allclose(products(FeatureMap(kernel, 5)), series)
    np.testing.assert_allclose(products(FeatureMap(kernel, 20)), (t + 2) ** 2.5, atol=1e-9)
    assert FeatureMap(kernel, 6).fit([[1]]).signs_.tolist() == [1, 1, 1, 1, -1, 1, -1]
    assert kernel.feature_dimension(3) == math.inf


def test_the_gaussian_series_has_the_factor_that_the_slides_drop():
    kernel = get_kernel("rbf", gamma=0.2)
    expected = gaussian_gram(X, gamma=0.2)
    np.testing.assert_allclose(products(FeatureMap(kernel, 25)), expected, atol=1e-10)
    far = np.array([[30.0], [31.0]])  # Needs orders whose factorials overflow.
    np.testing.assert_allclose(products(FeatureMap(kernel, 600), far), gaussian_gram(far, far, 0.2))


def test_new_rows_get_the_learnt_mean():
    mapping = FeatureMap(get_kernel("poly", degree=2, center=True)).fit(X + 5)
    F, centred = mapping.transform(X[:3] + 5), X[:3] - X.mean(axis=0)
    np.testing.assert_allclose(F @ F.T, (centred @ centred.T + 1) ** 2)


def test_it_warns_outside_the_radius_of_convergence():
    mapping = FeatureMap(get_kernel("poly", degree=2.5), 3)
    with pytest.warns(UserWarning, match="radius of convergence"):
        mapping.fit(X)
    with pytest.warns(UserWarning, match="reaches 3 times coef0"):
        mapping.fit(X / 10).transform([[1, 1, 1]])


@pytest.mark.parametrize(
    ("kernel", "order", "data", "message"),
    [
        ("rbf", None, X, "infinitely many"),
        ("rbf", 2.5, X, "whole number"),
        ("sigmoid", 3, X, "knows the linear"),
        (get_kernel("poly", degree=2.5, coef0=0), 3, X, "coef0 above 0"),
        (get_kernel("poly", coef0=0), 2, X, "leaves none"),
        (get_kernel("poly", degree=9), None, np.ones((2, 784)), "GB of memory"),
        ("rbf", 5000, np.ones((2, 784)), "GB of memory"),
        ("poly", None, X * 1e200, "overflow"),
    ],
)
def test_refusals(kernel, order, data, message):
    with pytest.raises(kernreg.KernregError, match=message):
        FeatureMap(kernel, order).fit_transform(data)


def test_scikit_learn_conventions():
    results = check_estimator(FeatureMap(get_kernel("poly", degree=2)), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []
