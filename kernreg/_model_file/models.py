"""A whole model: an estimator, alone or inside a pipeline or a target scaling."""

from itertools import pairwise
from typing import Any

from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from kernreg._base.foreign import TARGET_DIMENSIONS
from kernreg._mkl.mkl import MKL
from kernreg._model_file import sizes
from kernreg._model_file.components import describe_machine_class, find_machine
from kernreg._model_file.damage import Unsavable, require_within
from kernreg._model_file.machines import build_machine, describe_machine
from kernreg._model_file.records import Record
from kernreg._model_file.scalers import SCALERS, build_scaler, describe_scaler
from kernreg._model_file.table_step import build_table, describe_table
from kernreg._model_file.values import Encoder
from kernreg._plugins.discovery import CORE
from kernreg._svm.estimator import KernelMachine
from kernreg._tables import Preparation

_WRAPPERS = {"pipeline": Pipeline, "scaled_target": TransformedTargetRegressor}
# These machines have a kind of their own. Any other is of the kind "machine", and named in full.
_OWN_KINDS = ("svc", "nu_svc", "svr", "nu_svr", "one_class_svm")
_STEPS = {**SCALERS, "table": Preparation}


def describe_model(model: Any, encoder: Encoder) -> dict[str, Any]:
    model = predictor_of(model)
    if isinstance(model, KernelMachine):
        named = describe_machine_class(type(model))
        _require_fitted(model)
        own_kind = named["distribution"] == CORE and named["machine"] in _OWN_KINDS
        head = {"kind": named["machine"]} if own_kind else {"kind": "machine", **named}
        return head | describe_machine(model, encoder)
    kind = _kind(model, _WRAPPERS)
    if kind == "pipeline":
        *before, (name, last) = model.steps
        nodes = [{"name": name, **_describe_step(step, encoder)} for name, step in before]
        return {"kind": kind, "steps": [*nodes, {"name": name, **describe_model(last, encoder)}]}
    _require_fitted(model)
    _kind(model.transformer_, SCALERS)
    return {
        "kind": kind,
        "target_dimensions": getattr(model, TARGET_DIMENSIONS),
        "scaler": _describe_step(model.transformer_, encoder),
        "regressor": describe_model(model.regressor_, encoder),
    }


def build_model(record: Record, depth: int = 0) -> Any:
    require_within(depth, sizes.NESTING, "the nesting of models")
    kind = record.choice("kind", (*_OWN_KINDS, "machine", *_WRAPPERS))
    if kind == "pipeline":
        return _build_pipeline(record, depth)
    if kind == "scaled_target":
        return _build_scaled_target(record, depth)
    named = (
        (record.get("machine", str), record.get("distribution", str))
        if kind == "machine"
        else (kind, CORE)
    )
    return build_machine(find_machine(*named), record)


def predictor_of(model: Any) -> Any:
    """What a search or an `MKL` hands its predictions to."""
    if isinstance(model, MKL):
        _require_fitted(model)
        return model.estimator_
    return predictor_of(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _kind(part: Any, kinds: dict[str, Any]) -> str:
    for kind, cls in kinds.items():
        if type(part) is cls:
            return kind
    raise Unsavable(
        f"a model file has no place for {type(part).__module__.partition('.')[0]}'s "
        f"{type(part).__name__} here. It holds registered machines, after or inside "
        "StandardScaler, MinMaxScaler and MaxAbsScaler; a search must be fitted, with refit=True. "
        "Save the estimator alone, or the whole with skops.io.dump, which needs no pickle either"
    )


def _require_fitted(part: Any) -> None:
    try:
        check_is_fitted(part)
    except NotFittedError:
        raise Unsavable(f"its {type(part).__name__} is not fitted. Call fit first") from None


def _describe_step(step: Any, encoder: Encoder) -> dict[str, Any]:
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return {"kind": "passthrough"}
    kind = _kind(step, _STEPS)
    _require_fitted(step)
    describe = describe_table if kind == "table" else describe_scaler
    return {"kind": kind, **describe(step, encoder)}


def _build_step(record: Record) -> Any:
    if record.raw("kind") == "passthrough":
        return "passthrough"
    return build_table(record) if record.raw("kind") == "table" else build_scaler(record)


def _build_pipeline(record: Record, depth: int) -> Pipeline:
    records = record.records("steps")
    parts = [*map(_build_step, records[:-1]), build_model(records[-1], depth + 1)]
    widths = [part.n_features_in_ for part in parts if hasattr(part, "n_features_in_")]
    record.require(all(before == after for before, after in pairwise(widths)), "steps")
    names = [each.get("name", str) for each in records]
    record.require(len(set(names)) == len(names), "steps")
    return Pipeline(list(zip(names, parts, strict=True)))


def _build_scaled_target(record: Record, depth: int) -> TransformedTargetRegressor:
    regressor = build_model(record.record("regressor"), depth + 1)
    scaler = build_scaler(record.record("scaler"))
    record.require(is_regressor(regressor) and scaler.n_features_in_ == 1, "regressor")
    model = TransformedTargetRegressor(regressor=clone(regressor), transformer=clone(scaler))
    model.regressor_, model.transformer_ = regressor, scaler
    setattr(model, TARGET_DIMENSIONS, record.choice("target_dimensions", (1, 2)))
    if hasattr(regressor, "feature_names_in_"):
        model.feature_names_in_ = regressor.feature_names_in_
    return model
