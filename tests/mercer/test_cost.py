"""A PSD matrix costs one factorisation, and none if the user vouches for it."""

import pickle
import time
import tracemalloc

import numpy as np
import pytest
from samples import BACKENDS, gaussian_gram, noisy_plane
from scipy.linalg import lapack
from sklearn import svm

import kernreg
from kernreg import SVC, check_mercer

X, y = noisy_plane(300)
K = gaussian_gram(X)


@pytest.fixture
def calls(monkeypatch):
    """The name of each factorisation or eigendecomposition, and its matrix's size."""
    made = []

    def watch(module, name):
        original = getattr(module, name)

        def spy(matrix, **options):
            made.append((name, len(matrix)))
            return original(matrix, **options)

        monkeypatch.setattr(module, name, spy)

    watch(lapack, "dpotrf")
    watch(np.linalg, "eigh")
    watch(np.linalg, "eigvalsh")
    return made


@pytest.mark.parametrize("labels", [y, np.arange(300) % 20], ids=["2 classes", "20 classes"])
def test_one_factorisation_and_eigenvalues_only_when_they_are_read(calls, labels):
    model = SVC(kernel="precomputed").fit(K, labels)
    assert calls == [("dpotrf", 300)]
    assert model.certificate_.is_global is True
    report = model.mercer_
    assert (report.verdict, report.exhaustive, report.n_examined) == ("psd", True, 300)
    np.testing.assert_allclose(report.eigenvalues, np.linalg.eigvalsh(K), atol=1e-12)


def test_large_pairs_are_factorised_apart(calls):
    points = noisy_plane(2000)[0]
    labels = points[:, 0].argsort().argsort() // 250
    model = SVC(kernel="precomputed").fit(gaussian_gram(points), labels)
    assert calls == [("dpotrf", 500)] * 28
    assert (model.mercer_.n_examined, len(model.mercer_.eigenvalues)) == (500, 500)


def test_an_indefinite_whole_leaves_psd_pairs_alone():
    # Each two of the three classes may be alike and unlike in this way, but not all three.
    labels = np.arange(30) % 3
    matrix = np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])[np.ix_(labels, labels)]
    assert check_mercer(matrix).verdict == "indefinite"
    model = SVC(kernel="precomputed", indefinite="raise").fit(matrix, labels)
    assert (model.mercer_.verdict, model.mercer_.n_examined) == ("psd", 20)


def test_a_class_of_huge_values_hides_no_fault_of_the_others():
    matrix = np.diag([1e18, 1e18, 1, 1, 1, 1])
    matrix[2, 3] = matrix[3, 2] = 1.5
    with pytest.raises(kernreg.MercerError, match=r"from -0\.5 to 2\.5"):
        SVC(kernel="precomputed", indefinite="raise").fit(matrix, [0, 0, 1, 1, 2, 2])


@pytest.mark.parametrize("seed", range(40))
def test_the_verdict_of_a_fit_is_that_of_the_spectrum(seed):
    rng = np.random.default_rng(seed)
    n, negative = rng.integers(4, 150), seed % 2 * 10.0 ** rng.uniform(-9, 0)
    spectrum = np.r_[-negative, -negative, 1, rng.random(n - 3) * (rng.random(n - 3) < 0.5)]
    V = np.linalg.qr(rng.normal(size=(n, n)))[0]
    matrix = (V * spectrum) @ V.T * 10.0 ** rng.integers(-8, 9)
    model = SVC(kernel="precomputed", indefinite="shift", C=1e-3 / matrix.max())
    assert model.fit(matrix, np.arange(n) % 2).mercer_.verdict == ("psd", "indefinite")[seed % 2]


def test_a_matrix_that_was_changed_after_the_fit_is_not_reported_on():
    matrix = K.copy()
    model = SVC(kernel="precomputed").fit(matrix, y)
    matrix *= -1
    assert (model.mercer_.verdict, len(model.mercer_.eigenvalues)) == ("psd", 0)
    assert "changed after the fit" in str(model.mercer_)


def test_a_pickle_holds_the_eigenvalues_and_not_the_matrix():
    stored = pickle.dumps(SVC(kernel="precomputed").fit(K, y))
    assert len(stored) < K.nbytes / 10
    assert pickle.loads(stored).mercer_.max_eigenvalue == pytest.approx(np.linalg.norm(K, 2))


def test_an_expensive_kernel_is_not_asked_again_for_the_report():
    asked = []

    def slow(A, B):
        asked.append(time.sleep(0.005))
        return gaussian_gram(A, B)

    model = SVC(kernel=slow).fit(X, y)
    asked.clear()
    assert model.mercer_.max_eigenvalue == pytest.approx(np.linalg.norm(K, 2))
    assert not asked


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize(("kernel", "data"), [("precomputed", K), (gaussian_gram, X)])
def test_a_matrix_that_is_vouched_for_is_not_examined(calls, name, kernel, data):
    model = getattr(kernreg, name)(kernel=kernel, mercer_check=False, tol=1e-6).fit(data, y)
    assert (model.mercer_.verdict, model.mercer_.n_examined) == ("unchecked", 0)
    assert ("dpotrf", 300) not in calls
    assert not any(call.startswith("eig") for call, _ in calls)
    assert (model.certificate_.converged, model.certificate_.is_global) == (True, None)
    reference = getattr(svm, name)(kernel="precomputed", tol=1e-8).fit(K, y)
    method = "predict" if "SVR" in name else "decision_function"
    found, expected = getattr(model, method)(data), getattr(reference, method)(K)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("solver", BACKENDS)
def test_every_backend_takes_a_matrix_that_is_vouched_for(solver):
    model = SVC(kernel="precomputed", mercer_check=False, solver=solver, tol=1e-6)
    expected = svm.SVC(kernel="precomputed", tol=1e-8).fit(K[:60, :60], y[:60])
    found = model.fit(K[:60, :60], y[:60]).decision_function(K[:, :60])
    np.testing.assert_allclose(found, expected.decision_function(K[:, :60]), atol=1e-4)


# A small problem is solved over float32 rows, for which there is room whether they are read or not.
@pytest.mark.parametrize(("n", "share"), [(2000, 0.6), (4000, 0.25)])
def test_a_matrix_that_is_vouched_for_is_not_copied(n, share):
    points, labels = noisy_plane(n)
    matrix, model = gaussian_gram(points), SVC(kernel="precomputed", mercer_check=False)
    model.fit(matrix, labels)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        model.fit(matrix, labels)
        assert tracemalloc.get_traced_memory()[1] < share * matrix.nbytes
    finally:
        tracemalloc.stop()


def test_without_the_check_nothing_is_repaired_and_a_named_policy_is_called_unused():
    with pytest.warns(UserWarning, match="indefinite='flip' is unused"):
        model = SVC(kernel="sigmoid", mercer_check=False, indefinite="flip").fit(X, y)
    assert (model.mercer_.repair, model.certificate_.is_global) == (None, None)


def test_a_theorem_needs_no_check():
    assert SVC(mercer_check=False).fit(X, y).certificate_.is_global is True


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_nan_is_refused_without_the_check_too():
    def spoilt(A, B):
        return np.where(A @ B.T > 1, np.nan, gaussian_gram(A, B))

    for kernel, data in (("precomputed", spoilt(X, X)), (spoilt, X)):
        with pytest.raises(kernreg.KernregError, match="NaN"):
            SVC(kernel=kernel, mercer_check=False).fit(data, y)


def test_a_model_file_keeps_the_argument_and_the_verdict(tmp_path):
    kernreg.save(SVC(kernel="precomputed", mercer_check=False).fit(K, y), tmp_path / "m.krm")
    model = kernreg.load(tmp_path / "m.krm")
    assert (model.mercer_check, model.mercer_.verdict) == (False, "unchecked")
