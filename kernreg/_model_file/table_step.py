"""The command's preparation of a table, as the first step of a saved pipeline."""

from dataclasses import asdict, fields
from typing import Any, get_args

import numpy as np
from sklearn.preprocessing import StandardScaler

from kernreg._base.samples import Array
from kernreg._model_file.records import Record
from kernreg._model_file.values import Encoder
from kernreg._tables import Preparation, Schema, Task, limits
from kernreg._tables.schema import Kind

_TEXT_LISTS = ("labels", "names", "inputs", "categorical")
# Written only where they apply, so files of the first release have no such keys.
_OPTIONAL = ("unused", "units", "marks_unseen")
_RANGE = ("lowest", "highest")


def describe_table(step: Preparation, encoder: Encoder) -> dict[str, Any]:
    schema = {
        key: _as_lists(value)
        for key, value in asdict(step.schema).items()
        if value or key not in _OPTIONAL
    }
    categories = list(step.known_categories.values())
    settings = {"schema": schema, "scale": bool(step.scale), "categories": categories}
    vectors = {key: getattr(*slot) for key, slot in _slots(step, step.lowest_ is not None).items()}
    return {"settings": settings, "vectors": encoder.fields(vectors)}


def build_table(record: Record) -> Preparation:
    """It transforms bit for bit as the saved step did."""
    settings, vectors = record.record("settings"), record.record("vectors")
    record.require(set(settings.node) == {"schema", "scale", "categories"}, "settings")
    settings.require(isinstance(settings.raw("scale"), bool), "scale")
    stored_schema = settings.record("schema")
    keys = {field.name for field in fields(Schema)}
    settings.require({*stored_schema.node, *_OPTIONAL} == keys, "schema")
    schema = _build_schema(stored_schema)
    step = Preparation(schema, settings.raw("scale"))
    step.imputer_, step.scaler_, step.encoder_ = step.new_transformers()
    slots = _slots(
        step,
        "lowest" in vectors.node
        and bool(schema.numeric or (schema.kind == "libsvm" and schema.dense)),
    )
    record.require(set(vectors.node) == set(slots), "vectors")
    if schema.kind == "precomputed":
        step.serials_ = serials = _vector(vectors, "serials", None)
        known = np.isin(serials, np.arange(1, schema.n_features))
        vectors.require(known.size and known.all(), "serials")
        return step
    width = schema.n_features - len(schema.unused) if schema.is_libsvm else len(schema.numeric)
    stored = {key: _vector(vectors, key, width) for key in vectors.node}
    vectors.require(np.all(stored.get("scale", 1) > 0), "scale")
    # Fitting a row of zeros lets scikit-learn set up its private attributes itself.
    for transformer in filter(None, (step.imputer_, step.scaler_)):
        transformer.fit(np.zeros((1, width)))
    for key, (owner, name) in slots.items():
        setattr(owner, name, stored[key])
    categories = settings.raw("categories")
    settings.require(isinstance(categories, list), "categories")
    usable = all(_is_distinct_text(own) and 0 < len(own) <= limits.CATEGORIES for own in categories)
    settings.require(usable and len(categories) == len(schema.categorical), "categories")
    if step.encoder_ is not None:
        step.encoder_.set_params(categories=[np.array(c, dtype=object) for c in categories])
        step.encoder_.fit(np.array([[c[0] for c in categories]], dtype=object))
    return step


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, tuple) else value


def _slots(step: Preparation, has_range: bool) -> dict[str, tuple[Any, str]]:
    """For each stored array, the object and the attribute that hold it."""
    slots = {
        "serials": (step if step.schema.kind == "precomputed" else None, "serials_"),
        "median": (step.imputer_, "statistics_"),
        "mean": (step.scaler_ if isinstance(step.scaler_, StandardScaler) else None, "mean_"),
        "scale": (step.scaler_, "scale_"),
        **{key: (step if has_range else None, f"{key}_") for key in _RANGE},
    }
    return {key: slot for key, slot in slots.items() if slot[0] is not None}


def _vector(vectors: Record, key: str, length: int | None) -> Array:
    vector = vectors.floats(key, length)
    vectors.require(vector.dtype == np.float64, key)
    return vector


def _is_distinct_text(items: Any) -> bool:
    texts = isinstance(items, list) and all(isinstance(item, str) for item in items)
    return texts and len(set(items)) == len(items)


def _is_pair_of_texts(items: Any) -> bool:
    return isinstance(items, list) and list(map(type, items)) == [str, str]


def _build_schema(record: Record) -> Schema:
    for key, choices in (("kind", get_args(Kind)), ("task", get_args(Task)), ("decimal", ".,")):
        record.choice(key, choices)
    for key in ("has_header", "zero_based", "dense"):
        record.require(isinstance(record.raw(key), bool), key)
    for key in _TEXT_LISTS:
        record.require(_is_distinct_text(record.raw(key)), key)
    width, unused = record.raw("n_features"), record.node.get("unused", [])
    record.require(type(width) is int, "n_features")
    record.require(isinstance(unused, list) and all(type(at) is int for at in unused), "unused")
    record.require(unused == sorted({at for at in unused if 0 <= at < width}), "unused")
    tuples = {key: tuple(record.node.get(key, ())) for key in (*_TEXT_LISTS, "unused")}
    units = record.node.get("units", [])
    record.require(isinstance(units, list) and all(map(_is_pair_of_texts, units)), "units")
    record.require(record.node.get("marks_unseen", True) is True, "marks_unseen")
    schema = Schema(**(record.node | tuples | {"units": tuple(map(tuple, units))}))
    record.require(schema.target is None or schema.target in schema.names, "target")
    record.require(bool(schema.labels) == (schema.task == "classification"), "labels")
    record.require(set(schema.categorical) <= set(schema.inputs) <= set(schema.names), "inputs")
    if schema.is_libsvm:
        record.require(len(unused) < width <= limits.FEATURE_INDEX + 1, "n_features")
        record.require(not schema.names, "names")
    else:
        record.require(schema.inputs and schema.target not in schema.inputs, "inputs")
        record.require(not schema.dense and not width, "n_features")
    if schema.kind == "text":
        record.require(len(schema.inputs) == 1 and not schema.categorical, "inputs")
    return schema
