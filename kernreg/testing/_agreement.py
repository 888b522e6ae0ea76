"""A comparison as an assertion."""

from typing import Any

from kernreg._compare.comparison import Comparison, compare
from kernreg._compare.timed_fit import Solvers


def assert_solvers_agree(
    estimator: Any, X: Any, y: Any = None, solvers: Solvers = None, **options: Any
) -> Comparison:
    """Fail with the table of `kernreg.compare`, whose arguments it takes, unless all agree."""
    __tracebackhide__ = True
    comparison = compare(estimator, X, y, solvers, **options)
    if not comparison.agree:
        raise AssertionError(f"Comparing backends on {estimator!r}:\n{comparison}")
    return comparison
