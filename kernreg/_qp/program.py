"""The data of the one kind of quadratic program. `Problem` adds what solvers may ask of it."""

import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kernreg._base.errors import InputError
from kernreg._base.lazy import lazy
from kernreg._base.samples import Array
from kernreg._gram.views import DenseGram
from kernreg._qp.hessian import Hessian


@dataclass(frozen=True, eq=False)
class Program:
    Q: Hessian
    p: Array
    upper: Array
    A: Array
    b: Array
    convex: bool | None = None
    tol: float = 1e-3
    _per_margin: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        for name, ndim in {"p": 1, "upper": 1, "A": 2, "b": 1}.items():
            object.__setattr__(
                self, name, np.array(getattr(self, name), float, order="C", ndmin=ndim)
            )
        n, rows = len(self.p), len(self.A)
        shapes = (np.shape(self.Q), self.upper.shape, self.A.shape, self.b.shape)
        if shapes != ((n, n), (n,), (rows, n), (rows,)) or rows > 2:
            raise InputError(f"Q, upper, A and b have shapes {shapes}, but p has {n} entries.")
        if (np.abs(self.A[0]) != 1).any() or (self.A[1:] != 1).any() or not (self.upper >= 0).all():
            raise InputError("A[0] must hold +1 or -1, a second row ones, and upper no negatives.")
        if not isinstance(self.Q, Hessian):
            signs = self.A[0].copy()
            gram = DenseGram(np.asarray(self.Q) * np.outer(signs, signs))
            object.__setattr__(self, "Q", Hessian(gram, signs))

    def _scaled(self, Q: Hessian, size: float, slope: float, tol: float) -> Self:
        """With its own arrays, in these units of a variable and of the gradient."""
        scaled = copy.copy(self)
        arrays = {"p": self.p / slope, "upper": self.upper / size, "b": self.b / size}
        vars(scaled).update(arrays, Q=Q, A=self.A.copy(), tol=tol, _per_margin=False)
        vars(scaled).pop("groups", None)
        return scaled

    @property
    def per_margin(self) -> bool:
        """Whether the KKT gap is judged after division by the margin rho, as in `NuSVC`."""
        return self._per_margin

    @lazy
    def groups(self) -> list[tuple[Array | slice, float]]:
        """The equalities, as disjoint sets of variables with the sum of `A[0] * a` over each."""
        if len(self.A) == 1:
            return [(slice(None), float(self.b[0]))]
        totals = {sign: float(self.b[0] + sign * self.b[1]) / 2 for sign in (1, -1)}
        return [(np.flatnonzero(self.A[0] == sign), total) for sign, total in totals.items()]
