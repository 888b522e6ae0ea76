"""The time of `save` and `load` beside the fit and pickle, for models of many classes.

It exits with 1 if saving and loading together take longer than the fit of 1,000 classes.
"""

import pickle
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kernreg

ROWS_IN_A_CLASS, COLUMNS, REPEATS = 5, 8, 3


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def seconds(classes, path):
    """Of the fit, save, load, and a pickle there and back. A new model has nothing cached."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(classes), ROWS_IN_A_CLASS)
    X = rng.normal(size=(classes, COLUMNS))[y] + 0.3 * rng.normal(size=(len(y), COLUMNS))
    model, fit = timed(kernreg.SVC().fit, X, y)
    _, pickled = timed(lambda: pickle.loads(pickle.dumps(model)))
    _, save = timed(kernreg.save, model, path)
    loaded, load = timed(kernreg.load, path)
    assert np.array_equal(loaded.decision_function(X[:8]), model.decision_function(X[:8]))
    return fit, save, load, pickled


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.krm")
        seconds(20, path)  # Imports and first calls.
        for classes in (100, 1000):
            fit, save, load, pickled = np.min([seconds(classes, path) for _ in range(REPEATS)], 0)
            print(
                f"{classes:,} classes: fit {fit:.3f} s, save {save:.3f} s, load {load:.3f} s, "
                f"together {(save + load) / fit:.2f} times the fit; pickle {pickled:.3f} s; "
                f"{path.stat().st_size / 1e6:.1f} MB"
            )
    sys.exit(int(save + load > fit))
