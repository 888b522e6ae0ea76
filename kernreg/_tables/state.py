"""A fitted preparation as plain values and arrays, for the model file."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, get_args

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from kernreg._base.errors import InputError
from kernreg._tables import limits
from kernreg._tables.cells import Floats
from kernreg._tables.schema import Kind, Schema, Task
from kernreg._tables.step import Preparation

_TEXT_LISTS = ("labels", "names", "inputs", "categorical")
_FLAGS = ("has_header", "zero_based", "dense")


def to_state(step: Preparation) -> tuple[dict[str, Any], dict[str, Floats]]:
    """Return values that JSON can hold, and float64 vectors by name."""
    check_is_fitted(step)
    schema = asdict(step.schema) | {key: list(getattr(step.schema, key)) for key in _TEXT_LISTS}
    if unused := schema.pop("unused"):  # Optional: files of the first release have no such key.
        schema["unused"] = list(unused)
    values = {
        "schema": schema,
        "scale": bool(step.scale),
        "categories": list(step.known_categories.values()),
    }
    return values, {key: getattr(owner, name).copy() for key, (owner, name) in _slots(step).items()}


def from_state(values: object, arrays: Mapping[str, object]) -> Preparation:
    """Rebuild the step that `to_state` described. It transforms bit for bit the same."""
    if not isinstance(values, dict) or set(values) != {"schema", "scale", "categories"}:
        raise _damaged("list of settings")
    _require(isinstance(values["scale"], bool), "scale")
    schema = _read_schema(values["schema"])
    step = Preparation(schema, values["scale"])
    step.imputer_, step.scaler_, step.encoder_ = step.new_transformers()
    slots = _slots(step)
    _require(set(arrays) == set(slots), "list of arrays")
    if schema.kind == "precomputed":
        step.serials_ = _read_serials(arrays["serials"], schema)
        return step
    width = schema.n_features - len(schema.unused) if schema.is_libsvm else len(schema.numeric)
    vectors = {key: _read_vector(key, arrays[key], width) for key in slots}
    # Fitting a row of zeros lets scikit-learn set up its private attributes itself.
    for transformer in (step.imputer_, step.scaler_):
        if transformer is not None:
            transformer.fit(np.zeros((1, width)))
    for key, (owner, name) in slots.items():
        setattr(owner, name, vectors[key])
    categories = _read_categories(values["categories"], schema)
    if step.encoder_ is not None:
        step.encoder_.set_params(categories=[np.array(c, dtype=object) for c in categories])
        step.encoder_.fit(np.array([[c[0] for c in categories]], dtype=object))
    return step


def _slots(step: Preparation) -> dict[str, tuple[Any, str]]:
    """Return, for each stored array, the transformer and the attribute that hold it."""
    slots: dict[str, tuple[Any, str]] = {}
    if step.schema.kind == "precomputed":
        slots["serials"] = (step, "serials_")
    if step.imputer_ is not None:
        slots["median"] = (step.imputer_, "statistics_")
    if isinstance(step.scaler_, StandardScaler):
        slots["mean"] = (step.scaler_, "mean_")
    if step.scaler_ is not None:
        slots["scale"] = (step.scaler_, "scale_")
    return slots


def _damaged(part: str) -> InputError:
    return InputError(
        f"The model's data preparation is damaged (its {part}). "
        "Restore the model file from a copy, or fit it again."
    )


def _require(condition: object, part: str) -> None:
    if not condition:
        raise _damaged(part)


def _is_distinct_text(items: object) -> bool:
    return (
        isinstance(items, list)
        and all(isinstance(item, str) for item in items)
        and len(set(items)) == len(items)
    )


def _read_schema(values: object) -> Schema:
    if not isinstance(values, dict):
        raise _damaged("schema")
    values = dict(values, unused=values.get("unused", []))
    _require(set(values) == {field.name for field in fields(Schema)}, "schema")
    for key in _TEXT_LISTS:
        _require(_is_distinct_text(values[key]), key)
    for key in _FLAGS:
        _require(isinstance(values[key], bool), key)
    for key, allowed in (("kind", get_args(Kind)), ("task", get_args(Task)), ("decimal", ".,")):
        _require(values[key] in tuple(allowed), key)
    _require(type(values["n_features"]) is int, "n_features")
    unused: list[int] = values["unused"]
    _require(isinstance(unused, list) and all(type(each) is int for each in unused), "unused")
    _require(unused == sorted({at for at in unused if 0 <= at < values["n_features"]}), "unused")
    settings: dict[str, Any] = values | {k: tuple(values[k]) for k in (*_TEXT_LISTS, "unused")}
    schema = Schema(**settings)
    _require(schema.target is None or schema.target in schema.names, "target")
    _require(bool(schema.labels) == (schema.task == "classification"), "labels")
    _require(set(schema.categorical) <= set(schema.inputs) <= set(schema.names), "inputs")
    if schema.is_libsvm:
        _require(len(unused) < schema.n_features <= limits.FEATURE_INDEX + 1, "n_features")
        _require(not schema.names, "names")
    else:
        _require(schema.inputs and schema.target not in schema.inputs, "inputs")
        _require(not schema.dense and not schema.n_features, "n_features")
    if schema.kind == "text":
        _require(len(schema.inputs) == 1 and not schema.categorical, "inputs")
    return schema


def _read_vector(key: str, array: object, width: int) -> Floats:
    if not isinstance(array, np.ndarray) or array.dtype != np.float64 or array.shape != (width,):
        raise _damaged(key)
    _require(np.isfinite(array).all() and (key != "scale" or (array > 0).all()), key)
    return array.copy()


def _read_serials(array: object, schema: Schema) -> Floats:
    serials = _read_vector("serials", array, getattr(array, "size", 0))
    _require(serials.size and np.isin(serials, np.arange(1, schema.n_features)).all(), "serials")
    return serials


def _read_categories(categories: object, schema: Schema) -> list[list[str]]:
    if not isinstance(categories, list) or len(categories) != len(schema.categorical):
        raise _damaged("categories")
    for values in categories:
        _require(_is_distinct_text(values) and 0 < len(values) <= limits.CATEGORIES, "categories")
    return categories
