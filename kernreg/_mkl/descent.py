"""The search for the weights: an SVM for each trial, until the duality gap closes."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from kernreg._base.errors import UnsolvableError
from kernreg._base.samples import Array
from kernreg._driver.settings import Settings
from kernreg._driver.start import Start
from kernreg._mkl.bundle import Bundle, Plane, normalised
from kernreg._mkl.parts import Parts
from kernreg._qp.certificate import Certificate
from kernreg._training.problems import Problems
from kernreg._training.train import train

NEGLIGIBLE = 1e-6  # A weight, and its kernel's share of the sum.
TIGHTEST = 1e-9  # The SVM's tol.
MOST_DAMPING = 1e6
PATIENCE = 3  # Trials for which only a mix of solutions closes the gap.


@dataclass(frozen=True, eq=False)
class Trial:
    """The SVM at one set of weights."""

    weights: Array
    start: Start
    certificate: Certificate
    tol: float
    plane: Plane
    hessian: Array

    @property
    def value(self) -> float:
        return self.plane.at(self.weights)


def relative_gap(certificate: Certificate, lower: float) -> float:
    """From a model's primal value down to a bound on the best that any weights can reach."""
    primal = certificate.objective + (certificate.duality_gap or 0.0)
    return max(1 - lower / primal, 0.0) if primal > 0 else 0.0


class Descent:
    """After `run`, `best` is the answer and `lower` is its bound."""

    def __init__(
        self, parts: Parts, problems: Problems, settings: Settings, p: float, tol: float
    ) -> None:
        self.parts, self.problems, self.settings, self.p, self.tol = (
            parts,
            problems,
            settings,
            p,
            tol,
        )
        self.bundle = Bundle(p)
        self.best = self._try(normalised(np.ones(len(parts.kernels)), p), None, settings.tol)
        self.lower, self.n_iter = self.best.plane.lowest(p), 1

    @property
    def is_closed(self) -> bool:
        return relative_gap(self.best.certificate, self.lower) <= self.tol

    @property
    def time_left(self) -> float:
        stop_at = self.settings.stop_at
        return math.inf if stop_at is None else max(stop_at - time.time(), 0.0)

    def run(self, max_iter: int) -> None:
        damping, waited = 2.0, 0
        while self.n_iter < max_iter and self.time_left:
            # The model's own solution is the better proof, as anyone can check it.
            own = self.best.plane.lowest(self.p)
            if relative_gap(self.best.certificate, own) <= self.tol:
                self.lower = own
                return
            if (waited := waited + self.is_closed) > PATIENCE:
                return
            damping = self._advance(damping)
            self.n_iter += 1
            self.lower = max(self.lower, self.bundle.lower_bound(self._unit))

    @property
    def _unit(self) -> float:
        return float(self.best.weights @ self.best.plane.s) / 2 or self.best.value or 1.0

    def _advance(self, damping: float) -> float:
        """Try one step, keep it if it is better, and return the next step's damping."""
        best, unit, tol = self.best, self._unit, self.best.tol
        # The gap has two parts: the SVM's own, and that of the weights.
        own, gap = best.certificate.duality_gap or 0.0, best.value - best.plane.lowest(self.p)
        coarse = own > max(gap / 100, self.tol * best.value / 10)
        if coarse and best.certificate.converged and tol > TIGHTEST:
            tol /= 10
            if own > best.value - self.lower:
                self.best = self._try(best.weights, best.start, tol)
                return damping
        curvature = best.hessian + damping * unit * np.eye(len(best.weights))
        weights = self._pruned(self.bundle.step(best.weights, curvature, unit))
        away = weights - best.weights
        promised = best.value - self.bundle.at(weights) - away @ best.hessian @ away / 2
        try:
            trial = self._try(weights, best.start, tol)
        except UnsolvableError:  # A hard margin needs a kernel that this step dropped.
            return damping * 16
        gained = self.bundle.at(best.weights) - trial.value
        if gained < 0:
            return min(damping * 4, MOST_DAMPING)
        self.best = trial
        return damping / 4 if gained > promised / 2 else damping

    def _pruned(self, weights: Array) -> Array:
        shares = weights * self.parts.magnitudes
        kept = weights * ((weights > NEGLIGIBLE) | (shares > NEGLIGIBLE * shares.sum()))
        return normalised(kept, self.p)

    def _try(self, weights: Array, start: Start | None, tol: float) -> Trial:
        batch, settings = self.problems.batch, replace(self.settings, tol=tol)
        matrix = self.parts.matrix(weights, batch, settings)
        findings = train(matrix, self.problems, settings, start).findings
        assert findings
        assert findings.start
        plane, hessian = self.parts.derivatives(batch, findings.start.alpha, matrix.gram)
        self.bundle.planes.append(plane)
        reached = replace(findings.start, resumes=True)
        return Trial(weights, reached, findings.certificate, tol, plane, hessian)
