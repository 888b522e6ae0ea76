"""Working sets reach LIBSVM's optimum, with any backend, and the backend does all the solving."""

import signal
from dataclasses import dataclass, field, replace

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from samples import gaussian_gram, noisy_plane, spirals
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import kernreg
from kernreg import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
X, y = noisy_plane(60)


@dataclass
class Spy(kernreg.Solver):
    """A third party's dense backend, which notes what it is handed and what it answers."""

    seen: list = field(default_factory=list)

    def solve(self, problem, options):
        self.seen.append(problem.Q.dense())
        return kernreg.get_solver("cvxopt").solve(problem, options)

    @property
    def sizes(self):
        return [len(Q) for Q in self.seen]


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(("seed", "size"), [(0, 6), (1, 11)])
def test_tiny_sets_give_libsvms_model(cls, seed, size, backend):
    rng = np.random.default_rng(seed)
    X, y = noisy_plane(30, rng.integers(2, 5), seed)
    X[:3] = X[-3:]
    y = y if cls in (SVC, NuSVC) else X[:, 0] + y / 2
    weights, params = rng.uniform(0.5, 2, 30), {"gamma": rng.uniform(0.3, 1), "tol": 1e-5}
    model = cls(solver=backend, working_set=size, **params).fit(X, y, weights)
    assert f"on working sets of {size} variables" in model.route_
    assert model.solver_ == backend
    assert model.build_problem(X, y, weights).certify(model.alpha_).converged
    reference = getattr(svm, cls.__name__)(**params).fit(X, y, weights)
    assert_allclose(values(model, X), values(reference, X), atol=3e-4)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_sets_of_two_are_enough(cls):
    model = cls(solver="cvxopt", working_set=2).fit(X[:16], y[:16])
    reference = getattr(svm, cls.__name__)().fit(X[:16], y[:16])
    assert_allclose(values(model, X), values(reference, X), atol=1e-2)


@pytest.mark.parametrize("policy", ["flip", "clip", "shift"])
@pytest.mark.parametrize("rank", [None, 20])
def test_every_repair_gives_the_model_of_the_whole_problem(policy, rank):
    model = SVC(kernel="sigmoid", gamma=0.5, indefinite=policy, rank=rank, tol=1e-6)
    whole = model.fit(X, y).decision_function(X)
    model.set_params(solver="cvxopt", working_set=16).fit(X, y)
    assert_allclose(model.decision_function(X), whole, atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "K"),
    [("sigmoid", np.tanh(X @ X.T / 2)), (lambda X, Z: -cdist(X, Z), -cdist(X, X))],
)
def test_a_convex_backend_sees_only_convex_parts_of_any_matrix(kernel, K):
    spy, params = Spy(), {"gamma": 0.5} if kernel == "sigmoid" else {}
    model = SVC(kernel=kernel, indefinite="keep", solver=spy, working_set=16, **params).fit(X, y)
    assert oracle.kkt_gap(K, y, model.alpha_, 1) <= 1e-3
    assert all(np.linalg.eigvalsh(Q)[0] >= -1e-12 * np.abs(Q).max() for Q in spy.seen)


def test_a_fault_that_the_mercer_sample_missed_reaches_no_convex_backend():
    X, y = noisy_plane(2600, 2)
    X[:, 0] += 4 * y

    def kernel(A, B):  # Valid, but for the diagonal entry of a row that is far from the others.
        return A @ B.T - 2e4 * np.outer(A[:, 1] == 100, B[:, 1] == 100)

    for row in range(20):  # Find a row that the sample leaves out.
        far = X.copy()
        far[row] = -y[row], 100
        if SVC(kernel=kernel, indefinite="keep").build_problem(far, y).convex is None:
            break
    spy = Spy()
    model = SVC(kernel=kernel, solver=spy, working_set=20).fit(far, y)
    assert row in model.support_
    assert model.certificate_.is_global is None
    assert all(np.linalg.eigvalsh(Q)[0] >= -1e-12 * np.abs(Q).max() for Q in spy.seen)


def test_auto_keeps_small_problems_whole_and_never_forms_a_large_matrix():
    X, y = noisy_plane(1500)
    small, large = Spy(), Spy()
    assert "on the whole problem" in SVC(solver=small).fit(X[:100], y[:100]).route_
    assert small.sizes == [100]
    model = SVC(solver=large, gamma=0.5).fit(X, y)
    assert "on working sets" in model.route_
    assert max(large.sizes) <= 400
    assert oracle.kkt_gap(gaussian_gram(X), y, model.alpha_, 1) <= 1e-3
    assert "working sets" not in SVC().fit(X, y).route_


@pytest.mark.parametrize("working_set", [None, 900, 10**6])
def test_none_or_a_large_size_hands_over_the_whole_problem(working_set):
    class Stop(kernreg.Solver):
        def solve(self, problem, options):
            raise kernreg.InputError(f"{len(problem.p)} variables")

    with pytest.raises(kernreg.InputError, match=r"^900 variables"):
        SVC(solver=Stop(), working_set=working_set).fit(*noisy_plane(900))


def test_the_set_grows_where_progress_is_slow():
    spy = Spy()
    params = {"kernel": "poly", "degree": 4, "gamma": 0.1, "coef0": 1, "C": 1000, "tol": 1e-6}
    model = SVC(solver=spy, working_set=10, **params).fit(*spirals())
    assert spy.sizes[0] == 10 < spy.sizes[-1]
    assert "grown to" in model.route_
    assert model.certificate_.objective == pytest.approx(169491.1196, rel=1e-6)


def test_no_other_solver_finishes_a_poor_backends_answer():
    class Idle(kernreg.Solver):
        def solve(self, problem, options):
            return kernreg.Solution(np.zeros(len(problem.p)), status="optimal")

    with pytest.warns(ConvergenceWarning, match="left its working sets unsolved"):
        model = SVC(solver=Idle(), working_set=10).fit(X, y)
    assert not model.alpha_.any()


def test_an_unreachable_tol_ends_without_growing():
    with pytest.warns(ConvergenceWarning):
        model = SVC(solver="cvxopt", working_set=30, tol=1e-20).fit(X, y)
    assert model.certificate_.kkt_gap < 1e-12
    assert "grown" not in model.route_


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("limit", [{"max_iter": 12}, {"time_limit": 0}])
def test_a_limit_leaves_a_feasible_model(cls, limit, backend):
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        model = cls(solver=backend, working_set=8, tol=1e-8, **limit).fit(X, y)
    problem = model.build_problem(X, y)
    assert ((model.alpha_ >= 0) & (model.alpha_ <= problem.upper)).all()
    assert_allclose(problem.A @ model.alpha_, problem.b, atol=1e-10)
    assert problem.certify(model.alpha_).kkt_gap == pytest.approx(model.certificate_.kkt_gap)
    assert np.max(model.n_iter_) <= limit.get("max_iter", 0)


def test_limits_hold_for_a_backend_that_ignores_them():
    class Deaf(Spy):
        def solve(self, problem, options):
            return replace(super().solve(problem, kernreg.Options(options.tol)), n_iter=0)

    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        SVC(solver=(deaf := Deaf()), working_set=8, max_iter=3).fit(X, y)
    assert len(deaf.seen) == 3


def test_progress_shows_the_whole_problems_gap(capsys):
    with pytest.warns(ConvergenceWarning):
        gap = SVC(solver="osqp", working_set=8, max_iter=200, verbose=True).fit(X, y).certificate_
    assert f"KKT gap {gap.kkt_gap:.2e}" in capsys.readouterr().err


def test_ctrl_c_ends_the_rounds(request):
    # A job in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    class Pressed(Spy):
        def solve(self, problem, options):
            if len(self.seen) == 2:
                signal.raise_signal(signal.SIGINT)
            return super().solve(problem, options)

    with pytest.raises(KeyboardInterrupt):
        SVC(solver=(pressed := Pressed()), working_set=8).fit(X, y)
    assert len(pressed.seen) == 2


def test_a_warm_start_at_the_optimum_needs_no_round():
    model = SVC(solver="cvxopt", working_set=20, warm_start=True).fit(X, y)
    assert model.fit(X, y).n_iter_[0] == 0


def test_a_hard_margin(backend):
    model = SVC(kernel="linear", C=np.inf, solver=backend, working_set=8, tol=1e-7)
    reference = svm.SVC(kernel="linear", C=1e9, tol=1e-7).fit(apart := X + 2 * y[:, None], y)
    assert_allclose(model.fit(apart, y).coef_, reference.coef_, atol=1e-4)
    with pytest.raises(kernreg.SolverError, match="not separable"):
        model.fit(X, y)


@pytest.mark.parametrize("value", [0, 1, -5, 2.5, True, "all"])
def test_a_bad_size_is_refused(value):
    with pytest.raises(kernreg.InputError, match=r"working_set.*a size from 2 up"):
        SVC(working_set=value).fit(X, y)
