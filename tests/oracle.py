"""The optimality conditions of all our machines in long double, to judge kernreg's certificate by.

A model is known only by its public attributes and its predictions.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
from kernel_formulas import gram
from scipy import sparse

EPS, LONG_EPS = np.finfo(float).eps, np.finfo(np.longdouble).eps
# Whatever `tol` is, an answer is useless if its gap is this share of what the values vary by,
# unless they agree to eleven digits.
USELESS = 0.1


def dual_objective(K, signs, alpha):
    beta = signs * alpha
    return alpha.sum() - beta @ K @ beta / 2


def kkt_gap(K, signs, alpha, upper):
    return gap_of(signs - K @ (signs * alpha), signs, alpha, upper)


def gap_of(score, signs, alpha, upper):
    rises = np.where(signs > 0, alpha < upper, alpha > 0)
    falls = np.where(signs > 0, alpha > 0, alpha < upper)
    return max(0, score[rises].max(initial=-np.inf) - score[falls].min(initial=np.inf))


@dataclass
class Machine:
    """One decision function, with the problem that it should solve.

    Variable i belongs to row `i % len(rows)`. It should be at its upper bound where
    `signs * (targets - decision value) > tube`, and at 0 where that is less.
    """

    rows: np.ndarray
    signs: np.ndarray
    targets: np.ndarray
    upper: np.ndarray
    alpha: np.ndarray
    values: np.ndarray  # As predicted.
    coefficients: np.ndarray  # As published, for each of the rows.
    intercept: float
    tube: float | None = 0.0  # None if it is part of the solution.
    total: float | None = None  # Of `alpha`, where that is fixed.
    has_intercept: bool = True
    pairs: tuple | None = None  # If so, variable i is for the difference of two of the rows.

    @property
    def beta(self):
        signed = (self.signs * self.alpha).astype(np.longdouble)
        if self.pairs:
            beta = np.zeros(len(self.rows), np.longdouble)
            np.add.at(beta, np.concatenate(self.pairs), np.r_[signed, -signed])
            return beta
        return signed.reshape(-1, len(self.rows)).sum(axis=0)

    @property
    def one_class(self):
        return bool((self.signs > 0).all()) and self.has_intercept

    @property
    def fixed_sum(self):
        return self.has_intercept or self.pairs is not None

    def scores(self, values):
        if self.pairs:
            return self.targets - (values[self.pairs[0]] - values[self.pairs[1]])
        return self.targets - np.resize(values, len(self.signs))

    def gap(self, values):
        """LIBSVM's KKT gap, which no intercept changes; without one, the worst violation."""
        if not self.has_intercept:
            return max(self.violation(values), 0)
        parts = self.scores(values) - self.signs * (self.tube or 0), self.signs, self.alpha
        groups = [self.signs != 0] if self.total is None else [self.signs > 0, self.signs < 0]
        return max(gap_of(*(part[group] for part in (*parts, self.upper))) for group in groups)

    def violation(self, values):
        """How far the worst row lies on the wrong side, with the intercept as it is."""
        excess = self.signs * self.scores(values)
        most = excess[self.alpha < self.upper].max(initial=-np.inf)
        least = excess[self.alpha > 0].min(initial=np.inf)
        return (most - least) / 2 if self.tube is None else max(most - self.tube, self.tube - least)


def dense(array):
    return array.toarray() if sparse.issparse(array) else np.asarray(array)


def machines(model, X, y, weights):
    kind, rows = type(model).__name__, np.flatnonzero(weights)
    values = getattr(model, "decision_function", model.predict)(X)
    has_intercept = getattr(model, "fit_intercept", True)
    coefficients = np.zeros((model.dual_coef_.shape[0], len(weights)))
    coefficients[:, model.support_] = dense(model.dual_coef_)
    upper = weights[rows] * getattr(model, "C", 1)
    if kind.endswith("SVC"):
        for machine in _pairs(model, y, weights, values.reshape(len(y), -1), coefficients):
            yield replace(machine, has_intercept=has_intercept)
        return
    total = model.nu * upper.sum() if hasattr(model, "nu") else None
    delivered = values[rows], coefficients[0, rows], model.intercept_[0]
    if kind == "OneClassSVM":
        ones = np.ones(len(rows))
        yield Machine(rows, ones, 0 * ones, upper, model.alpha_[rows], *delivered, total=total)
    elif kind == "SVDD":  # Its decision function is 2 f(x) - k(x, x).
        points = dense(X)[rows].astype(np.longdouble)
        half = gram(model.kernel, model.kernel_, points, points).diagonal() / 2
        problem = np.ones(len(rows)), half, upper / total, model.alpha_[rows]
        yield Machine(rows, *problem, values[rows] / 2 + half, *delivered[1:], total=1)
    elif hasattr(model, "max_pairs"):  # The plugin's own tests compare its pairs with a list.
        dual = model.formulate(SimpleNamespace(y=y[rows], weights=weights[rows], groups=None))
        above, below = pairs = dual.terms.argmax(axis=1), dual.terms.argmin(axis=1)
        ones, upper = np.ones(len(above)), upper[above] * weights[rows][below]
        problem = ones, ones, upper, model.alpha_
        yield Machine(rows, *problem, *delivered, has_intercept=False, pairs=pairs)
    else:
        shares = (model.quantile, 1 - model.quantile) if kind == "QuantileSVR" else (1, 1)
        problem = (
            np.repeat([1, -1], len(rows)),
            np.tile(y[rows], 2),
            np.outer(shares, upper).ravel(),
        )
        alpha = model.alpha_.reshape(2, -1)[:, rows].ravel()
        tube = None if kind == "NuSVR" else getattr(model, "epsilon", 0.0)
        yield Machine(rows, *problem, alpha, *delivered, tube, total, has_intercept)


def _pairs(model, y, weights, values, coefficients):
    classes = np.unique(y[weights > 0])
    for pair, (i, j) in enumerate(combinations(range(len(classes)), 2)):
        rows = np.flatnonzero(np.isin(y, classes[[i, j]]) & (weights > 0))
        second = y[rows] == classes[j]
        signs = np.where(second == (len(classes) == 2), 1, -1)
        upper = weights[rows] * getattr(model, "C", 1)
        alpha = model.alpha_[rows] if len(classes) == 2 else model.alpha_[pair]
        own = coefficients[np.where(second, i, j - 1), rows]
        delivered = values[rows, pair], own, model.intercept_[pair]
        total = model.nu * upper.sum() if hasattr(model, "nu") else None
        yield Machine(rows, signs, signs, upper, alpha, *delivered, total=total)


def fault(model, X, y, weights=None, form=np.asarray):
    """What is wrong with a model that was fitted to `form(X)` with a named kernel, or None."""
    weights = np.ones(len(X)) if weights is None else weights
    for machine in machines(model, form(X), y, weights):
        rows = machine.rows
        if found := _infeasible(machine) or _not_optimal(model, machine, X[rows], weights[rows]):
            return found
    return None


def _infeasible(machine):
    alpha, slack = machine.alpha, 2e-9 * machine.alpha.sum()
    if not ((alpha >= 0) & (alpha <= machine.upper)).all():
        return "alpha_ is outside its bounds"
    if not machine.has_intercept:
        return "intercept_ is not 0" if machine.intercept else None
    if not machine.one_class and abs(machine.beta.sum()) > slack:
        return "the signed alpha_ do not sum to 0"
    if machine.total is not None and abs(alpha.sum() - machine.total) > slack:
        return "alpha_ has the wrong total"
    return None


def _not_optimal(model, machine, X, weights):
    # Moving the origin of a linear kernel changes only the intercept, and saves our own digits.
    balanced = machine.fixed_sum and not machine.one_class
    centred = model.kernel == "linear" and balanced and not model.rank_
    X = X.astype(np.longdouble) - centred * X.mean(axis=0, dtype=np.longdouble)
    K = gram(model.kernel, model.kernel_, X, X)
    weight = max(np.abs(machine.beta).sum(), np.abs(machine.coefficients).sum())
    unit = float(np.abs(K).max() * weight)
    tol = model.tol * (min(1, machine.total) if machine.one_class else 1)
    variation = np.ptp(K) * weight if machine.one_class else np.ptp(machine.targets)
    if not machine.has_intercept:
        variation = np.abs(machine.targets).max()
    elif type(model).__name__ == "SVDD":  # Its values are squared distances.
        variation = np.abs(np.add.outer(K.diagonal(), K.diagonal()) - 2 * K).max()
    least = 1e-11 * (unit + np.abs(machine.targets).max())
    allowed = min(2 * tol, max(USELESS * variation, least)) + 100 * LONG_EPS * unit

    apart = machine.values - K @ machine.coefficients - machine.intercept
    if not (error := np.ptp(apart) / 2 if centred else np.abs(apart).max()) <= allowed:
        return f"predictions are {error:.3g} from those of dual_coef_; {allowed:.3g} is allowed"
    # The first release has no such field, and approximates only with a rank.
    if model.rank_ or getattr(model.mercer_, "approximation_error", None) is not None:
        # Only the predictions tell what stood in for the matrix.
        error = 0 if model.mercer_.repair == "shift" else machine.violation(machine.values)
        return None if error <= allowed else f"approximated: a row is {error:.3g} off its side"
    faults = []
    for name, seen, ridge in _trained_on(model, K, weights, machine.fixed_sum):
        doubt = 0 if name == "as it is" else 10 * EPS * np.sqrt(len(K)) * unit  # Of our own repair.
        if not (found := _misses(model, machine, seen, ridge, allowed + doubt)):
            return None
        faults.append(f"{name}: {found}; {allowed + doubt:.3g} is allowed")
    return ". ".join(faults)


def _trained_on(model, K, weights, fixed_sum):
    """Each matrix that the policy allows: the part that predictions see, and a ridge on it."""
    policy, root = model.indefinite, np.sqrt(weights)
    if policy == "keep" or model.kernel_.valid:
        yield "as it is", K, 0
        return
    centred = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean() if fixed_sum else K
    if np.linalg.eigvalsh(centred.astype(float))[0] >= -100 * len(K) * EPS * np.abs(K).max():
        yield "as it is", K, 0
    values, vectors = np.linalg.eigh(K.astype(float) * np.outer(root, root))
    # A matrix of low rank has zeros, which this float64 decomposition gives as noise of any sign.
    below = np.where(values < -2 * EPS * np.abs(values).max(), values, 0)
    negative = (vectors * below) @ vectors.T / np.outer(root, root)
    if policy in ("auto", "flip"):
        yield "flipped", K - 2 * negative, 0
    if policy == "clip":
        yield "clipped", K - negative, 0
    if policy == "shift" or (policy == "auto" and model.kernel_.valid is None):
        yield "shifted", K, -values[0] / weights


def _misses(model, machine, K, ridge, allowed):
    beta = machine.beta
    if type(model).__name__ == "NuSVC":  # Its decision function is divided by the margin.
        sums = K @ beta - (K @ beta).mean()
        beta = beta * max(sums @ (machine.values - machine.values.mean()) / (sums @ sums or 1), 0)
    errors = {
        "the KKT gap is": machine.gap(K @ beta + ridge * beta),
        "predictions differ from those of alpha_ by": np.ptp(machine.values - K @ beta) / 2,
        # A one-class boundary passes through the rows as prediction sees them, with no ridge.
        "a row is off its side by": 0
        if machine.one_class and np.any(ridge)
        else machine.violation(machine.values + ridge * beta),
    }
    return ", ".join(f"{what} {size:.3g}" for what, size in errors.items() if not size <= allowed)
