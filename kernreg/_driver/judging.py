"""What the core does around every solver: rescale before; clean up and certify after."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kernreg._base.errors import SolverError, UnsolvableError
from kernreg._base.samples import Array
from kernreg._driver.backend import Backend, blamed_on
from kernreg._driver.route import Route
from kernreg._driver.solved import Solved
from kernreg._qp.certificate import is_ray, judge, measure, reduced_gradient
from kernreg._qp.factor import with_factor
from kernreg._qp.feasible import ROUNDING, extent, project, rebalance, snapped
from kernreg._qp.problem import Problem
from kernreg._qp.problem_data import rescaled
from kernreg._qp.slack import point_with_slack, with_slack
from kernreg._qp.solver import Options, Solution

# How far a variable may be moved onto its bound, as a share of its extent. The first of these
# that certifies is taken.
REACHES = (1e-11, 1e-9, 1e-7, 1e-5, 1e-3)
# An answer is clearly infeasible beyond this share: of a variable's extent for a bound, and of
# the coefficients' total for an equality.
INFEASIBLE = 1e-2
NOT_SEPARABLE = (
    "the classes are not separable with this kernel (or the targets do not fit the tube), at "
    "least within float64's precision. Use a finite C, or scale the data."
)


def judged(problem: Problem, alpha: Array, product: Array) -> Solved:
    """`product` is `Q @ alpha`. The caller adds the steps and the route."""
    Q, signs, tol = problem.Q, problem.signs, np.array([problem.tol], float)
    found = measure(problem, alpha, product + problem.p)
    verdict = judge(problem, alpha, found, tol, Q.magnitude, lambda _: Q)
    point, route = (alpha, signs * product, signs * alpha), Route(convex=problem.convex)
    return Solved.of(*point, found, verdict, tol, Q.magnitude, np.zeros(1, np.intp), route)


def gradient_at(problem: Problem, answer: Solved) -> Array:
    gradient: Array = problem.signs * answer.sums + problem.p
    return gradient


def solve(backend: Backend, problem: Problem, options: Options) -> Solved:
    """Run one backend once. `options.tol` is a gap before any division by the margin."""
    solver, name = backend.solver, backend.name
    size, slope = _units(problem)
    tol = options.tol / slope
    # The backend gets its own copy of the arrays, so that it cannot change what it is judged by.
    scaled, handed = (rescaled(problem, size, slope, tol) for _ in range(2))
    posed, start = scaled, options.start if solver.capabilities.warm_start else None
    if solver.capabilities.needs_equality and not len(problem.b):
        posed, handed = with_slack(scaled), with_slack(handed)
        start = None if start is None else point_with_slack(problem, start)
        tol /= 2  # Two violations that it sees on one side may lie on either side of ours.
    if solver.capabilities.needs_factor:
        handed = with_factor(handed)
    inner = Options(
        tol,
        options.max_iter,
        options.deadline,
        None if start is None else start / size,
        lambda n_iter, gap: options.progress(n_iter, gap * slope),
    )

    def attempt(alpha: Array) -> Solved:
        alpha = rebalance(scaled, alpha)
        return judged(problem, alpha * size, (scaled.Q @ alpha) * slope)

    try:
        with blamed_on(name):
            solution = solver.solve(handed, inner)
        raw = np.clip(_accepted(posed, solution, name)[: len(problem.p)], 0, scaled.upper)
    except SolverError as error:
        if np.isinf(problem.upper).any():
            raise UnsolvableError(
                f"{error} At C=inf, either the solver cannot take infinity in `upper`, "
                f"or {NOT_SEPARABLE}"
            ) from error
        raise
    n_iter = int(solution.n_iter or 0)
    limit = inner.limit_reached(n_iter) if solution.stopped_early else None
    answer = attempt(raw)
    if answer.gap.item() > options.tol:
        gradient = gradient_at(problem, answer) / slope
        answer = _snapped_further(scaled, raw, gradient, answer, attempt, options.tol)
    refuse_ray(scaled, answer.alpha / size, gradient_at(problem, answer) / slope)
    return answer.after(n_iter, solver=name, status=str(limit or solution.status), limit=limit)


def _units(problem: Problem) -> tuple[float, float]:
    """Typical sizes of a variable and of the gradient: powers of two, so scaling is exact."""
    magnitude, slope = problem.Q.magnitude, float(np.abs(problem.p).max())
    # An equality caps the variables only if they all have one sign in it.
    total = abs(float(problem.b[-1])) if len(problem.b) and np.ptp(problem.A[-1]) == 0 else 0.0
    cap = min(float(problem.upper.max()), total or math.inf) or 1.0
    slope = slope or (magnitude * cap if cap < math.inf else 1.0)
    # Coefficients lie between this, which a hard margin would need, and their cap.
    natural = max(slope / magnitude, 1e-300)
    size = natural if cap == math.inf else min(cap, natural * min(math.sqrt(cap / natural), 1e8))
    if not 1e-280 < min(size, slope) <= max(size, slope, size / slope * magnitude) < 1e280:
        raise UnsolvableError(
            f"Kernel values near {magnitude:.3g}, bounds of {cap:.3g} and targets of {slope:.3g} "
            "overflow or underflow float64. Scale the data and the targets, and bring C and the "
            "kernel's parameters nearer 1."
        )
    return 2.0 ** round(math.log2(size)), 2.0 ** round(math.log2(slope))


def _accepted(problem: Problem, solution: Solution, name: str) -> Array:
    if not isinstance(solution, Solution):
        raise SolverError(
            f"The solver {name!r} returned {type(solution).__name__}; "
            "solve() must return kernreg.Solution(alpha)."
        )
    said = f" (its status: {solution.status!r})" if solution.status else ""

    def refuse(fault: str) -> SolverError:
        return SolverError(f"The solver {name!r} returned {fault}{said}. Try another solver.")

    try:
        alpha = np.array(solution.alpha, dtype=float).ravel()
    except (TypeError, ValueError):
        raise refuse("something other than numbers") from None
    if alpha.shape != problem.p.shape:
        raise refuse(f"{alpha.size} values for {len(problem.p)} variables")
    if not np.isfinite(alpha).all():
        raise refuse("non-finite values")
    size = extent(problem, alpha).max()
    outside = max((-alpha).max(), (alpha - problem.upper).max())
    # Not BLAS, whose threads would go on spinning on the cores that the certificate needs.
    residual = np.abs(np.einsum("ij,j->i", problem.A, alpha) - problem.b).max(initial=0)
    total = max(np.abs(alpha).sum(), size)
    if solution.stopped_early and (outside > 0 or residual > ROUNDING * total):
        return project(problem, alpha)
    if outside > INFEASIBLE * size:
        raise refuse(
            f"an infeasible answer, outside its bounds by {outside / size:.3g} of the range"
        )
    if residual > INFEASIBLE * total:
        raise refuse(
            f"an infeasible answer, off an equality by {residual / total:.3g} of the total"
        )
    return alpha


def _snapped_further(
    problem: Problem,
    raw: Array,
    gradient: Array,
    best: Solved,
    attempt: Callable[[Array], Solved],
    tol: float,
) -> Solved:
    """Snap to the bounds no more than it takes to close the gap."""
    tried = snapped(problem, raw, ROUNDING, ROUNDING)
    for reach in REACHES:
        if best.gap.item() <= tol:
            break
        # The multipliers are judged from the variables that are clearly free.
        found = measure(problem, snapped(problem, raw, reach, reach), gradient)
        reduced = reduced_gradient(problem, gradient, found.multipliers)
        down, up = (np.where(pull, reach, ROUNDING) for pull in (reduced > 0, reduced < 0))
        candidate = snapped(problem, raw, down, up)
        if not np.array_equal(candidate, tried):
            tried = candidate
            best = min(best, attempt(candidate), key=lambda answer: answer.gap.item())
    return best


def resumed(options: Options, answer: Solved) -> Options:
    """The options for going on from an answer, within what is left of the limits."""
    left = None if options.max_iter is None else max(options.max_iter - answer.steps, 0)
    return replace(options, max_iter=left, start=answer.alpha)


def refuse_ray(problem: Problem, alpha: Array, gradient: Array) -> None:
    if is_ray(problem, alpha, gradient):
        raise UnsolvableError(f"The objective is unbounded: {NOT_SEPARABLE}")
