"""The Mercer check on a matrix, or on a kernel and data."""

import numpy as np
import pytest
from samples import gaussian_gram, noisy_plane
from scipy.spatial.distance import cdist

from kernreg import InputError, check_mercer, get_kernel

X = noisy_plane()[0]
K = gaussian_gram(X)
WAVES = X + 1j * X[::-1]


@pytest.mark.parametrize(
    ("matrix", "verdict", "structure"),
    [
        (K, "psd", "real"),
        (K.astype(complex), "psd", "real"),
        (np.zeros((3, 3), int), "psd", "real"),
        (WAVES @ WAVES.conj().T, "psd", "hermitian"),
        (K + 1j * K, "psd", "complex_symmetric"),
        (-cdist(X, X), "conditionally_psd", "real"),
        (K - 5, "conditionally_psd", "real"),
        (X @ X.T - 0.01 * np.eye(60), "indefinite", "real"),
        (WAVES @ WAVES.T, "indefinite", "complex_symmetric"),
        (np.triu(K), "asymmetric", None),
        (K + 1j * np.triu(K), "asymmetric", None),
        (np.where(K < 0.01, np.nan, K), "non_finite", None),
        (np.where(K < 0.01, np.inf, K), "non_finite", None),
    ],
)
def test_verdicts_and_structures(matrix, verdict, structure):
    report = check_mercer(matrix)
    assert (report.verdict, report.structure, report.exhaustive) == (verdict, structure, True)
    assert verdict in str(report)
    if verdict == "indefinite":
        rows, vector = report.witness.points, report.witness.vector
        assert vector @ matrix.real[np.ix_(rows, rows)] @ vector < -report.tolerance
    else:
        assert report.witness is None


def test_figures_of_a_known_spectrum():
    report = check_mercer(np.diag([5.0, -1, 2, -2]))
    assert (report.min_eigenvalue, report.max_eigenvalue) == (-2, 5)
    assert (report.negative_mass, report.zero_share) == (0.3, 0.75)


def test_the_tolerance_follows_the_dtype():
    matrix = X @ X.T - 1e-8 * np.eye(60)
    assert check_mercer(matrix).verdict == "indefinite"
    assert check_mercer(matrix.astype(np.float32)).verdict == "psd"


def test_a_sample_is_seeded_and_its_witness_holds():
    kernel = get_kernel("sigmoid")
    first, again, other = (check_mercer(kernel, X, max_rows=20, random_state=s) for s in (1, 1, 2))
    assert (first.exhaustive, first.n_examined) == (False, 20)
    assert first.min_eigenvalue == again.min_eigenvalue != other.min_eigenvalue
    points, vector = first.witness.points, first.witness.vector
    assert vector @ np.tanh(points @ points.T) @ vector < 0


def test_only_the_whole_matrix_clears_a_kernel_that_is_declared_invalid():
    kernel, wide = get_kernel("poly", degree=2.5), np.eye(30)
    assert check_mercer(kernel, wide).verdict == "psd"
    assert check_mercer(kernel, wide, max_rows=10).verdict == "indefinite"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((X,), "must be square"), (("rbf", X[:0]), "no samples"), (("precomputed",), "the matrix")],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        check_mercer(*arguments)
