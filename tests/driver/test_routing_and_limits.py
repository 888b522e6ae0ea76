import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from samples import gaussian_gram, noisy_plane, spirals, standardised
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import kernreg
from kernreg import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from kernreg._solvers.smo import SMO

X, y = noisy_plane(200)
QUARTIC = {"kernel": "poly", "degree": 4, "gamma": 0.1, "coef0": 1, "C": 1000, "tol": 1e-6}


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


@pytest.fixture
def crawling(monkeypatch):
    """Without its Newton steps, SMO needs millions of pair steps on the spirals."""
    monkeypatch.setattr("kernreg._solvers.smo.NEWTON_SIZE", 0)
    monkeypatch.setattr("kernreg._solvers.smo.BATCH_NEWTON_SIZE", 0)


def test_auto_starts_with_smo_and_does_not_load_cvxopt():
    code = (
        "import sys, kernreg; model = kernreg.SVC().fit([[0], [1]], [0, 1]); "
        "print(model.solver_, 'cvxopt' in sys.modules)"
    )
    assert run_python(code).stdout.split() == ["smo", "False"]


def test_auto_hands_over_where_smo_crawls(crawling):
    model = SVC(**QUARTIC).fit(*spirals())
    assert model.solver_ == "cvxopt"
    assert "crawled" in model.route_
    assert model.certificate_.objective == pytest.approx(169491.1196, rel=1e-6)


def test_a_named_smo_goes_on_while_it_improves(crawling):
    model = SVC(solver="smo", **QUARTIC).fit(*spirals())
    assert model.solver_ == "smo"
    assert model.n_iter_[0] > 10**6
    assert model.certificate_.objective == pytest.approx(169491.1196, rel=1e-6)


def test_an_unreachable_tol_stalls_instead_of_running_on():
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = SVC(solver="smo", tol=1e-20).fit(X, y)
    assert model.certificate_.kkt_gap < 1e-12


@pytest.mark.parametrize("name", ["osqp", "cvxopt"])
def test_a_dense_backend_is_refused_before_memory_is_taken(name):
    def untouchable(X, Z):
        pytest.fail("The kernel was called.")

    with pytest.raises(kernreg.SolverError, match=r"1,000,000 x 1,000,000.* GB.*'smo'"):
        SVC(kernel=untouchable, solver=name, working_set=None).fit(*noisy_plane(10**6, 1))


def test_a_missing_backend_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "osqp", None)
    with pytest.raises(kernreg.PluginError, match="needs the module 'osqp'"):
        SVC(solver="osqp").fit(X, y)


@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 0}])
def test_stopping_early_leaves_a_feasible_model(cls, limit, backend):
    X, y = noisy_plane(1200 if backend == "smo" else 400)
    params = {"C": 1e3} if cls in (SVC, SVR, NuSVR) else {"gamma": 5}
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        model = cls(solver=backend, tol=1e-9, **params, **limit).fit(X, y)
    problem = model.build_problem(X, y)
    assert ((model.alpha_ >= 0) & (model.alpha_ <= problem.upper)).all()
    assert_allclose(problem.A @ model.alpha_, problem.b, atol=1e-9 * model.alpha_.sum())
    assert problem.certify(model.alpha_).kkt_gap == pytest.approx(model.certificate_.kkt_gap)
    assert (model.certificate_.converged, model.fit_status_) == (False, 1)
    assert np.isfinite(model.predict(X)).all()
    assert np.max(model.n_iter_) <= limit.get("max_iter", np.inf)


@pytest.mark.parametrize("cls", [SVC, SVR, NuSVC, OneClassSVM])
def test_a_warm_start_resumes(cls):
    model = cls(warm_start=True, tol=1e-2).fit(X, y)
    assert np.sum(model.fit(X, y).n_iter_) == 0
    cold = cls(tol=1e-6).fit(X, y)
    assert 0 < np.sum(model.set_params(tol=1e-6).fit(X, y).n_iter_) < np.sum(cold.n_iter_)
    assert model.certificate_.objective == pytest.approx(cold.certificate_.objective)


def test_a_warm_start_survives_other_bounds_and_data(backend):
    model = SVC(warm_start=True, solver=backend, tol=1e-6)
    for C, rows in [(1, slice(100)), (30, slice(100)), (0.1, slice(100, 200)), (1, slice(None))]:
        model.set_params(C=C).fit(X[rows], y[rows])
        reference = svm.SVC(C=C, tol=1e-6).fit(X[rows], y[rows])
        assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(("name", "n"), [("smo", 60_000), ("osqp", 500)])
def test_ctrl_c_ends_a_fit(name, n):
    code = f"""
import numpy as np, kernreg, signal
from dataclasses import replace
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
inner = kernreg.get_solver("{name}", **({{"patience": 10**9}} if "{name}" == "osqp" else {{}}))
class Announcing(kernreg.Solver):
    capabilities = inner.capabilities
    def solve(self, problem, options):
        return inner.solve(problem, replace(options, progress=lambda *_: print(flush=True)))
rng = np.random.default_rng(0)
X, y = rng.normal(size=({n}, 2)), rng.random({n}) < 0.5
try:
    kernreg.SVC(C=1e9, tol=1e-12, solver=Announcing()).fit(X, y)
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0].split()[-1:] == ["interrupted"]
        finally:
            child.kill()


def test_verbose_shows_the_gap_on_standard_error(capsys):
    SVC(verbose=True).fit(*standardised("iris"))
    out, err = capsys.readouterr()
    assert out == ""
    assert "KKT gap" in err


@pytest.mark.parametrize("cache_size", [0.001, 2, 200])
@pytest.mark.parametrize("kernel", ["rbf", lambda X, Z: gaussian_gram(X, Z, 1 / 200)])
def test_any_cache_size_gives_a_certified_answer(kernel, cache_size):
    X, y = noisy_plane(2600 if callable(kernel) else 1200, 5 if callable(kernel) else 200)
    params = {} if callable(kernel) else {"gamma": 1 / 200}
    model = SVC(kernel=kernel, cache_size=cache_size, **params).fit(X, y)
    assert oracle.kkt_gap(gaussian_gram(X, gamma=1 / 200), y, model.alpha_, 1) <= 1e-3


@pytest.mark.parametrize("shrinking", [False, True])
def test_small_blocks_reach_the_same_optimum(shrinking):
    solver = kernreg.get_solver("smo", block_size=8, shrinking=shrinking)
    for cls in (SVC, NuSVR):
        ours, theirs = cls(solver=solver, tol=1e-6), getattr(svm, cls.__name__)(tol=1e-6)
        assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), atol=1e-4)


def test_smo_never_forms_the_matrix():
    X, y = noisy_plane(12_000)
    SVC().fit(X[:1500], y[:1500])  # Loads the compiled code.
    tracemalloc.start()
    SVC(cache_size=10).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # The matrix is 1,150 MB.


def test_regression_does_not_double_the_kernel_work():
    entries = []

    def counting(X, Z):
        entries.append(len(X) * len(Z))
        return gaussian_gram(X, Z)

    SVR(kernel=counting).fit(X, X[:, 0])
    assert sum(entries) < 1.01 * len(X) ** 2 + 8 * len(X)  # Eight rows try the finished model.


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, OneClassSVM])
def test_duplicate_rows_are_solved_as_one_and_shared_out(cls, form):
    X, y = noisy_plane(2200, 2)
    X, weights = form(X.round() / 2), np.random.default_rng(0).uniform(0.5, 2, 2200)
    model = cls(gamma=1, tol=1e-6).fit(X, y, weights)
    certificate = model.build_problem(X, y, weights).certify(model.alpha_)
    assert certificate.converged
    assert certificate.objective == pytest.approx(model.certificate_.objective, rel=1e-9)
    reference = getattr(svm, cls.__name__)(gamma=1, tol=1e-6).fit(X, y, weights)
    method = "predict" if cls is SVR else "decision_function"
    assert_allclose(getattr(model, method)(X[:99]), getattr(reference, method)(X[:99]), atol=1e-3)


def test_a_time_limit_ends_a_fit_that_is_under_way():
    X, y = noisy_plane(20_000)  # At this C, it would take minutes.
    with pytest.warns(ConvergenceWarning, match="Raise time_limit"):
        model = SVC(C=1e6, gamma=5, time_limit=0.3).fit(X, y)
    assert model.n_iter_.sum() > 0
    assert np.isfinite(model.decision_function(X[:9])).all()


def test_rounds_that_stop_to_leave_time_for_the_check_go_on_if_there_is_more(monkeypatch):
    runs, run = [], SMO._run
    monkeypatch.setattr(SMO, "_run", lambda *given: runs.append(1) or run(*given))
    monkeypatch.setattr("kernreg._solvers.smo.OVERRUN", -1e9)  # Every check seems to end too late.
    X, y = noisy_plane(3000)
    model = SVC(time_limit=1e4).fit(X, y)
    assert model.certificate_.converged
    assert len(runs) > 5
    expected = svm.SVC().fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-2)
