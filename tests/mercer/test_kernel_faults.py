"""Bad and awkward kernels that other tools take in silence, or refuse for no reason."""

import numpy as np
import pytest
from samples import BACKENDS, gaussian_gram, noisy_plane
from scipy.spatial.distance import cdist

from kernreg import SVC, IndefiniteKernelWarning, KernelError, MercerError

pytestmark = [
    pytest.mark.parametrize("solver", BACKENDS),
    pytest.mark.filterwarnings("error::kernreg.IndefiniteKernelWarning"),
]

X, y = noisy_plane()
G, K = X @ X.T, gaussian_gram(X)


def test_a_fractional_degree_fits_with_one_warning(solver):
    with pytest.warns(IndefiniteKernelWarning, match="indefinite on this data") as caught:
        model = SVC(kernel="poly", degree=2.5, coef0=1, solver=solver).fit(X, y)
    assert len(caught) == 1
    assert model.mercer_.repair == "flip"
    assert model.score(X, y) > 0.85


def test_a_whole_float_degree_is_the_whole_degree(solver):
    first, second = (SVC(kernel="poly", degree=d, solver=solver).fit(X, y) for d in (3.0, 3))
    np.testing.assert_array_equal(first.decision_function(X), second.decision_function(X))


def test_a_tiny_violation_is_found(solver):
    x = np.linspace(0.1, 3, 8)
    model = SVC(kernel="precomputed", indefinite="raise", solver=solver)
    with pytest.raises(MercerError, match="indefinite") as caught:
        model.fit((1 + np.outer(x, x)) ** 2.5, x > 1)
    report = caught.value.report
    assert 0 < -report.min_eigenvalue < 1e-6 * report.max_eigenvalue


@pytest.mark.parametrize(
    ("matrix", "C"), [(G, 1), ((X * 1e5) @ (X * 1e5).T, 1e-10), (G.astype(np.float32), 1)]
)
def test_rounding_raises_no_alarm(solver, matrix, C):
    model = SVC(kernel="precomputed", C=C, indefinite="raise", solver=solver).fit(matrix, y)
    assert (model.mercer_.verdict, model.mercer_.repair) == ("psd", None)


def test_a_faint_violation_is_found_in_single_precision(solver):
    matrix = np.exp(-3e-6 * cdist(X, X, "cityblock") ** 2).astype(np.float32)
    lowest, *_, highest = np.linalg.eigvalsh(matrix.astype(float))
    assert 0 < -lowest < len(X) * np.finfo(np.float32).eps * highest  # The loose tolerance.
    model = SVC(kernel="precomputed", indefinite="clip", solver=solver).fit(matrix, y)
    assert model.mercer_.verdict == "indefinite"


def test_distances_are_recognised(solver):
    with pytest.raises(MercerError, match=r'looks like a matrix of distances.*"metric"'):
        SVC(kernel="precomputed", solver=solver).fit(cdist(X, X), y)


def test_a_conditionally_psd_kernel_needs_no_repair(solver):
    model = SVC(kernel="precomputed", solver=solver, tol=1e-6).fit(-cdist(X, X), y)
    assert (model.mercer_.verdict, model.mercer_.repair) == ("conditionally_psd", None)
    assert model.certificate_.objective == pytest.approx(13.6873, abs=5e-5)
    assert model.certificate_.is_global


def test_a_negated_kernel_is_named_and_repaired(solver):
    with pytest.warns(IndefiniteKernelWarning, match="Is its sign wrong"):
        model = SVC(kernel="precomputed", solver=solver, tol=1e-6).fit(-K, y)
    assert model.certificate_.objective == pytest.approx(20.6084, abs=5e-5)
    assert model.score(-K, y) > 0.85


def test_asymmetry_names_the_worst_pair(solver):
    matrix = K + 0.01 * np.triu(np.ones((60, 60)), 1)
    matrix[7, 31] += 0.01
    with pytest.raises(MercerError, match=r"asymmetric.*\(7, 31\)"):
        SVC(kernel="precomputed", solver=solver).fit(matrix, y)


def test_complex_values_are_checked_before_the_real_part_is_taken(solver):
    def symmetric(A, B):
        return gaussian_gram(A, B) + 1j * A @ B.T

    def lopsided(A, B):
        return gaussian_gram(A, B) + 1j * A[:, :1]

    model = SVC(kernel=symmetric, solver=solver, tol=1e-6).fit(X, y)
    assert model.mercer_.structure == "complex_symmetric"
    assert model.certificate_.objective == pytest.approx(20.6084, abs=5e-5)
    with pytest.raises(MercerError, match="asymmetric"):
        SVC(kernel=lopsided, solver=solver).fit(X, y)


def test_nan_for_a_new_row_names_the_kernel_and_the_row(solver):
    def fragile(A, B):
        return np.where(np.add.outer(A[:, 0], B[:, 0]) > 50, np.nan, A @ B.T)

    model = SVC(kernel=fragile, solver=solver).fit(X, y)
    with pytest.raises(KernelError, match=r"fragile.*row 2"):
        model.predict([[0, 0, 0], [1, 1, 1], [99, 0, 0]])


@pytest.mark.parametrize("function", [lambda x, z: np.exp(-np.sum((x - z) ** 2)), np.dot])
def test_a_function_of_two_vectors_is_pointed_to_the_adapter(solver, function):
    with pytest.raises(KernelError, match=r"len\(X\) x len\(Z\).*Pairwise"):
        SVC(kernel=function, solver=solver).fit(X, y)


def test_a_misspelt_parameter_gets_the_near_match(solver):
    with pytest.raises(KernelError, match="Did you mean 'gamma'"):
        SVC(kernel_params={"gama": 1}, solver=solver).fit(X, y)
