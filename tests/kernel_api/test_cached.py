import pickle
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
from samples import gaussian_gram, noisy_plane
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import kernreg
from kernreg import Cached, Pairwise, get_kernel
from kernreg.testing import check_kernel

X, y = noisy_plane(30)
PAIRS = 30 * 31 // 2
rbf = get_kernel("rbf", gamma=0.5)


@dataclass
class Noisy(kernreg.Kernel):
    kernel: kernreg.Kernel
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def gram(self, X, Z):
        values = self.kernel(X, Z)
        noise = 1e-3 * self.rng.normal(size=(2, *values.shape))
        return values + (noise[0] + 1j * noise[1] if np.iscomplexobj(values) else noise[0])


def counting():
    calls = []

    def function(x, z):
        calls.append(frozenset([x.tobytes(), z.tobytes()]))
        return np.exp(-0.5 * np.sum((x - z) ** 2))

    return Cached(Pairwise(function)), calls


def test_each_pair_is_evaluated_once_across_clones_and_folds():
    kernel, calls = counting()
    GridSearchCV(kernreg.SVC(kernel=2 * kernel), {"C": [1, 10]}, cv=3).fit(X, y)
    np.testing.assert_allclose(kernel(X), gaussian_gram(X))
    assert len(calls) == len(set(calls)) == kernel.n_evaluations == PAIRS


def test_each_pair_is_evaluated_once_across_threads():
    # Every thread is held at its first pair until another one is at work too.
    meeting, met, calls = threading.Barrier(2, timeout=60), set(), []

    def function(x, z):
        if threading.get_ident() not in met:
            met.add(threading.get_ident())
            meeting.wait()
        calls.append(frozenset([x, z]))
        return x * z

    kernel, ranges = Cached(Pairwise(function)), [range(12), range(19, 5, -1)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda numbers: clone(kernel)(list(numbers)), ranges))
    for numbers, result in zip(ranges, results, strict=True):
        np.testing.assert_array_equal(result, np.outer(numbers, numbers))
    assert set(Counter(calls).values()) == {1}
    assert kernel.n_evaluations == len(calls)


def test_samples_are_known_by_content():
    kernel = Cached(rbf)
    kernel(X)
    again = np.vstack([X[::-1], X[:3]])
    np.testing.assert_allclose(kernel(sparse.csr_array(again), X), gaussian_gram(again, X))
    assert kernel.n_evaluations == PAIRS


def test_objects_are_known_by_content():
    kernel = Cached(Pairwise(lambda x, z: len(x.tags & z.tags)))
    samples = [SimpleNamespace(tags=set(tags)) for tags in ("ab", "ba", "bc")]
    np.testing.assert_array_equal(kernel(samples), [[2, 2, 1], [2, 2, 1], [1, 1, 2]])
    assert kernel.n_evaluations == 3


def test_other_parameters_have_their_own_values():
    kernel = Cached(get_kernel("rbf"))
    for gamma in (0.5, 2.0, np.float64(0.5)):
        found = clone(kernel).set_params(gamma=gamma)(X)
        np.testing.assert_allclose(found, gaussian_gram(X, gamma=gamma))
    assert kernel.n_evaluations == 2 * PAIRS


def test_functions_of_one_name_have_their_own_values(tmp_path):
    def constant(table):
        return lambda x, z: table["value"]

    functions = [constant({"value": 1}), constant({"value": 2}), lambda x, z: 3, lambda x, z: 4]
    assert [Cached(Pairwise(f), tmp_path)(["a"])[0, 0] for f in functions] == [1, 2, 3, 4]


def test_a_noisy_kernel_is_noticed_and_fits_once_wrapped():
    with pytest.raises(kernreg.KernelError, match=r"kernreg\.Cached"):
        kernreg.SVC(kernel=Noisy(rbf)).fit(X, y)
    kernel = Cached(Noisy(rbf))
    model = kernreg.SVC(kernel=kernel, indefinite="clip").fit(X, y)
    assert model.certificate_.converged
    K = kernel(X)
    np.testing.assert_array_equal(K, K.T)
    assert 0 < np.abs(K - gaussian_gram(X)).max() < 1e-2
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.decision_function(X), model.decision_function(X))
    assert restored.kernel_.n_evaluations == kernel.n_evaluations == PAIRS


@pytest.mark.parametrize("hermitian", [True, False])
def test_complex_symmetry_survives_noise_and_the_disk(hermitian, tmp_path):
    samples = X + 1j * X[::-1] if hermitian else X
    inner = get_kernel("linear") if hermitian else get_kernel("poly", degree=0.5, coef0=0)
    expected = samples @ samples.conj().T if hermitian else np.sqrt(X @ X.T + 0j)
    first, second = (Cached(Noisy(inner), tmp_path / "store") for _ in range(2))
    K = first(samples)
    np.testing.assert_allclose(K, expected, atol=1e-2)
    np.testing.assert_array_equal(K, K.conj().T if hermitian else K.T)
    np.testing.assert_array_equal(second(samples[::-1]), K[::-1, ::-1])
    assert (first.n_evaluations, second.n_evaluations) == (PAIRS + 8, 0)


def test_single_precision_is_not_mistaken_for_indefiniteness():
    kernel = Cached(Pairwise(lambda x, z: np.float32(x @ z)))
    assert kernreg.check_mercer(kernel + get_kernel("linear"), X).verdict == "psd"


WRITER = """
import sys, numpy as np, kernreg
class Random(kernreg.Kernel):
    def gram(self, X, Z):
        return rng.random((len(X), len(Z)))
rng = np.random.default_rng(int(sys.argv[2]))
kernel, words = kernreg.Cached(Random(), sys.argv[1]), list("abcdefghijklmnop")
print("ready", flush=True)
input()
print([kernel([word], words).tolist() for word in words])
"""


def test_processes_that_write_at_once_agree_on_one_matrix(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", WRITER, str(tmp_path / "new" / "store")]
    writers = [subprocess.Popen([*command, seed], **pipes) for seed in "12"]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 2
    with ThreadPoolExecutor(2) as pool:
        outputs = list(pool.map(lambda writer: writer.communicate("\n")[0], writers))
    assert [writer.returncode for writer in writers] == [0, 0]
    assert outputs[0] == outputs[1]


def test_a_failure_is_not_stored(tmp_path):
    answers = [ZeroDivisionError, np.nan, 2.0]

    class Flaky(kernreg.Kernel):
        def gram(self, X, Z):
            if (answer := answers.pop(0)) is ZeroDivisionError:
                raise answer
            return [[answer]]

    kernel = Cached(Flaky(), tmp_path)
    for message in ("ZeroDivisionError", "NaN"):
        with pytest.raises(kernreg.KernelError, match=message):
            kernel(["a"])
    assert Cached(Flaky(), tmp_path)(["a"]) == 2


def test_a_model_survives_its_file(tmp_path):
    model = kernreg.SVC(kernel=Cached(get_kernel("rbf", gamma="scale"))).fit(X, y)
    kernreg.save(model, tmp_path / "model")
    found = kernreg.load(tmp_path / "model").decision_function(X)
    np.testing.assert_allclose(found, model.decision_function(X), atol=1e-12)


def test_keeps_the_contract():
    check_kernel(Cached(rbf))


def test_errors_name_the_cause(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("Not a database. " * 20)
    with pytest.raises(kernreg.KernelError, match="another path"):
        Cached(rbf, notes)(X)
    assert notes.read_text() == "Not a database. " * 20
    with pytest.raises(kernreg.KernelError, match="get_kernel"):
        Cached("rbf")
    with pytest.raises(kernreg.KernelError, match="by its content"):
        Cached(Pairwise(max))([threading.Lock()])
