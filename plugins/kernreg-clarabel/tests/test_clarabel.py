import signal
import threading

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import kernreg

X, y = load_wine(return_X_y=True)
X = scale(X)


def test_keeps_the_contract(kernreg_solver_check):
    kernreg_solver_check("clarabel")


@pytest.mark.parametrize("working_set", [None, 9])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_matches_libsvm(name, working_set):
    rows = (X[::4], y[::4]) if working_set else (X, y)
    ours = getattr(kernreg, name)(solver="clarabel", tol=1e-6, working_set=working_set).fit(*rows)
    theirs = getattr(svm, name)(tol=1e-8).fit(*rows)
    assert ("working sets of 9" in ours.route_) == bool(working_set)
    method = "predict" if name.endswith("SVR") else "decision_function"
    assert ours.solver_ == "clarabel"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


@pytest.mark.parametrize("C", [1e-6, 1, 1e6, np.inf])
def test_certifies_unscaled_data(C):
    raw, _ = load_wine(return_X_y=True)
    model = kernreg.SVC(kernel="linear", C=C, solver="clarabel").fit(raw, y)
    assert model.certificate_.converged


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 0}])
def test_stops_at_a_limit(limit):
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        model = kernreg.SVC(solver="clarabel", **limit).fit(X, y == 0)
    assert model.n_iter_[0] <= 2


def test_hard_margin_on_overlapping_classes_is_refused():
    with pytest.raises(kernreg.SolverError, match="not separable"):
        kernreg.SVC(kernel="linear", C=np.inf, solver="clarabel").fit(X[:, :1], y == 0)


def test_ctrl_c_ends_the_solve_at_the_next_iteration(capfd, request):
    """The signal arrives while Clarabel's own code runs."""
    # A job in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    rng = np.random.default_rng(0)
    problem = kernreg.SVC().build_problem(rng.normal(size=(400, 5)), rng.random(400) < 0.5)
    reports, solving = [], threading.Event()

    def report(n_iter, gap):
        reports.append(n_iter)
        solving.set()

    def press():
        solving.wait()
        at_signal.append(len(reports))
        signal.raise_signal(signal.SIGINT)

    at_signal = []
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        kernreg.get_solver("clarabel").solve(problem, kernreg.Options(progress=report))
    assert reports[0] == 0
    assert len(reports) <= at_signal[0] + 1
    assert capfd.readouterr().err == ""
