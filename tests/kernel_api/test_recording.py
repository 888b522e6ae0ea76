"""Formulas that are recorded and run by the core, against the same formulas in NumPy."""

import copy
import math
import subprocess
import sys
from math import exp

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernreg
from kernreg._kernel_api.compiled.numba_loops import compilations
from kernreg._kernel_api.kernel_gram import KernelGram

RANDOM = np.random.default_rng(0)
MODERATE = np.concatenate([RANDOM.uniform(-4, 4, 2000), [0, 1, -1, 2]])
POSITIVE = np.concatenate([10 ** RANDOM.uniform(-30, 30, 3000), 1 + RANDOM.normal(size=500) / 1e5])
SIGNED = np.concatenate([POSITIVE, -POSITIVE])
EDGES = np.array([0, 5e-324, 1e-310, 1e-300, 1e300, 1.7e308, np.inf, np.nan, 1, 0.5, 800])


def values_at(formula, points, single=False):
    """The formula as a kernel of the dot product, between 1 and each point."""
    kernel = type("Mine", (kernreg.DotProductKernel,), {"formula": staticmethod(formula)})()
    points = np.asarray(points, float)[:, None]
    evaluator = kernel._evaluator(points)
    sides = evaluator.encode(np.ones((1, 1))), np.arange(1), evaluator.encode(points)
    return (evaluator.fast() if single else evaluator).block(*sides, np.arange(len(points)))[0]


@pytest.fixture
def without_numba():
    before = compilations()
    yield
    assert compilations() == before


FUNCTIONS = {
    "exp": (lambda x: np.exp(x), 14 * MODERATE),
    "log": (lambda x: np.log(x), POSITIVE),
    "log1p": (lambda x: np.log1p(x), np.concatenate([POSITIVE, -POSITIVE[POSITIVE < 0.999]])),
    "tanh": (lambda x: np.tanh(x), np.concatenate([SIGNED, MODERATE])),
    "sqrt": (lambda x: np.sqrt(x), POSITIVE),
    "small power": (lambda x: x**0.375, POSITIVE),
    "negative power": (lambda x: x**-1.125, POSITIVE),
    "power of two": (lambda x: 2**x, 10 * MODERATE),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_right_to_a_few_last_places(name, dtype, without_numba):
    formula, points = FUNCTIONS[name]
    points = points.astype(dtype)
    found = values_at(formula, points, dtype is np.float32)
    # In single precision, the error of exp grows with its argument, as that one's rounding does.
    # tanh is relative to the small excess of exp over 1.
    places = {"exp": 3 + abs(points), "tanh": 6}.get(name, 3) if dtype is np.float32 else 3
    expected = formula(points.astype(np.longdouble))
    assert (abs(found - expected) <= places * np.finfo(dtype).eps * abs(expected)).all()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_at_the_edges_of_their_range(name, without_numba):
    formula, points = FUNCTIONS[name][0], np.concatenate([EDGES, -EDGES])
    with np.errstate(all="ignore"):
        assert_allclose(values_at(formula, points), formula(points), rtol=1e-15, atol=1e-320)


FORMULAS = [
    lambda x: 3,
    lambda x: x,
    lambda x: 2 - (x + 1) * 3 - x / 7 + (-x) * (+x),
    lambda x: x**0 + x**1 + x**2 + x**7 + (x * x + 1) ** -3 + abs(x) ** 2.5 + abs(x) ** x,
    lambda x: np.float64(2) * x + np.float32(0.5) / (np.int64(5) + x) - np.square(x),
    lambda x: np.where(x < 1, np.negative(x), np.power(x, 2)) + np.where(x >= 2, 1, 0),
    lambda x: (x <= 0) * 1 + (x > 1) * 2 + (x == 2) * 4 + (x != -1) * 8 + (np.float64(1) > x) * 16,
    lambda x: np.maximum(x, 0) + np.minimum(1, x) * np.clip(x, -1, 2) + np.fabs(x),
    lambda x: np.sin(x) * np.cos(x) + np.arctan(x) + np.expm1(x) + np.exp2(x),
    lambda x: sum(x**k / math.factorial(k) for k in range(12)),
    lambda x: math.exp(-x * x) + exp(x) * math.sqrt(2) + math.pow(math.fabs(x), 1.3),
    lambda x: math.erf(x) + math.atan(x) + math.log(1 + x * x) + math.tanh(x) / math.pi,
    lambda x: max(0, 1 - x) ** 2 + min(x, 1, 2 * x) + max(1, 2),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_recorded_formula_gives_what_python_gives(formula, without_numba):
    expected = np.array([formula(x) for x in MODERATE], float)
    assert_allclose(values_at(formula, MODERATE), expected, rtol=1e-14, atol=1e-14)
    assert_allclose(values_at(formula, MODERATE, single=True), expected, rtol=1e-5, atol=2e-5)


def long_loop(x):
    for _ in range(1000):
        x = np.cos(x)
    return x


@pytest.mark.parametrize(
    "formula", [lambda x: math.exp(x) if x < 1 else x, lambda x: math.floor(x) + x % 2, long_loop]
)
def test_what_cannot_be_recorded_is_compiled(formula):
    points, before = np.arange(-20, 20) / 8, compilations()
    expected = [formula(x) for x in points]
    assert_allclose(values_at(formula, points), expected, rtol=1e-14)
    assert_allclose(values_at(formula, points, single=True), expected, rtol=1e-6)
    assert compilations() == before + 1


def test_constants_are_not_merged_where_that_would_round_differently():
    assert_array_equal(values_at(lambda x: np.sqrt((0.1 - x) * 3), [0.1]), 0)
    assert_array_equal(values_at(lambda x: np.sqrt(1 - x / 49), [49]), 0)
    assert_array_equal(values_at(lambda x: x + 1e20 - 1e20, [1]), 0)


def test_nan_is_not_lost_in_a_maximum():
    for formula in (lambda x: np.maximum(x, 0), lambda x: np.minimum(0, x)):
        assert np.isnan(values_at(formula, [np.nan]))


def test_a_computed_matrix_can_be_copied():
    X = RANDOM.normal(size=(40, 3))
    gram = KernelGram.of(kernreg.get_kernel("rbf")._evaluator(X), X)
    for each in (gram, gram.fast()):
        assert_array_equal(copy.deepcopy(each).dense(), each.dense())


def test_built_in_and_recorded_kernels_do_not_import_numba():
    code = """
import math, sys, numpy as np, kernreg
class Cauchy(kernreg.DistanceKernel):
    formula = staticmethod(lambda d2: math.exp(-d2) + 1 / (1 + d2))
X = np.random.default_rng(0).random((30, 3))
names = "anova arccos chi2 laplacian matern minmax overlap poly power rational_quadratic sigmoid"
for kernel in [Cauchy(), *map(kernreg.get_kernel, names.split())]:
    kernel(X)
kernreg.SVC(kernel=Cauchy(), probability=True).fit(X, np.arange(30) % 3).predict_proba(X)
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_disabled_numba_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    with pytest.raises(kernreg.KernelError, match="NUMBA_DISABLE_JIT is set"):
        values_at(lambda x: x if x > 0 else 0.0, [1])
