"""scikit-learn's plain scalers, before an estimator or on its target."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from kernreg._base.errors import InputError
from kernreg._base.foreign import OUTPUT_CONFIG
from kernreg._base.parameters import field_names
from kernreg._model_file.damage import Unsavable
from kernreg._model_file.records import Record, is_array, listed_names
from kernreg._model_file.values import Encoder

SCALERS = {
    "standard_scaler": StandardScaler,
    "min_max_scaler": MinMaxScaler,
    "max_abs_scaler": MaxAbsScaler,
}
# For each scaler: its switches, and its vectors' attributes by their names in the format.
_SWITCHES = {
    StandardScaler: ("copy", "with_mean", "with_std"),
    MinMaxScaler: ("copy", "clip"),
    MaxAbsScaler: ("copy", "clip"),
}
_VECTORS = {
    StandardScaler: {"mean": "mean_", "variance": "var_", "scale": "scale_"},
    MinMaxScaler: {
        "scale": "scale_",
        "offset": "min_",
        "lowest": "data_min_",
        "highest": "data_max_",
        "range": "data_range_",
    },
    MaxAbsScaler: {"scale": "scale_", "largest": "max_abs_"},
}
_OUTPUTS = ("default", "pandas")


def describe_scaler(scaler: Any, encoder: Encoder) -> dict[str, Any]:
    cls = type(scaler)
    # set_output() has no public counterpart to read the choice back.
    output = getattr(scaler, OUTPUT_CONFIG, {}).get("transform")
    if output not in (None, *_OUTPUTS):
        raise Unsavable(f'its scaler gives {output} output. Use set_output(transform="pandas")')
    fields = {
        "features": scaler.n_features_in_,
        "feature_names": listed_names(scaler),
        "rows": scaler.n_samples_seen_,
        "output": output,
    }
    fields |= {switch: bool(getattr(scaler, switch, False)) for switch in _SWITCHES[cls]}
    fields |= {key: getattr(scaler, name) for key, name in _VECTORS[cls].items()}
    if cls is MinMaxScaler:
        fields["feature_range"] = list(scaler.feature_range)
    return encoder.fields(fields)


def build_scaler(record: Record) -> Any:
    cls = SCALERS[record.choice("kind", SCALERS)]
    switches = {switch: record.get(switch, bool) for switch in _SWITCHES[cls]}
    if "clip" in switches and "clip" not in field_names(cls) and switches.pop("clip"):
        raise InputError("The model's MaxAbsScaler clips. Upgrade scikit-learn to 1.8 or later.")
    scaler = cls(**switches)
    scaler.n_features_in_ = features = record.get("features", int)
    record.require(features > 0, "features")
    if (names := record.names("feature_names", features)) is not None:
        scaler.feature_names_in_ = names
    scaler.n_samples_seen_ = record.get("rows", np.ndarray | Real)
    scaler.set_output(transform=record.choice("output", (None, *_OUTPUTS)))
    for key, name in _VECTORS[cls].items():
        vector = record.get(key)
        unused = cls is StandardScaler and not (
            scaler.with_std or (key == "mean" and scaler.with_mean)
        )
        record.require(is_array(vector, "f", (features,)) or (unused and vector is None), key)
        setattr(scaler, name, vector)
    if cls is MinMaxScaler:
        ends = scaler.feature_range = tuple(record.get("feature_range", list))
        record.require(len(ends) == 2 and all(isinstance(e, Real) for e in ends), "feature_range")
    return scaler
