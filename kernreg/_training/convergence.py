"""The warnings of a fit that ended without its certificate."""

from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernreg._base.errors import Advising
from kernreg._driver.settings import Settings
from kernreg._driver.solved import Solved
from kernreg._qp.certificate import Certificate


class NotConverged(Advising, ConvergenceWarning):  # type: ignore[misc]
    """A fit ended without its certificate."""


def convergence_warnings(
    solved: Solved, certificate: Certificate, settings: Settings
) -> Iterator[Warning]:
    """`certificate` is the assembled model's, which can fail where the solver's answers hold."""
    if not solved.all_converged:
        yield not_converged(solved, settings)
    elif not certificate.converged:
        yield NotConverged(
            f"The solver reached {_aim(solved, settings)}, but the model's predictions may be "
            f"{certificate.kkt_gap / 2:.3g} away from that solution. The usual cause is "
            "rounding in large terms. Centre and scale the data and any targets, lower C, or "
            "raise tol."
        )


def not_converged(solved: Solved, settings: Settings, opening: str = "") -> Warning:
    route = solved.routes[np.where(solved.converged, -1, solved.kkt_gap).argmax()]
    advice = f"Raise {route.limit}" if route.limit else "Scale the data, lower C, raise tol"
    if route.limit:  # In scikit-learn's words, which warning filters match from the start.
        limit = getattr(settings, route.limit)
        opening = f"Solver terminated early ({route.limit}={limit}). {opening}"
    return NotConverged(
        f"{opening}The solver {route.solver!r} ended with a KKT gap of "
        f"{solved.certificate.kkt_gap:.3g}, above {_aim(solved, settings)} (status: "
        f"{route.status or 'none given'}; {route.sentence}). The model is feasible but not "
        f"optimal. {advice}, or try another solver.",
        way_out={route.limit: ...} if route.limit else None,
    )


def _aim(solved: Solved, settings: Settings) -> str:
    least, tol = float(solved.tol.min()), settings.tol
    tightened = f", tightened to {least:.3g} at this data's scale" if least < tol else ""
    return f"tol={tol:g}{tightened}"
