"""How soon Ctrl-C and `time_limit` act, and what too many threads cost. Use an idle machine."""

import os
import signal
import threading
import time
import warnings
from statistics import median

import numpy as np
from contestant import timed

import kernreg


def noisy(rows, classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 10))
    score = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=rows)
    return X, score.argsort().argsort() * classes // rows


def after_ctrl_c(model, X, y, delay):
    sent = []

    def interrupt():
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(delay, interrupt).start()
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        return time.perf_counter() - sent[0]
    raise SystemExit("The fit ended before the signal came.")


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.simplefilter("ignore")  # Fits at their limit do not converge.
    for rows, classes, C in ((200_000, 2, 1), (20_000, 2, 1e5), (20_000, 20, 1e4)):
        (X, y), model = noisy(rows, classes), kernreg.SVC(C=C)
        wait = max(after_ctrl_c(model, X, y, delay) for delay in (0.3, 0.7, 1.1))
        over = timed(lambda m=model, X=X, y=y: m.set_params(time_limit=1).fit(X, y)) - 1
        title = f"{rows:,} rows, {classes} classes, C = {C:g}"
        print(f"{title}: Ctrl-C within {wait:.3f} s; time_limit=1 is {over:.2f} s late")
    X, y = noisy(20_000)
    models = [kernreg.SVC(n_jobs=threads) for threads in (-1, 8, 64)]
    rounds = [[timed(lambda m=m: m.fit(X, y)) for m in models] for _ in range(5)]
    for k in (1, 2):
        ratio = median(row[k] / row[0] for row in rounds)
        print(f"{models[k].n_jobs} threads take {ratio:.2f} times as long as one for each core")


if __name__ == "__main__":
    main()
