"""A problem with no equality, posed with one for the backends that expect it.

For each sign among the variables, a slack variable of the other sign joins them, with the equality
that all signed variables sum to 0. A slack's row of Q and its entry of p are 0, and its upper bound
is out of reach. So it constrains nothing, and the equality's multiplier is 0 at the optimum.

The variables keep their signs so that SMO's pair steps are those of a problem with an intercept.
With one slack and `sum(a) - s = 0`, a regression takes 40 times as many.
"""

import numpy as np

from kernreg._base.samples import Array
from kernreg._gram.padded import padded
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem


def with_slack(problem: Problem) -> Problem:
    """The same problem in one or two more variables. The matrix is not formed."""
    Q, sides = problem.Q, np.unique(problem.Q.signs)
    signs = np.append(Q.signs, -sides)
    wider = Hessian(padded(Q.gram, len(sides)), signs, Q.scale)
    p = np.append(problem.p, np.zeros(len(sides)))
    upper = np.append(problem.upper, 2 * _sums(problem, problem.upper))
    return Problem(wider, p, upper, signs, np.zeros(1), problem.convex, problem.tol)


def point_with_slack(problem: Problem, alpha: Array) -> Array:
    return np.append(alpha, _sums(problem, alpha))


def _sums(problem: Problem, values: Array) -> Array:
    """For each sign, the sum over its variables."""
    signs = problem.Q.signs
    return np.array([values[signs == side].sum() for side in np.unique(signs)])
