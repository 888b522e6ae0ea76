"""Problems whose optimum is known without solving them.

Most are built backwards: the answer is chosen first, and `p` is then set so that it meets the
KKT conditions.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from kernreg._base.samples import Array
from kernreg._gram.sparse_factored import SparseFactoredGram
from kernreg._gram.views import FactoredGram, IndexedGram
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem

TOL = 1e-6
# How far a solver's own answer may miss a constraint, as a share of its largest coefficient.
MOST_MISSED = 1e-4
N = 24
SIGNS = np.tile([1.0, -1.0], N // 2)


@dataclass(frozen=True, eq=False)
class Case:
    description: str
    problem: Problem
    optimum: Array


def violation(problem: Problem, alpha: Array) -> str | None:
    """How a solver's own answer misses the constraints, if it does."""
    size = np.abs(alpha).max()
    outside = np.maximum(-alpha, alpha - problem.upper)
    if outside.max() > MOST_MISSED * size:
        i = outside.argmax()
        return (
            f"its answer is infeasible: it ignores the bounds 0 <= a <= upper. a[{i}] is "
            f"{alpha[i]:.6g}, and problem.upper[{i}] is {problem.upper[i]:.6g}."
        )
    if np.abs(problem.A @ alpha - problem.b).max(initial=0) > MOST_MISSED * size:
        return (
            f"its answer is infeasible: it breaks an equality. A a is {problem.A @ alpha}, and "
            f"must be b = {problem.b}. Use every row of problem.A, and problem.b."
        )
    return None


def _problem(
    K: Array, signs: Array, p: Array, upper: Array, A: Array, b: Array, convex: bool = True
) -> Problem:
    Q: Any = K * np.outer(signs, signs)
    return Problem(Q, p, upper, A, b, convex, TOL)


def planted(
    description: str,
    K: Array,
    upper: Array | float = 1.0,
    *,
    signs: Array = SIGNS,
    equalities: int = 1,
    reached: bool = True,
    convex: bool = True,
) -> Case:
    """A third of the variables each at 0, free and at their bound; in pairs, so that y'a = 0.

    Unless the upper bounds are `reached`, the last third are free too, at 1.
    """
    rng, n = np.random.default_rng(0), len(K)
    upper = np.broadcast_to(upper, n)
    place = np.arange(n) // 2 % 3
    share = np.choose(place, [0, np.repeat(rng.uniform(0.2, 0.8, n // 2), 2), 1])
    alpha = share * (upper if reached else 1.0)
    reduced = np.choose(place, [1, 0, -1.0 * reached]) * rng.uniform(0.2, 1, n)
    A = np.array([signs, np.ones(n)])[:equalities]
    p = reduced - signs * (K @ (signs * alpha)) - np.array([0.3, 0.5])[: len(A)] @ A
    b = np.array([math.fsum(row * alpha) for row in A])
    return Case(description, _problem(K, signs, p, upper, A, b, convex), alpha)


def _points() -> Array:
    return np.random.default_rng(1).normal(size=(N, 3))


def _gaussian(X: Array) -> Array:
    return np.asarray(np.exp(-cdist(X, X, "sqeuclidean") / 2))


def _classification(description: str, K: Array, signs: Array, C: float, optimum: Array) -> Case:
    ones = np.ones(len(K))
    return Case(description, _problem(K, signs, -ones, C * ones, signs, np.zeros(1)), optimum)


def ordinary() -> Case:
    return planted("a soft margin", _gaussian(_points()))


def known_answers() -> Iterator[Case]:
    yield ordinary()
    pair, signs = np.array([[1.0, -1.0], [-1.0, 1.0]]), SIGNS[:2]
    yield _classification("two points", pair, signs, 1.0, np.full(2, 0.5))
    yield _classification("two points at their bound", pair, signs, 0.1, np.full(2, 0.1))
    # (1 + <x, z>)^2 on the corners of a square.
    yield _classification("XOR", 1 + 8 * np.eye(4), SIGNS[:4], 1.0, np.full(4, 1 / 8))


def formulations() -> Iterator[Case]:
    K = _gaussian(_points())
    yield planted("a bound for each variable", K, np.repeat(np.linspace(0.2, 3, N // 2), 2))
    yield planted("one class, where b is not 0", K, signs=np.ones(N))
    yield planted("a nu form, with two equalities", K, equalities=2)
    twice = _gaussian(np.tile(_points()[: N // 2], (2, 1)))
    yield planted(
        "regression, with two variables a row", twice, signs=np.repeat([1.0, -1.0], N // 2)
    )
    yield planted("no equality", K, equalities=0)


def degenerate() -> Iterator[Case]:
    X = _points()
    yield planted("a matrix of rank 3", X @ X.T)
    yield planted("duplicate rows", _gaussian(np.repeat(X[: N // 3], 3, axis=0)))
    yield planted("upper bounds of 0", _gaussian(X), np.repeat([0.0, 1.0], [6, N - 6]))
    yield planted("infinite upper bounds", _gaussian(X), np.inf, reached=False)
    yield _classification("a matrix of zeros", np.zeros((4, 4)), SIGNS[:4], 1.0, np.ones(4))


def badly_scaled() -> Iterator[Case]:
    K = _gaussian(_points())
    yield planted("kernel values near 1e8", 1e8 * K, 1e-8)
    yield planted("kernel values near 1e-8", 1e-8 * K, 1e8)
    yield planted("C = 1e-6", K, 1e-6)
    yield planted("C = 1e6, which no variable reaches", K, 1e6, reached=False)
    yield planted("bounds from 1e-3 to 10", K, np.repeat(np.logspace(-3, 1, N // 2), 2))


def factored() -> Iterator[Case]:
    """The factor has rows that no variable uses, and rows that two do."""
    rng = np.random.default_rng(4)
    rows = rng.permutation(N)[np.arange(N) % (N - 4)]
    for columns, share in ((3, 1.0), (100, 0.04)):
        features = rng.normal(size=(N, columns)) * (rng.random((N, columns)) < share)
        forms = {"dense": FactoredGram(features), "sparse": SparseFactoredGram(features)}
        for form, gram in forms.items():
            case = planted(f"a {form} factor of {columns} columns", gram.block(rows, rows))
            Q = Hessian(IndexedGram(gram, rows, repeats=True), SIGNS)
            yield replace(case, problem=replace(case.problem, Q=Q))


def indefinite() -> Case:
    """Its planted answer is only one of its stationary points."""
    return planted("an indefinite matrix", _gaussian(_points()) - 0.5 * np.eye(N), convex=False)
