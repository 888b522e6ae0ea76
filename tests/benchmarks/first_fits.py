"""Start fresh processes with a four-thread search over several kernels; all must finish.

python tests/benchmarks/first_fits.py [--warm 50] [--cold 10]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter

SEARCH = """
import faulthandler
faulthandler.dump_traceback_later({patience}, exit=True)
import numpy as np
from kernreg import SVC, KernelSearchCV
X = np.random.default_rng(0).normal(size=(600, 4))
grid = dict(kernel=["linear", "rbf", "laplacian", "poly"], C=[1, 10])
search = KernelSearchCV(SVC(), grid, cv=2, n_jobs=4).fit(X, X[:, 0] > 0)
assert search.best_score_ > 0.95
"""


def start(patience, **environment):
    command = [sys.executable, "-c", SEARCH.format(patience=patience)]
    child = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if child.returncode == 0:
        return "finished"
    print(child.stderr, file=sys.stderr)
    return "hung" if "Timeout" in child.stderr else "failed"


def start_cold(patience):
    with tempfile.TemporaryDirectory() as empty:
        return start(patience, NUMBA_CACHE_DIR=empty)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm", type=int, default=50, help="processes with compiled code cached")
    parser.add_argument("--cold", type=int, default=10, help="processes with an empty cache")
    parser.add_argument("--patience", type=int, default=180, help="seconds until one has hung")
    arguments = parser.parse_args()
    filled = start(arguments.patience)
    warm = Counter(start(arguments.patience) for _ in range(arguments.warm))
    cold = Counter(start_cold(arguments.patience) for _ in range(arguments.cold))
    print(f"warm cache: {dict(warm)}\ncold cache: {dict(cold)}")
    return {filled, *warm, *cold} != {"finished"}


if __name__ == "__main__":
    sys.exit(main())
