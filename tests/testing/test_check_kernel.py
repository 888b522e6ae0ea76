import threading
from dataclasses import dataclass

import numpy as np
import pytest
from samples import gaussian_gram, noisy_plane
from scipy import sparse
from scipy.spatial.distance import cdist

import kernreg
from kernreg._plugins import registry
from kernreg.testing import check_kernel

BUILT_IN = [each.name for each in registry.entries("kernel") if each.distribution == "kernreg-svm"]


@dataclass
class Sound(kernreg.Kernel):
    def gram(self, X, Z):
        return gaussian_gram(X, Z)


class Asymmetric(Sound):
    def gram(self, X, Z):
        return gaussian_gram(X, Z + 0.01)


class WrongDiag(Sound):
    def diag(self, X):
        return np.full(len(X), 2.0)


class Nugget(Sound):
    def gram(self, X, Z):
        return gaussian_gram(X, Z) + (0.1 * np.eye(len(X)) if X is Z else 0)


class FilledDiagonal(Sound):
    def gram(self, X, Z):
        K = gaussian_gram(X, Z)
        np.fill_diagonal(K, 1)
        return K


class Hollow(Sound):
    def gram(self, X, Z):
        return gaussian_gram(X, Z) * (cdist(X, Z) > 0)


class Cosine(Sound):
    """PSD on the line, and in no higher dimension."""

    def gram(self, X, Z):
        return np.cos(cdist(X, Z))


class MedianHeuristic(Sound):
    def gram(self, X, Z):
        return gaussian_gram(X, Z, 1 / (1 + np.median(cdist(X, Z))))


class Centring(Sound):
    def prepare(self, X):
        return X - X.mean(axis=0)


class Mutating(Sound):
    def gram(self, X, Z):
        np.abs(Z, out=Z)
        return gaussian_gram(np.abs(X), Z)


class MutatingPrepare(Sound):
    def prepare(self, X):
        X /= 2
        return X


class Noisy(Sound):
    def gram(self, X, Z, rng=np.random.default_rng(0)):  # noqa: B008
        return gaussian_gram(X, Z) + rng.normal(0, 0.01)


class Transposed(Sound):
    def gram(self, X, Z):
        return gaussian_gram(Z, X)


class TwoFaced(Sound):
    def real(self, X, Z=None):
        return 2 * super().real(X, Z)


class Forgetful(Sound):
    width = 1.0

    def fit(self, X, sample_weight=None):
        fitted = Forgetful()
        fitted.width = 2.0
        return fitted

    def gram(self, X, Z):
        return gaussian_gram(X, Z, self.width)


class Locked(Sound):
    def __init__(self):
        self.lock = threading.Lock()


FAULTS = {
    Asymmetric: "it is asymmetric",
    WrongDiag: "wrong diagonal",
    Nugget: "wrong diagonal",
    FilledDiagonal: "wrong diagonal",
    Hollow: "wrong diagonal",
    Cosine: "it is indefinite",
    MedianHeuristic: "depend on the block",
    Centring: "depend on the block",
    Mutating: r"gram\(\) mutates its input",
    MutatingPrepare: r"prepare\(\) mutates its input",
    Noisy: "other values when asked again",
    Transposed: "values of shape",
    TwoFaced: "routes disagree",
    Forgetful: "other values once it is cloned",
    Locked: "cannot be pickled",
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_ins_pass(name):
    assert check_kernel(name) is None


@pytest.mark.parametrize("cls", FAULTS)
def test_planted_fault_is_named(cls):
    X = noisy_plane()[0]
    with pytest.raises(AssertionError, match=FAULTS[cls]):
        check_kernel(cls())
    with pytest.raises(AssertionError, match=FAULTS[cls]):
        check_kernel(cls(), X)
    np.testing.assert_array_equal(X, noisy_plane()[0])


def test_search_goes_beyond_the_given_dimension_unless_declared_indefinite():
    line = np.linspace(-3, 3, 20)[:, None]
    assert kernreg.check_mercer(Cosine(), line).verdict == "psd"
    with pytest.raises(AssertionError, match=r"(?s)it is indefinite.*of dimension"):
        check_kernel(Cosine(), line)

    class Declared(Cosine):
        valid = False

    check_kernel(Declared())


def shared_letters(X, Z):
    return np.array([[len(set(x) & set(z)) for z in Z] for x in X])


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (shared_letters, ["kernel", "solver", "margin", "dual", "gram", "slack"]),
        (lambda X, Z: gaussian_gram(X, Z).astype(np.float32), None),
        (lambda X, Z: np.exp(1j * (X[:, :1] - Z[:, 0])), None),
        ("rbf", sparse.random_array((150, 60), density=0.1, rng=0)),
        ("linear", noisy_plane()[0] + 1j * noisy_plane(seed=1)[0]),
    ],
    ids=["strings", "float32", "hermitian", "sparse", "complex"],
)
def test_sound_kernels_pass_on_other_kinds_of_data(kernel, X):
    assert check_kernel(kernel, X) is None


@pytest.mark.parametrize("name", ["rbf", "chi2"])
def test_samples_are_drawn_with_a_column_for_each_width(name):
    assert check_kernel(kernreg.get_kernel(name, gamma=np.linspace(0.1, 1, 11))) is None


def test_bad_input_is_no_failed_check():
    with pytest.raises(kernreg.InputError, match="Pass a table"):
        check_kernel(kernreg.get_kernel("rbf").on_columns(["age"]))
    with pytest.raises(kernreg.InputError, match="check_mercer"):
        check_kernel("precomputed")
    with pytest.raises(kernreg.InputError, match="at least 4 samples"):
        check_kernel("rbf", [[1.0]])
