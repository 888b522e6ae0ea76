"""Small problems for each of the five estimators, and what their models answer."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

KINDS = ["SVC 2", "SVC 4", "NuSVC 2", "NuSVC 4", "SVR", "NuSVR", "OneClassSVM"]
KERNELS = {
    "linear": {},
    "poly": {"degree": 2, "gamma": 0.4, "coef0": 1.5},
    "rbf": {"gamma": 0.3},
    "sigmoid": {"gamma": 0.1, "coef0": -0.2},
}

_rng = np.random.default_rng(0)
# With few digits, which LIBSVM's text keeps, and with zeros.
_ROWS = _rng.normal(size=(260, 5)).round(3) * (_rng.random((260, 5)) < 0.8)
X, QUERIES = _ROWS[:60], _ROWS[60:]
_TARGET = X[:, 0] + X[:, 1] + _rng.normal(size=60) / 3


def case(kind):
    """The estimator's name and a target. Labels first occur in an order that is not sorted."""
    name, _, classes = kind.partition(" ")
    if not classes:
        return name, _TARGET
    ranks = _TARGET.argsort().argsort() * int(classes) // len(X)
    return name, np.array([7, -2, 30, 4])[(ranks - ranks[0]) % int(classes)]


def arguments(kind, kernel):
    extras = {"probability": True, "decision_function_shape": "ovo"} if " " in kind else {}
    return {"kernel": kernel, **KERNELS.get(kernel, {}), **extras}


def assert_same_answers(first, second, samples):
    for method in ("decision_function", "predict_proba", "score_samples", "predict"):
        assert hasattr(first, method) == hasattr(second, method)
        if hasattr(first, method):
            one, other = (getattr(model, method)(samples) for model in (first, second))
            if one.dtype == float:
                assert_allclose(one, other, rtol=0, atol=1e-9, err_msg=method)
            else:
                assert_array_equal(one, other)
