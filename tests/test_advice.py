"""Advice that works: each test meets an error, does what its message says, and gets a model."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from samples import gaussian_gram, noisy_plane
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm as libsvm
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import kernreg
from kernreg import (
    SVC,
    SVR,
    Cached,
    FeatureMap,
    KernelSearchCV,
    NuSVC,
    NuSVR,
    Pairwise,
    convert,
    get_kernel,
)

X, y = noisy_plane()
K, DISTANCES = gaussian_gram(X), cdist(X, X)
COMPLEX = X[:, :2] + 1j * X[:, 1:]
FRAME = pd.DataFrame(X, columns=list("abc"))
WORDS = ["a" * (3 + round(2 * x)) + "b" for x in X[:, 0]]
LOPSIDED = np.where(X[:, 0] > 0.8, 1, -1)
RBF, LINEAR = get_kernel("rbf", gamma=0.5), get_kernel("linear")
SIGMOID, CELLS = get_kernel("sigmoid", gamma=1), FRAME.round()
FROM_DISTANCES = get_kernel("rbf", gamma=0.5, metric="precomputed")


def fit(cls=SVC, X=X, y=y, weights=None, **arguments):
    """A fit that is yet to be made. It returns the model and its training samples."""
    return lambda: (cls(**arguments).fit(X, y, weights), X)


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


@dataclass
class Median(kernreg.Kernel):
    width: float | None = None

    def gram(self, X, Z):
        return np.exp(-cdist(X, Z) / (self.width or np.median(cdist(X, Z))))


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
        return pd.Series([-0.5 * d2]).map(math.exp)[0]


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


def assert_usable(model, samples):
    svm = model[-1] if hasattr(model, "steps") else model
    assert svm.certificate_.converged
    assert len(np.unique(model.predict(samples))) > 1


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
        ({"time_limit": 0}, X, "Raise time_limit", [fit(time_limit=10**4)]),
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
            (flat := {"kernel": "tanimoto", "C": 1e5, "tol": 1e-9, "class_weight": "balanced"}),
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


def test_naming_the_policy_silences_the_warning_and_keeps_the_model():
    with pytest.warns(kernreg.IndefiniteKernelWarning) as caught:
        model = SVC(kernel="sigmoid").fit(X, y)
    with warnings.catch_warnings(action="error"):
        named = SVC(kernel="sigmoid", **caught[0].message.way_out).fit(X, y)
    assert np.array_equal(named.decision_function(X), model.decision_function(X))


def test_probabilities_come_with_another_fit():
    model = SVC().fit(X, y).set_params(probability=True)
    with pytest.raises(NotFittedError, match="Fit again"):
        model.predict_proba(X)
    assert np.allclose(model.fit(X, y).predict_proba(X).sum(axis=1), 1)


def test_a_problem_is_built_from_one_pair():
    labels = np.arange(60) % 3
    with pytest.raises(kernreg.InputError, match="Pass the rows of one pair"):
        SVC().build_problem(X, labels)
    assert SVC().build_problem(X[labels < 2], labels[labels < 2]).Q.shape == (40, 40)


def test_other_estimators_go_to_grid_search():
    with pytest.raises(kernreg.InputError, match="use GridSearchCV"):
        KernelSearchCV(LogisticRegression(), {"C": [1]}).fit(X, y)
    assert GridSearchCV(LogisticRegression(), {"C": [1]}).fit(X, y).best_score_ > 0.7


def test_a_store_that_cannot_be_used_is_given_another_path(tmp_path):
    (tmp_path / "notes").write_text("Not a store. " * 100)
    with pytest.raises(kernreg.KernregError, match="Give another path"):
        SVC(kernel=Cached(RBF, path=tmp_path / "notes")).fit(X, y)
    assert_usable(*fit(kernel=Cached(RBF, path=tmp_path / "store"))())


def stored(model, path):
    kernreg.save(model, path / "model")
    return kernreg.load(path / "model")


def test_a_pipeline_that_cannot_be_saved(tmp_path):
    model = make_pipeline(PCA(2), SVC()).fit(X, y)
    with pytest.raises(kernreg.KernregError, match="Save the estimator alone"):
        stored(model, tmp_path)
    assert_usable(stored(model[-1], tmp_path), model[0].transform(X))


def test_an_unfitted_model_is_fitted_and_saved(tmp_path):
    with pytest.raises(kernreg.KernregError, match="Call fit first"):
        stored(SVC(), tmp_path)
    assert_usable(stored(SVC().fit(X, y), tmp_path), X)


def test_an_unregistered_kernel_is_registered_and_saved(tmp_path):
    @dataclass
    class Unknown(Median): ...

    model = SVC(kernel=Unknown(1.0)).fit(X, y)
    with pytest.raises(kernreg.KernregError, match=r"Call kernreg.register_kernel\(name, Unknown"):
        stored(model, tmp_path)
    kernreg.register_kernel("advised", Unknown)
    assert_usable(stored(model, tmp_path), X)


def test_output_that_a_file_cannot_hold_is_set_to_pandas(tmp_path):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y).set_output(transform="polars")
    with pytest.raises(kernreg.KernregError, match=r'Use set_output\(transform="pandas"\)'):
        stored(model, tmp_path)
    assert_usable(stored(model.set_output(transform="pandas").fit(FRAME, y), tmp_path), FRAME)


def test_a_dense_backend_without_room_gets_working_sets(monkeypatch):
    monkeypatch.setattr("kernreg._driver.routing.available_memory", lambda: 10**8)
    rows, labels = np.repeat([[-1.0], [1.0]], 2000, axis=0), np.repeat([0, 1], 2000)
    with pytest.raises(kernreg.KernregError, match=r"'smo'.*working_set=.auto."):
        SVC(solver="cvxopt", working_set=None).fit(rows, labels)
    assert_usable(*fit(X=rows, y=labels, solver="smo", working_set=None)())
    assert_usable(*fit(X=rows, y=labels, solver="cvxopt", working_set="auto")())


def test_a_complex_model_is_split_into_columns_or_saved(tmp_path):
    model, columns = SVC().fit(COMPLEX, y), np.c_[COMPLEX.real, COMPLEX.imag]
    with pytest.raises(
        kernreg.KernregError, match=r"imaginary parts as columns, or .*kernreg.save"
    ):
        convert.to_sklearn(model)
    assert convert.to_sklearn(SVC().fit(columns, y)).score(columns, y) > 0.7
    assert_usable(stored(model, tmp_path), COMPLEX)


def test_libsvm_gets_the_last_step_of_a_pipeline(tmp_path):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    with pytest.raises(kernreg.KernregError, match=r"pipeline\[-1\], and apply those steps"):
        convert.write_libsvm(model, tmp_path / "model")
    convert.write_libsvm(model[-1], tmp_path / "model")
    read = convert.read_libsvm(tmp_path / "model")
    assert np.array_equal(read.predict(model[0].transform(X)), model.predict(X))


def test_models_of_scikit_learn_that_cannot_be_converted_are_fitted_again():
    with pytest.raises(kernreg.KernregError, match="Fit kernreg's SVC with that function"):
        convert.from_sklearn(libsvm.SVC(kernel=gaussian_gram).fit(X, y))
    assert_usable(*fit(kernel=gaussian_gram)())
    labels = np.r_[2, y[1:]]
    with pytest.raises(kernreg.KernregError, match="again without that class's rows"):
        convert.from_sklearn(libsvm.SVC().fit(X, labels, labels != 2))
    assert convert.from_sklearn(libsvm.SVC().fit(X[1:], y[1:])).score(X, y) > 0.7


def test_a_benchmark_takes_its_backends_apart():
    with pytest.raises(kernreg.InputError, match=r"Pass the backends as solvers="):
        kernreg.benchmark(SVC(), {"plane": (X, y)}, param_grid={"solver": ["smo"]})
    assert kernreg.benchmark(SVC(), {"plane": (X, y)}, solvers=["smo"])["converged"].all()


def test_a_matrix_is_checked_where_there_are_no_points_to_search():
    with pytest.raises(kernreg.KernregError, match=r"check_mercer\(kernel, matrix\)"):
        kernreg.check_mercer(FROM_DISTANCES)
    assert kernreg.check_mercer(FROM_DISTANCES, DISTANCES).verdict == "psd"
    with pytest.raises(kernreg.KernregError, match=r"call check_mercer\(kernel, X\)"):
        kernreg.check_mercer(X)
    assert kernreg.check_mercer(RBF, X).verdict == "psd"


@pytest.mark.parametrize("parameters", [{"gamma": "scale"}, {"gamma": 1, "center": True}])
def test_a_kernel_that_learns_is_fitted_first(parameters):
    kernel = get_kernel("poly", degree=2, coef0=0, **parameters)
    with pytest.raises(kernreg.KernelError, match=r"[cC]all fit\(X\) first"):
        kernel(X)
    assert_usable(*fit(X=kernel.fit(X)(X), kernel="precomputed")())
