"""One fit on two one-thread Dask workers against two local threads, and an estimate from it.

Usage: python tests/benchmarks/cluster.py [--rows 200000] [--repeats 3]
"""

import argparse
import pickle
import time
from dataclasses import dataclass
from unittest.mock import patch

import joblib
import numpy as np
from distributed import Client, LocalCluster

import kernreg
from kernreg._plugins.cluster import Shards

WORKERS, WARM_UP_ROWS, MOST_RATIO = 2, 50_000, 1.3
LARGER, FEW_ROUNDS = 5, 10  # Costs that grow with the rows are timed on this multiple of them.
ESTIMATED_ROWS, ESTIMATED_WORKERS = 10_000_000, (2, 16, 64)


@dataclass
class Trace:
    """The requests that one fit made to the workers."""

    seconds: float  # Of the whole fit.
    began: np.ndarray
    ended: np.ndarray
    sent: np.ndarray  # Bytes to each worker.
    received: np.ndarray  # Bytes from all of them.
    latency: float  # Seconds for a request with next to no work and no bytes.
    round_trip: float  # The same, with a value for every row.

    @property
    def waited(self):
        return (self.ended - self.began).sum()

    @property
    def between(self):
        """The client's seconds between two of the first requests."""
        return np.median((self.began[1:] - self.ended[:-1])[: FEW_ROUNDS - 1])


class Enough(kernreg.KernregError):
    """Ends a fit whose first rounds are all that is wanted."""


def data(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 10))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=rows) > 0


def timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def traced_fit(X, y, most_requests=None):
    evaluate, log, last = Shards.evaluate, [], []

    def traced(shards, work, message, wanted):
        if len(log) == most_requests:
            raise Enough
        began = time.perf_counter()
        sums = evaluate(shards, work, message, wanted)
        log.append((began, time.perf_counter(), len(pickle.dumps(message)), 8 * wanted.sum()))
        last[:] = shards, work
        return sums

    def trip(rows):
        request = (True, X[:1], np.ones(1)), np.arange(len(X)) < rows
        return np.median([timed(evaluate, *last, *request)[1] for _ in range(7)])

    with patch.object(Shards, "evaluate", traced), joblib.parallel_config(backend="dask"):
        try:
            model, seconds = timed(kernreg.SVC(n_jobs=WORKERS).fit, X, y)
        except Enough:
            model, seconds = None, np.nan
    return model, Trace(seconds, *np.array(log).T, trip(WORKERS * last[0].run), trip(len(X)))


def fan_out(client, tasks, size):
    """Seconds for Dask to run so many empty tasks, each with a message of `size` bytes."""
    message = bytes(size)

    def request():
        client.gather([client.submit(len, message, pure=False) for _ in range(tasks)])

    return np.median([timed(request)[1] for _ in range(7)])


def estimate(rows, whole, start, fans):
    """`whole` is a fit of `rows`, and `start` the first rounds of one that is `LARGER` times so.

    The support, and so the rounds, grow in proportion to the rows, and kernel work as their
    square. Within a round, the client's time and the trip's are linear in the rows.
    """
    scale, requests = ESTIMATED_ROWS / rows, len(whole.began)
    rounds, onwards = requests * scale, (scale - 1) / (LARGER - 1)
    kernel = WORKERS * (whole.waited - requests * whole.latency) * scale**2
    client = (whole.seconds - whole.waited) / requests + onwards * (start.between - whole.between)
    trip = whole.round_trip + onwards * (start.round_trip - whole.round_trip)
    print(
        f"at {LARGER * rows:,} rows: {1e3 * start.round_trip:.0f} ms for a round trip, and "
        f"{1e3 * start.between:.0f} ms on the client between two, up from {1e3 * whole.between:.0f}"
        f"\nempty tasks: {', '.join(f'{1e3 * t:.0f} ms for {k}' for k, t in fans.items())}\n\n"
        f"An estimate for {ESTIMATED_ROWS:,} rows and {rounds:,.0f} rounds, in minutes:\n"
        "| workers | kernel | client | round trips | in all |\n|---|---|---|---|---|"
    )
    for workers, fan in fans.items():
        trips = rounds * (trip + fan - fans[WORKERS])
        parts = np.array([kernel / workers, rounds * client, trips]) / 60
        print(f"| {workers} | " + " | ".join(f"{t:.0f}" for t in (*parts, parts.sum())) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    X, y = data(arguments.rows)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=WORKERS, **options) as cluster, Client(cluster) as client:
        kernreg.SVC(n_jobs=WORKERS).fit(*data(WARM_UP_ROWS))
        traced_fit(*data(WARM_UP_ROWS))
        local, traces = [], []
        for _ in range(arguments.repeats):
            here, seconds = timed(kernreg.SVC(n_jobs=WORKERS).fit, X, y)
            there, trace = traced_fit(X, y)
            local.append(seconds)
            traces.append(trace)
            print(f"local {seconds:.2f} s, sharded {trace.seconds:.2f} s", flush=True)
        _, start = traced_fit(*data(LARGER * len(X)), most_requests=FEW_ROUNDS)
        size = int(trace.sent.mean())
        fans = {workers: fan_out(client, workers, size) for workers in ESTIMATED_WORKERS}
    whole = sorted(traces, key=lambda trace: trace.seconds)[len(traces) // 2]
    ratio = whole.seconds / np.median(local)
    difference = abs(there.certificate_.objective / here.certificate_.objective - 1)
    print(
        f"ratio of medians {ratio:.2f}; objectives differ by {difference:.0e}; "
        f"{len(there.support_):,} support vectors\n"
        f"{len(whole.began)} requests, each of {whole.sent.mean() / 1e3:.0f} kB to a worker and "
        f"{whole.received.mean() / 1e6:.2f} MB back\n"
        f"a round trip takes {1e3 * whole.round_trip:.0f} ms, {1e3 * whole.latency:.0f} ms of it "
        f"fixed; the client's serial share is {1 - whole.waited / whole.seconds:.0%}"
    )
    estimate(len(X), whole, start, fans)
    return ratio > MOST_RATIO or difference > 1e-6 or not there.certificate_.converged


if __name__ == "__main__":
    raise SystemExit(main())
