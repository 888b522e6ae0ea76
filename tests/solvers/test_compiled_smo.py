"""The compiled solver: what it takes in one batch, how it stops, and what it refuses."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from samples import gaussian_gram, noisy_plane
from sklearn import svm

import kernreg
from kernreg._gram.views import DenseGram, Gram
from kernreg._native import core

SMO = type(kernreg.get_solver("smo"))


def test_several_regressions_make_one_batch():
    X, _ = noisy_plane(90)
    K, subsets = gaussian_gram(X), [np.arange(60), np.arange(20, 90), np.arange(0, 90, 3)]
    rows = np.concatenate([np.tile(own, 2) for own in subsets])
    signs = np.concatenate([np.repeat([1.0, -1.0], len(own)) for own in subsets])
    edges, p = np.array([0, 120, 260, 320]), 0.1 - signs * X[rows, 0]
    batch = kernreg.Batch(edges, rows, signs, p, np.ones(320), np.zeros((3, 1)), runs=2)
    alpha, _, gave_up = SMO().solve_batch(batch, DenseGram(K), 0 * p, np.full(3, 1e-8), None)
    assert not gave_up.any()
    assert batch.problem_rows.tolist() == np.concatenate(subsets).tolist()
    by_problem = np.split(batch.by_row(signs * alpha), batch.row_edges[1:-1])
    for own, coefficients in zip(subsets, by_problem, strict=True):
        part = K[np.ix_(own, own)]
        theirs = svm.SVR(kernel="precomputed", tol=1e-8).fit(part, X[own, 0])
        expected = theirs.predict(part) - theirs.intercept_
        assert part @ coefficients == pytest.approx(expected, abs=1e-4)


def test_an_exception_in_a_matrix_reaches_the_caller_from_any_thread():
    class Failing(Gram):
        size, threads, magnitude = 40, 2, 1.0

        def block(self, rows, columns):
            raise ZeroDivisionError("the matrix's own")

    signs, ones = np.resize([1.0, -1.0], 4000), np.ones(4000)
    edges, rows = np.arange(0, 4001, 40), np.arange(4000) % 40
    batch = kernreg.Batch(edges, rows, signs, -ones, ones, np.zeros((100, 1)))
    with pytest.raises(ZeroDivisionError, match="the matrix's own"):
        SMO().solve_batch(batch, Failing(), 0 * ones, np.full(100, 1e-3), None)


def test_progress_is_called_between_rounds_and_may_raise():
    def progress(n_iter, gap):
        if n_iter:
            raise OverflowError(gap)

    problem = kernreg.SVC(C=100).build_problem(*noisy_plane(3000))
    with pytest.raises(OverflowError) as caught:
        SMO().solve(problem, kernreg.Options(progress=progress))
    assert caught.value.args[0] > 0.1  # Far from the end.


@pytest.mark.parametrize(
    "flaw",
    [
        {"rows": np.array([0, 4])},
        {"rows": np.array([0, -1])},
        {"rows": np.array([0])},
        {"edges": np.array([0, 3])},
        {"edges": np.array([0, 3, 2]), "b": np.zeros((2, 1))},
        {"p": np.zeros(1)},
        {"b": np.zeros((1, 0))},
        {"b": np.zeros((1, 3))},
    ],
)
def test_a_misshapen_batch_is_refused(flaw):
    signs, ones = np.array([1.0, -1.0]), np.ones(2)
    sound = kernreg.Batch(np.array([0, 2]), np.arange(2), signs, -ones, ones, np.zeros((1, 1)))
    batch = replace(sound, **flaw)
    with pytest.raises((ValueError, IndexError)):
        SMO().solve_batch(batch, DenseGram(np.eye(4)), 0 * ones, np.ones(len(batch)), None)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_that_make_no_sense_end_within_the_steps_allowed(seed):
    rng, n = np.random.default_rng(seed), [3, 30, 300][seed % 3]

    def spoilt(values):
        odd = rng.choice([np.nan, np.inf, -np.inf, 0, -1, 1e300], values.shape)
        return np.where(rng.random(values.shape) < rng.choice([0, 0.02, 0.5]), odd, values)

    signs, p, upper, start = map(spoilt, (rng.choice([-1.0, 1], n), *rng.random((3, n))))
    b, gram = np.zeros((1, 1 + seed % 2)), DenseGram(spoilt(gaussian_gram(rng.random((n, 2)))))
    gram.magnitude = 1.0
    batch = kernreg.Batch(np.array([0, n]), np.arange(n), signs, p, upper, b)
    solver = SMO(block_size=[None, 8][seed // 2 % 2])
    _, steps, _ = solver.solve_batch(batch, gram, start, np.zeros(1), np.array([2000]))
    assert steps[0] <= 2000


@pytest.mark.parametrize("split", [0, 25])
def test_newton_steps_solve_the_equations_of_the_free_variables(split):
    rng = np.random.default_rng(split)
    K, scores = gaussian_gram(rng.normal(size=(70, 5))), rng.normal(size=70)
    A = np.array([np.ones(70), np.arange(70) < split][: 1 + (split > 0)])
    system = np.block([[K, A.T], [A, np.zeros((len(A), len(A)))]])
    expected = np.linalg.solve(system, np.append(scores, np.zeros(len(A))))[:70]
    wide = np.full(70, np.inf)
    found = core.newton_steps(K.copy(), scores, np.zeros(70), -wide, wide, split, 10)
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore")
def test_a_tol_below_the_rounding_of_huge_targets_ends(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(30, 3)), 1e7 + rng.normal(size=30)
    steps = []

    @dataclass
    class Counting(SMO):
        def solve(self, problem, options):
            solution = super().solve(problem, replace(options, tol=1e-20, max_iter=10**6))
            steps.append(solution.n_iter)
            return solution

    kernreg.NuSVR(C=10, nu=0.01, tol=1e-9, solver=Counting()).fit(X, y)
    assert 0 < sum(steps) < 10**5


@pytest.mark.parametrize("C", [10, np.inf])
def test_the_duality_gap_of_an_interior_point_is_taken_at_the_best_intercept(C):
    X, y = noisy_plane(80)
    model = kernreg.SVC(C=C, gamma=1, tol=1e-10).fit(X, y)
    problem = model.build_problem(X, y)
    signs = problem.A[0]
    inside = 1 / np.where(signs > 0, np.sum(signs > 0), np.sum(signs < 0))
    alpha = (1 - 1e-6) * model.alpha_ + 1e-6 * inside
    certificate, Qa = problem.certify(alpha), problem.Q @ alpha
    assert certificate.kkt_gap > 0.1
    assert certificate.duality_gap < 1e-3 * certificate.objective
    assert certificate.duality_gap >= model.certificate_.objective - certificate.objective
    if np.inf > C:
        losses = [np.maximum(1 - Qa - signs * b, 0).sum() for b in signs * (1 - Qa)]
        primal = alpha @ Qa / 2 + C * min(losses)
        assert certificate.duality_gap == pytest.approx(primal - certificate.objective, rel=1e-5)
