"""`kernreg.solve`, and problems that are built by hand."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
from samples import BACKENDS, noisy_plane
from scipy import io as matlab
from scipy import optimize, sparse
from scipy.sparse.linalg import aslinearoperator, eigsh
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import kernreg
from kernreg import Problem

X, y = noisy_plane(80)
SIGNS = np.where(y == y.max(), 1.0, -1.0)
Q = rbf_kernel(X, gamma=0.5) * np.outer(SIGNS, SIGNS)
ONES = np.ones(len(y))


def bounded_least_squares(n, upper, seed=0):
    """|Fa - t|^2 / 2 within bounds is a QP with no equality. Returns SciPy's solution too."""
    rng = np.random.default_rng(seed)
    F, t = rng.normal(size=(2 * n, n)) / np.sqrt(n), rng.normal(size=2 * n)
    best = optimize.lsq_linear(F, t, (0, upper), tol=1e-13).x
    return Problem(F.T @ F, -t @ F, np.full(n, upper)), best


@pytest.mark.parametrize("solver", ["auto", *BACKENDS])
def test_the_svm_dual_gives_libsvms_model(solver):
    reference = svm.SVC(gamma=0.5, tol=1e-9).fit(X, y)
    result = kernreg.solve(Problem(Q, -ONES, ONES, SIGNS, 0), solver, tol=1e-8)
    assert result.alpha[reference.support_] == pytest.approx(abs(reference.dual_coef_[0]), abs=1e-4)
    assert result.multipliers == pytest.approx(reference.intercept_, abs=1e-5)
    assert result.certificate.converged
    assert result.certificate.is_global
    assert result.solver == solver.replace("auto", "smo")


@pytest.mark.parametrize(
    "model", [kernreg.NuSVC(), kernreg.NuSVR(), kernreg.SVR(), kernreg.OneClassSVM()], ids=repr
)
def test_multipliers_cancel_the_gradient_of_free_variables(model):
    problem = model.build_problem(X, SIGNS)
    result = kernreg.solve(problem, tol=1e-8)
    reduced = problem.Q.dense() @ result.alpha + problem.p + result.multipliers @ problem.A
    free = (result.alpha > 0) & (result.alpha < problem.upper)
    assert free.sum() > 2
    assert np.abs(reduced[free]).max() < 1e-7


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("upper", [0.3, 1e6, np.inf])
def test_no_equality(solver, upper):
    problem, best = bounded_least_squares(30, upper)
    result = kernreg.solve(problem, solver, tol=1e-8)
    assert result.alpha == pytest.approx(best, abs=1e-6)
    assert result.multipliers.shape == (0,)
    assert result.certificate.converged
    warm = kernreg.solve(problem, solver, tol=1e-8, start=best + 0.01)
    assert warm.alpha == pytest.approx(best, abs=1e-6)


def test_certify_polish_and_first_point_need_no_equality():
    problem, best = bounded_least_squares(30, 0.3)
    polished = problem.polish(best + 1e-4)
    assert polished == pytest.approx(best, abs=1e-8)
    assert problem.certify(polished, 1e-9).converged
    start = problem.certify(problem.first_point())
    assert not start.converged
    assert start.objective + start.duality_gap >= problem.certify(polished).objective
    # Equal gradients satisfy an equality's KKT conditions, but not those without one.
    assert not Problem(np.eye(2), [-1, -1], [2, 2]).certify([0.5, 0.5]).converged


@pytest.mark.parametrize("solver", BACKENDS)
def test_a_large_problem_with_no_equality_never_forms_its_matrix(solver, monkeypatch):
    rows, labels = noisy_plane(1000)
    problem = replace(kernreg.SVC(gamma=0.5).build_problem(rows, labels), A=None, b=None)
    dense = kernreg.Hessian.dense
    monkeypatch.setattr(kernreg.Hessian, "dense", lambda Q: dense(Q) if Q.shape[0] < 800 else None)
    alpha = kernreg.solve(problem, solver).alpha
    signs = np.where(labels == labels.max(), 1, -1)
    gradient = signs * (rbf_kernel(rows, gamma=0.5) @ (signs * alpha)) - 1
    assert gradient[alpha > 0].max() < 1e-3
    assert gradient[alpha < 1].min() > -1e-3


def test_a_built_matrix_may_be_used_with_another_equality():
    built = kernreg.SVC(gamma=0.5).build_problem(X, y)
    results = [
        kernreg.solve(Problem(each, -ONES, ONES, ONES, 9), tol=1e-8) for each in (built.Q, Q)
    ]
    assert results[0].alpha == pytest.approx(results[1].alpha, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_objective_does_not_matter(scale):
    plain = kernreg.solve(Problem(Q, -ONES, ONES, SIGNS, 0), tol=1e-8).certificate.objective
    scaled = kernreg.solve(Problem(scale * Q, -scale * ONES, ONES, SIGNS, 0)).certificate
    assert scaled.objective / scale == pytest.approx(plain, rel=1e-4)


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("claim", [None, True])
@pytest.mark.parametrize("equality", [(), (SIGNS, 0)], ids=["box", "equality"])
def test_a_problem_that_is_not_convex_is_found_out(solver, claim, equality):
    problem = Problem(Q - 0.3 * np.eye(len(y)), -ONES, ONES, *equality, convex=claim)
    found = kernreg.solve(problem, solver).certificate
    assert (found.converged, found.is_global, found.duality_gap) == (True, False, None)


def test_only_a_convex_problem_has_a_duality_gap():
    concave, convex = (Problem(sign * np.eye(2), [0, 0], [1, 1], [[1, 1]], [1]) for sign in (-1, 1))
    assert concave.certify([0.5, 0.5]).duality_gap is None
    assert convex.certify([0.5, 0.5]).duality_gap == 0


@pytest.mark.parametrize("solver", BACKENDS)
def test_arrays_from_matlab(solver):
    file = io.BytesIO()
    matlab.savemat(file, {"Q": sparse.csc_matrix(Q), "p": -ONES[:, None], "A": SIGNS, "b": 0})
    read = matlab.loadmat(io.BytesIO(file.getvalue()))
    problem = Problem(read["Q"], read["p"], -read["p"], read["A"], read["b"])
    alpha = kernreg.get_solver(solver).solve(problem, kernreg.Options()).alpha
    assert Problem(Q, -ONES, ONES, SIGNS, 0).certify(alpha).converged


def test_q_is_an_array_and_an_operator():
    hessian = pickle.loads(pickle.dumps(Problem(Q, -ONES, ONES, SIGNS, 0))).Q
    assert np.asarray(hessian) == pytest.approx(Q)
    assert pytest.approx(Q @ X) == aslinearoperator(hessian).T @ X
    assert X.T @ hessian == pytest.approx(X.T @ Q)
    assert eigsh(hessian, 1)[0] == pytest.approx(np.linalg.eigvalsh(Q)[-1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Q": np.triu(Q)}, "one triangle"),
        ({"Q": Q * np.nan}, "Q must be finite"),
        ({"Q": Q * 1j}, "real numbers"),
        ({"p": ONES * np.inf}, "p and b must be finite"),
        ({"upper": -ONES}, "upper must hold"),
        ({"A": 2 * SIGNS}, r"\+1 or -1"),
        ({"b": None}, "shapes"),
        ({"b": 1000}, "infeasible"),
        ({"A": [SIGNS, ONES], "b": [0, -1]}, "infeasible"),
        ({"Q": 0 * Q, "upper": ONES * np.inf}, "unbounded"),
        ({"Q": 0 * Q, "upper": ONES * np.inf, "A": None, "b": None}, "unbounded"),
        ({"Q": 0 * Q, "upper": ONES * np.inf, "b": 1}, "unbounded"),
    ],
)
def test_a_bad_problem_is_refused_with_its_cause(change, message):
    given = {"Q": Q, "p": -ONES, "upper": ONES, "A": SIGNS, "b": 0} | change
    with pytest.raises(kernreg.KernregError, match=message):
        kernreg.solve(Problem(**given))


def test_an_answer_short_of_tol_warns():
    class Idle(kernreg.Solver):
        def solve(self, problem, options):
            return kernreg.Solution(problem.first_point(), status="idle")

    with pytest.warns(ConvergenceWarning, match="idle"):
        result = kernreg.solve(Problem(Q, -ONES, ONES, SIGNS, 0), Idle())
    assert not result.certificate.converged


def test_a_linear_problem_has_the_matrix_of_the_rows_as_given():
    problem = kernreg.SVC(kernel="linear").build_problem([[10.0], [14.0]], [0, 1])
    assert problem.Q.dense().tolist() == [[100, -140], [-140, 196]]
    # The boundary is x / 2 - 6.
    assert kernreg.solve(problem, tol=1e-9).multipliers == pytest.approx([-6])
