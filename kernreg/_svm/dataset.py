"""Validation of what `fit` and `predict` are given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin, is_classifier
from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from kernreg._base.errors import InputError, InputTypeError, as_input_error
from kernreg._base.lazy import lazy
from kernreg._base.parameters import shallow_copy
from kernreg._base.samples import EPS, Array, Samples, as_samples, count, is_table, precision, take
from kernreg._kernel_api.forms import conformed
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.computed import Intake
from kernreg._native import core
from kernreg._svm.arguments import fit_kernel
from kernreg._training.folds import PERIOD

Columns = tuple[int | None, Array | None]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The training rows of positive weight."""

    X: Samples
    y: Any  # An array, or None if there is no target.
    weights: Array
    intake: Intake
    all_y: Any  # With the rows of weight 0.
    groups: Array | None  # As numbers from 0.
    learn: Callable[[Samples, Array], Kernel]  # Fits the kernel to samples with weights.
    in_time: bool = False  # Whether the groups are periods, numbered in their order.

    @lazy
    def kernel(self) -> Kernel:
        """Fitted once, so that a machine's diagonal and the matrix are of the same kernel."""
        return self.learn(self.X, self.weights)

    @lazy
    def classes(self) -> tuple[Array, Array]:
        """The distinct labels in order, and each row's place among them."""
        if self.y.dtype == object:
            return np.unique(self.y, return_inverse=True)
        ordered = np.sort(self.y)  # Several times as quick as np.unique on few rows.
        first = np.empty(len(ordered), bool)
        first[0], first[1:] = True, ordered[1:] != ordered[:-1]
        classes = ordered[first]
        return classes, classes.searchsorted(self.y)


class SomeRows(Dataset):
    """A fold of checked data. Posing seldom reads the samples, so they are copied only then."""

    samples: Callable[[], Samples]

    @classmethod
    def of(
        cls, data: Dataset, kernel: Kernel, rows: Array, targets: Array, weights: Array
    ) -> "SomeRows":
        """`targets` are the places in `data.y` of the rows' targets."""
        kept, part = weights.nonzero()[0], object.__new__(cls)
        all_y = None if data.y is None else data.y[targets]
        vars(part).update(
            samples=partial(_training_rows, kernel, data.X, rows[kept]),
            y=None if all_y is None else all_y[kept],
            weights=weights[kept],
            intake=replace(data.intake, rows=kept, total=len(rows)),
            all_y=all_y,
            groups=None
            if data.groups is None
            else _read_groups(data.groups[rows], len(rows))[kept],
            learn=data.learn,
        )
        return part

    @lazy
    def X(self) -> Samples:
        return self.samples()


def _training_rows(kernel: Kernel, X: Samples, rows: Array) -> Samples:
    return X[np.ix_(rows, rows)] if Internals(kernel).is_precomputed else take(X, rows)


def read_samples(
    estimator: Any, kernel: Kernel, X: Any, reset: bool, like: Samples = None
) -> Samples:
    """Training settles the form. Later ones take that of `like`: the support vectors."""
    domain = kernel.domain
    if domain and domain.vectors and _is_clean_array(X) and _has_same_columns(estimator, X, reset):
        return X
    like = estimator.support_vectors_ if like is None and not reset else like
    needs_vectors = domain.vectors if domain else is_table(like) and not Internals(kernel).by_column
    if Internals(kernel).is_precomputed and sparse.issparse(X):
        raise InputTypeError("Sparse precomputed matrices are not supported. Pass X.toarray().")
    with as_input_error():
        if needs_vectors:
            _refuse_matrices_as_samples(kernel, X)
        if needs_vectors and not _is_complex_table(X):
            options = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}
            finite = _finiteness(kernel)
            return as_samples(
                validate_data(estimator, X, reset=reset, ensure_all_finite=finite, **options)
            )
        samples = Internals(kernel).settle(X) if reset else conformed(kernel, X, like)
        if count(samples) == 0:
            raise InputError("X has no samples.")
        _check_columns(estimator, kernel, X, samples, reset)
        if is_table(samples) and (domain is None or domain.vectors or Internals(kernel).by_column):
            real = abs(samples) if samples.dtype == complex else samples
            check_array(
                real, accept_sparse="csr", ensure_all_finite=_finiteness(kernel), input_name="X"
            )
        return samples


def _refuse_matrices_as_samples(kernel: Kernel, X: Any) -> None:
    dimensions = np.ndim(X[:1]) if isinstance(X, list | tuple) else getattr(X, "ndim", 2)
    if dimensions > 2:
        raise InputError(
            f"Found array with dim {dimensions}, and {kernel!r} takes one row of numbers for each "
            "sample. Flatten the samples with np.reshape(X, (len(X), -1)). For density matrices, "
            'kernel="linear" on those rows is the trace of their product.'
        )


def _finiteness(kernel: Kernel) -> bool | str:
    """A function gets any number, as in scikit-learn."""
    return not kernel.accepts_missing or (not Internals(kernel).calls_function and "allow-nan")


def _check_columns(estimator: Any, kernel: Kernel, X: Any, samples: Samples, reset: bool) -> None:
    """Note the number and the names of the columns, if X has any, or compare them."""
    if reset:
        in_columns = hasattr(X, "columns") or getattr(samples, "ndim", None) == 2
        domain = kernel.domain
        if not in_columns or (domain and not domain.vectors and not Internals(kernel).by_column):
            for name in ("n_features_in_", "feature_names_in_"):
                vars(estimator).pop(name, None)
            return
    elif Internals(kernel).column_names or not hasattr(estimator, "n_features_in_"):
        return
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def _is_clean_array(X: Any) -> bool:
    """The common case, which needs none of `check_array`'s conversions or its time."""
    plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype == float and X.flags.c_contiguous
    return bool(plain and X.size and core.all_finite(X))


def _has_same_columns(estimator: Any, X: Array, reset: bool) -> bool:
    """As `validate_data` for an array, but False where that has something to say."""
    state = vars(estimator)
    if reset:
        state.pop("feature_names_in_", None)
        state["n_features_in_"] = X.shape[1]
    return "feature_names_in_" not in state and state.get("n_features_in_") == X.shape[1]


def _is_complex_table(X: Any) -> bool:
    if hasattr(X, "dtype") or hasattr(X, "dtypes"):
        dtypes = [X.dtype] if hasattr(X, "dtype") else X.dtypes
        return np.ndim(X) == 2 and any(getattr(dtype, "kind", "") == "c" for dtype in dtypes)
    return isinstance(X, list | tuple) and np.ndim(X) == 2 and np.iscomplexobj(X)


def read_training_samples(estimator: Any, kernel: Kernel, X: Any) -> tuple[Samples, Columns]:
    """Return X with the number and the names of its columns, and leave the estimator as it is."""
    # scikit-learn notes those on the estimator, and names that in its messages.
    noted = vars(notepad := shallow_copy(estimator))
    X = read_samples(notepad, kernel, X, reset=True)
    return X, (noted.get("n_features_in_"), noted.get("feature_names_in_"))


def read_dataset(
    estimator: Any, kernel: Kernel, X: Any, y: Any, sample_weight: Any, groups: Any
) -> Dataset:
    """An outlier detector ignores `y`. Classifiers and regressors need one column of it."""
    eps = _input_precision(X) if Internals(kernel).is_precomputed else EPS
    with as_input_error():
        if y is None and _needs_target(estimator):
            name = type(estimator).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufU"
        if not plain and isinstance(estimator, ClassifierMixin | RegressorMixin):
            y = _one_target(estimator, y)
        X, columns = read_training_samples(estimator, kernel, X)
        n, y = count(X), _read_target(estimator, y)
        weights = read_weights(sample_weight, n)
    if y is not None and len(y) != n:
        raise InputError(f"X and y have inconsistent numbers of samples: {n} and {len(y)}.")
    if Internals(kernel).is_precomputed and X.shape[0] != X.shape[1]:
        raise InputError(
            f"Precomputed matrix must be a square matrix for fit, not {X.shape[0]}x{X.shape[1]}."
        )
    rows = weights.nonzero()[0]
    if len(rows) < n:
        X = _training_rows(kernel, X, rows)
    in_time = isinstance(groups, np.ndarray) and groups.dtype == PERIOD
    kept, groups = (a if a is None else a[rows] for a in (y, _read_groups(groups, n)))
    intake, learn = Intake(rows, n, eps, *columns), partial(fit_kernel, estimator, kernel)
    return Dataset(X, kept, weights[rows], intake, y, groups, learn, in_time)


def _needs_target(estimator: Any) -> bool:
    return not isinstance(estimator, OutlierMixin) and get_tags(estimator).target_tags.required


def _read_target(estimator: Any, y: Any) -> Any:
    if y is None or isinstance(estimator, OutlierMixin):
        return None
    if isinstance(estimator, RegressorMixin):
        if y.dtype.kind in "biuf" and np.isfinite(y).all():
            return y.astype(float)
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")
    if not isinstance(estimator, ClassifierMixin):
        return np.atleast_1d(np.asarray(y))
    whole = y.dtype.kind == "f" and (np.abs(y) < 2**15).all() and (y == y.round()).all()
    if not whole and y.dtype.kind not in "biuU":  # Those are labels whatever they hold.
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return y


def _read_groups(groups: Any, n: int) -> Any:
    if groups is None:
        return None
    import pandas as pd  # Here, since it is slow to import and most fits have no groups.

    names = np.asarray(groups, None if hasattr(groups, "dtype") else object)
    if names.shape != (n,):
        raise InputError(f"groups has shape {names.shape}; it needs one value a row, ({n},).")
    if names.dtype == PERIOD:
        return np.unique(names["period"], return_inverse=True)[1]
    codes: Array = pd.factorize(names)[0]
    if codes.min() < 0:
        raise InputError(
            f"groups has no value in row {codes.argmin()}. Give such a row a group of its own."
        )
    return codes


def _one_target(estimator: Any, y: Any) -> Any:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    if len(shape) == 2 and shape[1] > 1:
        wrapper = "MultiOutputClassifier" if is_classifier(estimator) else "MultiOutputRegressor"
        raise InputError(
            f"y should be a 1d array, got an array of shape {shape} instead. For a model of each "
            f"column, wrap the estimator in sklearn.multioutput.{wrapper}."
        )
    return column_or_1d(y, warn=True)


def _input_precision(X: Any) -> float:
    if sparse.issparse(X):
        return EPS
    with as_input_error():
        return precision(np.asarray(X))


def read_weights(sample_weight: Any, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise InputError(
            f"sample_weight has shape {weights.shape}; it needs one value a row, ({n},)."
        )
    if weights.max() <= 0:
        raise InputError(
            "Invalid input - all samples have zero or negative weights. Sample weights must "
            "contain at least one non-zero number, and no negative one."
        )
    if weights.min() < 0:
        raise InputError(
            "Negative values in sample_weight have no meaning. Use 0 to leave a row out."
        )
    return weights
