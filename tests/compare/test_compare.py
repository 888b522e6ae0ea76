import copy
import sys
import types
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from samples import BACKENDS, gaussian_gram, noisy_plane, standardised
from sklearn import svm
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg.testing import assert_solvers_agree, registered

X, y = noisy_plane()


class Crashing(kernreg.Solver):
    def solve(self, problem, options):
        raise ZeroDivisionError("pivot of zero")


class Idle(kernreg.Solver):
    def solve(self, problem, options):
        return kernreg.Solution(np.zeros(len(problem.p)))


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_correct_backends_agree_at_the_default_tol(name, kernel):
    X, y = standardised("iris")
    model = getattr(kernreg, name)(kernel=kernel)
    comparison = kernreg.compare(model, X, None if name == "OneClassSVM" else y, BACKENDS)
    assert comparison.agree, comparison
    assert [row.solver for row in comparison.rows] == BACKENDS
    assert comparison.mercer.verdict == "psd"


def test_rows_hold_what_libsvm_finds():
    weights = np.linspace(0.5, 2, len(y))
    reference = svm.SVC(gamma=0.5, tol=1e-9).fit(X, y, weights)
    beta = reference.dual_coef_[0]
    objective = np.abs(beta).sum() - beta @ gaussian_gram(reference.support_vectors_) @ beta / 2
    model = kernreg.SVC(gamma=0.5, tol=1e-7)
    comparison = kernreg.compare(model, X, y, sample_weight=weights)
    frame = comparison.to_frame()
    assert sorted(frame.solver) == kernreg.list_solvers()
    assert frame.objective.to_numpy() == pytest.approx(objective, rel=1e-6)
    assert set(frame.n_support) == {len(beta)}
    assert (frame.kkt_gap <= 1e-7).all()
    assert (frame.n_iter > 0).all()
    assert (comparison.objective_rtol, comparison.decision_atol) == pytest.approx((1e-6, 5e-6))


def test_decision_difference_is_that_of_the_pairs_and_tolerances_decide():
    X, y = standardised("iris")
    model = kernreg.SVC(tol=0.1, decision_function_shape="ovo")
    one, other = (
        clone(model).set_params(solver=name).fit(X, y).decision_function(X)
        for name in ("smo", "cvxopt")
    )
    gap = np.abs(one - other).max()

    def run(**limits):
        return kernreg.compare(kernreg.SVC(tol=0.1), X, y, ["smo", "cvxopt"], **limits)

    assert [row.decision_difference for row in run().rows] == pytest.approx([gap, gap])
    assert run(decision_atol=1.01 * gap).agree
    assert not run(decision_atol=0.99 * gap).agree
    assert "Objectives differ" in str(run(objective_rtol=1e-12))


def test_pipeline_is_fitted_as_a_copy():
    raw = X * [1000, 1, 0.001]
    pipeline = make_pipeline(StandardScaler(), make_pipeline(kernreg.SVC()))
    (row,) = kernreg.compare(pipeline, raw, y, "cvxopt").rows
    direct = kernreg.SVC(solver="cvxopt").fit((X - X.mean(axis=0)) / X.std(axis=0), y)
    assert row.objective == pytest.approx(direct.certificate_.objective)
    assert not hasattr(pipeline[0], "mean_")


def test_fitted_estimator_is_left_alone():
    model = kernreg.SVC(solver="smo", warm_start=True).fit(X, y)
    before = copy.copy(vars(model))
    kernreg.compare(model, X[:30], y[:30], ["osqp"])
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[key] is value for key, value in before.items())


def test_failing_backends_get_rows_that_say_why():
    with registered(solvers={"absent": "no_such_module:Solver"}):
        comparison = kernreg.compare(kernreg.SVC(), X, y, [Crashing(), "smo", Idle(), "absent"])
    crashed, sound, idle, absent = comparison.rows
    assert not comparison.agree
    assert "pivot of zero" in crashed.error
    assert "no_such_module" in absent.error
    assert (sound.converged, sound.decision_difference) == (True, 0)
    assert (idle.converged, idle.error, idle.objective) == (False, None, 0)
    assert "Idle did not converge" in str(comparison)
    assert kernreg.compare(kernreg.SVC(), X, y, [Crashing()]).mercer is None


def test_instances_are_labelled_by_their_settings():
    solvers = ["smo", kernreg.get_solver("smo", block_size=16), kernreg.get_solver("smo")]
    labels = [row.solver for row in kernreg.compare(kernreg.SVC(), X, y, solvers).rows]
    assert labels == ["smo", "smo(block_size=16)", "smo #2"]


def test_a_fit_that_imports_something_is_timed_again(monkeypatch):
    calls = []

    @dataclass
    class Importing(kernreg.Solver):
        def solve(self, problem, options):
            if "heavy_library" not in sys.modules:
                monkeypatch.setitem(sys.modules, "heavy_library", types.ModuleType("heavy_library"))
            calls.append(len(calls) + 1)
            alpha = kernreg.get_solver("smo").solve(problem, options).alpha
            return kernreg.Solution(alpha, n_iter=calls[-1])

    first, second = kernreg.compare(kernreg.SVC(), X, y, [Importing(), Importing()]).rows
    assert (first.n_iter, second.n_iter, calls) == (2, 3, [1, 2, 3])


def test_repair_is_reported_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        comparison = kernreg.compare(kernreg.SVC(kernel="poly", degree=2.5), X, y, BACKENDS)
    assert [each.category for each in caught] == [kernreg.IndefiniteKernelWarning]
    assert (comparison.mercer.repair, comparison.agree) == ("flip", True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": svm.SVC()}, "one of kernreg's SVMs"),
        ({"estimator": kernreg.SVC(C=-1)}, "'C' parameter"),
        ({"estimator": kernreg.SVC(kernel="rfb")}, "Unknown kernel"),
        ({"y": y[:5]}, "samples"),
        ({"solvers": []}, "is empty"),
        ({"solvers": ["osqpp"]}, "Did you mean 'osqp'"),
        ({"solvers": [Idle]}, "names or Solver instances"),
        ({"decision_atol": -1}, "decision_atol must be"),
        ({"reference": "libsvm"}, "reference must be True or False"),
    ],
)
def test_bad_input_raises(change, message):
    with pytest.raises(ValueError, match=message):
        kernreg.compare(**{"estimator": kernreg.SVC(), "X": X, "y": y} | change)


def test_failed_assertion_prints_the_table():
    assert assert_solvers_agree(kernreg.SVC(), X, y).agree
    with pytest.raises(AssertionError, match=r"(?s)KKT gap.*\nsmo .*\nIdle .*do not agree"):
        assert_solvers_agree(kernreg.SVC(), X, y, ["smo", Idle()])


def test_the_table_says_who_had_working_sets():
    comparison = kernreg.compare(kernreg.SVC(), *noisy_plane(900), ["smo", "cvxopt"])
    whole, sets = comparison.rows
    assert whole.largest_set is None
    assert 2 <= sets.largest_set < 900
    lines = str(comparison).splitlines()
    assert [line.split()[-1] for line in lines[1:3]] == ["whole", str(sets.largest_set)]
