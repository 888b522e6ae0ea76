"""What a kernel learns in `fit`."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import kernreg
from kernreg import get_kernel

RBF, SCALE = get_kernel("rbf"), get_kernel("rbf", gamma="scale")


@dataclass
class OwnFit(type(get_kernel("poly"))):
    def fit(self, X, sample_weight=None):
        return replace(self, coef0=float(X.std()))


@pytest.mark.parametrize(
    "kernel",
    [
        *map(get_kernel, ["linear", "poly", "matern", "chi2"]),
        SCALE,
        get_kernel("poly", center=True),
        get_kernel("poly", gamma="auto"),
        OwnFit(),
        (RBF + 2 * RBF.on_columns([0])).normalized(),
        RBF * (2 * SCALE.on_columns([0])),
        kernreg.Cached(OwnFit()),
    ],
    ids=repr,
)
def test_a_kernel_knows_whether_the_data_changes_it(kernel):
    X = np.random.default_rng(0).random((6, 3))
    assert kernel._learns == (repr(kernel.fit(X)) != repr(kernel) or "center=True" in repr(kernel))


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (lambda self, X, sample_weight=None: replace(self, gamma=sample_weight[1]), 2),
        (lambda self, X, other=0, *, sample_weight: replace(self, gamma=sample_weight[1]), 2),
        (lambda self, X, w: replace(self, gamma=w[1]), 2),
        (lambda self, X, y, w: replace(self, gamma=y or w[1]), 2),
        (lambda self, X, y: replace(self, gamma=y or 5), 5),
    ],
)
def test_the_weights_go_where_the_manual_says(fit, expected):
    kernel = type("Learning", (type(RBF),), {"fit": fit})()
    assert kernreg.SVC(kernel=kernel).fit([[0], [1]], [0, 1], [1, 2]).kernel_.gamma == expected
