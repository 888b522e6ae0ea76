"""A factor for a matrix that has none, for the backends that need one."""

from dataclasses import replace

import numpy as np

from kernreg._base.samples import EPS
from kernreg._gram.views import FactoredGram
from kernreg._qp.hessian import Hessian
from kernreg._qp.problem import Problem


def with_factor(problem: Problem) -> Problem:
    """The same problem with a factor. If it has none, its PSD matrix is formed and decomposed."""
    Q = problem.Q
    if Q.gram.factored() is not None:
        return problem
    values, vectors = np.linalg.eigh(Q.gram.dense())
    rank = max(int(np.count_nonzero(values > EPS * values[-1])), 1)
    gram = FactoredGram(vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 0)))
    return replace(problem, Q=Hessian(gram, Q.signs, Q.scale))
