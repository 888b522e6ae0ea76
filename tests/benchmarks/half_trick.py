"""What the 1/2 trick buys, in kernel time and in each backend.

Usage: python tests/benchmarks/half_trick.py

Degree 2.5 has the square-root formula and exact zeros. Degree 2.5 + 1e-9 is the same problem to
nine digits, but takes the general power and has no zeros. A gain above 1 favours the trick.
"""

import time
from functools import partial

import numpy as np

import kernreg

HALF, NEARLY_HALF = 2.5, 2.5 + 1e-9
FEATURES, KERNEL_ROWS, FIT_ROWS, REPEATS = 10, 2000, 600, 3
GAMMAS = (1 / FEATURES, 1.0)  # The default on standardised data, and one that gives many zeros.


def data(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, FEATURES))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + 0.5 * rng.normal(size=rows) > 0


def best_times(*tasks):
    """In turns, so that a busy moment hits all alike. The first round, which compiles, is lost."""
    times = np.zeros((REPEATS + 1, len(tasks)))
    for turn, number in np.ndindex(times.shape):
        began = time.perf_counter()
        tasks[number]()
        times[turn, number] = time.perf_counter() - began
    return times[1:].min(axis=0)


def print_row(what, gamma, X, tasks):
    zeros = np.mean(kernreg.get_kernel("poly", degree=HALF, gamma=gamma).real(X) == 0)
    half, general = 1000 * best_times(*tasks)
    cells = f"{zeros:.1%} | {half:.1f} | {general:.1f} | {general / half:.2f}"
    print(f"| {what} | {len(X):,} | {gamma:g} | {cells} |", flush=True)


def main():
    print("| work | rows | gamma | zeros | trick (ms) | general power (ms) | gain |")
    print("|---" * 7 + "|")
    for gamma in GAMMAS:
        kernels = [kernreg.get_kernel("poly", degree=d, gamma=gamma) for d in (HALF, NEARLY_HALF)]
        X, _ = data(KERNEL_ROWS)
        print_row("Gram matrix", gamma, X, [partial(kernel.real, X) for kernel in kernels])
        X, y = data(FIT_ROWS)
        for policy in ("shift", "flip"):  # The first keeps the zeros, and the second fills them in.
            for solver in ("smo", "osqp", "cvxopt"):
                models = [kernreg.SVC(kernel=k, indefinite=policy, solver=solver) for k in kernels]
                fits = [partial(model.fit, X, y) for model in models]
                print_row(f"fit, {policy}, {solver}", gamma, X, fits)


if __name__ == "__main__":
    main()
