"""`kernreg compile` leaves nothing for later fits to compile."""

import itertools
import subprocess
import sys
import warnings
from pathlib import Path

import numba
import numpy as np
from scipy import sparse

import kernreg
from kernreg import SVC, SVR, KernelSearchCV, NuSVC, NuSVR, OneClassSVM, get_kernel
from kernreg._base.code_cache import CodeCache
from kernreg._cli import main


def other_work():
    """Other data, estimators and arguments than the command's own."""
    rng = np.random.default_rng(1)
    X = rng.random((1500, 5))
    two, four = X[:, 1] > 0.5, (4 * X[:, 1]).astype(int)
    read_only = X.copy()
    read_only.flags.writeable = False
    wide = sparse.random(1500, 200, 0.05, "csr", random_state=0)
    rbf = get_kernel("rbf")
    kernels = ["linear", "sigmoid", "chi2", "cosine", "anova", "arccos", 2 * rbf + rbf * rbf]
    kernels += [get_kernel("poly", degree=1.5), get_kernel("matern", nu=2.5)]
    for n, kernel in itertools.product((80, 1100), kernels):
        yield SVC(kernel=kernel, mercer_check=n < 100, max_iter=50), X[:n], two[:n]
    for n, data in itertools.product((80, 700, 1500), (X, read_only, np.asfortranarray(X), wide)):
        yield SVC(), data[:n], two[:n]
    for n, estimator in itertools.product((80, 1500), (SVR, NuSVR, NuSVC, OneClassSVM)):
        yield estimator(), X[:n], two[:n]
    for n in (80, 1500):
        yield SVC(kernel="linear"), wide[:n], four[:n]
        yield SVC(kernel="linear", decision_function_shape="ovo"), X[:n], four[:n]
        yield SVC(probability=True, tol=1e-7), X[:n], four[:n]
        yield SVC(rank=20), X[:n], two[:n]
        yield SVC(kernel="precomputed"), np.float32(X[:n] @ X[:n].T), four[:n]
        for target in (two, four):
            yield KernelSearchCV(SVC(), {"C": [1, 100]}, cv=4), X[:n], target[:n]
    many, broad = rng.random((3200, 2)), rng.random((2600, 300))
    yield KernelSearchCV(SVC(), {"C": [1, 10]}, cv=6), many, many[:, 0] > rng.random(3200)
    yield SVC(n_jobs=3), broad, broad[:, 0] > 0.5
    yield KernelSearchCV(SVR(), {"C": [1, 10]}, cv=2), X[:700], X[:700, 0]
    yield SVC(solver="cvxopt"), X[:80], four[:80]
    yield kernreg.MKL(SVC(), ["rbf", "linear"]), X[:80], two[:80]


def compile_and_work():
    assert main(["compile"]) == 0
    wanted, load = [], CodeCache.load_overload

    def noting(cache, signature, context):
        wanted.append((cache.function.__qualname__, signature))
        return load(cache, signature, context)

    # Whatever is asked for now was not among the command's code, even if it is on disk.
    CodeCache.load_overload = noting
    warnings.simplefilter("ignore")
    for model, X, y in other_work():
        model.fit(X, y)
        for method in ("predict", "decision_function", "predict_proba"):
            for rows in (X[:1], X) if hasattr(model, method) else ():
                getattr(model, method)(rows)
    assert not wanted, wanted


def test_later_fits_need_no_other_code():
    child = subprocess.run([sys.executable, Path(__file__)], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr


def test_a_cache_that_cannot_be_written_to_is_refused(run, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file"))
    assert "Set NUMBA_CACHE_DIR" in run("compile", code=2).err


if __name__ == "__main__":
    compile_and_work()
