"""A problem with no equality, posed with one for the backends that expect it.

A last variable s joins the others, with the equality `sum(a) - s = 0`. Its row of Q and its entry
of p are 0, and its upper bound is out of reach. So it constrains nothing, and the equality's
multiplier is 0 at the optimum.
"""

import numpy as np

from kernreg._base.samples import Array
from kernreg._gram.scaled import ScaledGram
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem


def with_slack(problem: Problem) -> Problem:
    """The same problem in one more variable. The matrix is not formed."""
    Q, signs = problem.Q, np.append(np.ones(len(problem.p)), -1.0)
    padded = Hessian(ScaledGram(Q.gram, np.append(Q.signs, 0.0)), signs, Q.scale)
    p, upper = np.append(problem.p, 0.0), np.append(problem.upper, 2 * problem.upper.sum())
    return Problem(padded, p, upper, signs, np.zeros(1), problem.convex, problem.tol)


def point_with_slack(alpha: Array) -> Array:
    return np.append(alpha, alpha.sum())
