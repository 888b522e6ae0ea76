"""Whether a matrix is finite, and symmetric or Hermitian up to rounding."""

from dataclasses import dataclass

import numpy as np

from kernreg._base.samples import EPS, Array, spans
from kernreg._mercer.report import MercerReport, Verdict

TILE = 128  # A tile and its mirror image stay in the cache.
SINGLE_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Symmetry:
    structure: str
    largest: float  # Of the absolute values.
    exact: bool  # The two triangles agree in all but their last bits.

    def real_part(self, values: Array) -> Array:
        """Symmetric and in float64. It is `values` itself, if that will do."""
        K = np.asarray(values.real, dtype=float)
        return K if self.exact else K / 2 + K.T / 2


def symmetry_of(values: Array, eps: float, rows: Array) -> Symmetry | MercerReport:
    """Name the symmetry of `values`, or report why there is none. `rows` labels its rows."""
    n = len(values)
    if values.dtype.kind not in "fc":
        values = values.astype(float)
    structures = ["real"]
    if np.iscomplexobj(values) and values.imag.any():
        structures = ["hermitian", "complex_symmetric"]
    found = {name: _worst_pair(values, name == "hermitian") for name in structures}
    name = min(structures, key=lambda name: found[name][0])
    difference, i, j, largest = found[name]
    if not np.isfinite(largest) or not np.isfinite(values[j, i]):
        i = next(i for i, row in enumerate(values) if not np.isfinite(row).all())
        j = int(np.isfinite(values[i]).argmin())
        detail = (
            f"The value for rows {rows[i]} and {rows[j]} is {values[i, j]}. Check those "
            "rows; if the kernel overflows, scale the data or lower its parameters."
        )
        return MercerReport(Verdict.NON_FINITE, n_examined=n, detail=detail)
    # The power puts a limit far above rounding, and far below a real mistake.
    if difference > eps ** (2 / 3) * largest:
        # The values may have been through float32 or a text file, whatever their dtype is now.
        # So that one outlier excuses nothing, each entry is held to its own rows' size.
        typical = max(float(np.median(np.abs(_some(values)))), EPS * largest)
        sizes = np.sqrt(np.maximum(np.abs(values.diagonal()), typical))
        step = 1.001 * decimal_step(values)
        excess, i, j, _ = _worst_pair(values, name == "hermitian", sizes, step)
        if excess > SINGLE_EPS ** (2 / 3):
            detail = (
                f"The worst pair is ({rows[i]}, {rows[j]}): {values[i, j]:.8g} one way and "
                f"{values[j, i]:.8g} the other. Mend the kernel, or use (K + K.T) / 2."
            )
            return MercerReport(Verdict.ASYMMETRIC, n_examined=n, detail=detail)
    return Symmetry(name, largest, difference <= 4 * EPS * largest)


def decimal_step(values: Array) -> float:
    """The last decimal place, if the values were rounded to three digits or more; else 0."""
    some = _some(values).real
    for decimals in range(1, 13):
        step = 10.0**-decimals
        with np.errstate(over="ignore"):
            rounded = np.allclose(some, some.round(decimals), rtol=0, atol=1e-4 * step)
        if rounded:
            # Round numbers with few digits, or few different ones, are likely to be exact.
            return step if step <= 1e-2 * np.ptp(some) and len(np.unique(some)) > 20 else 0.0
    return 0.0


def _some(values: Array) -> Array:
    stride = -(-len(values) // 64)
    return values[::stride, ::stride]


def _worst_pair(
    values: Array, conjugate: bool, sizes: Array | None = None, slack: float = 0.0
) -> tuple[float, int, int, float]:
    """The greatest difference between mirrored entries, their place, and the largest entry.

    With `sizes`, a difference counts beyond `slack`, and relative to its two rows' sizes.
    """
    worst, largest = (0.0, 0, 0), 0.0
    tiles = list(spans(len(values), TILE))
    for k, top in enumerate(tiles):
        for left in tiles[k:]:
            tile, mirror = values[top, left], values[left, top].T
            with np.errstate(invalid="ignore", over="ignore"):
                error = np.abs(tile - (mirror.conj() if conjugate else mirror))
                if sizes is not None:
                    error = (error - slack) / sizes[top, None] / sizes[left]
            i, j = divmod(int(error.argmax()), error.shape[1])  # That of a NaN, if there is one.
            here = float(error[i, j]), top.start + i, left.start + j
            largest = float(np.maximum(largest, np.abs(tile).max()))
            if not np.isfinite(here[0]):
                return np.inf, *here[1:], largest
            worst = here if here[0] > worst[0] else worst
    return *worst, largest
