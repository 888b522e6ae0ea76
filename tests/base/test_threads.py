import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from samples import noisy_plane
from threadpoolctl import ThreadpoolController, threadpool_limits

from kernreg import SVC, get_kernel
from kernreg._base.threads import checkpoint, serial_blas, spread
from kernreg._kernel_api.kernel_gram import KernelGram


def blas_threads():
    threaded = (each for each in blas().info() if each.get("threading_layer") != "disabled")
    return {library["num_threads"] for library in threaded}


def blas():
    return ThreadpoolController().select(user_api="blas")


@pytest.fixture
def two_blas_threads():
    """Set from a thread that then ends, since a living one would own the setting."""

    def in_passing(limits):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(blas().limit, limits=limits).result()

    before = max(blas_threads())
    in_passing(2)
    assert blas_threads() == {2}
    yield
    in_passing(before)


@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_overlapping_limits_leave_blas_as_it_was(two_blas_threads, first_to_leave):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        users = [(one, serial_blas()), (other, serial_blas())]
        for thread, limit in users:
            thread.submit(limit.__enter__).result()
            assert blas_threads() == {1}
        for thread, limit in (users[first_to_leave], users[1 - first_to_leave]):
            thread.submit(limit.__exit__, None, None, None).result()
        assert blas_threads() == {2}


def test_another_thread_can_set_a_limit_after_a_fit(two_blas_threads):
    def limited():
        with threadpool_limits(1, "blas"):
            return blas_threads()

    SVC().fit(*noisy_plane(200))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}
    assert blas_threads() == {2}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_does_not_inherit_the_limit_of_another_thread(two_blas_threads):
    limit = serial_blas()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(min(blas_threads())), daemon=True
    )
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.__enter__).result()
        child.start()
        child.join(60)
        pool.submit(limit.__exit__, None, None, None).result()
    assert child.exitcode == 2


@pytest.mark.parametrize("items", [0, 1, 2, 3, 500])
def test_spread_does_each_item_once_and_keeps_their_order(items):
    done, lock = [], threading.Lock()

    def square(item):
        with lock:
            done.append(item)
        return item * item

    assert spread(square, range(items), 4) == [item * item for item in range(items)]
    assert sorted(done) == list(range(items))


def test_work_inside_a_task_stays_on_its_thread():
    def inner_threads(_):
        return set(spread(lambda _: threading.get_ident(), range(20), 4)), threading.get_ident()

    assert all(inner == {own} for inner, own in spread(inner_threads, range(8), 4))


@pytest.mark.parametrize("failure", [ZeroDivisionError("mine"), KeyboardInterrupt()])
def test_a_failure_reaches_the_caller_and_stops_the_other_tasks(failure):
    both_began, caller = threading.Barrier(2, timeout=60), threading.get_ident()

    def task(_):
        both_began.wait()
        if threading.get_ident() != caller:
            raise failure
        while True:
            checkpoint()

    with pytest.raises(type(failure)) as caught:
        spread(task, range(100), 2)
    assert caught.value is failure


@pytest.fixture
def interrupt_after():
    """Starts a timer that acts as Ctrl-C does."""
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # Python drops an interrupt that lands in a weak reference's callback.
    yield partial(signal.setitimer, signal.ITIMER_REAL)
    gc.enable()
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, handler)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_product_of_many_hours(interrupt_after, threads):
    X, rows = np.ones((1, 500)), np.zeros(10**6, int)
    gram = KernelGram.of(get_kernel("rbf")._evaluator(X), X, threads)
    interrupt_after(0.1)
    with pytest.raises(KeyboardInterrupt):
        gram.product(rows, rows, np.ones(len(rows)))


def test_ctrl_c_never_leaves_blas_on_one_thread(two_blas_threads, interrupt_after):
    libraries = [each for each in blas().lib_controllers if each.num_threads == 2]
    for delay in np.random.default_rng(0).uniform(1e-5, 3e-4, 1000):
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            interrupt_after(delay)
            for _ in range(10**5):
                with serial_blas():
                    pass
        assert {each.num_threads for each in libraries} == {2}


ENDINGS = """
import threading, numpy as np, kernreg
X = np.random.default_rng(0).normal(size=(1500, 5))
y = X[:, 0] > 0
def fit(kernel="rbf"):
    return kernreg.SVC(kernel=kernel, n_jobs=2, mercer_check=False).fit(X, y).score(X, y)
def outlive():
    threading.main_thread().join()
    print(fit() > 0.9)
def for_ever(kernel):
    while True:
        fit(kernel)
for kernel in ["rbf", lambda X, Z: X @ Z.T]:
    fit(kernel)
    threading.Thread(target=for_ever, args=[kernel], daemon=True).start()
threading.Thread(target=outlive).start()
"""


def test_threads_may_outlive_the_main_thread_and_the_interpreter():
    ended = subprocess.run([sys.executable, "-c", ENDINGS], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "True\n", "")
