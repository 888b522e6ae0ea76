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
