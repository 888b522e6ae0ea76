"""The built-in kernels from their definitions, in long double and with no code of kernreg's."""

import numpy as np

PI = 4 * np.arctan(np.longdouble(1))


def summed(term, X, Z):
    """The sum over columns of `term(x, z)`, for all pairs of rows."""
    return sum(term(x[:, None], z) for x, z in zip(X.T, Z.T, strict=True))


def squared_distances(X, Z):
    return summed(lambda x, z: (x - z) ** 2, X, Z)


def ratio(above, below, otherwise):
    return np.where(below == 0, otherwise, above / np.where(below == 0, 1, below))


def lengths(X):
    return np.sqrt((X * X).sum(axis=1, keepdims=True))


def directions(X):
    return ratio(X, lengths(X), 0)


def poly(k, X, Z):
    if k.center:
        X, Z = X - k.mean, Z - k.mean
    base = k.gamma * (X @ Z.T) + k.coef0
    turn = 0 if k.degree % 1 == 0.5 else np.cos(PI * k.degree)
    return np.abs(base) ** np.longdouble(k.degree) * np.where(base < 0, turn, 1)


def matern(k, X, Z):
    r = np.sqrt(2 * k.nu * squared_distances(X, Z)) / k.length_scale
    terms = [1, r, r**2 / 3] if k.nu < 3 else [1, r, 2 * r**2 / 5, r**3 / 15]
    return sum(terms[: int(k.nu) + 1]) * np.exp(-r)


def periodic(k, X, Z):
    total = summed(lambda x, z: np.sin(PI * (x - z) / k.period) ** 2, X, Z)
    return np.exp(-2 * total / k.length_scale**2)


def rational_quadratic(k, X, Z):
    base = 1 + squared_distances(X, Z) / (2 * k.alpha * k.length_scale**2)
    return base ** np.longdouble(-k.alpha)


def arccos(k, X, Z):
    U, V = directions(X), directions(Z)
    angle = 2 * np.arctan2(np.sqrt(squared_distances(U, V)), np.sqrt(squared_distances(U, -V)))
    rest, sin, cos = PI - angle, np.sin(angle), np.cos(angle)
    J = [rest, sin + rest * cos, 3 * sin * cos + rest * (1 + 2 * cos**2)][k.order]
    return (lengths(X) * lengths(Z).T) ** k.order * J / PI


def chi2(k, X, Z):
    return np.exp(-k.gamma * summed(lambda x, z: ratio((x - z) ** 2, x + z, 0), X, Z))


def anova(k, X, Z):
    return summed(lambda x, z: np.exp(-k.gamma * (x - z) ** 2), X, Z) ** k.degree


FORMULAS = {
    "linear": lambda k, X, Z: X @ Z.T,
    "poly": poly,
    "fidelity": lambda k, X, Z: (X @ Z.T) ** 2,
    "sigmoid": lambda k, X, Z: np.tanh(k.gamma * (X @ Z.T) + k.coef0),
    "rbf": lambda k, X, Z: np.exp(-k.gamma * squared_distances(X, Z)),
    "exponential": lambda k, X, Z: np.exp(-k.gamma * np.sqrt(squared_distances(X, Z))),
    "rational_quadratic": rational_quadratic,
    "power": lambda k, X, Z: -(squared_distances(X, Z) ** np.longdouble(k.beta / 2)),
    "matern": matern,
    "laplacian": lambda k, X, Z: np.exp(-k.gamma * summed(lambda x, z: abs(x - z), X, Z)),
    "anova": anova,
    "periodic": periodic,
    "chi2": chi2,
    "intersection": lambda k, X, Z: summed(np.minimum, X, Z),
    "minmax": lambda k, X, Z: ratio(summed(np.minimum, X, Z), summed(np.maximum, X, Z), 0),
    "overlap": lambda k, X, Z: summed(np.equal, X, Z) / np.longdouble(X.shape[1]),
    "cosine": lambda k, X, Z: directions(X) @ directions(Z).T,
    "tanimoto": lambda k, X, Z: ratio(X @ Z.T, squared_distances(X, Z) + X @ Z.T, 1),
    "arccos": arccos,
}


def gram(name, kernel, X, Z):
    """`kernel` only holds the parameters."""
    return FORMULAS[name](kernel, X.astype(np.longdouble), Z.astype(np.longdouble))
