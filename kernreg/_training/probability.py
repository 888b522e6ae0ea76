"""From the decision values of class pairs to class probabilities, by LIBSVM's method.

A sigmoid for each pair (Platt 1999; Lin, Lin and Weng 2007), and then the second coupling of Wu,
Lin and Weng (2004). In a pair i < j, a positive value speaks for class i.
"""

import numpy as np
from scipy.special import expit

from kernreg._base.samples import Array
from kernreg._native import core

LEAST_PROBABILITY = 1e-7  # Of a pair's weaker class, so that every logarithm is finite.
NEWTON_STEPS, HALVINGS = 100, 30


def fit_sigmoids(values: Array, positive: Array, weights: Array, edges: Array) -> Array:
    """The rows A and B of `P(positive) = 1 / (1 + exp(A value + B))`, with a column for each pair.

    The pairs' values lie end to end, between `edges`. A is never positive: values that speak
    against their own classes are noise, and give the classes' shares.
    """
    sizes = np.diff(edges)

    def total(terms: Array) -> Array:
        return np.add.reduceat(weights * terms, edges[:-1])

    def each(numbers: Array) -> Array:
        return np.repeat(numbers, sizes)

    plus = np.add.reduceat(positive, edges[:-1], dtype=float)
    minus, mass = sizes - plus, total(np.ones(len(values)))
    # Targets short of 0 and 1 keep the slope finite on classes that are separated. They count
    # rows, since the weights' unit says nothing about how much has been seen.
    targets = np.where(positive, each((plus + 1) / (plus + 2)), each(1 / (minus + 2)))
    mean = total(values) / mass
    spread = np.sqrt(total((values - each(mean)) ** 2) / mass)
    varies = spread > 1e-12 * np.abs(mean)
    unit = np.divide(1, spread, out=np.zeros(len(sizes)), where=varies)
    x = (values - each(mean)) * each(unit)
    # The loss is convex, so its slope at the best constant shows which way the sigmoid runs.
    rising = total(targets * x) > 0
    x *= each(rising)

    def evaluate(line: Array) -> tuple[Array, Array]:
        logit = each(line[0]) * x + each(line[1])
        tail = np.exp(-np.abs(logit))
        loss = total(np.maximum(logit, 0) + np.log1p(tail) - targets * logit)
        return loss, np.where(logit > 0, 1, tail) / (1 + tail)

    line = np.array([np.zeros(len(sizes)), np.log(total(targets) / total(1 - targets))])
    loss, p = evaluate(line)
    for _ in range(NEWTON_STEPS):
        error, curvature, ridge = p - targets, p * (1 - p), 1e-12 * mass
        g, h = total(error * x), total(error)
        a, b, c = total(curvature * x * x) + ridge, total(curvature * x), total(curvature) + ridge
        step = np.array([b * h - c * g, b * g - a * h]) / (a * c - b * b)
        promised = -(g * step[0] + h * step[1])
        if (done := promised <= 1e-12 * loss).all():
            break
        length = np.where(done, 0.0, 1.0)
        for _ in range(HALVINGS):
            trial, p = evaluate(line + length * step)
            if not (too_far := trial > loss - 1e-4 * length * promised).any():
                break
            length[too_far] /= 2
        line, loss = line + length * step, trial
    slope = line[0] * unit * rising
    return np.array([0.0 - slope, slope * mean - line[1]])


def probabilities(values: Array, sigmoids: Array, k: int, libsvm_order: Array | None) -> Array:
    """The k probabilities p that minimise the sum of `(r_ji p_i - r_ij p_j)^2` over the pairs.

    The classes are improved in turn until LIBSVM's loose stopping rule is met: an exact solution
    would differ from a converted model's answers in the third digit. scikit-learn goes through
    them in sorted order. LIBSVM has an order of its own, and does not iterate for two classes.
    """
    shares = expit(-(values * sigmoids[0] + sigmoids[1]))
    shares = shares.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if k == 2 and libsvm_order is not None:
        return np.hstack([shares, 1 - shares])
    return core.couple(shares, np.arange(k) if libsvm_order is None else libsvm_order)
