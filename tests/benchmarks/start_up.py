"""Times a whole script that fits iris, beside scikit-learn's. Run it on an idle machine.

kernreg keeps nothing between processes, so every run is like the first after an install.
"""

import argparse
import os
import subprocess
import sys
import time

import numpy as np

SCRIPT = """
import resource
from sklearn.datasets import load_iris
from {} import SVC
X, y = load_iris(return_X_y=True)
assert SVC().fit(X, y).score(X, y) > 0.95
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def seconds_and_megabytes(library):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", SCRIPT.format(library)], env=environment
    )
    return time.perf_counter() - began, int(output) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    libraries, rounds = ("sklearn.svm", "kernreg"), parser.parse_args().rounds
    # The first round writes any bytecode that is missing, as pip does when it installs.
    runs = [[seconds_and_megabytes(each) for each in libraries] for _ in range(rounds + 1)]
    print("| library | s | peak MB |\n|---|---|---|")
    for library, (seconds, peak) in zip(libraries, np.median(runs[1:], axis=0), strict=True):
        print(f"| {library} | {seconds:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
