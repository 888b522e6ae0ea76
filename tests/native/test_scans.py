"""The core's passes over a table, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from kernreg._base.samples import first_copies
from kernreg._native import core


@pytest.mark.parametrize("shape", [(1, 1), (3, 17), (200, 5), (40, 300)])
def test_moments_keep_their_digits_far_from_the_origin(shape):
    rng = np.random.default_rng(0)
    X, shares = rng.integers(100, size=shape) / 8, rng.dirichlet(np.ones(shape[0]))
    mean, variance = core.moments(X + 2**30, shares)
    assert_allclose(mean, shares @ X + 2**30, rtol=1e-14)
    assert_allclose(variance, shares @ (X - shares @ X) ** 2, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("density", [0, 0.1, 0.9, 1])
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (30, 70)])
def test_the_compressed_form_is_scipys(shape, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * (rng.random(shape) < density)
    expected = sparse.csr_array(X)
    parts = expected.data, expected.indices, expected.indptr
    for found, part in zip(core.compressed(X), parts, strict=True):
        assert_array_equal(found, part)


def test_lengths_that_do_not_match_are_refused():
    two, three = np.ones(2), np.ones(3)
    for call in (
        lambda: core.moments(np.ones((3, 2)), two),
        lambda: core.check_variables(three, two, three, three),
        lambda: core.check_variables(three, three, three, two),
        lambda: core.fold_signs(two, three, three, three, three),
    ):
        with pytest.raises(ValueError, match=r"share|lengths"):
            call()


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1, 1e300, 1j])
@pytest.mark.parametrize("shape", [(1, 1), (50, 2), (30_000, 9)])
def test_first_copies_are_numpys(shape, unit, form):
    rng = np.random.default_rng(0)
    whole = rng.integers(-1, 2, shape)
    _, first, which = np.unique(whole, return_index=True, return_inverse=True, axis=0)
    X = np.where(whole, whole, rng.choice([0.0, -0.0], shape)) * unit
    assert_array_equal(first_copies(form(X), threads=3), first[which.ravel()])


def test_a_stored_zero_is_like_any_other_and_nan_equals_nothing():
    X = sparse.csr_array(([1.0, 0, 1, np.nan, np.nan], [0, 1, 0, 0, 0], [0, 2, 3, 4, 5]), (4, 2))
    assert first_copies(X).tolist() == [0, 0, 2, 3]
    assert X.nnz == 5
