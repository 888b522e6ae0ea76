"""A comparison as an assertion."""

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from kernreg._base.samples import Samples
from kernreg._compare.comparison import Comparison, compare
from kernreg._compare.timed_fit import Solvers


def assert_solvers_agree(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike | None = None,
    solvers: Solvers = None,
    **options: object,
) -> Comparison:
    """Fail with the table of `kernreg.compare`, unless all backends agree.

    Parameters
    ----------
    estimator : estimator
        Any `KernelMachine`, alone or inside a `Pipeline` (imbalanced-learn's too) or a
        `TransformedTargetRegressor`. It is left as it is.
    X : array-like, sparse matrix or sequence of samples
        The training samples, as for `fit`.
    y : array-like of shape (n_samples,), default=None
        Labels or targets; None for an outlier detector.
    solvers : list of str or Solver, default=None
        The backends, as names or configured instances. By default, all that are installed.
    **options : dict
        The keyword arguments of `kernreg.compare`, such as `sample_weight` and `decision_atol`.

    Returns
    -------
    Comparison
        The comparison, in which all agree.

    Raises
    ------
    AssertionError
        If a backend fails, does not converge or differs from the others.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> comparison = kernreg.testing.assert_solvers_agree(kernreg.SVC(), X, y, ["smo", "osqp"])
    """
    __tracebackhide__ = True
    comparison = compare(estimator, X, y, solvers, **options)  # type: ignore[arg-type]
    if not comparison.agree:
        raise AssertionError(f"Comparing backends on {estimator!r}:\n{comparison}")
    return comparison
