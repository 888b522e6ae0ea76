"""Times `predict` beside scikit-learn's, and with `fit` beside another checkout's.

python tests/benchmarks/predictions.py folder [--against checkout] [--large]
"""

import argparse
import importlib.util
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median

LARGE = "spam", "magic", "letter-26", "mnist5k", "a9a", "w8a", "basehock", "cal_housing", "codrna"
MANY_ROWS = 3000
calls = {}  # In a worker: what to time, by its name.


def cases(folder, large):
    """Each title, and an estimator's name, its arguments and the data."""
    from cases import CASES
    from everyday import suite
    from sklearn.preprocessing import scale

    for name, (estimator, (X, y)) in [] if large else suite(folder).items():
        for kernel in ("rbf", "linear"):
            yield f"{name}, {kernel}", (estimator, {"kernel": kernel}, scale(X), y)
    for name in LARGE if large else []:
        yield name, (CASES[name].estimator, CASES[name].params, *CASES[name].load(folder))


def use_checkout(checkout):
    if checkout:
        sys.path.insert(0, checkout)
        assert importlib.util.find_spec("kernreg").origin.startswith(checkout)


def fit(estimator, params, X, y, with_scikit_learn):
    import kernreg

    model, one, many = getattr(kernreg, estimator)(**params).fit(X, y), X[:1], X[:MANY_ROWS]
    calls.update(one=lambda: model.predict(one), many=lambda: model.predict(many))
    calls["fit"] = lambda: getattr(kernreg, estimator)(**params).fit(X, y)
    if with_scikit_learn:  # The same support vectors, without the wait for its fit.
        theirs = kernreg.convert.to_sklearn(model)
        calls["scikit-learn"] = lambda: theirs.predict(one)


def seconds(name):
    """The median of some calls."""
    times = []
    while sum(times) < 0.01:
        began = time.perf_counter()
        calls[name]()
        times.append(time.perf_counter() - began)
    used = -1.0
    while (now := time.process_time()) > used + 1e-3:  # Until our threads, and BLAS's, are asleep.
        used = now
        time.sleep(0.005)
    return median(times)


def race(ours, other, rounds):
    """Our microseconds for one row, and the others' times over ours, from calls in turn."""
    pairs = [("one", ours, "scikit-learn")]
    pairs += [(name, other, name) for name in ("one", "many", "fit") if other]
    row = []
    for our_call, peer, their_call in pairs:
        ratios = (
            peer.submit(seconds, their_call).result() / ours.submit(seconds, our_call).result()
            for _ in range(rounds)
        )
        row.append(median(ratios))
    return 1e6 * ours.submit(seconds, "one").result(), *row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", help="a checkout of another version")
    parser.add_argument("--large", action="store_true", help="in place of the everyday cases")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    context, rows = multiprocessing.get_context("spawn"), []
    with ExitStack() as stack:
        ours, other = (
            stack.enter_context(ProcessPoolExecutor(1, context, use_checkout, (checkout,)))
            for checkout in (None, arguments.against)
        )
        other = arguments.against and other
        more = " one row: other | many: other | fit: other |" if other else ""
        print(f"| case | one row, µs | one row: sk |{more}")
        for title, case in cases(arguments.data, arguments.large):
            for worker in filter(None, (ours, other)):
                worker.submit(fit, *case, worker is ours).result()
            microseconds, *ratios = race(ours, other, arguments.rounds)
            rows.append(ratios)
            print(f"| {title} | {microseconds:.0f} |", *(f"{r:.2f} |" for r in ratios), flush=True)
    for title, summary in (("geometric mean", geometric_mean), ("least", min)):
        print(f"| {title} | |", *(f"{summary(c):.2f} |" for c in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
