"""What the SVMs solved so far say about the weights, and which weights to try next.

The SVM's optimal value J(d) is convex in the weights d. Each feasible `a` gives a plane below it,
`J(d) >= offset - d's / 2`, where `s[m] = a'Q_m a`. A step minimises the highest plane plus J's
curvature: Newton's method where J is smooth (Chapelle and Rakotomamonjy, 2008), and a bundle
method where it has kinks.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from kernreg._base.samples import Array

BARRIERS = 10.0 ** -np.arange(1, 14)
LARGEST_P = 1e4  # Beyond it, the ball is a cube to within the usual tolerances.
NEWTON_STEPS = 40  # For each barrier. About five are usual.


@dataclass(frozen=True, eq=False)
class Plane:
    offset: float
    s: Array

    def at(self, weights: Array) -> float:
        return self.offset - float(weights @ self.s) / 2

    def lowest(self, p: float) -> float:
        """Over all weights of norm 1. No weights give the SVM a smaller value."""
        return self.offset - norm(self.s, np.inf if p == 1 else 1 / (1 - 1 / p)) / 2


@dataclass(eq=False)
class Bundle:
    p: float
    planes: list[Plane] = field(default_factory=list)

    def at(self, weights: Array) -> float:
        return max(plane.at(weights) for plane in self.planes)

    def lower_bound(self, unit: float) -> float:
        """The best that a mix of the planes gives. `unit` is the size of the objective."""
        size = len(self.planes[0].s)
        shares = self._minimise(np.zeros(size), np.zeros((size, size)), unit)[1]
        offsets, slopes = self._stacked()
        return Plane(float(shares @ offsets), shares @ slopes).lowest(self.p)

    def step(self, centre: Array, curvature: Array, unit: float) -> Array:
        """Weights of norm 1, all above 0, that minimise the model of J around `centre`."""
        if self.p == np.inf:
            return np.ones(len(centre))
        weights = self._minimise(centre, curvature, unit)[0]
        return normalised(weights, self.p)

    def _stacked(self) -> tuple[Array, Array]:
        return np.array([each.offset for each in self.planes]), np.array([e.s for e in self.planes])

    def _minimise(self, centre: Array, curvature: Array, unit: float) -> tuple[Array, Array]:
        """The weights, and each plane's share in the optimum, by a logarithmic barrier.

        The variables are the weights and, last, a height that stays above every plane.
        """
        (offsets, slopes), size, p = self._stacked(), len(centre), min(self.p, LARGEST_P)
        offsets, curvature = offsets / unit, curvature / unit
        normals = np.column_stack([slopes / (2 * unit), np.ones(len(offsets))])

        def slacks(x: Array) -> Array:
            return np.concatenate([normals @ x - offsets, x[:-1], [1 - norm(x[:-1], p)]])

        def merit(x: Array, barrier: float) -> float:
            away, room = x[:-1] - centre, slacks(x)
            if room.min() <= 0:
                return np.inf
            return float(x[-1] + away @ curvature @ away / 2 - barrier * np.log(room).sum())

        def newton(x: Array, barrier: float) -> tuple[Array, float]:
            """The direction, and the gain that it promises."""
            d, (above, _, [inside]) = x[:-1], np.split(slacks(x), [len(offsets), -1])
            length, pulls = 1 - inside, normals / above[:, None]
            outward = (d / length) ** (p - 1)  # The norm's gradient.
            bend = (p - 1) / inside
            gradient = np.r_[curvature @ (d - centre) + barrier * (outward / inside - 1 / d), 1]
            gradient -= barrier * pulls.sum(axis=0)
            hessian = barrier * pulls.T @ pulls
            hessian[:-1, :-1] += curvature + barrier * (
                np.diag(d**-2 + bend * outward / d)
                + (inside**-2 - bend / length) * np.outer(outward, outward)
            )
            hessian[np.diag_indices(size + 1)] *= 1 + 1e-15 * size
            direction = -cho_solve(cho_factor(hessian), gradient)
            return direction, -float(gradient @ direction)

        x = np.r_[np.full(size, 0.9 * size ** (-1 / p)), 0]
        x[-1] = 1 - slacks(x)[: len(offsets)].min()
        for barrier in BARRIERS:
            for _ in range(NEWTON_STEPS):
                direction, gain = newton(x, barrier)
                length, before = 1.0, merit(x, barrier)
                while (
                    length > 1e-9
                    and merit(x + length * direction, barrier) > before - length * gain / 10
                ):
                    length /= 2
                if length <= 1e-9:
                    break  # Rounding hides any further gain.
                x = x + length * direction
                if gain < barrier / 100:
                    break
        shares = 1 / slacks(x)[: len(offsets)]
        return x[:-1], shares / shares.sum()


def norm(values: Array, p: float) -> float:
    """Safe from overflow, whatever p."""
    largest = float(np.abs(values).max())
    return largest and largest * float(np.linalg.norm(values / largest, p))


def normalised(weights: Array, p: float) -> Array:
    scaled: Array = weights / norm(weights, p)
    return scaled
