"""The Mercer check without data."""

from dataclasses import dataclass

import numpy as np
import pytest
from samples import gaussian_gram
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import chi2_kernel

import kernreg
from kernreg import check_mercer, get_kernel

BUILT_INS = [n for n in kernreg.list_kernels() if get_kernel(n).__module__.startswith("kernreg.")]


def cosine_of_distance(X, Z):
    return np.cos(cdist(X, Z))


def assert_refuted(report, values):
    points, vector = report.witness.points, report.witness.vector
    assert (report.verdict, report.exhaustive) == ("indefinite", False)
    assert len(points) <= 10
    matrix = values(points, points).real
    assert vector @ matrix @ vector < -1e-12 * np.abs(matrix).max()
    assert check_mercer(matrix).verdict == "indefinite"


@pytest.mark.parametrize("degree", [0.5, 1.5, 2.5, 3.5, 4.1, 4.5])
def test_fractional_degrees_are_refuted(degree):
    report = check_mercer(get_kernel("poly", degree=degree))
    assert_refuted(report, lambda X, Z: (X @ Z.T + 1 + 0j) ** degree)


def test_sigmoid_is_refuted():
    assert_refuted(check_mercer("sigmoid"), lambda X, Z: np.tanh(X @ Z.T))


def test_a_kernel_that_is_valid_on_a_line_only_is_refuted_repeatably():
    first, again, other = (check_mercer(cosine_of_distance, random_state=s) for s in (1, 1, 2))
    assert_refuted(first, cosine_of_distance)
    assert first.witness.points.shape[1] == 2
    assert first.min_eigenvalue == again.min_eigenvalue != other.min_eigenvalue


@pytest.mark.parametrize("name", BUILT_INS)
def test_built_ins_get_the_verdict_that_they_declare(name):
    kernel = get_kernel(name)
    allowed = {True: {"psd"}, False: {"indefinite"}, None: {"psd", "conditionally_psd"}}
    assert {check_mercer(kernel, random_state=s).verdict for s in (0, 1)} <= allowed[kernel.valid]


def expanded_distances(X, Z):
    """The usual shortcut, which cancels digits."""
    return np.maximum((X * X).sum(axis=1)[:, None] + (Z * Z).sum(axis=1) - 2 * X @ Z.T, 0)


def single_precision_inside(X, Z):
    return np.exp(-expanded_distances(np.float32(X), np.float32(Z))).astype(float)


def overflowing_ratio(X, Z):
    return np.exp(X @ Z.T) / np.sqrt(np.outer(*(np.exp((A * A).sum(axis=1)) for A in (X, Z))))


@pytest.mark.parametrize(
    "kernel",
    [
        single_precision_inside,
        overflowing_ratio,
        lambda X, Z: np.exp(-np.sqrt(expanded_distances(X, Z))),
        lambda X, Z: np.exp(200 * X @ Z.T),
        lambda X, Z: np.exp(X @ Z.T) - 1,
        lambda X, Z: chi2_kernel(X, Z),  # Refuses negative numbers.
        RBF(np.arange(1.0, 8.0)),  # Takes seven columns only.
    ],
)
def test_rounding_overflow_and_refusals_are_no_violations(kernel):
    report = check_mercer(kernel)
    assert (report.verdict, report.exhaustive, report.witness) == ("psd", False, None)
    assert report.min_eigenvalue >= -report.tolerance


@pytest.mark.parametrize(
    ("kernel", "verdict", "structure", "note"),
    [
        (lambda X, Z: -cdist(X, Z), "conditionally_psd", "real", "no proof"),
        (lambda X, Z: np.exp(1j * (X[:, :1] - Z[:, 0])), "psd", "hermitian", "no proof"),
        (lambda X, Z: gaussian_gram(X + 0.01, Z), "asymmetric", None, "but k(z, x) is"),
        (lambda X, Z: (X @ Z.T + 1) ** 2.5, "non_finite", None, "is nan for x"),
        (lambda X, Z: 1 / cdist(X, Z), "non_finite", None, "is inf for x"),
    ],
)
def test_other_verdicts(kernel, verdict, structure, note):
    report = check_mercer(kernel)
    assert (report.verdict, report.structure, report.exhaustive) == (verdict, structure, False)
    assert note in report.detail


@dataclass
class CountsOfA(kernreg.Kernel):
    combine: np.ufunc = np.minimum
    claim: bool | None = None

    def gram(self, X, Z):
        return self.combine.outer([x.count("a") for x in X], [z.count("a") for z in Z])

    @property
    def valid(self):
        return self.claim

    @property
    def domain(self):
        return kernreg.Domain("words", lambda rng, n: ["a" * k for k in rng.integers(1, 20, n)])


def test_a_domain_is_searched_with_its_own_sampler():
    assert check_mercer(CountsOfA()).verdict == "psd"
    liar = CountsOfA(np.maximum, claim=True)
    report = check_mercer(liar)
    assert_refuted(report, liar.gram)
    assert "declares itself valid" in report.detail


def test_a_search_does_not_clear_a_kernel_that_is_declared_invalid():
    report = check_mercer(CountsOfA(claim=False))
    assert (report.verdict, report.witness) == ("indefinite", None)


def test_a_kernel_of_objects_without_a_domain_is_asked_for_data():
    with pytest.raises(kernreg.KernelError, match=r"check_mercer\(kernel, X\)"):
        check_mercer(lambda X, Z: CountsOfA().gram(X, Z))
