"""The point sets on which a kernel is tried, and how far its values on them can be trusted."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernreg._base.errors import KernregError
from kernreg._base.samples import VECTORS, Array, Samples, as_samples, count, precision, take
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel

POINTS = 36
DIMENSIONS = (1, 2, 3, 4, 5, 8, 16, 32)
WIDEST = 128
SCALES = (1.0, 0.3, 3.0, 0.1, 10.0, 0.01, 100.0, 1e-3, 1e3)  # The ordinary ones first.
DOMAIN_DRAWS = 30
WOBBLE = 1e-6
SAFETY = 30


@dataclass(frozen=True, eq=False)
class Trial:
    """A kernel's own values on some points."""

    kernel: Kernel
    points: Samples
    values: Array
    overflowed: bool  # NumPy said so. The values may be finite all the same, and are then wrong.

    @classmethod
    def of(cls, kernel: Kernel, points: Samples) -> "Trial":
        faults: list[str] = []
        with np.errstate(all="ignore", over="call", call=lambda kind, _: faults.append(kind)):
            fitted = Internals(kernel).fitted(points)
            values = Internals(fitted).own_values(points)
        return cls(kernel, points, 1.0 * values, bool(faults))

    def subset(self, rows: Array) -> "Trial":
        """Evaluated anew, since what the kernel learns in `fit` depends on the rows."""
        return Trial.of(self.kernel, take(self.points, rows))

    @property
    def size(self) -> int:
        return count(self.points)

    @cached_property
    def largest(self) -> float:
        return float(np.abs(self.values).max())

    @property
    def in_range(self) -> bool:
        """Whether the values are finite, and clear of both ends of floating point."""
        return not self.overflowed and (self.largest == 0 or 1e-150 < self.largest < 1e150)

    @cached_property
    def real(self) -> Array:
        half: Array = np.asarray(self.values.real, dtype=float) / 2
        return half + half.T

    @cached_property
    def noise(self) -> float:
        """A generous bound on how far the kernel's own rounding moves an eigenvalue.

        A formula that cancels digits is far less exact than its dtype says. Moving the points
        a little each way rounds afresh, while the true change drops out of the second difference.
        """
        error = self.size * precision(self.values) * self.largest
        if isinstance(self.points, np.ndarray):
            step = self.points * np.random.default_rng(0).normal(0, WOBBLE, self.points.shape)
            # A domain of whole numbers may refuse the moved points.
            with contextlib.suppress(KernregError), np.errstate(all="ignore"):
                up, down = (Trial.of(self.kernel, self.points + s).values for s in (step, -step))
                again = float(np.linalg.norm(up + down - 2 * self.values))
                # A jump of the size of the values is no rounding: the kernel compares for equality.
                error += again if again < 0.01 * self.largest else 0
        return SAFETY * error


def takes_any_vectors(kernel: Kernel) -> bool:
    return kernel.domain in (None, VECTORS)


def point_sets(kernel: Kernel, rng: np.random.Generator) -> Iterator[tuple[Samples, bool]]:
    """Yield samples, and whether they are of a scale that every kernel should cope with."""
    if kernel.domain and not takes_any_vectors(kernel):
        for _ in range(DOMAIN_DRAWS):
            yield as_samples(kernel.domain.sample(rng, POINTS)), True
        return
    dimensions = dimensions_taken(kernel, rng)
    for scale in SCALES:
        for dimension in dimensions:
            for shape in _shapes(rng, dimension):
                yield shape * (scale * rng.uniform(0.6, 1.6)), scale <= 3


def _shapes(rng: np.random.Generator, dimension: int) -> Iterator[Array]:
    """Point sets whose norms are about 1."""
    cloud = rng.normal(size=(POINTS, dimension)) / np.sqrt(dimension)
    yield cloud
    # Positive, for a kernel of histograms that declares no domain.
    yield rng.uniform(0.01, 2, size=cloud.shape) / np.sqrt(dimension)
    # A lattice finds what random points blur, such as a tent function in the plane.
    side = max(2, round(POINTS ** (1 / dimension)))
    digits = min(dimension, 32)
    nodes = rng.choice(side**digits, min(POINTS, side**digits), replace=False)
    lattice = nodes[:, None] // side ** (np.arange(dimension) % digits) % side
    lattice = lattice - (side - 1) / 2 + 0.25
    yield lattice * (3 / side / np.sqrt(dimension))


def dimensions_taken(kernel: Kernel, rng: np.random.Generator) -> list[int]:
    """The usual ones; but a kernel with a weight for each column takes only its own."""

    def accepts(dimension: int) -> bool:
        try:
            Trial.of(kernel, rng.uniform(0.1, 0.5, size=(3, dimension)) / np.sqrt(dimension))
        except KernregError:
            return False
        return True

    usual = [dimension for dimension in DIMENSIONS if accepts(dimension)]
    if len(usual) > 2:
        return usual
    others = [each for each in range(1, WIDEST + 1) if each not in DIMENSIONS and accepts(each)]
    return usual + others[:3] or [2]  # With none, the caller meets the kernel's own error.
