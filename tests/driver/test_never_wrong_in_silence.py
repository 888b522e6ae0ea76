"""Every answer is certified or flagged, and the certificate holds up against plain NumPy."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import BACKENDS, gaussian_gram, noisy_plane
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import kernreg
from kernreg import SVC, SVR, Solution

X, y = noisy_plane()
K = gaussian_gram(X)
KERNELS = [
    ({"kernel": "linear"}, lambda X: X @ X.T),
    ({"kernel": "rbf", "gamma": 0.5}, gaussian_gram),
    ({"kernel": "exponential", "gamma": 0.5}, lambda X: np.exp(-0.5 * cdist(X, X))),
    ({"kernel": "poly", "gamma": 0.5, "coef0": 1}, lambda X: (0.5 * X @ X.T + 1) ** 3),
    (
        {"kernel": "poly", "degree": 2.5, "gamma": 0.5, "coef0": 1, "indefinite": "keep"},
        lambda X: np.maximum(0.5 * X @ X.T + 1, 0) ** 2.5,
    ),
    ({"kernel": "sigmoid", "gamma": 0.5, "indefinite": "keep"}, lambda X: np.tanh(0.5 * X @ X.T)),
    ({"kernel": lambda X, Z: -cdist(X, Z)}, lambda X: -cdist(X, X)),
]


@dataclass
class Scripted(kernreg.Solver):
    answer: Any

    def solve(self, problem, options):
        return self.answer(problem)


def optimum(problem):
    return kernreg.get_solver("cvxopt").solve(problem, kernreg.Options(tol=1e-9)).alpha


@pytest.mark.parametrize("seed", range(42))
def test_random_problems(seed, backend):
    rng = np.random.default_rng(seed)
    params, gram = KERNELS[seed % len(KERNELS)]
    X, y = noisy_plane(40, rng.integers(1, 6), seed)
    X[:8] = X[rng.integers(8, 40, 8)]  # Duplicates, some with the other label.
    weights, C = 10 ** rng.uniform(-1, 1, 40), 10.0 ** np.linspace(-6, 6, 6)[seed // 7]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(C=C, solver=backend, tol=1e-4, **params).fit(X, y, weights)
    alpha, upper, certificate = model.alpha_, C * weights, model.certificate_
    assert ((alpha >= 0) & (alpha <= upper)).all()
    assert abs(alpha @ y) <= 1e-9 * alpha.sum()
    gap = oracle.kkt_gap(gram(X), y, alpha, upper)
    rounding = 1e-14 * np.abs(gram(X)).max() * alpha.sum() + 1e-14
    assert certificate.kkt_gap == pytest.approx(gap, abs=rounding)
    assert certificate.objective == pytest.approx(oracle.dual_objective(gram(X), y, alpha), 1e-7)
    flagged = any(issubclass(each.category, ConvergenceWarning) for each in caught)
    assert certificate.converged == (certificate.kkt_gap <= 1e-4) != flagged
    assert certificate.converged or backend != "smo"


def test_the_duality_gap_is_primal_minus_dual():
    model = SVC(kernel="precomputed", C=3, tol=0.1).fit(K, y)
    beta = y * model.alpha_
    primal = beta @ K @ beta / 2 + 3 * np.maximum(1 - y * model.decision_function(K), 0).sum()
    certificate = model.certificate_
    assert certificate.duality_gap == pytest.approx(primal - certificate.objective, rel=1e-9)
    assert certificate.is_global is True


def test_a_solver_that_claims_success_at_a_poor_point_is_flagged():
    liar = Scripted(lambda problem: Solution(optimum(problem) / 2, status="optimal"))
    with pytest.warns(ConvergenceWarning, match="KKT gap"):
        model = SVC(solver=liar).fit(X, y)
    assert not model.certificate_.converged
    assert model.solver_ == "Scripted"


def test_a_solver_cannot_change_what_it_is_judged_by():
    def tamper(problem):
        problem.p[:] = 0
        return Solution(np.zeros(60))

    with pytest.warns(ConvergenceWarning):
        assert SVC(solver=Scripted(tamper)).fit(X, y).certificate_.kkt_gap == 2


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda problem: Solution(np.full(60, np.nan)), "non-finite"),
        (lambda problem: Solution(np.full(60, np.inf), stopped_early=True), "non-finite"),
        (lambda problem: Solution(3 * optimum(problem)), "outside its bounds"),
        (lambda problem: Solution(problem.upper * (problem.A[0] > 0)), "off an equality"),
        (lambda problem: Solution(np.zeros(3)), "3 values for 60"),
        (lambda problem: np.zeros(60), "must return kernreg.Solution"),
        (lambda problem: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_unusable_answers_are_errors(answer, message):
    with pytest.raises(kernreg.SolverError, match=message):
        SVC(solver=Scripted(answer)).fit(X, y)


def test_an_early_answer_is_projected():
    early = Scripted(lambda problem: Solution(np.linspace(-9, 9, 60), stopped_early=True))
    with pytest.warns(ConvergenceWarning):
        alpha = SVC(solver=early).fit(X, y).alpha_
    assert (alpha.min(), alpha.max()) == (0, 1)
    assert alpha @ y == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("blur", [1e-12, 1e-9, 1e-6])
def test_an_answer_just_off_its_bounds_is_snapped(blur):
    def blurred(problem):
        noise = np.random.default_rng(0).uniform(-1, 1, 60)
        return Solution(optimum(problem) + blur * problem.upper * noise)

    model = SVC(kernel="precomputed", solver=Scripted(blurred)).fit(K, y)
    assert_array_equal(model.support_, svm.SVC(kernel="precomputed").fit(K, y).support_)


def test_a_kernel_that_claims_to_be_valid_is_checked():
    @dataclass
    class Boastful(kernreg.Kernel):
        valid = True

        def gram(self, X, Z):
            return np.cos(cdist(X, Z))

    with pytest.raises(kernreg.MercerError, match="declares itself valid, but it is not"):
        SVC(kernel=Boastful(), indefinite="raise").fit(X, y)


def test_convexity_that_rests_on_a_sample_is_not_claimed():
    model = SVC(kernel=gaussian_gram).fit(*noisy_plane(2600))
    assert model.certificate_.is_global is None
    assert not model.mercer_.exhaustive


def test_a_gap_below_the_rounding_error_is_not_certified():
    with pytest.warns(ConvergenceWarning):
        model = SVC(kernel="linear", C=1e6, solver="smo").fit(X * 1e5, y)
    assert model.certificate_.kkt_gap > 1e-3


def test_backends_share_one_support_set():
    models = [SVC(kernel="precomputed", solver=name).fit(K, y) for name in BACKENDS]
    for model in models:
        assert model.certificate_.objective == pytest.approx(20.6084, abs=5e-5)
        assert_array_equal(model.support_, svm.SVC(kernel="precomputed").fit(K, y).support_)


def test_a_tiny_bound_is_kept(backend):
    model = SVC(kernel="linear", C=1e-6, solver=backend, tol=1e-10).fit(X, y)
    reference = svm.SVC(kernel="linear", C=1e-6, tol=1e-10).fit(X, y)
    assert model.alpha_.max() == 1e-6
    assert_allclose(model.coef_, reference.coef_, rtol=1e-3, atol=1e-9)


def test_a_slightly_indefinite_matrix_reaches_no_backend():
    solver = Scripted(lambda problem: pytest.fail("The backend ran."))
    with pytest.raises(kernreg.MercerError):
        SVC(kernel="precomputed", solver=solver, indefinite="raise").fit(
            X @ X.T - 0.01 * np.eye(60), y
        )


@pytest.mark.parametrize("cls", [SVC, SVR])
@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_linear_fits_ignore_an_offset(cls, offset, backend):
    near, far = (cls(kernel="linear", solver=backend, tol=1e-7).fit(X + d, y) for d in (0, offset))
    assert_allclose(far.predict(X + offset), near.predict(X), atol=1e-5)


def test_a_precomputed_offset_is_survived(backend):
    G = (X + 1e4) @ (X + 1e4).T
    model = SVC(kernel="precomputed", solver=backend).fit(G, y)
    assert_array_equal(model.predict(G), svm.SVC(kernel="linear").fit(X, y).predict(X))


@pytest.mark.parametrize("n", [60, 1500])
def test_single_precision_input_far_from_the_origin(n):
    X, y = noisy_plane(n)
    far = (X + 1e4).astype(np.float32)
    model = SVC(gamma=0.5, tol=1e-6).fit(far, y)
    near = far.astype(float) - 1e4
    reference = svm.SVC(gamma=0.5, tol=1e-6).fit(near, y)
    assert_allclose(model.decision_function(far), reference.decision_function(near), atol=1e-4)


def test_huge_features_end_with_a_certificate():
    model = SVC(kernel="linear").fit(X * 1e4, y)
    assert oracle.kkt_gap(1e8 * X @ X.T, y, model.alpha_, 1) <= 1e-3


@pytest.mark.parametrize("data", [([[0], [1], [2]], [0, 1, 0]), (X, y), ([[1], [1]], [0, 1])])
def test_a_hard_margin_needs_separable_classes(data, backend):
    with pytest.raises(kernreg.SolverError, match=r"not separable.*finite C"):
        SVC(kernel="linear", C=np.inf, solver=backend).fit(*data)


def test_a_large_hard_margin_problem_is_found_inseparable():
    with pytest.raises(kernreg.SolverError, match="not separable"):
        SVC(kernel="linear", C=np.inf).fit(*noisy_plane(5000, 8))


def test_a_hard_margin(backend):
    model = SVC(kernel="linear", C=np.inf, solver=backend).fit([[0], [1], [5], [9]], [0, 0, 1, 1])
    assert_allclose(model.decision_function([[1], [3], [5]]), [-1, 0, 1], atol=1e-9)
    assert model.certificate_.duality_gap == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("n", [60, 600])
def test_overflow_is_an_error(n, backend):
    with pytest.raises(kernreg.KernregError, match="overflow"):
        SVC(kernel="poly", degree=12, gamma=1e30, solver=backend).fit(*noisy_plane(n))
