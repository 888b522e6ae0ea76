"""Checked access to the JSON objects of a manifest."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._model_file.damage import require
from kernreg._model_file.values import Decoder

Shape = tuple[int | None, ...]  # None stands for any length.


@dataclass(frozen=True)
class Record:
    """A JSON object with fixed keys. `place` leads to it, for messages."""

    node: Any
    decoder: Decoder
    place: str

    def __post_init__(self) -> None:
        require(isinstance(self.node, dict), f"{self.place} is not an object")

    def require(self, condition: object, key: str) -> None:
        require(condition, f"{self.place}.{key} is invalid or does not fit the rest")

    def has(self, key: str) -> bool:
        """For a key that older files lack, or that may be null."""
        return self.node.get(key) is not None

    def raw(self, key: str) -> Any:
        require(key in self.node, f"{self.place}.{key} is missing")
        return self.node[key]

    def get(self, key: str, kind: Any = object) -> Any:
        value = self.decoder.value(self.raw(key))
        overflows = isinstance(value, int) and abs(value) > sys.float_info.max
        self.require(isinstance(value, kind) and not overflows, key)
        return value

    def choice(self, key: str, choices: Any) -> Any:
        self.require(self.raw(key) in tuple(choices), key)
        return self.raw(key)

    def floats(self, key: str, *shape: int | None, finite: bool = True) -> Array:
        array: Array = self.get(key)
        self.require(is_array(array, "f", shape), key)
        self.require(not finite or np.isfinite(array).all(), key)
        return array

    def integers(self, key: str, *shape: int | None, below: int) -> Array:
        array: Array = self.get(key)
        self.require(is_array(array, "i", shape) and ((array >= 0) & (array < below)).all(), key)
        return array

    def names(self, key: str, length: int | None) -> Array | None:
        """Feature names, in the form that scikit-learn keeps them."""
        names = self.get(key, list | None)
        if names is None:
            return None
        self.require(len(names) == length and all(isinstance(name, str) for name in names), key)
        return np.array(names, dtype=object)

    def record(self, key: str) -> "Record":
        return Record(self.raw(key), self.decoder, f"{self.place}.{key}")

    def records(self, key: str) -> list["Record"]:
        nodes = self.raw(key)
        self.require(isinstance(nodes, list) and nodes, key)
        return [Record(n, self.decoder, f"{self.place}.{key}[{i}]") for i, n in enumerate(nodes)]

    def everything(self) -> dict[str, Any]:
        return {key: self.get(key) for key in self.node}


def is_array(value: Any, kinds: str, shape: Shape) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True))
    )


def listed_names(estimator: Any) -> list[str] | None:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]
