"""Machines that learn an order from pairs of rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import kernreg

if TYPE_CHECKING:
    from kernreg_ranking.machines import RankSVM, SurvivalSVM

__all__ = ["RankSVM", "SurvivalSVM"]


@kernreg.hookimpl
def register_machines(register: Callable[[str, str], None]) -> None:
    register("rank_svm", "kernreg_ranking.machines:RankSVM")
    register("survival_svm", "kernreg_ranking.machines:SurvivalSVM")


def __getattr__(name: str) -> Any:
    """Every look-up of a kernel loads this module, so the estimators wait until they are used."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kernreg_ranking import machines

    return getattr(machines, name)
