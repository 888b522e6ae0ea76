from dataclasses import dataclass, replace

import numpy as np
import pytest
from samples import BACKENDS
from scipy import optimize

import kernreg
from kernreg.testing import _known_problems, check_solver


def exact(problem, options=None):
    return kernreg.get_solver("smo").solve(problem, options or kernreg.Options(1e-9))


@dataclass
class Planted(kernreg.Solver):
    method: object = exact

    def solve(self, problem, options):
        answer = self.method(problem, options)
        return answer if isinstance(answer, kernreg.Solution) else kernreg.Solution(answer)


def off_the_equality(problem, options):
    """By so little that the core would mend it."""
    alpha = exact(problem).alpha
    return alpha * np.where(problem.A[0] > 0, 0.999, 1)


def unbounded(problem, options):
    return exact(replace(problem, upper=np.full_like(problem.upper, 1e3))).alpha


def one_bound_for_all(problem, options):
    return exact(replace(problem, upper=np.full_like(problem.upper, problem.upper.max()))).alpha


def first_equality_only(problem, options):
    return exact(replace(problem, A=problem.A[:1], b=problem.b[:1])).alpha


def overwriting(problem, options):
    problem.upper[:] *= 2
    return exact(problem).alpha


FAULTS = {
    "off the equality": (off_the_equality, "infeasible: it breaks an equality"),
    "first equality only": (first_equality_only, "nu form.*infeasible"),
    "unbounded": (unbounded, "ignores the bounds"),
    "one bound for all": (one_bound_for_all, "a bound for each variable.*ignores the bounds"),
    "overwriting": (overwriting, "ignores the bounds"),
    "hiding behind the projection": (
        lambda problem, options: kernreg.Solution(unbounded(problem, options), stopped_early=True),
        "ignores the bounds",
    ),
    "sloppy": (lambda problem, _: exact(problem, kernreg.Options(1e-2)).alpha, "it is sloppy"),
    "idle": (lambda problem, _: 0 * problem.p, "it is sloppy"),
    "giving up": (lambda problem, _: kernreg.Solution(0 * problem.p, 1, True), "it gave up"),
    "non-finite": (lambda problem, _: np.nan * problem.p, "non-finite"),
    "crashing": (lambda problem, _: 1 / 0, "ZeroDivisionError"),
    "silent at a limit": (
        lambda problem, options: exact(problem, options).alpha,
        "max_iter it stops short of the optimum without saying so",
    ),
}


@pytest.mark.parametrize("name", [*BACKENDS, "linear"])
def test_built_ins_pass(name):
    assert check_solver(name) is None


def test_a_solver_may_ignore_the_options():
    assert check_solver(Planted(lambda problem, options: exact(problem).alpha)) is None


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_named(fault):
    method, message = FAULTS[fault]
    with pytest.raises(AssertionError, match=message):
        check_solver(Planted(method))


@pytest.mark.parametrize(
    ("claim", "value"), [("needs_dense", False), ("convex_only", False), ("warm_start", True)]
)
def test_false_capability_is_named(claim, value):
    class Boasting(kernreg.Solver):
        capabilities = kernreg.Capabilities(**{claim: value})

        def solve(self, problem, options):
            np.linalg.cholesky(problem.Q.dense() + 1e-9 * np.eye(len(problem.p)))
            return exact(problem)

    with pytest.raises(AssertionError, match=f"declares {claim}={value}"):
        check_solver(Boasting())


@pytest.mark.parametrize(
    "case",
    [
        *_known_problems.known_answers(),
        *_known_problems.formulations(),
        *_known_problems.degenerate(),
        *_known_problems.badly_scaled(),
    ],
    ids=lambda case: case.description,
)
def test_known_answers_are_optimal(case):
    """No feasible direction leads downhill, by a linear program."""
    problem, unit = case.problem, case.optimum.max()
    alpha, upper = case.optimum / unit, np.minimum(problem.upper / unit, 2)
    gradient = problem.Q.dense() @ case.optimum + problem.p
    bounds = [(0, top) for top in upper]
    best = optimize.linprog(gradient, A_eq=problem.A, b_eq=problem.b / unit, bounds=bounds)
    assert ((alpha >= 0) & (alpha <= upper)).all()
    assert problem.A @ alpha == pytest.approx(problem.b / unit, abs=1e-12)
    assert gradient @ alpha == pytest.approx(best.fun, abs=1e-9)


@dataclass
class InBulk(Planted):
    spoil: object = None
    batch_limit: int = 24

    def solve_batch(self, batch, gram, start, tol, max_iter):
        answer = kernreg.get_solver("smo").solve_batch(batch, gram, start, tol, max_iter)
        return self.spoil(batch, start, *answer) if self.spoil else answer


BATCH_FAULTS = {
    "KKT gap": lambda batch, start, alpha, n_iter, early: (start, n_iter, early & False),
    "infeasible": lambda batch, start, alpha, n_iter, early: (2 * alpha, n_iter, early),
    "in the shapes": lambda batch, start, alpha, n_iter, early: (alpha, n_iter.sum(), early),
    "gives up on every": lambda batch, start, alpha, n_iter, early: (alpha, n_iter, early | True),
    "writes to batch.p": lambda batch, start, *answer: batch.p.fill(0) or answer,
}


@pytest.mark.parametrize("limit", [2, 7, 1000])
def test_a_sound_solve_batch_passes(limit):
    assert check_solver(InBulk(lambda problem, _: exact(problem).alpha, None, limit)) is None


@pytest.mark.parametrize("message", BATCH_FAULTS)
def test_a_fault_in_solve_batch_is_named(message):
    with pytest.raises(AssertionError, match=f"'solve_batch'.*{message}"):
        check_solver(InBulk(lambda problem, _: exact(problem).alpha, BATCH_FAULTS[message]))
