"""Python values as JSON. What JSON lacks is an object with a "type"; arrays go by number."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base.errors import KernregError
from kernreg._base.samples import Array
from kernreg._kernel_api.kernel import Kernel
from kernreg._model_file import components, sizes
from kernreg._model_file.archive import is_storable
from kernreg._model_file.compounds import COMPOUNDS, compound_tag
from kernreg._model_file.damage import Damage, Unsavable, require, require_within
from kernreg._model_file.generators import build_generator, generator_state
from kernreg._qp.solver import Solver

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, OSError)
_SPARSE = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}


class Encoder:
    """Turns values into JSON, and collects the arrays that it refers to."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def fields(self, values: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
        return {name: self.value(value, depth) for name, value in values.items()}

    def value(self, value: Any, depth: int = 0) -> Any:
        require_within(depth, sizes.NESTING, "the nesting of values")
        # Exact types: a subclass would come back without its behaviour.
        cls, depth = type(value), depth + 1
        if cls is int:
            require_within(value.bit_length(), sizes.INTEGER_BITS, "an integer's size in bits")
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        # A range is written out, or a few bytes could stand for any number of items.
        if cls in (list, range):
            return [self.value(item, depth) for item in value]
        if isinstance(value, Kernel | Solver):
            if isinstance(value, Kernel):
                tag, part = "kernel", components.describe_kernel(value)
            else:
                tag, part = "solver", components.describe_solver(value)
            return {"type": tag, **part._asdict(), "parameters": self.fields(part[2], depth)}
        if isinstance(value, np.ndarray | np.generic) and is_storable(value.dtype):
            self.arrays.append(np.asarray(value))
            tag = "array" if isinstance(value, np.ndarray) else "scalar"
            return {"type": tag, "number": len(self.arrays) - 1}
        tag, fields = _take_apart(value)
        return {"type": tag, **self.fields(fields, depth)}


def _take_apart(value: Any) -> tuple[str, dict[str, Any]]:
    cls, name = type(value), type(value).__name__
    if cls is float:
        return "float", {"text": repr(value)}
    if cls is bytes:
        return "bytes", {"hex": value.hex()}
    if cls in _COLLECTIONS.values():
        items = list(value)
        if cls is not tuple:  # A set's own order changes from process to process.
            with suppress(ValueError):  # An integer too long to print is refused next.
                items = sorted(value, key=repr)
        return name, {"items": items}
    if tag := compound_tag(value):
        return tag, dict(zip(COMPOUNDS[tag].keys, COMPOUNDS[tag].take_apart(value), strict=True))
    if isinstance(value, Mapping):
        tag = "counter" if cls is Counter else "dict"
        return tag, {"keys": list(value), "values": list(value.values())}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        tag = "object_array" if value.dtype.kind == "O" else "string_array"
        return tag, {"shape": list(value.shape), "items": list(value.flat)}
    if cls in _SPARSE.values() and value.ndim == 2:
        arrays = {"values": value.data, "columns": value.indices, "row_starts": value.indptr}
        return name, {"shape": [int(size) for size in value.shape], **arrays}
    if cls in (np.random.Generator, np.random.RandomState):
        tag = "generator" if cls is np.random.Generator else "random_state"
        return tag, {"state": generator_state(value)}
    if callable(value):
        label = getattr(value, "__qualname__", name)
        raise Unsavable(f"it holds the callable {label}, and {components.FUNCTION_ADVICE}")
    if isinstance(value, np.ndarray):
        name = f"array of {value.dtype}"
    raise Unsavable(
        f"it holds a value of type {name}. Make samples, labels and parameters out of numbers, "
        "strings, bytes, times, tuples, lists, sets, dicts, arrays and CSR matrices, and fit "
        "again; or give the kernel sample_to_plain() and sample_from_plain() for its samples"
    )


class Decoder:
    """The inverse of `Encoder`, for JSON that cannot be trusted."""

    def __init__(self, read_array: Callable[[int], Array]) -> None:
        self._read_array = read_array
        self._used: set[int] = set()

    def value(self, node: Any, depth: int = 0) -> Any:
        require_within(depth, sizes.NESTING, "the nesting of values")
        if isinstance(node, list):
            return [self.value(item, depth + 1) for item in node]
        if not isinstance(node, dict):
            return node
        try:
            return self._tagged(node["type"], node, depth + 1)
        except KernregError:
            raise
        except _MALFORMED as error:
            raise Damage(f"a value of type {node.get('type')!r:.40} is malformed") from error

    def _tagged(self, tag: str, node: dict[str, Any], depth: int) -> Any:
        def field(name: str, cls: type = object) -> Any:
            value = self.value(node[name], depth)
            require(isinstance(value, cls), f"the {name!r} of a {tag} has the wrong type")
            return value

        match tag:
            case "array":
                return self._array(field("number", int))
            case "scalar":
                return self._array(field("number", int)).reshape(())[()]
            case "float":
                return float(field("text", str))
            case "bytes":
                return bytes.fromhex(field("hex", str))
            case "dict" | "counter":
                mapping = dict(zip(field("keys", list), field("values", list), strict=True))
                return Counter(mapping) if tag == "counter" else mapping
            case "object_array" | "string_array":
                items = field("items", list)
                array = np.fromiter(items, object, len(items)).reshape(field("shape", list))
                return array if tag == "object_array" else array.astype("T")
            case "generator" | "random_state":
                return build_generator(field("state", dict), legacy=tag == "random_state")
            case "kernel" | "solver":
                build = components.build_kernel if tag == "kernel" else components.build_solver
                parameters = {k: self.value(v, depth) for k, v in node["parameters"].items()}
                return build(field("name", str), field("distribution", str), parameters)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](field("items", list))
        if tag in COMPOUNDS:
            return COMPOUNDS[tag].build(*map(field, COMPOUNDS[tag].keys))
        if tag in _SPARSE:
            arrays = (field(name, np.ndarray) for name in ("values", "columns", "row_starts"))
            return _build_sparse(_SPARSE[tag], field("shape", list), *arrays)
        raise Damage(f"the type {tag!r:.40} is unknown")

    def _array(self, number: int) -> Array:
        # Otherwise a small file could fill the memory with copies.
        require(number not in self._used, f"array {number} is used twice")
        self._used.add(number)
        return self._read_array(number)


def _build_sparse(cls: Any, shape: list[int], values: Array, columns: Array, starts: Array) -> Any:
    """SciPy's compiled code, like ours, trusts the indices."""
    height, width = shape
    require_within(max(shape), sizes.DIMENSION, "a dimension of a sparse matrix")
    require(
        columns.dtype.kind == starts.dtype.kind == "i"
        and values.ndim == 1
        and columns.shape == values.shape
        and starts.shape == (height + 1,)
        and (starts[0], starts[-1]) == (0, len(values))
        and (starts[:-1] <= starts[1:]).all()
        and ((columns >= 0) & (columns < width)).all(),
        "the indices of a sparse matrix do not fit it",
    )
    return cls((values, columns, starts), shape=(height, width))
