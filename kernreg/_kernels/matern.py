"""The Matérn family, whose smoothness runs from the exponential kernel to the Gaussian."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from kernreg._base.errors import KernelError
from kernreg._base.parameters import require_number
from kernreg._base.samples import Array, Samples
from kernreg._kernel_api.formula import Value, follows_formula
from kernreg._kernels.checks import Widths, require_metric, require_widths
from kernreg._kernels.radial import ValidOnPoints

# Beyond this, the Bessel function overflows at distances where the kernel is not yet 1.
LARGEST_NU = 50
CLOSED_FORMS = 0.5, 1.5, 2.5, math.inf


@dataclass
class Matern(ValidOnPoints):
    """The kernel "matern": 2^(1 - nu) / Gamma(nu) r^nu K_nu(r).

    Here r = sqrt(2 nu) |x - z| / length_scale, and K_nu is the modified Bessel function.

    Parameters
    ----------
    length_scale : float, or one float for each column, default=1.0
        The distance over which the kernel falls off.
    nu : float, default=1.5
        The smoothness: above 0 and up to 50, or `math.inf`. For 0.5, 1.5, 2.5 and infinity there
        is a closed form, which is compiled.
    metric : {"euclidean", "precomputed"}, default="euclidean"
        With "precomputed", X is a matrix of distances to the training samples.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.get_kernel("matern", length_scale=5, nu=0.5)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    length_scale: Widths = 1.0
    nu: float = 1.5
    metric: str = "euclidean"

    _per_column = "length_scale", -1

    def __post_init__(self) -> None:
        require_widths(self, "length_scale", strict=True)
        require_metric(self)
        if self.nu != math.inf:
            require_number(self, "nu", 0, strict=True)
            if self.nu > LARGEST_NU:
                raise KernelError(
                    f"nu of Matern can be at most {LARGEST_NU}, not {self.nu!r}. "
                    "Use nu=math.inf for the limit."
                )

    @staticmethod
    def formula(d2: Value, length_scale: float, nu: float) -> Value:
        """The closed form; for another `nu`, the r at which `gram` takes the Bessel function."""
        if nu == math.inf:
            return np.exp(d2 * (-0.5 / length_scale / length_scale))
        r = np.sqrt(d2) * (math.sqrt(2 * nu) / length_scale)
        if nu == 0.5:
            return np.exp(-r)
        if nu == 1.5:
            return (1 + r) * np.exp(-r)
        if nu == 2.5:
            return (1 + r + r * (r * (1 / 3))) * np.exp(-r)
        return r

    @follows_formula
    def gram(self, X: Samples, Z: Samples) -> Array:
        if self.nu in CLOSED_FORMS:
            return super().gram(X, Z)
        r, nu = super().gram(X, Z), float(self.nu)
        with np.errstate(all="ignore"):
            bessel = special.kv(nu, r)
            values = np.where(bessel == 0, 0, 2 / special.gamma(nu) * bessel * (r / 2) ** nu)
        near_zero = 1 - r * r / (4 * (nu - 1)) if nu > 1 else 1
        return np.where(np.isinf(bessel), near_zero, values)

    @property
    def _is_compiled(self) -> bool:
        return self.nu in CLOSED_FORMS and super()._is_compiled
