"""Each test meets an error or warning of `fit`, does what it says, and gets a model."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from advice.following import COMPLEX, FRAME, FROM_DISTANCES, RBF, Median, X, assert_usable, fit, y
from samples import gaussian_gram
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import kernreg
from kernreg import (
    SVC,
    SVR,
    Cached,
    FeatureMap,
    NuSVC,
    NuSVR,
    Pairwise,
    get_kernel,
)

K, DISTANCES = gaussian_gram(X), cdist(X, X)
WORDS = ["a" * (3 + round(2 * x)) + "b" for x in X[:, 0]]
LOPSIDED = np.where(X[:, 0] > 0.8, 1, -1)
LINEAR, SIGMOID, CELLS = get_kernel("linear"), get_kernel("sigmoid", gamma=1), FRAME.round()


def fit_with(make_kernel, X=X):
    """For a kernel that may be refused as it is made."""
    return lambda: fit(X=X, kernel=make_kernel())()


def after(step, X=X, **arguments):
    return lambda: (make_pipeline(step, SVC(**arguments)).fit(X, y), X)


def changed(model, **params):
    return lambda: (model.set_params(**params).fit(X, y), X)


def weighed(kernels, **arguments):
    return lambda: (kernreg.MKL(SVC(**arguments), kernels).fit(X, y).estimator_, X)


def one_pair(x, z):
    return math.exp(-0.5 * np.sum((x - z) ** 2))


def noisy(X, Z):
    return gaussian_gram(X, Z) + 1e-3 * NOISE.normal(size=(len(X), len(Z)))


NOISE = np.random.default_rng(0)


@dataclass
class Noisy(kernreg.Kernel):
    def gram(self, X, Z):
        return noisy(X, Z)


class LearntMedian(Median):
    def fit(self, X, sample_weight=None):
        return Median(np.median(cdist(X, X)))


@dataclass
class Lengths(kernreg.Kernel):
    gamma: float | str = "scale"

    def gram(self, X, Z):
        return np.exp(-self.gamma * np.subtract.outer([*map(len, X)], [*map(len, Z)]) ** 2)


class Uncompilable(kernreg.SampleKernel):
    @staticmethod
    def formula(x, z):
        return gaussian_gram([x], [z])[0, 0]


class UncompilableDistance(kernreg.DistanceKernel):
    @staticmethod
    def formula(d2):
        return pd.Series([-0.5 * d2], dtype=float).map(math.exp)[0]


class WithGram(UncompilableDistance):
    def gram(self, X, Z):
        return gaussian_gram(X, Z)


class Failing(kernreg.Solver):
    def solve(self, problem, options):
        raise ZeroDivisionError


# The advice as the message gives it: the mistake, and then each way out that it names.
CASES = {
    "Pass X.toarray": [
        fit(X=sparse.csr_array(K), kernel="precomputed"),
        fit(X=sparse.csr_array(K).toarray(), kernel="precomputed"),
    ],
    "Use 0 to leave a row out": [
        fit(weights=np.r_[-1, np.ones(59)]),
        fit(weights=np.arange(60) > 0),
    ],
    "drop its rows or give them a sample_weight of 0": [
        fit(y=np.r_[0, y[1:]], class_weight={0: 0}),
        fit(X=X[1:], y=y[1:]),
        fit(y=np.r_[0, y[1:]], weights=np.arange(60) > 0, class_weight={0: 0}),
    ],
    'Lower nu, or use class_weight="balanced"': [
        fit(NuSVC, y=LOPSIDED, nu=0.7),
        fit(NuSVC, y=LOPSIDED, nu=0.2),
        fit(NuSVC, y=LOPSIDED, nu=0.7, class_weight="balanced"),
    ],
    "Raise nu, or use a more flexible kernel": [
        fit(NuSVC, kernel="linear", nu=0.05),
        fit(NuSVC, kernel="linear", nu=0.6),
        fit(NuSVC, gamma=2, nu=0.05),
    ],
    "no solution at C=inf. Use a finite C": [fit(NuSVR, C=math.inf), fit(NuSVR, C=10)],
    "not separable.*Use a finite C": [fit(kernel="linear", C=math.inf), fit(kernel="linear", C=10)],
    "Scale the data and the targets": [
        fit(SVR, y=1e290 * y, C=1e290),
        fit(SVR, y=y),
    ],
    "beyond float64. Scale the data": [fit(X=X * 1e200), after(MinMaxScaler(), X * 1e200)],
    "scale the data or lower the kernel's parameters": [
        fit(X=X * 1e30, kernel="poly", degree=12, gamma=1, coef0=1),
        after(StandardScaler(), X * 1e30, kernel="poly", degree=12, gamma=1, coef0=1),
        fit(X=X * 1e30, kernel="poly", degree=2, gamma=1e-60, coef0=1),
    ],
    "Try another": [fit(solver=Failing()), fit(solver="cvxopt")],
    "Set the parameters on the kernel itself, or through kernel__": [
        fit(kernel=RBF, kernel_params={"gamma": 1}),
        fit(kernel=get_kernel("rbf", gamma=1)),
        changed(SVC(kernel=get_kernel("rbf")), kernel__gamma=1),
    ],
    'Name one, such as solver="smo"': [
        changed(SVC(), solver__shrinking=False),
        changed(SVC(), solver="smo", solver__shrinking=False),
    ],
    "Did you mean 'rbf'": [fit(kernel="RBF"), fit(kernel="rbf")],
    "Pass an instance, LearntMedian": [fit(kernel=LearntMedian), fit(kernel=LearntMedian())],
    "Wrap a function of two single samples in kernreg.Pairwise": [
        fit(kernel=one_pair),
        fit(kernel=Pairwise(one_pair)),
    ],
    "'noisy' gave.*Wrap a noisy kernel in kernreg.Cached": [
        fit(kernel=noisy),
        fit_with(lambda: Cached(noisy)),
    ],
    "Noisy.* gave.*Wrap a noisy kernel in kernreg.Cached": [
        fit(kernel=Noisy()),
        fit_with(lambda: Cached(Noisy())),
    ],
    "once in Kernel.fit": [fit(kernel=Median()), fit(kernel=LearntMedian())],
    "Give Lengths a number for gamma": [
        fit(X=WORDS, kernel=Lengths()),
        fit(X=WORDS, kernel=Lengths(0.3)),
    ],
    "otherwise use Pairwise": [
        fit(kernel=Uncompilable()),
        fit(kernel=Pairwise(Uncompilable.formula)),
    ],
    "otherwise write gram": [fit(kernel=UncompilableDistance()), fit(kernel=WithGram())],
    'set indefinite to "flip", "clip", "shift" or "keep"': [
        fit(kernel="sigmoid", indefinite=policy)
        for policy in ("raise", "flip", "clip", "shift", "keep")
    ],
    '"metric": "precomputed"}, or negate the distances': [
        fit(X=DISTANCES, kernel="precomputed"),
        fit(X=DISTANCES, kernel="rbf", kernel_params={"metric": "precomputed"}),
        fit(X=-DISTANCES, kernel="precomputed"),
    ],
    r"use \(K \+ K.T\) / 2": [
        fit(X=(skewed := K + 0.05 * np.triu(K)), kernel="precomputed"),
        fit(X=(skewed + skewed.T) / 2, kernel="precomputed"),
    ],
    'For a matrix of similarities, use kernel="precomputed"': [
        fit(X=X @ X.T, kernel=FROM_DISTANCES),
        fit(X=X @ X.T, kernel="precomputed"),
    ],
    'With distances, use "scale" or a number': [
        fit(X=DISTANCES, gamma=gamma, kernel_params={"metric": "precomputed"})
        for gamma in ("auto", "scale", 0.5)
    ],
    'compute the distances and pass them as "precomputed"': [
        fit(kernel_params={"metric": "cityblock"}),
        fit(X=cdist(X, X, "cityblock"), kernel_params={"metric": "precomputed"}),
    ],
    'Give all parts metric="precomputed", or none': [
        fit_with(lambda: FROM_DISTANCES + RBF, DISTANCES),
        fit_with(lambda: FROM_DISTANCES + FROM_DISTANCES, DISTANCES),
        fit_with(lambda: RBF + RBF),
    ],
    "Use a factor from 0 up": [fit_with(lambda: -2 * RBF), fit_with(lambda: 2 * RBF)],
    r"scale with MinMaxScaler\(clip=True\)": [
        fit(kernel="chi2"),
        after(MinMaxScaler(clip=True), kernel="chi2"),
    ],
    "Use nu=math.inf": [fit(kernel="matern", kernel_params={"nu": nu}) for nu in (1e6, math.inf)],
    "Use a whole degree, or the fidelity kernel": [
        fit(X=COMPLEX, kernel="poly", degree=2.5),
        fit(X=COMPLEX, kernel="poly", degree=3, coef0=1),
        fit(X=COMPLEX + 3, kernel="fidelity"),
    ],
    "Train on complex data with the linear, integer-degree poly, fidelity or a distance": [
        fit(X=COMPLEX, kernel="sigmoid"),
        *(fit(X=COMPLEX + 3, kernel=name) for name in ("linear", "poly", "fidelity", "rbf")),
    ],
    "Give real and imaginary parts columns of their own": [
        fit(X=COMPLEX, kernel="tanimoto"),
        fit(X=np.c_[COMPLEX.real, COMPLEX.imag], kernel="tanimoto"),
    ],
    "Pass a data frame, or give on_columns positions": [
        fit_with(lambda: RBF.on_columns(["a"])),
        fit_with(lambda: RBF.on_columns(["a"]), FRAME),
        fit_with(lambda: RBF.on_columns([0])),
    ],
    "Name them there too": [
        fit_with(lambda: RBF.on_columns(["a"]).on_columns(["b"]), FRAME),
        fit_with(lambda: RBF.on_columns(["a"]).on_columns(["a", "b"]), FRAME),
    ],
    "Give one value for each column, or a single number": [
        fit(kernel_params={"gamma": gamma}) for gamma in ([1, 2], [1, 2, 3], 2)
    ],
    "no columns to weigh. Give .* a single number": [
        fit(X=DISTANCES, kernel_params={"gamma": gamma, "metric": "precomputed"})
        for gamma in ([1, 2, 3], 2)
    ],
    r"Use kernreg.get_kernel\(name\), or kernreg.Pairwise": [
        fit_with(lambda: Cached(3)),
        fit_with(lambda: Cached(get_kernel("rbf"))),
        fit_with(lambda: Cached(Pairwise(one_pair))),
    ],
    "Use strings or numbers": [
        fit(X=CELLS.map(lambda cell: [cell]), kernel="overlap"),
        fit(X=CELLS.astype(str), kernel="overlap"),
        fit(X=CELLS, kernel="overlap"),
    ],
    "such as their names": [
        fit(X=[(c for c in word) for word in WORDS], kernel=Cached(Lengths(0.3))),
        fit(X=WORDS, kernel=Cached(Lengths(0.3))),
    ],
    "Set rank=None": [weighed([RBF, LINEAR], rank=rank) for rank in (10, None)],
    "Leave this one out, or train an SVM on it alone": [
        weighed([RBF, LINEAR, SIGMOID]),
        weighed([RBF, LINEAR]),
        fit(kernel=SIGMOID),
    ],
    "rank= on an estimator": [
        after(FeatureMap("laplacian"), kernel="linear"),
        fit(kernel="laplacian", rank=20),
    ],
    r"as in FeatureMap\(kernel, order=4\)": [
        after(FeatureMap(RBF), kernel="linear"),
        after(FeatureMap(RBF, order=4), kernel="linear"),
    ],
    "Use order=None": [
        after(FeatureMap(get_kernel("poly", coef0=0), order), kernel="linear")
        for order in (1, None)
    ],
    "Lower the degree or the order, use fewer columns, or give the kernel to an SVM": [
        after(FeatureMap(RBF, 30), np.tile(X, 10) / 3),
        after(FeatureMap(RBF, 1), np.tile(X, 10) / 3),
        after(FeatureMap(RBF, 30), X[:, :1]),
        fit(X=np.tile(X, 10) / 3, kernel=RBF),
    ],
    "features overflow. Scale the data, or lower the order": [
        after(FeatureMap("poly"), X * 1e120),
        after(FeatureMap("poly"), X),
        after(FeatureMap("poly", 1), X * 1e120),
    ],
}


@pytest.mark.filterwarnings("ignore::kernreg.IndefiniteKernelWarning")
@pytest.mark.parametrize("advice", CASES)
def test_following_an_error_gives_a_model(advice):
    mistake, *ways_out = CASES[advice]
    with pytest.raises(kernreg.KernregError, match=advice):
        mistake()
    for way_out in ways_out:
        assert_usable(*way_out())


@pytest.mark.parametrize(
    ("arguments", "samples", "advice", "ways_out"),
    [
        ({"max_iter": 2}, X, "Raise max_iter", [fit(max_iter=10**4)]),
        # One round is always taken, and that closes a gap of the default size.
        ({"time_limit": 0, "tol": 1e-9}, X, "Raise time_limit", [fit(time_limit=10**4, tol=1e-9)]),
        (
            {"kernel": "poly", "gamma": 1, "C": 10},
            X + 300,
            "[sS]cale the data, lower C, (or )?raise tol",
            [
                after(StandardScaler(), X + 300, kernel="poly", gamma=1, C=10),
                fit(X=X + 300, kernel="poly", gamma=1, C=1e-9),
            ],
        ),
        (
            (flat := {"kernel": "tanimoto", "C": 1e5, "tol": 2e-10, "class_weight": "balanced"}),
            X + 1000,
            "Centre and scale the data and any targets, lower C, or raise tol",
            [
                after(StandardScaler(), X + 1000, **flat),
                fit(X=X + 1000, **flat | {"C": 1e3}),
                fit(X=X + 1000, **flat | {"tol": 1e-5}),
            ],
        ),
        ({"tol": 1e-18}, X, "raise tol", [fit(tol=1e-9)]),
    ],
)
def test_following_a_convergence_warning_gives_a_certificate(arguments, samples, advice, ways_out):
    with pytest.warns(ConvergenceWarning, match=advice):
        SVC(**arguments).fit(samples, y)
    for way_out in ways_out:
        assert_usable(*way_out())
