"""Fits along each route of the core, beside scikit-learn. `make no-avx` runs this under qemu."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm

import kernreg
from kernreg._native import core

assert core.instruction_set() == "baseline"
random = np.random.default_rng(0)
X = random.normal(size=(700, 9))
wide = sparse.hstack([X, sparse.csr_array((700, 60))], format="csr")
wide.indices, wide.indptr = wide.indices.astype(np.int32), wide.indptr.astype(np.int32)
score = X[:, 0] + 0.3 * random.normal(size=700)
for name, kernel, samples, y in [
    ("SVC", "rbf", X, score > 0),
    ("SVC", "rbf", wide, score > 0),
    ("SVC", "poly", X[:200], np.digitize(score[:200], [-0.5, 0.5])),
    ("SVC", "linear", X, score > 0),
    ("NuSVC", "rbf", X[:200], score[:200] > 0),
    ("SVR", "rbf", X, score),
]:
    models = (getattr(library, name)(kernel=kernel, tol=1e-6) for library in (kernreg, svm))
    method = "predict" if name == "SVR" else "decision_function"
    ours, theirs = (getattr(model.fit(samples, y), method)(samples) for model in models)
    assert_allclose(ours, theirs, atol=1e-3)
    print(f"{name} with {kernel} agrees with scikit-learn.")
