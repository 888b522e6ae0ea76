"""Known answers for the problems of the two papers, on every backend."""

import numpy as np
import pytest
from samples import BACKENDS, spirals, standardised, xor

import kernreg
from kernreg import SVC, check_mercer, get_kernel

SPIRALS = {"kernel": "poly", "gamma": 0.1, "coef0": 1, "C": 1000}


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize(
    ("degree", "policy", "objective", "accuracy"),
    [
        (2, "raise", 183333.4775, 0.500),
        (2.5, "flip", 21858.7675, 0.927),
        (2.5, "clip", 60172.6722, 0.906),
        (3, "raise", 169491.4146, 0.615),
        (3.5, "flip", 18374.8863, 0.990),
        (4, "raise", 169491.1196, 0.615),
    ],
)
def test_spirals(solver, degree, policy, objective, accuracy):
    model = SVC(**SPIRALS, degree=degree, indefinite=policy, solver=solver, tol=1e-6)
    model.fit(*spirals())
    assert model.solver_ == solver
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-6)
    assert model.score(*spirals(test=True)) == pytest.approx(accuracy, abs=5e-4)


@pytest.mark.parametrize("solver", BACKENDS)
def test_the_papers_own_program_reaches_a_poor_local_optimum_on_the_spirals(solver):
    model = SVC(**SPIRALS, degree=2.5, indefinite="keep", solver=solver, tol=1e-6).fit(*spirals())
    certificate = model.certificate_
    assert (certificate.converged, certificate.is_global) == (True, False)
    assert certificate.duality_gap is None
    assert model.score(*spirals(test=True)) == pytest.approx(0.52, abs=0.05)


def test_spectrum_and_zeros_of_the_spirals():
    report = check_mercer(get_kernel("poly", degree=2.5, gamma=0.1, coef0=1), spirals()[0])
    assert report.min_eigenvalue == pytest.approx(-4.955435, abs=5e-7)
    assert report.max_eigenvalue == pytest.approx(789.4386, abs=5e-5)
    assert report.zero_share == pytest.approx(0.144, abs=5e-4)


def fit_xor(centre, solver, **params):
    settings = {"degree": 2, "gamma": 1, "coef0": 1, "C": np.inf, "tol": 1e-6}
    return SVC(kernel="poly", solver=solver, kernel_params=params, **settings).fit(*xor(centre))


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize(
    ("centre", "objective", "value"),
    [(0, 4, 0), (0.5, 16 / 3, 1 / 3), (1, 20 / 3, 2 / 3), (2, 68 / 9, 8 / 9)],
)
def test_xor_changes_with_translation(solver, centre, objective, value):
    model = fit_xor(centre, solver)
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-6)
    assert model.decision_function([[centre, centre]])[0] == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("centre", [0, 0.5, 2, 1000])
def test_centred_xor_does_not(solver, centre):
    offsets = np.random.default_rng(0).uniform(-1, 1, size=(30, 2))
    model = fit_xor(centre, solver, center=True)
    assert model.certificate_.objective == pytest.approx(4, rel=1e-6)
    values = model.decision_function(centre + offsets)
    np.testing.assert_allclose(values, 4 * offsets.prod(axis=1), atol=1e-5)


def test_a_fractional_power_is_complex_symmetric_and_not_hermitian():
    kernel, X = get_kernel("poly", degree=1.3, gamma=1, coef0=1), [[2.0], [-1.0]]
    values = kernel(X)
    np.testing.assert_allclose(values[[0, 1], [1, 0]], -0.587785 - 0.809017j, atol=1e-6)
    assert check_mercer(kernel, X).structure == "complex_symmetric"
    assert check_mercer(np.triu(values) + np.tril(values.conj(), -1)).structure == "hermitian"


@pytest.mark.parametrize("degree", [0, 0.5, 1, 1.3, 2.5, 3, 6.5, 7, 7.5, 8, 8.5, 9, 9.75])
def test_values_are_those_of_the_complex_power(degree):
    X, Z = np.random.default_rng(0).normal(size=(2, 40, 3))
    kernel = get_kernel("poly", degree=degree, gamma=0.7, coef0=0.4)
    bases = 0.7 * X @ Z.T + 0.4
    expected = bases.astype(complex) ** degree
    np.testing.assert_allclose(kernel(X, Z), expected, rtol=1e-10)
    assert (np.abs(kernel.real(X, Z) - expected.real) <= 1e-10 * np.abs(expected)).all()
    if degree % 1 == 0.5:
        np.testing.assert_array_equal(kernel.real(X, Z) == 0, bases < 0)


def test_zeros_are_not_bounded_by_one_half():
    angles = 2 * np.pi * np.arange(3) / 3
    X = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    assert check_mercer(get_kernel("poly", degree=2.5), X).zero_share == pytest.approx(2 / 3)


@pytest.mark.parametrize(("gamma", "share"), [(1, 0.452), (1 / 30, 0.022)])
def test_zeros_of_breast_cancer_survive_a_translation_only_when_centred(gamma, share):
    X = standardised("breast_cancer")[0]

    def zeros(X, center):
        kernel = get_kernel("poly", degree=2.5, gamma=gamma, center=center)
        return check_mercer(kernel, X).zero_share

    assert zeros(X, False) == pytest.approx(share, abs=5e-4)
    assert zeros(X + 10, False) == 0
    assert zeros(X + 10, True) == pytest.approx(share, abs=5e-4)


def test_centring_learns_the_weighted_mean_and_then_gamma():
    rng = np.random.default_rng(0)
    X, weights = rng.normal([5, -3], size=(20, 2)), rng.integers(1, 4, 20)
    kernel = get_kernel("poly", center=True, gamma="scale")
    fitted, repeated = kernel.fit(X, weights), np.repeat(X, weights, axis=0)
    np.testing.assert_allclose(fitted.mean, repeated.mean(axis=0))
    assert fitted.gamma == pytest.approx(1 / (2 * (repeated - repeated.mean(axis=0)).var()))
    with pytest.raises(kernreg.KernelError, match="call fit"):
        kernel(X)
