"""Fitted estimators of `sklearn.svm`, which hold LIBSVM's arrays."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from kernreg._base import foreign
from kernreg._base.errors import InputError
from kernreg._base.parameters import field_names
from kernreg._base.samples import Array, as_samples, densified
from kernreg._svm.wrappers import rewrap, unwrap
from kernreg.convert._agreement import Trial, exported
from kernreg.convert._in_sklearn import SKLEARN_TYPES, in_sklearn
from kernreg.convert._portable import KERNELS, TYPES, Portable, type_of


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

    Raises
    ------
    InputError
        If the other library cannot express the model, or would predict otherwise with it.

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

    Raises
    ------
    InputError
        If the other library cannot express the model, or would predict otherwise with it.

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
    # Intel's classes derive from scikit-learn's, and show their models in the same attributes.
    cls = type(theirs)
    if _is_intels(cls):
        cls = next((base for base in cls.__mro__ if base in SKLEARN_TYPES.values()), cls)
    svm_type = type_of(cls, SKLEARN_TYPES, "scikit-learn")
    check_is_fitted(theirs)
    if callable(theirs.kernel):
        raise InputError(
            "A model whose kernel is a function cannot be converted. Fit kernreg's "
            f"{type(theirs).__name__} with that function."
        )
    fields = {"degree": theirs.degree, "gamma": foreign.svm_gamma(theirs), "coef0": theirs.coef0}
    classes, support = getattr(theirs, "classes_", None), theirs.support_
    if classes is not None and len(theirs.n_support_) != len(classes):
        raise InputError(
            "This model has a class without weight, which scikit-learn leaves half in. "
            "Fit it again without that class's rows."
        )
    sign = -1.0 if classes is not None and len(classes) == 2 else 1.0
    sizes = np.array([len(support)]) if classes is None else theirs.n_support_
    vectors = np.empty((0, 0 if theirs.kernel == "precomputed" else theirs.n_features_in_))
    coefficients = densified(theirs.dual_coef_).reshape(max(len(sizes) - 1, 1), len(support))
    portable = Portable(
        svm_type,
        theirs.kernel,
        {name: fields[name] for name in KERNELS[theirs.kernel]},
        as_samples(theirs.support_vectors_.copy()) if theirs.support_vectors_.shape[0] else vectors,
        support,
        sizes,
        sign * np.asarray(coefficients, float),
        sign * np.asarray(theirs.intercept_, float),
        classes,
        _sigmoids(theirs),
    )
    arguments = _common_arguments(theirs, TYPES[svm_type])
    ours = portable.estimator(arguments, theirs.shape_fit_, "scikit-learn")
    Trial(theirs, portable).require_agreement(ours)
    return _named_like(theirs, ours)


def _is_intels(cls: type) -> bool:
    return cls.__module__.startswith("sklearnex.")


def _sigmoids(theirs: Any) -> Array | None:
    if not hasattr(theirs, "predict_proba"):
        return None
    if _is_intels(type(theirs)):
        raise InputError(
            "This model cannot be converted with its probabilities, which scikit-learn-intelex "
            "takes from further models. Leave them out with set_params(probability=False)."
        )
    sigmoids = np.array(foreign.svm_sigmoids(theirs))
    return sigmoids if sigmoids.size else None


def _to_sklearn(ours: Any) -> Any:
    model = exported(ours)
    cls, order = SKLEARN_TYPES[model.svm_type], model.file_order
    if order is not None and len(order) > 2 and (np.diff(order) < 0).any() and not ours.break_ties:
        raise InputError(
            "This model cannot be converted: it gives a tied vote to the first label in its LIBSVM "
            "file, and scikit-learn gives it to the lowest. With set_params(break_ties=True), both "
            "decide a tie by the decision values."
        )
    arguments = _common_arguments(ours, cls) | {"kernel": model.kernel, **model.parameters}
    if model.kernel != "poly":
        del arguments["degree"]
    if isinstance(arguments.get("random_state"), np.random.Generator):
        del arguments["random_state"]
    if model.sigmoids is not None:
        if "probability" not in field_names(cls):
            raise InputError(
                "This scikit-learn's SVMs have no probabilities. Leave them out with "
                "set_params(probability=False), or use write_libsvm."
            )
        arguments["probability"] = True
    theirs = in_sklearn(model, ours.shape_fit_).set_params(**arguments)
    theirs.fit_status_, theirs.n_iter_ = ours.fit_status_, ours.n_iter_
    for name in ("class_weight_", "offset_"):
        if hasattr(ours, name):
            value = getattr(ours, name)
            setattr(theirs, name, np.ones(len(ours.classes_)) if value is None else value)
    return _named_like(ours, theirs)


def _common_arguments(model: Any, cls: type) -> dict[str, Any]:
    wanted = set(field_names(cls)) - {"probability"}
    return {name: value for name, value in model.get_params(deep=False).items() if name in wanted}


def _named_like(original: Any, converted: Any) -> Any:
    if hasattr(original, "feature_names_in_"):
        converted.feature_names_in_ = original.feature_names_in_
    return converted
