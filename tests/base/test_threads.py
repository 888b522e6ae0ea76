import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import noisy_plane
from threadpoolctl import ThreadpoolController, threadpool_limits

from kernreg import SVC
from kernreg._base.threads import serial_blas, spread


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
