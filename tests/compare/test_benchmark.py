import threading
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from samples import gaussian_gram, noisy_plane, xor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg._base import stopwatch
from kernreg._base.threads import spread
from kernreg._compare import timed_fit

DATA = {"plane": noisy_plane(), "xor": xor()}


@pytest.fixture
def clock(monkeypatch):
    """A clock for each thread that moves only when the test says so."""

    class Clock(threading.local):
        now = 0.0

    clock = Clock()
    for module in (stopwatch, timed_fit):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


def test_one_row_for_each_fit():
    pipeline = make_pipeline(
        StandardScaler(), kernreg.SVC(kernel="poly", degree=2, gamma=1, coef0=1)
    )
    solvers = ["smo", kernreg.get_solver("osqp", eps=1e-6)]
    frame = kernreg.benchmark(pipeline, DATA, solvers, param_grid={"svc__C": [0.1, 1]}, repeats=2)
    keys = ["dataset", "svc__C", "solver", "repeat"]
    assert list(frame.columns[:4]) == keys
    assert len(frame) == len(frame.drop_duplicates(keys)) == 16
    assert set(frame.solver) == {"smo", "osqp(eps=1e-06)"}
    assert frame.converged.all()
    # On XOR at (+-1, +-1), each of four coefficients is a = min(C, 1/8), for 4a - 16a^2.
    corners = frame[frame.dataset == "xor"]
    np.testing.assert_allclose(corners.objective, np.where(corners.svc__C == 1, 0.25, 0.24), 1e-5)
    assert pipeline[-1].C == 1


@pytest.mark.parametrize("n", [60, 2600], ids=["before the solve", "interleaved"])
def test_kernel_time_and_solve_time_are_apart(clock, n):
    spent = {}

    @dataclass
    class Noting(kernreg.Kernel):
        def fit(self, X, sample_weight=None):
            spent["kernel"] = 0
            return self

        def gram(self, X, Z):
            clock.now += 1
            spent["kernel"] += 1
            return gaussian_gram(X, Z)

    class Slow(type(kernreg.get_solver("smo"))):
        def solve(self, problem, options):
            clock.now += 1000
            return super().solve(problem, options)

    model = kernreg.SVC(kernel=Noting(), n_jobs=1)
    (row,) = kernreg.benchmark(model, {"plane": noisy_plane(n)}, [Slow()]).itertuples()
    assert (row.kernel_time, row.check_time, row.solve_time) == (spent["kernel"], 0, 1000)
    assert row.time == spent["kernel"] + 1000


def test_the_stopwatch_averages_over_threads(clock):
    both, watch = threading.Barrier(2, timeout=60), stopwatch.Stopwatch()

    def wait(seconds):
        clock.now += seconds

    def work(seconds):
        both.wait()
        watch.time("kernel", wait, seconds)
        watch.time("check", wait, 1)

    spread(work, [10, 20], threads=2)
    assert (watch.seconds("kernel"), watch.seconds("check")) == (15, 1)


def test_failures_and_time_limits_are_rows():
    data, grid = {"plane": noisy_plane()}, {"C": [1, -1]}
    late, failed = kernreg.benchmark(
        kernreg.SVC(), data, "cvxopt", param_grid=grid, time_limit=0
    ).itertuples()
    assert (late.timed_out, late.converged) == (True, False)
    assert "'C' parameter" in failed.error
    assert np.isnan(failed.time)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"datasets": noisy_plane()}, "must be a dict"),
        ({"datasets": {"plane": noisy_plane()[0]}}, r"must be \(X, y\)"),
        ({"repeats": 0}, "repeats must be"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"param_grid": {"c": [1]}}, "Invalid parameter 'c'"),
        ({"param_grid": {"C": 1}}, "param_grid cannot"),
        ({"param_grid": {"solver": ["smo"]}}, "must not hold solver"),
    ],
)
def test_bad_input_raises(change, message):
    with pytest.raises(kernreg.InputError, match=message):
        kernreg.benchmark(**{"estimator": kernreg.SVC(), "datasets": DATA} | change)
