"""What OSQP and cvxopt do about Ctrl-C and limits."""

import signal
import threading

import numpy as np
import osqp
import pytest
from samples import noisy_plane
from sklearn.exceptions import ConvergenceWarning

import kernreg

X, y = noisy_plane(300)


@pytest.fixture
def handler():
    """Sets the handler of Ctrl-C for one test."""
    before = signal.getsignal(signal.SIGINT)
    yield lambda handle: signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGINT, before)


@pytest.fixture(params=["between iterations", "in a last refactorisation"])
def ctrl_c_inside_osqp(request, monkeypatch):
    """OSQP's first burst runs on until one signal has been sent."""
    solve, sent = osqp.OSQP.solve, []

    def press():
        sent.append(True)
        signal.raise_signal(signal.SIGINT)

    def pressed(model, **options):
        monkeypatch.setattr(osqp.OSQP, "solve", solve)
        model.update_settings(max_iter=10**9, check_termination=0)
        threading.Timer(0.05, press).start()
        result = solve(model, **options)
        model.update_settings(max_iter=50, check_termination=25)
        if request.param == "in a last refactorisation":  # The status then knows nothing of it.
            result.info.status_val = osqp.SolverStatus.OSQP_MAX_ITER_REACHED
        return result

    monkeypatch.setattr(osqp.OSQP, "solve", pressed)
    yield
    assert sent


def test_osqp_loses_no_ctrl_c(ctrl_c_inside_osqp, handler):
    handler(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        kernreg.SVC(solver="osqp").fit(X, y)


def test_osqp_calls_the_users_own_handler_once_and_goes_on(ctrl_c_inside_osqp, handler):
    calls = []
    handler(lambda number, frame: calls.append(number))
    assert kernreg.SVC(solver="osqp").fit(X, y).certificate_.converged
    assert calls == [signal.SIGINT]


def test_osqp_ignores_a_ctrl_c_that_the_process_ignores(ctrl_c_inside_osqp, handler):
    handler(signal.SIG_IGN)
    assert kernreg.SVC(solver="osqp").fit(X, y).certificate_.converged


def test_cvxopt_gives_a_model_at_every_limit_and_keeps_its_first_attempt():
    """No attempt reaches this tol, so that the limits fall in both and between them."""
    model = kernreg.SVC(solver="cvxopt", tol=1e-17)
    with pytest.warns(ConvergenceWarning):
        total = model.fit(X[:40], y[:40]).n_iter_[0]
    gaps = []
    for limit in range(1, total):
        with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
            model.set_params(max_iter=limit).fit(X[:40], y[:40])
        assert model.n_iter_[0] == limit
        gaps.append(model.certificate_.kkt_gap)
    solved = np.array(gaps) < 1e-12
    assert solved[solved.argmax() :].all()
    assert solved.sum() > total / 3


@pytest.mark.parametrize("name", ["osqp", "cvxopt"])
def test_progress_reports_the_kkt_gap(name):
    problem, gaps = kernreg.SVC(C=1000).build_problem(X, y), []
    options = kernreg.Options(1e-6, progress=lambda n_iter, gap: gaps.append(gap))
    solution = kernreg.get_solver(name).solve(problem, options)
    assert len(gaps) > 1
    assert np.isfinite(gaps).all()
    assert gaps[0] > options.tol
    assert gaps[-1] == problem.certify(solution.alpha).kkt_gap
