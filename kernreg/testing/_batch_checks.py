"""The contract of `Solver.solve_batch`."""

import copy
from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from kernreg._base.samples import Array
from kernreg._driver.backend import Backend
from kernreg._gram.views import DenseGram, FactoredGram, Gram
from kernreg._qp.batch import Batch
from kernreg._qp.feasible import first_point, rebalance
from kernreg.testing._faults import Fault
from kernreg.testing._known_problems import TOL, Case, N, planted, violation

# As in a fit, a solver may go on from its own answer: single precision can need that.
ATTEMPTS = 3

Known = tuple[Batch, list[Case]]


def solve_batch(backend: Backend) -> None:
    """It may give up on some problems. The others must be solved."""
    most = min(backend.solver.batch_limit, N) // 2 * 2
    if not most:
        return
    features = np.random.default_rng(2).normal(size=(2 * N, 2 * N)) / np.sqrt(2 * N)
    solved = 0
    for gram in (DenseGram(features @ features.T), FactoredGram(features)):
        for batch, cases in _batches(gram, most):
            solved += _require_solved(backend, batch, gram, cases, None)
            _require_solved(backend, batch, gram, cases, np.ones(len(batch), np.intp))
    if not solved:
        raise Fault("it gives up on every problem of every batch. Set batch_limit to 0.")


def _batches(gram: Gram, most: int) -> Iterator[Known]:
    """Problems of unequal sizes on overlapping rows, as class pairs are, in each formulation."""
    rng, K = np.random.default_rng(3), gram.dense()

    def batch_of(name: str, rows: list[Array], signs: Array, nu: bool, runs: int = 1) -> Known:
        cases = [
            planted(name, K[np.ix_(own, own)], 0.5 + k, signs=signs[: len(own)], equalities=1 + nu)
            for k, own in enumerate(rows)
        ]
        parts = [(case.problem.signs, case.problem.p, case.problem.upper) for case in cases]
        every_sign, p, upper = map(np.concatenate, zip(*parts, strict=True))
        edges, b = np.cumsum([0, *map(len, rows)]), np.array([case.problem.b for case in cases])
        return Batch(edges, np.concatenate(rows), every_sign, p, upper, b, runs), cases

    rows = [rng.permutation(gram.size)[: max(most - fewer, 2)] for fewer in (6, 0, 12)]
    alternating = np.tile([1.0, -1.0], most // 2)
    yield batch_of("class pairs", rows, alternating, nu=False)
    yield batch_of("a nu form, with two equalities", rows, alternating, nu=True)
    yield batch_of("one class, where b is not 0", rows[1:2], np.ones(most), nu=False)
    twice, signs = np.tile(rows[1][: most // 2], 2), np.repeat([1.0, -1.0], most // 2)
    yield batch_of("regression, with each row twice", [twice], signs, nu=False, runs=2)


def _require_solved(
    backend: Backend, batch: Batch, gram: Gram, cases: list[Case], max_iter: Array | None
) -> int:
    """Return how many problems the solver did not give up on."""
    points = [first_point(case.problem) for case in cases]
    for _ in range(ATTEMPTS):
        alpha, gave_up = _call(backend, batch, gram, np.concatenate(points), max_iter)
        short = None
        for k, case in enumerate(cases):
            where, own = f"on {case.description}, in problem {k} of a batch", alpha[batch.span(k)]
            if gave_up[k]:
                continue
            if fault := violation(case.problem, own):
                raise Fault(f"{where}, {fault}")
            points[k] = rebalance(case.problem, own)
            if not (found := case.problem.certify(points[k])).converged:
                short = f"{where}, the KKT gap is {found.kkt_gap:.3g} for tol={TOL:g}"
        if short is None:
            return int(np.count_nonzero(~gave_up))
    raise Fault(f"{short}. Go on until tol[k] is met, or set stopped_early[k].")


def _call(
    backend: Backend, batch: Batch, gram: Gram, start: Array, max_iter: Array | None
) -> tuple[Array, Array]:
    handed, tol = copy.deepcopy(batch), np.full(len(batch), TOL)
    answer = backend.solver.solve_batch(handed, gram, start, tol, max_iter)
    for name in (field.name for field in fields(batch)):
        if not np.array_equal(getattr(handed, name), getattr(batch, name)):
            raise Fault(f"it writes to batch.{name}, by which its answer is judged. Copy it first.")
    shapes = [start.shape, tol.shape, tol.shape]
    if not isinstance(answer, tuple | list) or [np.shape(each) for each in answer] != shapes:
        raise Fault(f"it must return alpha, n_iter and stopped_early, in the shapes {shapes}.")
    return np.asarray(answer[0], float), np.asarray(answer[2], bool)
