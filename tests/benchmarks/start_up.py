"""Times a whole script that fits iris, beside scikit-learn's. Run it on an idle machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

SCRIPT = """
from sklearn.datasets import load_iris
from {} import SVC
X, y = load_iris(return_X_y=True)
assert SVC().fit(X, y).score(X, y) > 0.95
"""


def seconds(library, cache):
    # An install has its bytecode, and the first runs here write whatever is missing.
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", SCRIPT.format(library)], env=environment, check=True)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    first, later, theirs = [], [], []
    for _ in range(parser.parse_args().rounds):
        with tempfile.TemporaryDirectory() as cache:
            first.append(seconds("kernreg", cache))
            for _ in range(2):
                theirs.append(seconds("sklearn.svm", cache))
                later.append(seconds("kernreg", cache))
    print(f"| script | s | more than scikit-learn's {median(theirs):.2f} s |\n|---|---|---|")
    for title, times in (("first ever", first), ("later", later)):
        print(f"| {title} | {median(times):.2f} | {median(times) - median(theirs):.2f} |")


if __name__ == "__main__":
    main()
