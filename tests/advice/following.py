"""The data, and the test of a model, that the tests of advice share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from samples import noisy_plane
from scipy.spatial.distance import cdist

import kernreg
from kernreg import (
    SVC,
    get_kernel,
)

X, y = noisy_plane()
COMPLEX = X[:, :2] + 1j * X[:, 1:]
FRAME = pd.DataFrame(X, columns=list("abc"))
RBF = get_kernel("rbf", gamma=0.5)
FROM_DISTANCES = get_kernel("rbf", gamma=0.5, metric="precomputed")


@dataclass
class Median(kernreg.Kernel):
    width: float | None = None

    def gram(self, X, Z):
        return np.exp(-cdist(X, Z) / (self.width or np.median(cdist(X, Z))))


def fit(cls=SVC, X=X, y=y, weights=None, **arguments):
    """A fit that is yet to be made. It returns the model and its training samples."""
    return lambda: (cls(**arguments).fit(X, y, weights), X)


def assert_usable(model, samples):
    svm = model[-1] if hasattr(model, "steps") else model
    assert svm.certificate_.converged
    assert len(np.unique(model.predict(samples))) > 1
