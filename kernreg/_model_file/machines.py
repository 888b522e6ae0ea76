"""A machine: its arguments and its decision function."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError, PluginError
from kernreg._base.parameters import field_names
from kernreg._base.samples import Array, Samples
from kernreg._expansion.expansion import Expansion
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.widths import as_widths
from kernreg._kernels.polynomial import Polynomial
from kernreg._matrices.kinds import expansion_of
from kernreg._model_file import sizes
from kernreg._model_file.damage import Damage, Unsavable, require_within
from kernreg._model_file.fit_record import build_findings, describe_training
from kernreg._model_file.records import Record, is_array, listed_names
from kernreg._model_file.values import Encoder
from kernreg._svm.arguments import check_arguments
from kernreg._svm.classifiers import KernelClassifier
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.fitted import model_of, set_fitted
from kernreg._training.model import Classes, Model


def describe_machine(estimator: Any, encoder: Encoder) -> dict[str, Any]:
    model = model_of(estimator)
    expansion, classes, kernel = model.expansion, model.classes, Internals(model.expansion.kernel)
    data = {
        "rows": model.n_rows,
        "features": model.n_features,
        "feature_names": listed_names(estimator),
        "classes": getattr(estimator, "classes_", None),
    }
    decision = {
        "kernel": expansion.kernel,
        "support_rows": expansion.support,
        "support_counts": expansion.class_sizes,
        "support_vectors": None if kernel.is_precomputed else expansion.vectors,
        "coefficients": expansion.coefficients,
        "intercepts": expansion.intercepts_at_zero(),
    }
    if expansion.origin is not None:
        decision |= {"origin": expansion.origin, "values_at_origin": expansion.intercepts}
    if classes and classes.sigmoids is not None:
        decision["sigmoids"] = classes.sigmoids
    if classes and classes.libsvm_order is not None:
        decision["libsvm_order"] = classes.libsvm_order
    if expansion.any_width:
        data["any_width"] = True
    if expansion.zero_based:
        data["zero_based"] = True
    if kernel.has_plain_form and isinstance(expansion.vectors, list):
        plain = _plain_samples(expansion.kernel, expansion.vectors)
        decision |= {"support_vectors": None, "plain_samples": plain}
    return {
        "arguments": encoder.fields(_arguments(estimator)),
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
    if not Internals(kernel).has_plain_form:
        raise PluginError(
            f"{kernel!r} has no sample_from_plain(), which the saved samples need. Use the version "
            "of that kernel with which the model was saved."
        )
    try:
        return [kernel.sample_from_plain(each) for each in plain]
    except Exception as error:
        raise Damage(f"sample_from_plain() of its kernel refuses a sample: {error!r}") from error


def build_machine(cls: type, record: Record) -> KernelMachine:
    arguments = record.record("arguments").everything()
    record.require(set(arguments) <= set(field_names(cls)), "arguments")
    estimator: KernelMachine = cls(**arguments)
    try:
        check_arguments(estimator)
    except (InputError, OverflowError) as error:
        raise Damage(str(error).rstrip(".")) from error
    data = record.record("data")
    rows, features = data.get("rows", int), data.get("features", int | None)
    data.require(rows > 0 and (features is None or features > 0), "rows")
    require_within(max(rows, features or 0), sizes.DIMENSION, "a dimension of the training data")
    names, labels = data.names("feature_names", features), None
    if isinstance(estimator, KernelClassifier):
        labels = data.get("classes", np.ndarray)
        data.require(labels.ndim == 1 and len(labels) >= 2, "classes")
    decision, training = record.record("decision"), record.record("training")
    expansion = _build_expansion(decision, rows, features, 1 if labels is None else len(labels))
    if data.has("any_width"):
        data.require(features and not isinstance(expansion.vectors, list), "any_width")
    flags = {key: data.get(key, bool) for key in ("any_width", "zero_based") if data.has(key)}
    pairs = len(expansion.intercepts)
    classes = None if labels is None else _build_classes(decision, labels, pairs)
    how = training.get("route", str), build_findings(training, pairs, classes)
    return set_fitted(
        estimator, Model(replace(expansion, **flags), rows, features, names, classes, *how)
    )


def _build_classes(record: Record, labels: Array, pairs: int) -> Classes:
    sigmoids, order, k = None, None, len(labels)
    if record.has("sigmoids"):
        sigmoids = record.floats("sigmoids", 2, pairs)
    if record.has("libsvm_order"):
        order = record.integers("libsvm_order", k, below=k)
        record.require(len(set(order)) == k, "libsvm_order")
    return Classes(labels, sigmoids, order)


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
    if Internals(kernel).is_precomputed:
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
        record.require(Internals(kernel).is_inner_product and vectors.dtype == float, "origin")
        origin = record.floats("origin", features)
        intercepts = record.floats("values_at_origin", len(intercepts))
    return expansion_of(kernel, vectors, support, counts, coefficients, intercepts, origin)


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
