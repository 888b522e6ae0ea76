"""Start fresh processes with a four-thread search over several kernels; all must finish.

Two of the kernels are a plugin's formulas that Numba has to compile.

python tests/benchmarks/first_fits.py [--processes 30]
"""

import argparse
import subprocess
import sys
from collections import Counter

SEARCH = """
import faulthandler
faulthandler.dump_traceback_later({patience}, exit=True)
import numpy as np
from kernreg import SVC, DistanceKernel, KernelSearchCV, SampleKernel
class Branching(DistanceKernel):
    formula = staticmethod(lambda d2: 1 / (1 + d2) if d2 else 2.0)
class Looping(SampleKernel):
    formula = staticmethod(lambda x, z: (x * z).sum())
X = np.random.default_rng(0).normal(size=(600, 4))
grid = dict(kernel=[Branching(), Looping(), "linear", "rbf"], C=[1, 10])
search = KernelSearchCV(SVC(), grid, cv=2, n_jobs=4).fit(X, X[:, 0] > 0)
assert search.best_score_ > 0.95
"""


def start(patience):
    command = [sys.executable, "-c", SEARCH.format(patience=patience)]
    child = subprocess.run(command, capture_output=True, text=True)
    if child.returncode == 0:
        return "finished"
    print(child.stderr, file=sys.stderr)
    return "hung" if "Timeout" in child.stderr else "failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=30)
    parser.add_argument("--patience", type=int, default=180, help="seconds until one has hung")
    arguments = parser.parse_args()
    outcomes = Counter(start(arguments.patience) for _ in range(arguments.processes))
    print(dict(outcomes))
    return set(outcomes) != {"finished"}


if __name__ == "__main__":
    sys.exit(main())
