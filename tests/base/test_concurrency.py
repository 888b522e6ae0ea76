import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import BACKENDS, noisy_plane, standardised
from sklearn import svm

from kernreg import SVC


def decision_values(job):
    name, seed = job
    X, y = noisy_plane(2000 if name == "smo" else 150, seed=seed)
    ours, theirs = SVC(solver=name, n_jobs=2, tol=1e-6).fit(X, y), svm.SVC(tol=1e-6).fit(X, y)
    return ours.decision_function(X), theirs.decision_function(X)


def test_fits_in_several_threads():
    handler = signal.getsignal(signal.SIGINT)
    jobs = [(name, seed) for name in BACKENDS for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for ours, theirs in pool.map(decision_values, jobs, timeout=300):
            assert_allclose(ours, theirs, atol=1e-3)
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_in_a_forked_child():
    jobs = [(name, 0) for name in BACKENDS]
    in_parent = [decision_values(job)[0] for job in jobs]  # The thread pool now exists.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.map_async(decision_values, jobs).get(timeout=300)
    for before, (ours, _) in zip(in_parent, in_child, strict=True):
        assert_allclose(ours, before, atol=1e-9)


@pytest.mark.parametrize("data", [noisy_plane(3000), standardised("digits")])
def test_the_number_of_threads_does_not_change_the_answer(data):
    one, three = (SVC(n_jobs=n).fit(*data) for n in (1, 3))
    assert_array_equal(one.dual_coef_, three.dual_coef_)
