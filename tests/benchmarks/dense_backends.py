"""Dense backends on whole data sets, against scikit-learn and against whole problems.

Usage: python tests/benchmarks/dense_backends.py DATA_FOLDER [--released CHECKOUT] [--only CASE]

Each fit has a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
import warnings
from dataclasses import replace

from cases import FURTHER, Case
from sklearn import svm

import kernreg

CASES = {
    "magic": Case("magic", {}),
    "magic-2500": Case("magic", {}, rows=2500),
    "cal_housing": replace(FURTHER["cal_housing"], params={}),
    "magic-degree-2.5": Case("magic", {"kernel": "poly", "degree": 2.5, "coef0": 1}),
}
MOST_TIMES = {"cvxopt": 1, "osqp": 2, "piqp": 1}  # On magic, as multiples of scikit-learn's.
MOST_MB, MOST_DIFFERENCE, LEAST_GAIN = 1000, 1e-6, 4


def fit(folder, name, solver):
    warnings.simplefilter("ignore", kernreg.IndefiniteKernelWarning)
    case, ours = CASES[name], solver != "scikit-learn"
    X, y = case.load(folder)
    model = getattr(kernreg if ours else svm, case.estimator)(**case.params)
    if ours:
        model.set_params(solver=solver)
    few = slice(None, None, len(y) // 850)
    model.fit(X[few], y[few])  # Loads the libraries and the compiled code.
    began = time.perf_counter()
    model.fit(X, y)
    return {
        "seconds": time.perf_counter() - began,
        "MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        "objective": model.certificate_.objective if ours else None,
        "certified": ours and model.certificate_.converged,
    }


def measure(folder, name, solver, checkout=None):
    command = [sys.executable, __file__, folder, "--fit", name, solver]
    environment = os.environ | ({"PYTHONPATH": checkout} if checkout else {})
    return json.loads(subprocess.check_output(command, env=environment))


def shortfalls(folder, name, released):
    smo, peer = measure(folder, name, "smo"), None
    print(f"{name}: smo {smo['seconds']:.2f} s", flush=True)
    if name == "magic":
        peer = measure(folder, name, "scikit-learn")["seconds"]
        print(f"  scikit-learn {peer:.2f} s")
    for solver, most in MOST_TIMES.items():
        found = measure(folder, name, solver)
        seconds, difference = found["seconds"], abs(found["objective"] / smo["objective"] - 1)
        line = f"  {solver} {seconds:.2f} s, {found['MB']:.0f} MB, {difference:.0e} from smo"
        met = found["certified"]
        if peer:
            line += f", {seconds / peer:.2f} of scikit-learn's time"
            met &= seconds <= most * peer and found["MB"] < MOST_MB
            met &= difference <= MOST_DIFFERENCE
        if released and name == "magic-2500" and solver != "piqp":
            before = measure(folder, name, solver, released)["seconds"]
            line += f", {before / seconds:.0f} times as fast as released ({before:.1f} s)"
            met &= before >= LEAST_GAIN * seconds
        print(line if met else f"{line}: SHORT", flush=True)
        yield not met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--released", help="a checkout of the first release")
    parser.add_argument("--only", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.fit:
        return print(json.dumps(fit(given.folder, *given.fit)))
    return sum(sum(shortfalls(given.folder, name, given.released)) for name in given.only)


if __name__ == "__main__":
    raise SystemExit(main())
