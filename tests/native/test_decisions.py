"""The core's passes over the certified decision values of a batch, against NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernreg._native import core

# Enough variables for a second thread to take some of the problems.
PROBLEMS, SIZE, ROWS, TRIAL_ROWS = 600, 501, 4096, 8


@pytest.fixture(params=[1, 2], ids=["one thread", "two threads"])
def case(request):
    """Arrays with a row for each problem. Values are eighths, so that many violations tie."""
    rng, shape = np.random.default_rng(0), (PROBLEMS, SIZE)
    signs, upper = rng.choice([-1.0, 1.0], shape), rng.choice([1.0, 2.0], shape)
    alpha = upper * rng.choice([0, 0.5, 1], shape)
    sums = signs * rng.integers(-8, 24, shape) / 8
    intercepts = rng.integers(-2, 3, (PROBLEMS, 1)) / 8
    scales = rng.choice([0.5, 1], (PROBLEMS, 1))
    rows, ridges = rng.integers(ROWS, size=shape), rng.integers(-1, 2, shape) / 8
    decisions = core.Decisions(
        np.arange(PROBLEMS + 1) * SIZE,
        *(array.ravel() for array in (signs, -np.ones(shape), upper)),
        np.zeros((PROBLEMS, 1)),
        *(array.ravel() for array in (alpha, sums, intercepts, scales)),
        request.param,
    )
    return SimpleNamespace(**locals())


def test_slacks_margins_and_the_primal_objective(case):
    objective, is_hinge, slacks, margins = case.decisions.margins()
    hinge = np.maximum(1 - case.signs * (case.sums + case.intercepts) * case.scales, 0)
    squared_norms = (case.signs * case.alpha * case.sums * case.scales**2).sum(axis=1)
    assert is_hinge
    assert_array_equal(slacks, hinge.ravel())
    assert_allclose(margins, 2 / np.sqrt(squared_norms), rtol=1e-14)
    assert objective == squared_norms.sum() / 2 + (case.upper * hinge).sum()


def test_the_trial_has_the_worst_violator_of_each_stretch(case):
    rho = np.arange(PROBLEMS)[:, None] % 2 / 8
    of_rows = case.rows.ravel(), ROWS, case.ridges.ravel()
    trial, violations = case.decisions.trial_rows(*of_rows, rho.ravel(), TRIAL_ROWS)

    slopes = (case.signs * (case.sums + case.intercepts) - 1 - rho) * case.scales
    places = [case.alpha == 0, case.alpha == case.upper]
    expected = np.select(places, [-slopes, slopes], np.abs(slopes))
    ridges = np.abs(case.ridges * case.scales).max(axis=1)
    assert_array_equal(violations, expected.max(axis=1) - ridges)
    for stretch, row in enumerate(trial):
        inside = case.rows * TRIAL_ROWS // ROWS == stretch
        worst = case.rows[inside & (expected == expected[inside].max())]
        assert len(set(worst)) > 1
        assert row == worst.max()


def test_errors_are_those_of_the_trial_rows_in_each_problem(case):
    trial = np.arange(TRIAL_ROWS) * (ROWS // TRIAL_ROWS) + 5
    predicted = np.random.default_rng(1).normal(size=(PROBLEMS, TRIAL_ROWS))
    found = case.decisions.errors(case.rows.ravel(), ROWS, case.ridges.ravel(), trial, predicted)

    certified = (case.sums - case.ridges + case.intercepts) * case.scales
    errors = np.abs(certified[:, :, None] - predicted[:, None, :])
    expected = errors.max(axis=(1, 2), where=case.rows[:, :, None] == trial, initial=0)
    assert 0 < np.count_nonzero(expected) < PROBLEMS
    assert_allclose(found, expected, rtol=0, atol=1e-15)
    assert found.min() > 0  # The rounding of the values is added.
