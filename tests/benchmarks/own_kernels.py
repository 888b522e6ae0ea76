"""What kernels other than the Gaussian cost: plugins and fractional degrees."""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from cases import CASES
from contestant import timed
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge

import kernreg
from kernreg._kernel_api.kernel_gram import KernelGram


@dataclass
class Cauchy(kernreg.Kernel):
    scale: float = 3.0

    def gram(self, X, Z):
        return 1 / (1 + cdist(X, Z, "sqeuclidean") / self.scale**2)


@dataclass
class CompiledCauchy(kernreg.DistanceKernel):
    scale: float = 3.0

    @staticmethod
    def formula(d2, scale):
        return 1 / (1 + d2 / scale**2)


FRACTIONAL = {"kernel": "poly", "degree": 2.5, "coef0": 1, "indefinite": "flip"}
FITS = {
    "magic, Cauchy as gram(), kernreg": ("magic", lambda: kernreg.SVC(kernel=Cauchy())),
    "magic, Cauchy as a formula, kernreg": ("magic", lambda: kernreg.SVC(kernel=CompiledCauchy())),
    "magic, Cauchy, scikit-learn": ("magic", lambda: svm.SVC(kernel=Cauchy().gram)),
    "magic, degree 2.5, kernreg": ("magic", lambda: kernreg.SVC(**FRACTIONAL)),
    "magic, degree 3, scikit-learn": ("magic", lambda: svm.SVC(kernel="poly", coef0=1)),
    "skin, degree 2.5, kernreg": ("skin", lambda: kernreg.SVC(**FRACTIONAL)),
}


def fit_once(title, folder):
    name, make = FITS[title]
    X, y = CASES[name].load(folder)
    step = len(y) // 3000
    make().fit(X[::step], y[::step])  # Loads compiled code.
    began = time.perf_counter()
    model = make().fit(X, y)
    seconds = time.perf_counter() - began
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    certified = f", certified: {model.certificate_.converged}" if "kernreg" in title else ""
    return f"{title}: {seconds:.2f} s, peak {megabytes:.0f} MB{certified}"


def entry_costs(kernels, X):
    """Nanoseconds for an entry in a gradient update on one thread, in float32 and float64."""
    exact = [KernelGram.of(kernel._evaluator(X), X) for kernel in kernels]
    grams = [[gram.fast() for gram in exact], exact]
    rows, columns, weights = np.arange(len(X)), np.arange(512), np.ones(512)
    rounds = [
        [[timed(lambda g=g: g.product(rows, columns, weights), 0.02) for g in row] for row in grams]
        for _ in range(7)
    ]
    return 1e9 * np.median(rounds, axis=0) / (len(rows) * len(columns))


def fits(folder):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for title in FITS:
            print(pool.submit(fit_once, title, folder).result(), flush=True)


def ridge(folder):
    X, labels = (part[::6][:3000] for part in CASES["magic"].load(folder))
    y = (labels == labels[0]).astype(float)
    ours = KernelRidge(kernel=kernreg.get_kernel("rbf", gamma=0.1))
    models = ours.fit(X[:99], y[:99]), KernelRidge(kernel="rbf", gamma=0.1)
    rounds = [[timed(lambda m=m: m.fit(X, y), 0.1) for m in models] for _ in range(7)]
    mine, theirs = np.median(rounds, axis=0)
    print(f"KernelRidge, our rbf / its own: {mine:.3f} / {theirs:.3f} s = {mine / theirs:.2f}")


def entries(folder):
    X, _ = CASES["magic"].load(folder)
    polynomials = [kernreg.get_kernel("poly", degree=degree, gamma=0.1) for degree in (2.5, 3)]
    pairs = {
        "Cauchy formula / rbf": [CompiledCauchy(), kernreg.get_kernel("rbf", gamma=0.1)],
        "degree 2.5 / degree 3": polynomials,
    }
    rbf, poly = kernreg.get_kernel("rbf", gamma=0.1), polynomials[1]
    others = {
        "2 * rbf": 2 * rbf,
        "rbf + rbf": rbf + kernreg.get_kernel("rbf", gamma=0.5),
        "rbf * poly": rbf * poly,
        "laplacian": kernreg.get_kernel("laplacian", gamma=0.1),
        "rbf with a gamma for each column": kernreg.get_kernel("rbf", gamma=np.arange(10) / 50),
    }
    pairs |= {f"{title} / rbf": [kernel, rbf] for title, kernel in others.items()}
    for title, kernels in pairs.items():
        for precision, (ours, base) in zip((32, 64), entry_costs(kernels, X), strict=True):
            print(f"{title}, float{precision}: {ours:.2f} / {base:.2f} ns = {ours / base:.2f}")


def main():
    parts = {part.__name__: part for part in (fits, entries, ridge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
