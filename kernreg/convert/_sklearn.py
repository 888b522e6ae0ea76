"""Fitted estimators of `sklearn.svm`, which hold LIBSVM's arrays."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from kernreg._base import foreign
from kernreg._base.errors import InputError
from kernreg._base.parameters import field_names
from kernreg._base.samples import Array, as_samples, densified
from kernreg._svm.wrappers import rewrap, unwrap
from kernreg.convert._portable import KERNELS, TYPES, Portable, type_of

_THEIRS = {svm_type: getattr(svm, ours.__name__) for svm_type, ours in TYPES.items()}


def from_sklearn(fitted: BaseEstimator) -> BaseEstimator:
    """Return a kernreg model that predicts as a fitted scikit-learn one does.

    Nothing is fitted, so the result has no certificate: its `certificate_` is None.

    Parameters
    ----------
    fitted : estimator
        An `SVC`, `NuSVC`, `SVR`, `NuSVR` or `OneClassSVM` with a named kernel, alone or at the
        end of a pipeline. Of a search, the best estimator is converted.

    Returns
    -------
    estimator
        The estimator of the same name, in copies of the same wrappers.

    Examples
    --------
    >>> import kernreg
    >>> from sklearn.svm import SVC
    >>> model = kernreg.convert.from_sklearn(SVC().fit([[0], [1]], ["no", "yes"]))
    >>> model.predict([[0.9]]).tolist(), model.certificate_
    (['yes'], None)
    """
    return _within_wrappers(fitted, _from_sklearn)


def to_sklearn(model: BaseEstimator) -> BaseEstimator:
    """Return a fitted scikit-learn model that predicts as a kernreg one does.

    It needs no kernreg to run, and skl2onnx can export it.

    Parameters
    ----------
    model : estimator
        One of the five estimators with the linear, poly (of a whole degree), rbf, sigmoid or
        precomputed kernel, alone or at the end of a pipeline. It may be repaired or low-rank.
        Of a search, the best estimator is converted.

    Returns
    -------
    estimator
        The estimator of the same name, in copies of the same wrappers.

    Examples
    --------
    >>> import kernreg
    >>> theirs = kernreg.convert.to_sklearn(kernreg.SVC().fit([[0], [1]], ["no", "yes"]))
    >>> theirs.predict([[0.9]]).tolist()
    ['yes']
    """
    return _within_wrappers(model, _to_sklearn)


def _within_wrappers(model: Any, convert: Callable[[Any], Any]) -> Any:
    model = getattr(model, "best_estimator_", model)
    inner = unwrap(model)
    converted = rewrap(model, convert(inner.svm))
    if unwrap(converted).prefix != inner.prefix:
        raise InputError("A search inside this model has steps of its own. Convert that search.")
    return copy.deepcopy(converted)


def _from_sklearn(theirs: Any) -> Any:
    svm_type = type_of(theirs, _THEIRS, "scikit-learn")
    check_is_fitted(theirs)
    if callable(theirs.kernel):
        raise InputError(
            "A model whose kernel is a function cannot be converted. Fit kernreg's "
            f"{type(theirs).__name__} with that function."
        )
    gamma, sigmoids = foreign.read_svm(theirs)
    fields = {"degree": theirs.degree, "gamma": float(gamma), "coef0": theirs.coef0}
    classes, support = getattr(theirs, "classes_", None), theirs.support_
    if classes is not None and len(theirs.n_support_) != len(classes):
        raise InputError(
            "This model has a class without weight, which scikit-learn leaves half in. "
            "Fit it again without that class's rows."
        )
    sign = -1.0 if classes is not None and len(classes) == 2 else 1.0
    sizes = np.array([len(support)]) if classes is None else theirs.n_support_
    vectors = np.empty((0, 0 if theirs.kernel == "precomputed" else theirs.n_features_in_))
    portable = Portable(
        svm_type,
        theirs.kernel,
        {name: fields[name] for name in KERNELS[theirs.kernel]},
        as_samples(theirs.support_vectors_.copy()) if theirs.support_vectors_.shape[0] else vectors,
        support,
        sizes,
        sign * densified(theirs.dual_coef_).reshape(max(len(sizes) - 1, 1), len(support)),
        sign * theirs.intercept_,
        classes,
        np.array(sigmoids) if len(sigmoids[0]) else None,
    )
    arguments = _common_arguments(theirs, TYPES[svm_type])
    return _named_like(theirs, portable.estimator(arguments, theirs.shape_fit_, "scikit-learn"))


def _to_sklearn(ours: Any) -> Any:
    model = Portable.of(ours)
    cls, vectors, coefficients = _THEIRS[model.svm_type], model.vectors, model.coefficients
    arguments = _common_arguments(ours, cls) | {"kernel": model.kernel, **model.parameters}
    if model.kernel != "poly":
        del arguments["degree"]
    if isinstance(arguments.get("random_state"), np.random.Generator):
        del arguments["random_state"]
    if model.sigmoids is not None:
        if "probability" not in field_names(cls):
            raise InputError(
                "This scikit-learn has no probability=True. Fit without it, or use write_libsvm."
            )
        arguments["probability"] = True
    theirs = cls(**arguments)
    coefficients = np.ascontiguousarray(coefficients)
    if sparse.issparse(vectors):
        vectors, coefficients = _with_int32(vectors), _with_zeros_stored(coefficients)
    sign = -1.0 if len(model.class_sizes) == 2 else 1.0
    theirs.support_, theirs.support_vectors_ = model.support, vectors
    theirs.dual_coef_, theirs.intercept_ = sign * coefficients, sign * model.intercepts
    theirs.shape_fit_, theirs.n_features_in_ = ours.shape_fit_, ours.n_features_in_
    theirs.fit_status_, theirs.n_iter_ = ours.fit_status_, ours.n_iter_
    for name in ("classes_", "class_weight_", "offset_"):
        if hasattr(ours, name):
            value = getattr(ours, name)
            setattr(theirs, name, np.ones(len(ours.classes_)) if value is None else value)
    sizes = model.class_sizes if model.classes is not None else model.class_sizes.repeat(2)
    sigmoids = np.empty((2, 0)) if model.sigmoids is None else np.ascontiguousarray(model.sigmoids)
    gamma = model.parameters.get("gamma", 0.0)
    foreign.write_svm(theirs, gamma, sigmoids, sizes, coefficients, model.intercepts)
    return _named_like(ours, theirs)


def _common_arguments(model: Any, cls: type) -> dict[str, Any]:
    wanted = set(field_names(cls)) - {"probability"}
    return {name: value for name, value in model.get_params(deep=False).items() if name in wanted}


def _named_like(original: Any, converted: Any) -> Any:
    if hasattr(original, "feature_names_in_"):
        converted.feature_names_in_ = original.feature_names_in_
    return converted


def _with_int32(matrix: Any) -> Any:
    indices = (part.astype(np.int32) for part in (matrix.indices, matrix.indptr))
    return sparse.csr_matrix((matrix.data, *indices), matrix.shape)


def _with_zeros_stored(table: Array) -> Any:
    """scikit-learn hands LIBSVM the stored values as if they were the whole table."""
    height, width = table.shape
    indices = np.tile(np.arange(width), height), np.arange(height + 1) * width
    return sparse.csr_matrix((table.ravel(), *indices), table.shape)
