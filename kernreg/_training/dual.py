"""A machine's dual, as its author writes it."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix


@dataclass(frozen=True, eq=False)
class Dual:
    """Minimise `c'Kc/2 + p'b` over `lower <= b <= upper`, where `c = terms' b`.

    The model is `f(x) = sum of c[i] k(x[i], x) + intercept`. The intercept is the multiplier of
    the equality `sum(b) = total`, or 0 without one.

    Parameters
    ----------
    p, lower, upper : float or array-like
        A value for each variable, or one for all. Bounds may be infinite.
    total : float, optional
        The sum of the variables. By default it is free.
    terms : sparse matrix of shape (n_variables, n_rows), optional
        The combination of rows that each variable stands for. By default, each has its own row.
    absolute_cost : float or array-like, default=0
        Adds `absolute_cost * abs(b)` to the objective, as a tube of that half-width does.
    absolute_total : float, optional
        The sum of `abs(b)`, as in the nu forms; at most that, if variables can take both signs.
        It needs a `total`.
    intercept : {"multiplier", "highest", "margin"}, default="multiplier"
        "highest" takes the top of the multiplier's range, so that rows on a one-class boundary
        are inside it. "margin" divides f by the multiplier of `absolute_total`, as `NuSVC` does.

    Examples
    --------
    >>> import kernreg, numpy as np
    >>> y = np.array([0.5, 2.0, 1.0])
    >>> kernreg.Dual(p=-y, lower=-1, upper=1, total=0, absolute_cost=0.1).total  # That of SVR.
    0
    """

    p: ArrayLike
    lower: ArrayLike
    upper: ArrayLike
    total: ArrayLike | None = None
    terms: sparray | spmatrix | ArrayLike | None = None
    _: KW_ONLY
    absolute_cost: ArrayLike = 0.0
    absolute_total: ArrayLike | None = None
    intercept: Literal["multiplier", "highest", "margin"] = "multiplier"
