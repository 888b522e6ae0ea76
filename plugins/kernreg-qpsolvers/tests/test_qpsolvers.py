import signal
import subprocess
import sys

import numpy as np
import pytest
import qpsolvers
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import kernreg

RAW, y = (part[::4] for part in load_wine(return_X_y=True))
X = scale(RAW)


@pytest.fixture(params=["piqp", "daqp", "highs", "proxqp", "scs"])
def solver(request):
    return request.param


def test_keeps_the_contract(solver):
    kernreg.testing.check_solver(solver)


def test_registers_what_qpsolvers_finds_but_for_names_with_their_own_adapters():
    ours = {
        name for name in kernreg.list_solvers() if hasattr(kernreg.get_solver(name), "settings")
    }
    assert ours == set(qpsolvers.available_solvers) - {"clarabel", "cvxopt", "osqp"}


def test_listing_imports_no_solver():
    code = "import kernreg, sys; print('piqp' in kernreg.list_solvers(), 'piqp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"


@pytest.mark.parametrize("working_set", [None, 9])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_matches_libsvm(solver, name, working_set):
    ours = getattr(kernreg, name)(solver=solver, tol=1e-5, working_set=working_set).fit(X, y)
    theirs = getattr(svm, name)(tol=1e-8).fit(X, y)
    method = "predict" if name.endswith("SVR") else "decision_function"
    assert ours.solver_ == solver
    assert ("working sets of 9" in ours.route_) == bool(working_set)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


@pytest.mark.parametrize("C", [1e-6, 1, 1e6, np.inf])
def test_certifies_a_singular_matrix_from_unscaled_data(solver, C):
    assert kernreg.SVC(kernel="linear", C=C, solver=solver).fit(RAW, y).certificate_.converged


@pytest.mark.filterwarnings("ignore:SCS returned")
def test_hard_margin_on_overlapping_classes_is_refused(solver):
    with pytest.raises(kernreg.SolverError, match="not separable"):
        kernreg.SVC(kernel="linear", C=np.inf, solver=solver).fit(X[:, 2:3], y == 0)


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 0}])
def test_stops_at_a_limit(solver, limit):
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        model = kernreg.SVC(solver=solver, working_set=4, **limit).fit(X, y == 0)
    assert model.n_iter_[0] == limit.get("max_iter", 0)


def test_settings_reach_the_solver_and_no_answer_is_an_error():
    starved = kernreg.get_solver("daqp", settings={"iter_limit": 1})
    with pytest.raises(kernreg.SolverError, match="'daqp' found no solution"):
        kernreg.SVC(solver=starved).fit(X, y)


def test_a_ctrl_c_that_scs_caught_is_passed_on(monkeypatch):
    def interrupted(problem, *arguments, **settings):
        return qpsolvers.Solution(problem, extras={"status_val": -5})

    monkeypatch.setattr(qpsolvers, "solve_problem", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            kernreg.SVC(solver="scs").fit(X, y == 0)
    finally:
        signal.signal(signal.SIGINT, handler)
