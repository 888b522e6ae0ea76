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


@dataclass
class Moments(kernreg.DistanceKernel):
    gamma: float = 1.0

    def prepare(self, X):
        return [[np.mean(x), np.std(x)] for x in X]

    @staticmethod
    def formula(d2, gamma):
        return np.exp(-gamma * d2)


@dataclass
class MomentsAboutTheMean(Moments):
    mean: float | None = None

    def fit(self, X, sample_weight=None):
        return Moments.fit(replace(self, mean=np.mean(X[0])), X, sample_weight)

    def prepare(self, X):
        return np.array(super().prepare(X)) - self.mean


@pytest.mark.parametrize("cls", [Moments, MomentsAboutTheMean])
@pytest.mark.parametrize("lengths", [[30], [30, 40]], ids=["table", "ragged"])
def test_gamma_is_learnt_from_the_prepared_rows(cls, lengths):
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    X = [1e4 * (1 + 2 * c) * rng.normal(size=rng.choice(lengths)) for c in y]
    scale = 1 / (2 * np.var(Moments().prepare(X)))
    with kernreg.testing.registered({"moments": cls}):
        model = kernreg.SVC(kernel="moments").fit(X, y)
        assert kernreg.SVC(kernel="moments", gamma="auto").fit(X, y).kernel_.gamma == 1 / 2
    assert model.kernel_.gamma == pytest.approx(scale)
    assert model.score(X, y) == 1
    assert kernreg.SVC(kernel=cls(gamma="scale")).fit(X, y).kernel_.gamma == pytest.approx(scale)
