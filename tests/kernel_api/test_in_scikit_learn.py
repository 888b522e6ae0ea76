"""Our kernels in scikit-learn's kernel methods, against the same methods on a given matrix."""

import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process import kernels as gp
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import kernreg
from kernreg import get_kernel

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(40, 3)), rng.normal(size=(7, 3))
y = np.sin(X[:, 0]) + 0.2 * rng.normal(size=40)
MATERN = get_kernel("matern", length_scale=[1, 2, 3])
THEIRS = gp.Matern([1, 2, 3], "fixed")


@dataclass
class SameSigns(kernreg.Kernel):
    """Its values are whole numbers, and its field has a name that Gaussian processes use."""

    theta: float

    def gram(self, X, Z):
        return ((X[:, None] > self.theta) == (self.theta < Z)).sum(axis=2)


KERNELS = {
    "compiled": (MATERN, THEIRS),
    "algebra": (
        2 * MATERN + get_kernel("laplacian").on_columns([0]),
        lambda A, B: 2 * THEIRS(A, B) + np.exp(-abs(A[:, :1] - B[:, 0])),
    ),
    "plugin": (SameSigns(0), lambda A, B: 3 - 3 * cdist(A > 0, B > 0, "hamming")),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_methods_agree_with_their_precomputed_form(name):
    kernel, formula = KERNELS[name]
    K, L = formula(X, X), formula(NEW, X)

    def agree(found, expected):
        assert_allclose(found, expected, atol=1e-8, rtol=0)

    agree(pairwise_kernels(NEW, X, metric=kernel), L)
    agree(pairwise_kernels(X, metric=kernel, n_jobs=2), K)
    ours, given = (KernelRidge(0.3, kernel=each) for each in (kernel, "precomputed"))
    agree(ours.fit(X, y).predict(NEW), given.fit(K, y).predict(L))
    ours, given = (KernelPCA(2, kernel=each) for each in (kernel, "precomputed"))
    agree(ours.fit(X).transform(NEW), given.fit(K).transform(L))
    ours = Nystroem(kernel, n_components=4, random_state=0).fit(X)
    chosen = ours.component_indices_
    features, square = ours.transform(NEW), K[np.ix_(chosen, chosen)]
    agree(features @ features.T, L[:, chosen] @ np.linalg.pinv(square) @ L[:, chosen].T)
    ours, given = (
        SpectralClustering(2, affinity=k, random_state=0) for k in (kernel, "precomputed")
    )
    assert (ours.fit_predict(X) == given.fit_predict(K)).all()
    process = GaussianProcessRegressor(kernel, alpha=0.3).fit(X, y)
    agree(process.predict(NEW), L @ np.linalg.solve(K + 0.3 * np.eye(40), y))


def test_a_kernel_is_called_on_whole_blocks_and_can_be_searched():
    shapes = []

    class Counting(SameSigns):
        def gram(self, X, Z):
            shapes.append((len(X), len(Z)))
            return super().gram(X, Z)

    KernelRidge(kernel=Counting(0)).fit(X, y)
    assert shapes == [(40, 40)]
    gammas = [0.01, 0.3, 30]
    ours = GridSearchCV(KernelRidge(kernel=get_kernel("rbf")), {"kernel__gamma": gammas}, cv=3)
    theirs = GridSearchCV(KernelRidge(kernel="rbf"), {"gamma": gammas}, cv=3)
    assert_allclose(*(each.fit(X, y).cv_results_["mean_test_score"] for each in (ours, theirs)))


def test_gaussian_processes():
    ours, theirs = (GaussianProcessRegressor(k, alpha=0.1).fit(X, y) for k in (MATERN, THEIRS))
    assert_allclose(ours.predict(NEW, return_std=True), theirs.predict(NEW, return_std=True))
    assert ours.log_marginal_likelihood([]) == pytest.approx(theirs.log_marginal_likelihood())
    labels = np.digitize(y, [-0.4, 0.4])
    ours, theirs = (GaussianProcessClassifier(k).fit(X, labels) for k in (MATERN, THEIRS))
    assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW))


def test_a_gaussian_process_tunes_its_own_kernels_around_ours():
    kernels = (kernel * gp.ConstantKernel() + gp.WhiteKernel() for kernel in (MATERN, THEIRS))
    ours, theirs = (GaussianProcessRegressor(kernel).fit(X, y) for kernel in kernels)
    assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=1e-5)
    model = kernreg.SVR(kernel=ours.kernel_.k1).fit(X, y)
    assert_allclose(
        model.predict(NEW), kernreg.SVR(kernel=theirs.kernel_.k1).fit(X, y).predict(NEW), atol=1e-2
    )


def test_a_field_keeps_its_meaning_whatever_its_name():
    with pytest.raises(TypeError, match="theta"):
        SameSigns()


def test_scikit_learn_may_be_imported_after_the_kernel_is_made():
    code = (
        "import sys, kernreg\n"
        "kernel = kernreg.get_kernel('cosine')\n"
        "assert 'sklearn' not in sys.modules\n"
        "from sklearn.metrics import pairwise_kernels\n"
        "print(pairwise_kernels([[3, 4]], [[1, 0]], kernel))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[[0.6]]"


def test_the_matrix_of_a_kernel_that_learns():
    matrix = kernreg.KernelMatrix(get_kernel("rbf", gamma="scale"))
    pipeline = make_pipeline(matrix, KernelRidge(kernel="precomputed")).fit(X, y)
    expected = KernelRidge(kernel="rbf", gamma=1 / (3 * X.var())).fit(X, y).predict(NEW)
    assert_allclose(pickle.loads(pickle.dumps(pipeline)).predict(NEW), expected)
    with pytest.raises(kernreg.KernelError, match="KernelMatrix"):
        KernelRidge(kernel=matrix.kernel).fit(X, y)


def test_the_matrix_of_strings_and_of_named_columns():
    words, target = ["ab", "abc", "bc", "xy", "xyz", "yz"], np.arange(6.0)
    letters = kernreg.Pairwise(lambda a, b: len(set(a) & set(b)))
    bits = np.array([[letter in word for letter in "abcxyz"] for word in words], float)
    expected = cross_val_predict(KernelRidge(), bits, target, cv=3)
    for kernel, data in [(letters, words), (letters.on_columns(["w"]), pd.DataFrame({"w": words}))]:
        pipeline = make_pipeline(kernreg.KernelMatrix(kernel), KernelRidge(kernel="precomputed"))
        assert_allclose(cross_val_predict(pipeline, data, target, cv=3), expected)


def test_the_matrix_of_a_kernel_on_distances():
    kernel = 2 * get_kernel("rbf", gamma=0.5, metric="precomputed") + 1
    expected = 2 * pairwise_kernels(NEW, X, "rbf", gamma=0.5) + 1
    assert_allclose(
        kernreg.KernelMatrix(kernel).fit(cdist(X, X)).transform(cdist(NEW, X)), expected
    )
    assert_allclose(kernel.real(cdist(NEW, X)), expected)
    assert_allclose(kernel.diag(cdist(X, X)), 3)


def test_the_fields_of_a_named_kernel_can_be_searched():
    pipeline = make_pipeline(kernreg.KernelMatrix("rbf"), KernelRidge(kernel="precomputed"))
    ours = GridSearchCV(pipeline, {"kernelmatrix__kernel__gamma": [0.01, 3]}, cv=2)
    theirs = GridSearchCV(KernelRidge(kernel="rbf"), {"gamma": [0.01, 3]}, cv=2)
    assert_allclose(*(each.fit(X, y).cv_results_["mean_test_score"] for each in (ours, theirs)))


def test_a_matrix_beyond_the_memory_is_refused():
    with pytest.raises(kernreg.InputError, match="8e\\+03 GB"):
        kernreg.KernelMatrix().fit_transform(np.zeros((10**6, 1)))


def test_the_transformer_keeps_the_conventions():
    results = check_estimator(kernreg.KernelMatrix(), on_fail=None, on_skip=None)
    failed = [each["check_name"] for each in results if each["status"] == "failed"]
    assert failed == ["check_complex_data"]  # It wants them refused.
