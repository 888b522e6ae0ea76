"""LIBSVM, through scikit-learn, in the place of a backend: the reference row of `compare`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import svm

from kernreg._base.errors import SolverError, UnsolvableError
from kernreg._base.memory import available_memory
from kernreg._base.samples import Array
from kernreg._gram.views import IndexedGram
from kernreg._qp.problem import Problem
from kernreg._qp.solver import Capabilities, Options, Solution, Solver

BYTES_PER_ENTRY = 16  # The matrix, and as much to spare.
HARD_MARGIN = 1e30  # scikit-learn refuses an infinite weight.
OTHER_DUAL = (
    "LIBSVM solves only the duals of SVC, NuSVC, SVR, NuSVR and OneClassSVM, each with an "
    "intercept, and this is none of them. Compare without the reference."
)


@dataclass
class Libsvm(Solver):
    """Reads the formulation back from the problem, and trains on its matrix as a precomputed one.

    LIBSVM takes only those five problems, so it can be given no working set.
    """

    regression: bool
    shrinking: bool = True
    cache_size: float = 200

    name = "libsvm"
    # It needs far less memory than a dense backend is refused for, and checks that itself.
    capabilities = Capabilities(needs_dense=False, convex_only=False)

    def solve(self, problem: Problem, options: Options) -> Solution:
        signs, total = problem.A[0], problem.b[-1]
        used, alpha = np.flatnonzero(problem.upper), np.zeros(len(signs))
        if self.regression:
            used, partners = _paired(problem, used)
        elif not _is_classic(problem):
            raise UnsolvableError(OTHER_DUAL)
        upper = np.minimum(problem.upper[used], HARD_MARGIN)
        nu, is_nu = min(total / upper.sum(), 1.0), len(problem.b) == 2
        if self.regression:
            above, below = problem.p[used], problem.p[partners]
            target, epsilon = (below - above) / 2, max(float(np.mean(below + above)) / 2, 0.0)
            model = svm.NuSVR(nu=nu) if is_nu else svm.SVR(epsilon=epsilon)
        else:
            target = signs[used]
            model = svm.NuSVC(nu=nu) if is_nu else svm.OneClassSVM(nu=nu) if total else svm.SVC()
        coefficients = self._train(model, problem, used, target, upper, options)
        if self.regression:
            # Where the tube has no width, a row's two variables may share what nu leaves over.
            room, spare = upper - np.abs(coefficients), total - np.abs(coefficients).sum()
            both = room * spare / (2 * room.sum()) if spare > 1e-9 * total else 0
            alpha[used] = np.maximum(coefficients, 0) + both
            alpha[partners] = np.maximum(-coefficients, 0) + both
        else:
            alpha[used] = np.abs(coefficients)
            alpha *= total / alpha.sum() if is_nu else 1  # LIBSVM has divided by the margin.
        stopped = bool(model.fit_status_)
        return Solution(alpha, int(np.sum(model.n_iter_)), stopped, "iteration limit" * stopped)

    def _train(
        self, model: Any, problem: Problem, used: Array, y: Array, upper: Array, options: Options
    ) -> Array:
        n, available = len(used), available_memory()
        if BYTES_PER_ENTRY * n**2 > available:
            raise UnsolvableError(
                f"The reference needs the whole {n:,} x {n:,} matrix: about "
                f"{BYTES_PER_ENTRY * n**2 / 1e9:,.0f} GB, and {available / 1e9:,.0f} GB of memory "
                "is available. Compare on fewer rows, or without the reference."
            )
        K = problem.Q.gram.subset(used).dense()
        K *= problem.Q.scale
        # LIBSVM's own limit on iterations, which scikit-learn lifts.
        most = max(10**7, 100 * n) if options.max_iter is None else options.max_iter
        model.set_params(kernel="precomputed", tol=options.tol, max_iter=most)
        model.set_params(shrinking=self.shrinking, cache_size=self.cache_size).fit(K, y, upper)
        coefficients = np.zeros(n)
        coefficients[model.support_] = model.dual_coef_[0]
        return coefficients


def _is_classic(problem: Problem) -> bool:
    """Whether the problem is that of LIBSVM's C-SVC, nu-SVC or one-class SVM."""
    p, b, signs = problem.p, problem.b, problem.A[0]
    if len(b) == 1 and b[0] == 0:
        return bool((p == -1).all() and np.ptp(signs))
    # The others fix the sum of the variables, so any constant linear term is as good as none.
    return not np.ptp(p) and bool(b[0] == 0 if len(b) == 2 else (signs > 0).all())


def _paired(problem: Problem, used: Array) -> tuple[Array, Array]:
    """Each row's two variables in a regression. Merging duplicate rows has shuffled them."""
    gram, signs = problem.Q.gram, problem.A[0]
    if not isinstance(gram, IndexedGram) or problem.b[0] or signs[used].sum():
        raise UnsolvableError(OTHER_DUAL)
    ordered = used[np.lexsort(((signs * problem.p)[used], gram.index[used]))]
    above, below = ordered[signs[ordered] > 0], ordered[signs[ordered] < 0]
    if not np.array_equal(gram.index[above], gram.index[below]):
        raise SolverError("Duplicate rows have targets that differ by rounding alone. Round them.")
    # LIBSVM has one cost for both sides of a row, and one tube for all rows.
    widths = problem.p[above] + problem.p[below]
    even = np.allclose(problem.upper[above], problem.upper[below], rtol=1e-12, atol=0)
    if not even or np.ptp(widths) > 1e-12 * np.abs(problem.p).max():
        raise UnsolvableError(OTHER_DUAL)
    return above, below
