"""The convex-concave procedure, which lets a convex-only backend take any symmetric matrix.

Split the centred matrix as K+ - K-, solve with K+ while the rest is held linear, and repeat
until the KKT gap on the true matrix is met. For a conditionally PSD matrix K- is 0, and what
centring removed is linear on the feasible set already, so one round is exact.
"""

from dataclasses import replace

import numpy as np

from kernreg._base.samples import EPS, Array
from kernreg._driver.backend import Backend
from kernreg._driver.judging import gradient_at, judged, refuse_ray, resumed, solve
from kernreg._driver.solved import Solved
from kernreg._gram.views import DenseGram
from kernreg._mercer.matrix import centred
from kernreg._qp.feasible import first_point
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Options

MOST_ROUNDS = 300


def solve_by_convex_steps(backend: Backend, problem: Problem, options: Options) -> Solved:
    signs, constrained = problem.signs, len(problem.b) > 0
    # With no curvature at all, a backend would only drift. The two classes' means show it.
    means = 1 / np.where(signs > 0, np.sum(signs > 0), np.sum(signs < 0))
    refuse_ray(problem, means, problem.Q @ means + problem.p)
    K = problem.Q.scale * problem.Q.gram.dense()
    eigenvalues, vectors = np.linalg.eigh(centred(K) if constrained else K)
    # Curvature that is mere rounding would hide an unbounded direction from the backend.
    curved = eigenvalues > 4 * EPS * np.abs(eigenvalues).max()
    factor = vectors[:, curved] * np.sqrt(eigenvalues[curved])
    convex = Hessian(DenseGram(factor @ factor.T), signs)

    def at(alpha: Array, n_iter: int, status: str) -> Solved:
        answer = judged(problem, alpha, problem.Q @ alpha)
        return answer.after(n_iter, status=status, solver=backend.name)

    answer = at(first_point(problem) if options.start is None else options.start, 0, "")
    for _ in range(MOST_ROUNDS):
        held = signs * answer.sums - convex @ answer.alpha
        if constrained:  # A multiple of the equality changes nothing.
            held -= signs * np.mean(signs * held)
        part = replace(problem, Q=convex, p=problem.p + held, convex=True, per_margin=False)
        step = solve(backend, part, replace(resumed(options, answer), tol=options.tol / 2))
        before, answer = answer, at(step.alpha, answer.steps + step.steps, step.route.status)
        refuse_ray(problem, answer.alpha, gradient_at(problem, answer))
        if answer.gap.item() > options.tol and not step.route.limit:
            # The rounds converge only linearly, but once they have found the free variables,
            # a linear solve goes the rest of the way.
            polished = at(problem.polish(answer.alpha), answer.steps, answer.route.status)
            answer = max(answer, polished, key=lambda each: each.certificate.objective)
        if answer.gap.item() <= options.tol:
            return answer
        if limit := options.limit_reached(answer.steps):
            return answer.after(status=limit, limit=limit)
        if answer.certificate.objective <= before.certificate.objective:
            break
    return answer.after(status="the convex-concave procedure stalled")
