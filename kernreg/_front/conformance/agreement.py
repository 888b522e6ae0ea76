"""A comparison as an assertion."""

from typing import Any

from kernreg._front.compare import Comparison, compare
from kernreg._front.trials import Solvers


def assert_solvers_agree(
    estimator: Any, X: Any, y: Any = None, solvers: Solvers = None, **options: Any
) -> Comparison:
    """Fail with the table of `kernreg.compare`, whose arguments it takes, unless all agree."""
    __tracebackhide__ = True
    comparison = compare(estimator, X, y, solvers, **options)
    if not comparison.agree:
        raise AssertionError(f"Comparing backends on {estimator!r}:\n{comparison}")
    return comparison
