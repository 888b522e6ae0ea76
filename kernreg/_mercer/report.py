"""What a Mercer check found."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from kernreg._base.samples import Array


class Verdict(StrEnum):
    """From best to worst."""

    PSD = "psd"
    CONDITIONALLY_PSD = "conditionally_psd"
    INDEFINITE = "indefinite"
    ASYMMETRIC = "asymmetric"
    NON_FINITE = "non_finite"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, eq=False)
class Witness:
    """Proof of indefiniteness: with K the real Gram matrix of `points`, `vector' K vector < 0`.

    Attributes
    ----------
    points : array or list
        The samples; for a matrix, its row indices.
    vector : ndarray
        One number for each point.
    """

    points: Any
    vector: Array


@dataclass(frozen=True, eq=False)
class MercerReport:
    """The outcome of a Mercer check. Eigenvalues are those of the real part.

    Attributes
    ----------
    verdict : str
        "psd", "conditionally_psd", "indefinite", "asymmetric" or "non_finite".
    structure : str or None
        "real", "hermitian" or "complex_symmetric"; None when asymmetric or non-finite.
    eigenvalues : ndarray
        In rising order; empty when asymmetric or non-finite.
    tolerance : float
        How far below 0 rounding alone could take an eigenvalue.
    exhaustive : bool
        False when only a sample was examined. A sample can refute, never prove.
    n_examined : int
        The rows that were examined.
    zero_share : float
        The share of entries that are exactly 0.
    witness : Witness or None
        For an indefinite matrix.
    detail : str
        What stands out, such as the worst pair of an asymmetric matrix.
    repair : str or None
        In a fitted model: "flip", "clip" or "shift", or None if none was applied.
    rank : int or None
        In a fitted model: the number of landmarks, if the fit was low-rank.
    """

    verdict: Verdict
    structure: str | None = None
    eigenvalues: Array = field(default_factory=lambda: np.empty(0), repr=False)
    tolerance: float = math.nan
    exhaustive: bool = True
    n_examined: int = 0
    zero_share: float = math.nan
    witness: Witness | None = field(default=None, repr=False)
    detail: str = ""
    repair: str | None = None
    rank: int | None = None

    @property
    def min_eigenvalue(self) -> float:
        return float(self.eigenvalues[0]) if len(self.eigenvalues) else math.nan

    @property
    def max_eigenvalue(self) -> float:
        return float(self.eigenvalues[-1]) if len(self.eigenvalues) else math.nan

    @property
    def negative_mass(self) -> float:
        """The share of the absolute eigenvalues that is negative beyond rounding."""
        if not len(self.eigenvalues):
            return math.nan
        negative = self.eigenvalues[self.eigenvalues < -self.tolerance]
        return float(-negative.sum() / np.abs(self.eigenvalues).sum()) if len(negative) else 0.0

    def __str__(self) -> str:
        scope = "all" if self.exhaustive else "a sample of"
        lines = {"verdict": f"{self.verdict} ({scope} {self.n_examined:,} rows)"}
        if self.structure:
            lines |= {
                "structure": self.structure,
                "eigenvalues": f"{self.min_eigenvalue:.6g} to {self.max_eigenvalue:.6g}",
                "tolerance": f"{self.tolerance:.3g}",
                "negative mass": f"{self.negative_mass:.3g}",
                "exact zeros": f"{self.zero_share:.1%}",
            }
        lines |= {
            "repair": self.repair or "",
            "landmarks": str(self.rank or ""),
            "note": self.detail,
        }
        return "\n".join(f"{name:<14}{text}" for name, text in lines.items() if text)


def severity(report: MercerReport) -> tuple[int, float]:
    """Orders reports from best to worst."""
    largest = np.abs(report.eigenvalues).max(initial=0) or 1.0
    return list(Verdict).index(report.verdict), float(-report.min_eigenvalue / largest)
