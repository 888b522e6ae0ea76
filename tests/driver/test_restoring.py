"""A point that misses its equality is put back on it."""

import math

import numpy as np
import pytest

from kernreg._native import core


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("excess", "n_moved"), [(2e-12, 1), (1e-3, 200)])
def test_rounding_moves_one_variable_and_a_real_excess_moves_all(seed, excess, n_moved):
    given = np.tile(np.random.default_rng(seed).uniform(0.1, 0.9, 100), 2)
    signs = np.repeat([1.0, -1.0], 100)
    given[0] += excess
    alpha = given.copy()
    core.restore(np.array([0, 200]), signs, 0 * signs, np.ones(200), np.zeros((1, 1)), alpha, 1)
    assert np.count_nonzero(alpha != given) == n_moved
    assert abs(math.fsum(signs * alpha)) < 1e-13
    assert np.abs(alpha - given).sum() == pytest.approx(excess, abs=1e-13)
