"""The backend for a matrix that is known by its factor, as the linear kernel's is."""

from dataclasses import dataclass, replace

from scipy import sparse

from kernreg._qp.factor import with_factor
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Capabilities, Options, Solution, Solver
from kernreg._solvers.linear.coordinates import solve_by_coordinates
from kernreg._solvers.linear.rounds import solve_in_rounds

# Newton's method factorises a matrix with a row for each column or each variable, whichever are
# fewer. On sparse data, coordinate descent goes first beyond one size, and alone beyond another.
QUICK_SYSTEM, LARGEST_SYSTEM = 600, 3000


@dataclass
class Linear(Solver):
    """Works on the weight vector, so that its time grows only linearly with the rows.

    Its name is `"linear"`. It is meant for the linear kernel and for low-rank matrices. It uses
    Newton's method in the primal, and on wide sparse data dual coordinate descent. Its iterations
    are Newton steps, or sweeps over the variables.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.SVC(kernel="linear", solver="linear").fit([[0.0], [2.0]], [0, 1]).coef_.round(6)
    array([[1.]])
    """

    capabilities = Capabilities(
        needs_dense=False, warm_start=True, needs_factor=True, needs_equality=False
    )

    def solve(self, problem: Problem, options: Options) -> Solution:
        factor = with_factor(problem).Q.gram.factored()  # A direct caller may have none.
        assert factor is not None
        features, rows = factor
        system = min(len(rows), features.shape[1])
        if not sparse.issparse(features) or system <= QUICK_SYSTEM:
            return solve_in_rounds(features, rows, problem, options)
        first = solve_by_coordinates(features, rows, problem, options)
        if (
            not first.stopped_early
            or options.limit_reached(first.n_iter)
            or system > LARGEST_SYSTEM
        ):
            return first
        # Coordinate descent crawls on badly scaled columns, which hardly slow Newton's method.
        left = options.max_iter and options.max_iter - first.n_iter
        later = solve_in_rounds(features, rows, problem, replace(options, max_iter=left))
        return replace(later, n_iter=first.n_iter + later.n_iter)
