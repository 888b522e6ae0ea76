"""An awkward problem for each seed, and what became of it."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import oracle
from kernel_formulas import FORMULAS
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import kernreg

KINDS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
# From this seed on, each problem is turned into one for a further machine, which takes turns with
# the others of its kind. The seeds below keep the problems that they once failed on.
FURTHER_FROM = 20_000
FURTHER = {
    "SVC": ("SVC",),
    "NuSVC": ("rank_svm",),
    "SVR": ("SVR", "quantile_svr"),
    "NuSVR": ("quantile_svr", "survival_svm"),
    "OneClassSVM": ("svdd",),
}
KERNELS = (
    *(name for name in FORMULAS if name not in ("overlap", "minmax")),
    "linear",
    "linear",
    "rbf",
    "rbf",
    "poly",
    "poly",
)
OUTCOMES = ("certified and right", "certified and wrong", "flagged", "refused", "crashed", "hung")
# Every so many seeds have rows enough for working sets; and for merged duplicates and low rank.
MEDIUM_EVERY, LARGE_EVERY = 197, 997
# The first release lacks "overlap" and "minmax". They take turns on seeds of their own, which a
# comparison leaves out.
OVERLAP_EVERY = 53
# The backend "linear" is named for some linear and low-rank problems. Wide sparse rows take it to
# coordinate descent. On the large seeds, "auto" chooses it.
LINEAR_EVERY, WIDE_EVERY = 3, 1013


@dataclass
class Case:
    kind: str
    arguments: dict[str, Any]
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    form: Any

    def fit(self):
        make = getattr(kernreg, self.kind, partial(kernreg.get_machine, self.kind))
        model = make(**self.arguments, n_jobs=1)
        return model.fit(self.form(self.X), self.y, self.weights)

    def __str__(self):
        return f"{self.kind}({self.arguments}) on {self.X.shape} as {self.form.__name__}"


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def between(rng, low, high):
    return float(10 ** rng.uniform(np.log10(low), np.log10(high)))


def draw(seed):
    rng = np.random.default_rng(seed)
    kind, kernel = KINDS[seed % len(KINDS)], pick(rng, *KERNELS)
    large, medium = (seed + 1) % LARGE_EVERY == 0, (seed + 1) % MEDIUM_EVERY == 0
    n = 2600 if large else int(rng.integers(520, 1300) if medium else between(rng, 2, 60))
    wide = (seed + 1) % WIDE_EVERY == 0 and (seed + 1) % OVERLAP_EVERY != 0
    if (seed + 1) % OVERLAP_EVERY == 0:
        kernel = "minmax" if (seed + 1) % (3 * OVERLAP_EVERY) == 0 else "overlap"
    elif wide:
        kernel, n, medium = "linear", 700, True
    elif large:
        kernel = pick(rng, "poly", "sigmoid", "rbf", "linear")
    X = _rows(rng, n, pick(rng, 1, 2, 2, 3, 5, 8 if n > 60 else 60))
    X = _rows(rng, n, 650) * (rng.random((n, 650)) < 0.2) if wide else X
    signal = X @ rng.normal(size=X.shape[1]) + np.sin(2 * X[:, 0])
    signal += pick(rng, 0, 0.3, 1) * rng.normal(size=n)
    if large or medium or rng.random() < 0.3:  # Some of the duplicates have another target.
        copied = np.where(rng.random(n) < 0.5, rng.integers(n, size=n), np.arange(n))
        X, signal = X[copied], np.where(rng.random(n) < 0.8, signal[copied], signal)
    X, scale = _misplaced(rng, abs(X) if kernel in ("chi2", "intersection", "minmax") else X)
    arguments = {"kernel": kernel, **_kernel_arguments(rng, kernel, scale, large)}
    arguments |= _problem_arguments(rng, kind, small=n <= 60)
    if kind.endswith("SVC"):
        classes = 2 if large else min(n, pick(rng, 2, 2, 2, 3, 4))
        y = signal.argsort().argsort() * classes // n
    else:
        size = pick(rng, 1, 1, between(rng, 1e-8, 1e8))
        y = size * (signal + pick(rng, 0, 0, 0, between(rng, 1, 1e6)))
        if kind == "SVR":
            arguments["epsilon"] = size * pick(rng, 0, 0.01, 0.1, 1)
        if "C" in arguments:
            arguments["C"] *= pick(rng, 1, size)
    weights = pick(rng, None, None, rng.integers(large, 4, n) * 1.0, 10 ** rng.uniform(-2, 2, n))
    forms = (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix)
    form = pick(rng, *forms) if rng.random() < 0.25 else pick(rng, np.array, np.asfortranarray)
    if wide or (seed % LINEAR_EVERY == 1 and (kernel == "linear" or "rank" in arguments)):
        arguments["solver"], form = "linear", forms[0] if wide else form
    case = Case(kind, arguments, X.astype(pick(rng, *[float] * 7, np.float32)), y, weights, form)
    return case if seed < FURTHER_FROM else _for_a_further_machine(rng, case)


def _for_a_further_machine(rng, case):
    kind, y = pick(rng, *FURTHER[case.kind]), case.y
    if kind == case.kind:
        return replace(case, arguments=case.arguments | {"fit_intercept": False})
    left_out = () if kind == "svdd" else ("nu", "epsilon", "decision_function_shape")
    arguments = {name: value for name, value in case.arguments.items() if name not in left_out}
    if kind == "quantile_svr":
        arguments["quantile"] = pick(rng, 0.5, 0.1, 0.9, float(rng.uniform(0.01, 0.99)))
    elif kind != "svdd":
        arguments["max_pairs"] = pick(rng, 1, 3, 10) * min(len(y), 500)
        arguments["C"] = pick(rng, 1.0, between(rng, 1e-4, 1e3 if len(y) <= 60 else 1))
    if kind == "survival_svm":
        y = np.rec.fromarrays([rng.random(len(y)) < 0.7, y])
    return replace(case, kind=kind, arguments=arguments, y=y)


def _rows(rng, n, columns):
    X = rng.normal(size=(n, columns))
    X = X.round() if rng.random() < 0.15 else X
    return X * (rng.random(X.shape) < (0.15 if columns > 8 else pick(rng, 1, 1, 1, 0.6)))


def _misplaced(rng, X):
    """The data at another scale and away from the origin, in all columns or in one."""
    scale = pick(rng, 1, 1, between(rng, 1e-2, 1e2), between(rng, 1e-8, 1e8))
    X = X * scale * 10 ** (pick(rng, 0, 0, 0, 2) * rng.uniform(-1, 1, X.shape[1]))
    offset = pick(rng, 0, 0, scale * between(rng, 1, 1e6), between(rng, 1, 1e12))
    X[:, : pick(rng, 1, X.shape[1])] += min(offset, 1e12)
    return X, scale


def _kernel_arguments(rng, kernel, scale, large):
    width = pick(rng, 1, scale, scale) * between(rng, 0.3, 3)
    gamma = pick(rng, "scale", "scale", "auto", width**-2)
    params = {
        "poly": {
            "degree": pick(rng, 1.5, 2.5) if large else pick(rng, 1, 2, 2, 3, 3, 5, 1.5, 2.5, 2.3),
            "coef0": pick(rng, 0, 1, 1, 1, -1),
            "center": pick(rng, False, False, True),
        },
        "sigmoid": {"coef0": pick(rng, 0, -1, 1)},
        "rational_quadratic": {"length_scale": width, "alpha": pick(rng, 0.5, 1, 4)},
        "power": {"beta": pick(rng, 0.5, 1, 2, 3)},
        "matern": {"length_scale": width, "nu": pick(rng, 0.5, 1.5, 2.5, 3.5)},
        "anova": {"degree": pick(rng, 1, 2, 3)},
        "periodic": {"period": 4 * width, "length_scale": between(rng, 0.5, 2)},
        "arccos": {"order": pick(rng, 0, 1, 2)},
    }.get(kernel, {})
    if kernel in ("poly", "sigmoid", "rbf", "exponential", "laplacian", "anova", "chi2"):
        params["gamma"] = gamma
    policy = pick(rng, "auto", "auto", "flip", "clip", *(() if large else ("shift", "keep")))
    return {"kernel_params": params, "indefinite": policy}


def _problem_arguments(rng, kind, small):
    arguments = {"tol": pick(rng, 1e-3, 1e-3, 1e-3, 1e-5, 1e-9 if small else 1e-3)}
    if kind in ("SVC", "SVR", "NuSVR"):
        arguments["C"] = pick(rng, 1.0, between(rng, 1e-4, 1e5 if small else 10))
    if kind == "SVC" and small and rng.random() < 0.05:
        arguments["C"] = np.inf
    if kind.startswith(("Nu", "One")):
        arguments["nu"] = pick(rng, 0.5, 0.5, float(rng.uniform(0.02, 0.9)))
    if kind.endswith("SVC"):
        arguments["decision_function_shape"] = "ovo"
    if small:
        arguments["solver"] = pick(rng, *["auto"] * 14, *["smo"] * 4, "osqp", "cvxopt")
    if rng.random() < 0.05:
        arguments["rank"] = int(rng.integers(2, 40))
    return arguments


def outcome(case):
    """One of `OUTCOMES`, and the reason."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = case.fit()
        except kernreg.KernregError as error:
            return "refused", str(error)
        except Exception as error:
            return "crashed", repr(error)
        alarms = [each for each in caught if issubclass(each.category, ConvergenceWarning)]
        if not model.certificate_.converged:
            return ("flagged", str(alarms[0].message)) if alarms else ("crashed", "no warning")
        fault = oracle.fault(model, case.X, case.y, case.weights, case.form)
    return ("certified and wrong", fault) if fault else ("certified and right", "")
