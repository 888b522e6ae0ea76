"""The further machines against cvxpy on their duals, and `survival_svm` against scikit-survival.

`make references` installs those libraries apart, and runs this on every installed backend.
"""

import sys
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cvxpy as cp
import numpy as np
from duals import KERNELS, MACHINES, NEW, QP, TARGETS, X, decisions, dual_of, expected, values
from sksurv.metrics import concordance_index_censored
from sksurv.svm import HingeLossSurvivalSVM
from sksurv.util import Surv

import kernreg

ALLOWED = 1e-4
GRADES, QUERIES = TARGETS.round(), np.arange(len(X)) % 4
EVENT, TIME = np.arange(len(X)) % 3 == 0, np.exp(-TARGETS).round(2)
OUTCOMES = Surv.from_arrays(EVENT, TIME)
LEADS = {
    "rank_svm": (GRADES[:, None] > GRADES) & (QUERIES[:, None] == QUERIES),
    "survival_svm": (TIME[:, None] < TIME) & EVENT[:, None],
}
CASES = MACHINES | {"rank_svm": ({}, GRADES), "survival_svm": ({}, OUTCOMES)}


def by_cvxpy(factor, qp):
    alpha = cp.Variable(len(qp.p))
    equality = [] if qp.total is None else [cp.sum(alpha) == qp.total]
    objective = cp.Minimize(cp.sum_squares(factor.T @ alpha) / 2 + qp.p @ alpha)
    problem = cp.Problem(objective, [alpha >= qp.lower, alpha <= qp.upper, *equality])
    problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    return alpha.value, sum(each.dual_value for each in equality)


def on_pairs(name):
    above, below = LEADS[name].nonzero()
    return QP(np.eye(len(X))[above] - np.eye(len(X))[below], -np.ones(len(above)), 0, 1)


def by_scikit_survival(kernel):
    """It knows no repairs, so it gets the flipped matrix, and new rows mapped to match."""
    eigenvalues, V = np.linalg.eigh(values(kernel, X, X))
    model = HingeLossSurvivalSVM(kernel="precomputed", pairs="all")
    model.fit((V * abs(eigenvalues)) @ V.T, OUTCOMES)
    return model.predict(values(kernel, NEW, X) @ (V * np.sign(eigenvalues)) @ V.T)


def main():
    solvers, worst = kernreg.list_solvers(), []
    print(f"The largest difference in decision values, over {', '.join(solvers)}:")
    for (name, (arguments, y)), kernel in product(CASES.items(), KERNELS):
        options, groups = arguments | KERNELS[kernel], QUERIES if name == "rank_svm" else None
        models = [kernreg.get_machine(name, solver=s, tol=1e-6, **options) for s in solvers]
        found = np.array([decisions(model.fit(X, y, groups=groups), NEW) for model in models])
        qp = on_pairs(name) if name in LEADS else dual_of(name, kernel)
        errors = {"cvxpy": abs(found - expected(name, kernel, qp, by_cvxpy)).max()}
        if name == "survival_svm":
            apart = found - by_scikit_survival(kernel)
            errors["scikit-survival, up to a constant"] = np.ptp(apart, axis=1).max() / 2
            index = concordance_index_censored(EVENT, TIME, models[0].predict(NEW))[0]
            errors["its concordance index"] = abs(models[0].score(NEW, y) - index)
        print(f"{name}, {kernel}:", "; ".join(f"{what} {e:.1e}" for what, e in errors.items()))
        worst += errors.values()
    return not np.max(worst) <= ALLOWED


if __name__ == "__main__":
    sys.exit(main())
