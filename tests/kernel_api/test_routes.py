"""The three compiled routes, and the adapter for plain Python."""

import ctypes
from dataclasses import dataclass

import numpy as np
import pytest
from samples import noisy_plane
from scipy.spatial.distance import cdist

import kernreg
from kernreg._kernel_api.compiled.numba_loops import compilations
from kernreg.testing import check_kernel

X, y = noisy_plane(30)
BASES = [kernreg.DotProductKernel, kernreg.DistanceKernel, kernreg.SampleKernel]
holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(
    ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
)


# Each formula takes its parameters in another order than the fields.
@dataclass
class Affine(kernreg.DotProductKernel):
    scale: float = 1.0
    height: float = 1.0

    @staticmethod
    def formula(dot, height, scale):
        return height + dot / scale


@dataclass
class Cauchy(kernreg.DistanceKernel):
    scale: float = 1.0
    height: float = 1.0

    @staticmethod
    def formula(d2, height, scale):
        return height / (1 + d2 / scale**2)


@dataclass
class Nugget(kernreg.DistanceKernel):
    scale: float = 1.0
    height: float = 1.0

    @staticmethod
    def formula(d2, height, scale):
        if d2 == 0:
            return height + 1
        return height / (1 + d2 / scale**2)


@dataclass
class Totals(kernreg.SampleKernel):
    scale: float = 1.0
    height: float = 1.0

    @staticmethod
    def formula(x, z, height, scale):
        return height + x.sum() * z.sum() / scale


def with_formula(base, formula):
    return type("Mine", (base,), {"formula": staticmethod(formula)})()


@pytest.mark.parametrize(
    ("cls", "compiles", "expected"),
    [
        (Affine, 0, 5 + X @ X.T / 2),
        (Cauchy, 0, 5 / (1 + cdist(X, X, "sqeuclidean") / 4)),
        (Nugget, 1, 5 / (1 + cdist(X, X, "sqeuclidean") / 4) + np.eye(30)),
        (Totals, 1, 5 + np.outer(X.sum(axis=1), X.sum(axis=1)) / 2),
    ],
)
def test_a_new_parameter_gives_new_values_without_compiling(cls, compiles, expected):
    before = compilations()
    cls()(X)
    np.testing.assert_allclose(cls(scale=2, height=5.0)(X), expected, atol=1e-12)
    assert compilations() - before == compiles
    check_kernel(cls())


@pytest.mark.parametrize("base", BASES)
def test_the_gil_is_released(base):
    two = base is kernreg.SampleKernel
    formula = (
        (lambda x, z: 1.0 + holds_gil())
        if two
        else (lambda v: 1.0 + holds_gil() if v < 1e9 else 0.0)
    )
    np.testing.assert_array_equal(with_formula(base, formula)(X), 1)


@pytest.mark.parametrize("base", BASES)
def test_a_compile_failure_names_the_kernel(base):
    two = base is kernreg.SampleKernel
    formula = (lambda x, z: cdist([x], [z])[0, 0]) if two else (lambda v: cdist([[v]], [[0]])[0, 0])
    with pytest.raises(kernreg.KernelError, match="formula of Mine could not be compiled"):
        kernreg.SVC(kernel=with_formula(base, formula)).fit(X, y)


@pytest.mark.parametrize("base", BASES)
def test_a_formula_must_exist_and_be_static(base):
    with pytest.raises(kernreg.KernelError, match="Mine must define"):
        type("Mine", (base,), {})()(X)
    with pytest.raises(kernreg.KernelError, match="@staticmethod"):
        type("Mine", (base,), {"formula": lambda self, x, z=0: 1.0})()(X)


@pytest.mark.parametrize("base", BASES)
def test_a_tuple_field_is_named_as_the_cause(base):
    two = base is kernreg.SampleKernel
    formula = (lambda x, z, weights: weights[0]) if two else (lambda v, weights: weights[0] * v)
    kernel = with_formula(base, formula)
    kernel.weights = (1.0, 2.0)
    with pytest.raises(kernreg.KernelError, match="needs a real number for 'weights'"):
        kernel(X)


def test_samples_may_differ_in_length():
    np.testing.assert_array_equal(
        Totals(height=0)([[1, 2], [], [4]], [[1, 1, 1]]), [[9], [0], [12]]
    )


def test_long_samples_are_worked_through_in_pieces():
    series = np.ones((3, 9000)) * [[1], [2], [3]]
    np.testing.assert_allclose(Totals(height=0)(series), 9000**2 * np.outer([1, 2, 3], [1, 2, 3]))


def test_reading_beyond_a_sample_is_an_error():
    kernel = with_formula(kernreg.SampleKernel, lambda x, z: z[len(x) - 1])
    with pytest.raises(kernreg.KernelError, match="Mine raised IndexError"):
        kernel([[1, 2, 3], [4]])


@pytest.mark.parametrize("samples", [["a", "b"], X * 1j, [np.eye(2)]])
def test_the_compiled_route_takes_real_numbers_only(samples):
    with pytest.raises(kernreg.InputError, match="real numbers"):
        Totals()(samples)


def shared(x, z):
    return len(x & z)


def test_pairwise_takes_any_objects():
    sets = [{1, 2}, {2, 3}, {7}, {7, 8}]
    kernel = kernreg.Pairwise(shared)
    np.testing.assert_array_equal(kernel(sets[:2], sets), [[2, 1, 0, 0], [1, 2, 0, 0]])
    check_kernel(kernel, sets)
    assert kernreg.SVC(kernel=kernel).fit(sets, list("aabb")).predict([{8, 7, 9}]) == "b"


def test_pairwise_does_not_hide_asymmetry():
    assert kernreg.check_mercer(kernreg.Pairwise(lambda x, z: x[0]), X).verdict == "asymmetric"


@pytest.mark.parametrize(
    ("function", "message"),
    [(shared, "failed on the samples 'a' and 'a'"), (max, "one number"), (3, "takes a function")],
)
def test_pairwise_errors_name_the_cause(function, message):
    with pytest.raises(kernreg.KernelError, match=message):
        kernreg.Pairwise(function)(["a", "b"])
