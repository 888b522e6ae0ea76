"""The five estimators: their arguments and their decision function."""

from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError, PluginError
from kernreg._base.parameters import field_names
from kernreg._base.samples import Samples
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import as_widths
from kernreg._kernels.polynomial import Polynomial
from kernreg._model_file import sizes
from kernreg._model_file.damage import Damage, Unsavable, require_within
from kernreg._model_file.fit_record import describe_training, restore_training
from kernreg._model_file.records import Record, is_array, listed_names
from kernreg._model_file.values import Encoder
from kernreg._svm.arguments import check_arguments
from kernreg._svm.classifiers import SVC, BaseSVC, NuSVC
from kernreg._svm.estimator import BaseSVM
from kernreg._svm.expansion import Expansion
from kernreg._svm.outliers import OneClassSVM
from kernreg._svm.regressors import SVR, NuSVR

MACHINES: dict[str, type[BaseSVM]] = {
    "svc": SVC,
    "nu_svc": NuSVC,
    "svr": SVR,
    "nu_svr": NuSVR,
    "one_class_svm": OneClassSVM,
}


def describe_machine(model: Any, encoder: Encoder) -> dict[str, Any]:
    expansion = model._expansion
    data = {
        "rows": model.shape_fit_[0],
        "features": getattr(model, "n_features_in_", None),
        "feature_names": listed_names(model),
        "classes": getattr(model, "classes_", None),
    }
    decision = {
        "kernel": expansion.kernel,
        "support_rows": expansion.support,
        "support_counts": expansion.class_sizes,
        "support_vectors": None if expansion.kernel._precomputed else expansion.vectors,
        "coefficients": expansion.coefficients,
        "intercepts": expansion.intercepts_at_zero(),
    }
    if expansion.origin is not None:
        decision |= {"origin": expansion.origin, "values_at_origin": expansion.intercepts}
    if isinstance(model, BaseSVC) and model._sigmoids is not None:
        decision["sigmoids"] = model._sigmoids
    if isinstance(model, BaseSVC) and model._libsvm_order is not None:
        decision["libsvm_order"] = model._libsvm_order
    if expansion.any_width:
        data["any_width"] = True
    if expansion.zero_based:
        data["zero_based"] = True
    if expansion.kernel._has_plain_form and isinstance(expansion.vectors, list):
        plain = _plain_samples(expansion.kernel, expansion.vectors)
        decision |= {"support_vectors": None, "plain_samples": plain}
    return {
        "arguments": encoder.fields(_arguments(model)),
        "data": encoder.fields(data),
        "decision": encoder.fields(decision),
        "training": describe_training(model, encoder),
    }


def _arguments(model: Any) -> dict[str, Any]:
    """A Series of widths is saved as a dict, which means the same."""
    arguments: dict[str, Any] = model.get_params(deep=False)
    arguments["gamma"] = as_widths(model.gamma)
    for name in {"gamma", "length_scale"}.intersection(model.kernel_params or ()):
        given = arguments["kernel_params"]
        arguments["kernel_params"] = {**given, name: as_widths(given[name])}
    return arguments


def _plain_samples(kernel: Kernel, samples: list[Any]) -> list[object]:
    try:
        return [kernel.sample_to_plain(sample) for sample in samples]
    except Exception as error:
        raise Unsavable(f"sample_to_plain() of {kernel!r} failed with {error!r}") from error


def _rebuilt_samples(kernel: Kernel, plain: list[Any]) -> list[object]:
    if not kernel._has_plain_form:
        raise PluginError(
            f"{kernel!r} has no sample_from_plain(), which the saved samples need. Use the version "
            "of that kernel with which the model was saved."
        )
    try:
        return [kernel.sample_from_plain(each) for each in plain]
    except Exception as error:
        raise Damage(f"sample_from_plain() of its kernel refuses a sample: {error!r}") from error


def build_machine(cls: type, record: Record) -> BaseSVM:
    arguments = record.record("arguments").everything()
    record.require(set(arguments) <= set(field_names(cls)), "arguments")
    model: Any = cls(**arguments)
    try:
        check_arguments(model)
    except (InputError, OverflowError) as error:
        raise Damage(str(error).rstrip(".")) from error
    data = record.record("data")
    rows, features = data.get("rows", int), data.get("features", int | None)
    data.require(rows > 0 and (features is None or features > 0), "rows")
    require_within(max(rows, features or 0), sizes.DIMENSION, "a dimension of the training data")
    model.shape_fit_ = (rows,) if features is None else (rows, features)
    if features is not None:
        model.n_features_in_ = features
    if (names := data.names("feature_names", features)) is not None:
        model.feature_names_in_ = names
    groups = 1
    if isinstance(model, BaseSVC):
        model.classes_ = data.get("classes", np.ndarray)
        data.require(model.classes_.ndim == 1 and len(model.classes_) >= 2, "classes")
        groups = len(model.classes_)
    expansion = _build_expansion(record.record("decision"), rows, features, groups)
    if data.has("any_width"):
        data.require(features and not isinstance(expansion.vectors, list), "any_width")
        expansion.any_width = data.get("any_width", bool)
    expansion.zero_based = data.has("zero_based") and data.get("zero_based", bool)
    model._install(expansion)
    if isinstance(model, BaseSVC):
        _restore_probabilities(model, record.record("decision"))
    restore_training(model, record.record("training"))
    return model  # type: ignore[no-any-return]


def _restore_probabilities(model: BaseSVC, record: Record) -> None:
    if record.has("sigmoids"):
        model._sigmoids = record.floats("sigmoids", 2, len(model.intercept_))
    if record.has("libsvm_order"):
        k = len(model.classes_)
        model._libsvm_order = record.integers("libsvm_order", k, below=k)
        record.require(len(set(model._libsvm_order)) == k, "libsvm_order")


def _build_expansion(record: Record, rows: int, features: int | None, groups: int) -> Expansion:
    """Compiled prediction checks no bounds, so every shape and index is checked here."""
    kernel = record.get("kernel", Kernel)
    support = record.integers("support_rows", None, below=rows)
    size = len(support)
    counts = record.integers("support_counts", groups, below=size + 1)
    record.require(counts.sum() == size, "support_counts")
    coefficients = record.floats("coefficients", max(groups - 1, 1), size)
    record.require(coefficients.dtype == float, "coefficients")
    intercepts = record.floats("intercepts", max(groups * (groups - 1) // 2, 1))
    vectors = record.get("support_vectors")
    if kernel._precomputed:
        record.require(vectors is None and features == rows, "support_vectors")
        vectors = np.empty((0, 0))
    else:
        if vectors is None:
            vectors = _rebuilt_samples(kernel, record.get("plain_samples", list))
        record.require(_are_samples(vectors, kernel, size, features), "support_vectors")
    if isinstance(kernel, Polynomial) and kernel.center:
        record.require(is_array(kernel.mean, "fc", (features,)), "kernel")
    origin = None
    if record.has("origin"):
        record.require(kernel._is_inner_product and vectors.dtype == float, "origin")
        origin = record.floats("origin", features)
        intercepts = record.floats("values_at_origin", len(intercepts))
    return Expansion(kernel, vectors, support, counts, coefficients, intercepts, origin)


def _are_samples(vectors: Samples, kernel: Kernel, size: int, features: int | None) -> bool:
    needs_table = kernel.domain is not None and kernel.domain.vectors
    if features is None and needs_table:
        return False
    if isinstance(vectors, list):
        return len(vectors) == size and not needs_table
    if is_array(vectors, "iu", (size, features or None)):  # Beyond what float64 holds.
        return not needs_table
    if not (is_array(vectors, "fc", (None, None)) or sparse.issparse(vectors)):
        return False
    return bool(
        vectors.dtype in (np.float64, np.complex128)
        and vectors.shape == (size, features or vectors.shape[1])
        and (not sparse.issparse(vectors) or vectors.has_canonical_format)
    )
