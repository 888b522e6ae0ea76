"""What a Mercer check found."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from kernreg._base.samples import Array


class Verdict(StrEnum):
    """What a Mercer check says of a matrix, from best to worst.

    Each member is a string too, and equals its value.

    Attributes
    ----------
    PSD : "psd"
        No eigenvalue is negative beyond rounding.
    CONDITIONALLY_PSD : "conditionally_psd"
        PSD on the vectors that sum to 0, which is all that an SVM needs.
    INDEFINITE : "indefinite"
        Neither; a fit repairs the matrix as its `indefinite` argument says.
    ASYMMETRIC : "asymmetric"
        Not symmetric, Hermitian or complex symmetric, so it cannot be trained on.
    NON_FINITE : "non_finite"
        Some value is NaN or infinite.
    UNCHECKED : "unchecked"
        The model was fitted with `mercer_check=False`.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.check_mercer([[2.0, 1.0], [1.0, 2.0]]).verdict == "psd"
    True
    """

    __module__ = "kernreg"
    PSD = "psd"
    CONDITIONALLY_PSD = "conditionally_psd"
    INDEFINITE = "indefinite"
    ASYMMETRIC = "asymmetric"
    NON_FINITE = "non_finite"
    UNCHECKED = "unchecked"

    def __repr__(self) -> str:
        return repr(self.value)


SOUND = (Verdict.PSD, Verdict.CONDITIONALLY_PSD)  # Such a matrix is trained on as it is.


@dataclass(frozen=True, eq=False)
class Witness:
    """Proof of indefiniteness: with K the real Gram matrix of `points`, `vector' K vector < 0`.

    Attributes
    ----------
    points : ndarray, sparse matrix or list
        The samples; for a matrix, its row indices.
    vector : ndarray of shape (n_points,)
        One number for each point.

    Examples
    --------
    >>> import numpy as np
    >>> import kernreg
    >>> K = np.array([[1.0, 2.0], [2.0, 1.0]])
    >>> witness = kernreg.check_mercer(K).witness
    >>> part = K[np.ix_(witness.points, witness.points)]
    >>> round(float(witness.vector @ part @ witness.vector), 6)
    -1.0
    """

    points: Array | csr_array | list[Any]
    vector: Array


@dataclass(frozen=True, eq=False)
class MercerReport:
    """The outcome of a Mercer check. Eigenvalues are those of the real part.

    `check_mercer` returns one, and a fitted model has one as `mercer_`. Print it for a summary.

    Attributes
    ----------
    verdict : Verdict
        "psd", "conditionally_psd", "indefinite", "asymmetric", "non_finite" or "unchecked".
    structure : str or None
        "real", "hermitian" or "complex_symmetric"; None for the last three verdicts.
    eigenvalues : ndarray
        In rising order; empty for the last three verdicts.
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
        What stands out, such as the likely cause of negative eigenvalues.
    repair : str or None
        In a fitted model: "flip", "clip" or "shift", or None if none was applied.
    rank : int or None
        In a fitted model: the number of landmarks, if the fit was low-rank.
    approximation_error : float or None
        In a fitted model whose matrix was checked and then approximated: the error, from 0 to 1,
        as measured on a sample. With several classes, that of the worst pair.

    Examples
    --------
    >>> import kernreg
    >>> report = kernreg.check_mercer([[1.0, 2.0], [2.0, 1.0]])
    >>> report.verdict, report.n_examined
    ('indefinite', 2)
    >>> report.eigenvalues.round(6)
    array([-1.,  3.])
    >>> round(report.negative_mass, 6)
    0.25
    """

    __module__ = "kernreg"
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
    approximation_error: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        plain = {"verdict": self.verdict.value, "witness": self.witness and vars(self.witness)}
        return vars(self) | plain

    def __setstate__(self, state: dict[str, Any]) -> None:
        proof = state["witness"]  # The first release stored the object.
        witness = Witness(**proof) if isinstance(proof, dict) else proof
        vars(self).update(state, verdict=Verdict(state["verdict"]), witness=witness)

    @property
    def min_eigenvalue(self) -> float:
        """The least eigenvalue; NaN when there are none."""
        return float(self.eigenvalues[0]) if len(self.eigenvalues) else math.nan

    @property
    def max_eigenvalue(self) -> float:
        """The greatest eigenvalue; NaN when there are none."""
        return float(self.eigenvalues[-1]) if len(self.eigenvalues) else math.nan

    @property
    def negative_mass(self) -> float:
        """The share of the absolute eigenvalues that is negative beyond rounding."""
        if not len(self.eigenvalues):
            return math.nan
        negative = self.eigenvalues[self.eigenvalues < -self.tolerance]
        return float(-negative.sum() / np.abs(self.eigenvalues).sum()) if len(negative) else 0.0

    def __str__(self) -> str:
        return "\n".join(f"{name:<14}{text}" for name, text in facts_of(self).items())


def facts_of(report: MercerReport) -> dict[str, str]:
    """The lines of the printed report, by their headings."""
    scope = "all" if report.exhaustive else "a sample of"
    verdict = f"{report.verdict} ({scope} {report.n_examined:,} rows)"
    if report.verdict is Verdict.INDEFINITE and not report.witness:
        verdict = f"indefinite as the kernel declares, not on {scope} {report.n_examined:,} rows"
    lines = {"verdict": verdict if report.n_examined else report.verdict}
    if len(report.eigenvalues):
        lines |= {
            "structure": report.structure or "",
            "eigenvalues": f"{report.min_eigenvalue:.6g} to {report.max_eigenvalue:.6g}",
            "tolerance": f"{report.tolerance:.3g}",
            "negative mass": f"{report.negative_mass:.3g}",
            "exact zeros": f"{report.zero_share:.1%}",
        }
    error = report.approximation_error
    lines |= {
        "repair": report.repair or "",
        "landmarks": str(report.rank or ""),
        "approx. error": "" if error is None else f"{error:.2g}",
        "note": report.detail,
    }
    return {name: text for name, text in lines.items() if text}


def severity(report: MercerReport) -> tuple[int, float]:
    """Orders reports from best to worst."""
    largest = np.abs(report.eigenvalues).max(initial=0) or 1.0
    depth = -report.min_eigenvalue / largest if len(report.eigenvalues) else -math.inf
    return list(Verdict).index(report.verdict), float(depth)


def as_declared(report: MercerReport, valid: bool | None, uncleared: str) -> MercerReport:
    """Weigh in a kernel's own claim. `uncleared` says why a part that passes cannot clear it."""
    if valid is False and not report.exhaustive and report.verdict in SOUND:
        detail = f"The kernel declares itself invalid{uncleared}"
        return replace(report, verdict=Verdict.INDEFINITE, detail=detail)
    if valid and report.verdict is Verdict.INDEFINITE:
        detail = f"The kernel declares itself valid, but it is not. {report.detail}"
        return replace(report, detail=detail.strip())
    return report
