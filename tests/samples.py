"""Small data sets that tests share."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.preprocessing import StandardScaler

BACKENDS = ["smo", "osqp", "cvxopt"]


def noisy_plane(n=60, features=3, seed=0):
    """Gaussian rows, labelled -1 and +1 by a noisy threshold on the first column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, features))
    return X, np.where(X[:, 0] + 0.5 * rng.normal(size=n) > 0, 1, -1)


def gaussian_gram(X, Z=None, gamma=0.5):
    return np.exp(-gamma * cdist(X, X if Z is None else Z, "sqeuclidean"))


def spirals(test=False):
    """Lang and Witbrock's two spirals. The test points lie between the training points."""
    i = np.arange(96) + 0.5 if test else np.arange(97)
    angle, radius = i * np.pi / 16, 6.5 * (104 - i) / 104
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return np.vstack([arm, -arm]), np.repeat([1, -1], len(i))


def xor(centre=0.0):
    corners = np.array([[-0.5, -0.5], [0.5, 0.5], [-0.5, 0.5], [0.5, -0.5]])
    return corners + centre, np.array([1, 1, -1, -1])


def standardised(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return StandardScaler().fit_transform(X), y
