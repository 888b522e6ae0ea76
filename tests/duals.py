"""The duals of the further machines, written out from their papers for any dense QP solver."""

from typing import NamedTuple

import cvxopt
import numpy as np

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 41, 3))
TARGETS = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * RNG.normal(size=len(X))
SIGNS = np.where(TARGETS > -0.5, 1, -1)
KERNELS = {
    "linear": {"kernel": "linear"},
    "rbf": {"kernel": "rbf", "gamma": 0.5},
    "fractional": {"kernel": "poly", "gamma": 0.5, "degree": 2.5, "coef0": 1, "indefinite": "flip"},
}
MACHINES = {
    "quantile_svr": ({"quantile": 0.8, "C": 2}, TARGETS),
    "svdd": ({"nu": 0.2}, None),
    "svc": ({"fit_intercept": False, "C": 2}, SIGNS),
    "svr": ({"fit_intercept": False, "C": 2}, TARGETS),
}


class QP(NamedTuple):
    """Minimise a'T K T'a / 2 + p'a over lower <= a <= upper, with sum(a) = total if given."""

    T: np.ndarray
    p: np.ndarray
    lower: float
    upper: float
    total: float | None = None


def values(kernel, A, B):
    if kernel == "rbf":
        return np.exp(-0.5 * ((A[:, None] - B) ** 2).sum(axis=2))
    return A @ B.T if kernel == "linear" else np.maximum(0.5 * A @ B.T + 1, 0) ** 2.5


def dual_of(name, kernel):
    eye, ones = np.eye(len(X)), np.ones(len(X))
    return {
        "quantile_svr": QP(eye, -TARGETS, -0.2 * 2, 0.8 * 2, 0.0),
        "svdd": QP(eye, -values(kernel, X, X).diagonal() / 2, 0, 1 / (0.2 * len(X)), 1.0),
        "svc": QP(eye * SIGNS, -ones, 0, 2),
        "svr": QP(np.vstack([eye, -eye]), np.r_[0.1 - TARGETS, 0.1 + TARGETS], 0, 2),
    }[name]


def by_cvxopt(factor, qp):
    """The solution and the equality's multiplier, where `factor @ factor.T` is T K T'."""
    n = len(qp.p)
    box = np.vstack([-np.eye(n), np.eye(n)]), np.repeat([-1.0 * qp.lower, qp.upper], n)
    equality = () if qp.total is None else (np.ones((1, n)), np.array([qp.total]))
    data = map(cvxopt.matrix, (factor @ factor.T, qp.p, *box, *equality))
    found = cvxopt.solvers.qp(*data, options={"show_progress": False, "reltol": 1e-12, "abstol": 0})
    return np.ravel(found["x"]), np.sum(found["y"])


def expected(name, kernel, qp, solve=by_cvxopt):
    """The decision values of NEW, with the matrix's negative eigenvalues flipped."""
    eigenvalues, V = np.linalg.eigh(values(kernel, X, X))
    alpha, intercept = solve(qp.T @ V * np.sqrt(abs(eigenvalues)), qp)
    f = values(kernel, NEW, X) @ (V * np.sign(eigenvalues)) @ V.T @ qp.T.T @ alpha + intercept
    return 2 * f - values(kernel, NEW, NEW).diagonal() if name == "svdd" else f


def decisions(model, X):
    return getattr(model, "decision_function", model.predict)(X)
