"""The parts of their docstrings that the estimators share."""

from textwrap import dedent
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_PARTS = {
    "parameters": """
    kernel : str, Kernel or callable, default="rbf"
        A name from `list_kernels()`, a `Kernel`, a function `f(X, Z)` that returns the matrix, a
        scikit-learn Gaussian-process kernel, or "precomputed".
    degree : float, default=3
        For a named kernel that has a degree: any real number from 0 up.
    gamma : float, one float for each column, "scale" or "auto", default="scale"
        For a named kernel that has a gamma. "scale" is `1 / (n_features * X.var())`, with the
        sample weights respected, and "auto" is `1 / n_features`.
    coef0 : float, default=0.0
        For a named kernel that has a constant term.
    shrinking : bool, default=True
        Whether SMO puts off the gradient of variables that are stuck at a bound.
    tol : float, default=1e-3
        The KKT gap up to which the answer is certified.
    cache_size : float, default=200
        Megabytes for kernel values, where keeping them beats computing them again.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.
    max_iter : int, default=-1
        A limit on the backend's own iterations for each problem, or -1 for none.
    kernel_params : dict, optional
        The fields of a kernel that is given by name. An unknown key is an error.
    solver : str or Solver, default="auto"
        A name from `list_solvers()`, or a `Solver`. "auto" takes "linear" for a large linear or
        low-rank problem. Otherwise it starts with SMO, and hands over to cvxopt where that crawls.
    working_set : int, "auto" or None, default="auto"
        How many variables the backend is handed at a time, at first; the set grows where
        progress is slow. "auto" uses sets for a dense backend on more than 800 variables.
        None always hands over the whole problem.
    indefinite : {"auto", "flip", "clip", "shift", "keep", "raise"}, default="auto"
        What to do with a matrix that breaks Mercer's condition. "auto" repairs it and warns;
        "keep" trains on it as it is, as scikit-learn does.
    mercer_check : bool, default=True
        False vouches that the matrix is symmetric and PSD. It is then neither checked nor
        repaired, and `certificate_.is_global` is None unless the kernel is valid by a theorem.
    rank : int, optional
        Train on a Nystroem approximation with this many landmarks.
    random_state : int or NumPy generator, optional
        Seeds all that is drawn at random. None is a fixed seed, so fits repeat.
    time_limit : float, optional
        Seconds after which the solver stops, with a feasible model and a warning.
    warm_start : bool, default=False
        Whether to start from the last solution, if the number of rows is the same.
    n_jobs : int, optional
        Threads: all cores by default, and the worker's share inside a parallel search.
    """,
    "fit_intercept": """
    fit_intercept : bool, default=True
        Whether the function has a free constant. Without one, the dual has no equality.
    """,
    "classifier_parameters": """
    probability : bool, default=False
        Whether to offer `predict_proba`, by sigmoids that are fitted on five held-out folds.
    class_weight : dict or "balanced", optional
        A factor for the weights of each class's rows. "balanced" gives all classes equal totals.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair.
    break_ties : bool, default=False
        Whether `predict` breaks a tie in votes by the decision values, and not by order.
    """,
    "classifier_attributes": """
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        The factor for each class.
    n_iter_ : ndarray of shape (n_pairs,)
        The backend's own count of iterations.
    probA_, probB_ : ndarray of shape (n_pairs,)
        The sigmoids: a pair's first class has the probability `1 / (1 + exp(A f + B))`, where f
        is positive for that class. Empty without `probability=True`.
    margin_ : float, or ndarray of shape (n_pairs,)
        The width of the margin in feature space, `2 / |w|`.
    slacks_ : ndarray, or list with one for each pair
        Each training row's hinge loss.
    primal_objective_ : float
        The primal value, summed over pairs. At the optimum it equals the dual one.
    """,
    "attributes": """
    certificate_ : Certificate
        The objective and the KKT gap, recomputed in float64, and whether the fit converged.
    fit_status_ : int
        0 if it converged, else 1.
    mercer_ : MercerReport
        The Mercer check of the worst class pair, with the repair that was applied.
    solver_, route_ : str
        The backend that gave the answer ("smo+cvxopt" if pairs differ), and why.
    kernel_ : Kernel
        The kernel with all that it learnt, such as the number for `gamma="scale"`.
    support_ : ndarray of shape (n_SV,)
        The training rows that prediction uses, grouped by class.
    support_vectors_ : array, sparse matrix or list
        Those samples. Empty for a precomputed kernel.
    n_support_ : ndarray
        Their number in each class.
    dual_coef_ : ndarray of shape (max(n_classes - 1, 1), n_SV)
        Their coefficients, in scikit-learn's layout.
    intercept_ : ndarray of shape (n_pairs,)
        The constants in the decision function.
    coef_ : ndarray of shape (n_pairs, n_features)
        The weight vectors. Only for the linear kernel.
    alpha_ : ndarray, or list with one for each pair
        The QP's solution: a value for each row, and two runs of them in regression. A pair's
        array runs over its rows of positive weight.
    rank_ : int or None
        The number of landmarks, if the fit was low-rank.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of columns, if the samples are a table.
    feature_names_in_ : ndarray of str
        Their names, if a data frame gave them.
    """,
}


def documented(cls: Class) -> Class:
    """Fill each `{part}` of a class's docstring."""
    first, _, rest = (cls.__doc__ or "").partition("\n")
    parts = {name: dedent(text).strip() for name, text in _PARTS.items()}
    cls.__doc__ = f"{first}\n{dedent(rest).format_map(parts)}"
    return cls
