"""What kernels made of other kernels share: parameter names, fitting, encoding and the domain."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar, Self

import numpy as np

from kernreg._base.errors import KernelError, suggest
from kernreg._base.parameters import field_names
from kernreg._base.samples import (
    VECTORS,
    Array,
    Domain,
    Sample,
    Samples,
    SamplesLike,
    as_samples,
    count,
    is_table,
    take,
)
from kernreg._kernel_api.compiled.steps import Program, View
from kernreg._kernel_api.compiled.symbol import Symbol
from kernreg._kernel_api.evaluator import Evaluator
from kernreg._kernel_api.forms import records, require_complete
from kernreg._kernel_api.kernel import Kernel
from kernreg._plugins.registry import name_of

# The columns that a kernel reads, by position or by name (None for whole samples), and that kernel.
Demand = tuple[Sequence[Any] | None, Kernel]


class Bundle:
    """Several encodings of the same samples, which are indexed together."""

    def __init__(self, *encodings: Any) -> None:
        self.encodings = encodings

    def __len__(self) -> int:
        return count(self.encodings[0])

    def __getitem__(self, rows: Any) -> "Bundle":
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else np.atleast_1d(rows)
        return Bundle(*(take(encoding, rows) for encoding in self.encodings))


def values_of(kernel: Kernel, A: Any, B: Any) -> Array:
    """A part's own values on encoded samples. Whole numbers become floats, which cannot wrap."""
    values = Evaluator(kernel).own_values(A, B)
    return values if values.dtype.kind in "fc" else values.astype(float)


def _of_any_member(trait: str) -> Any:
    doc = getattr(Kernel, trait).__doc__
    return property(lambda self: any(getattr(each, trait) for each in self._members), doc=doc)


class Composite(Kernel):
    """A kernel whose values come from those of its `_members`."""

    accepts_sparse = True  # A member that needs dense rows gets them a block at a time.
    accepts_missing = _of_any_member("accepts_missing")
    _precomputed = _of_any_member("_precomputed")
    _expensive = _of_any_member("_expensive")
    _by_column = _of_any_member("_by_column")
    _has_plain_form = _of_any_member("_has_plain_form")
    _calls_function = _of_any_member("_calls_function")

    @property
    def _members(self) -> list[Kernel]:
        raise NotImplementedError

    @property
    def domain(self) -> Domain | None:
        if self._column_names:
            return None
        return _joint_domain([(columns, kernel.domain) for columns, kernel in self._demands()])

    def sample_to_plain(self, sample: Sample) -> object:
        return self._converted(sample, lambda kernel, part: kernel.sample_to_plain(part))

    def sample_from_plain(self, plain: Sample) -> object:
        return self._converted(plain, lambda kernel, part: kernel.sample_from_plain(part))

    @property
    def _proven(self) -> bool:
        return bool(self.valid) and all(member._proven for member in self._members)

    @property
    def _learns(self) -> bool:
        ours = type(self).fit in (Wrapper.fit, Combination.fit)
        return not ours or any(member._learns for member in self._members)

    @property
    def _column_names(self) -> list[str]:
        return list(dict.fromkeys(name for each in self._members for name in each._column_names))

    @property
    def _is_real(self) -> bool:
        return all(member._is_real for member in self._members)

    @property
    def _is_compiled(self) -> bool:
        return all(member._is_compiled for member in self._members)

    def _view_for(self, member: Kernel, view: View) -> View:
        return view.then(partial(self._samples_for, member))

    def _demands(self) -> list[Demand]:
        return [demand for member in self._members for demand in _demands_of(member)]

    @property
    def _reads_names_alone(self) -> bool:
        """Whether no part reads whole rows, or columns by position."""
        return all(columns and isinstance(columns[0], str) for columns, _ in self._demands())

    def _settle(self, X: SamplesLike) -> Samples:
        if names := self._column_names:
            return records(X, names, self._reads_names_alone)
        if self._by_column or not self._calls_function:
            return super()._settle(X)
        forms = [member._settle(X) for member in self._members]
        return next((form for form in forms if not is_table(form)), forms[0])

    def _as_samples(self, X: Any) -> Samples:
        """For the public methods, which users may call with a data frame."""
        is_settled = (is_table(X) or isinstance(X, list)) and not self._column_names
        return X if is_settled else self._settle(X)

    def _samples_for(self, member: Kernel, X: Samples) -> Samples:
        """What a member sees of the samples."""
        if self._column_names and not member._column_names:
            X = member._settle([list(row.values()) for row in X])
        elif not is_table(X) and member._takes_vectors:
            X = as_samples(X)
        if (self.accepts_missing or self._by_column) and not member._by_column:
            require_complete(member, X)
        return X

    def _converted(self, sample: Any, convert: Callable[[Kernel, Any], object]) -> object:
        """By the first kernel that has a plain form: of the whole sample, or of each cell."""
        converters: dict[Any, Kernel] = {}
        for columns, kernel in self._demands():
            if kernel._has_plain_form and (columns is None or len(columns) == 1):
                converters.setdefault(columns and columns[0], kernel)
        if None in converters or not converters:
            return convert(converters[None], sample) if converters else sample
        row: Any = dict(sample) if isinstance(sample, Mapping) else list(sample)
        for column, kernel in converters.items():
            row[column] = convert(kernel, row[column])
        return row

    def _encodings(self, X: Samples) -> tuple[Any, ...]:
        """Open what `prepare` bundled. A kernel that wraps this one may have skipped that step."""
        bundle: Bundle = X if isinstance(X, Bundle) else self.prepare(self._settle(X))
        return bundle.encodings

    def _require_kernels(self) -> None:
        for member in self._members:
            if not isinstance(member, Kernel):
                raise KernelError(
                    f"{type(self).__name__} takes a Kernel, not {member!r}. Use "
                    "kernreg.get_kernel(name), or kernreg.Pairwise for a function of two samples."
                )


@dataclass
class Wrapper(Composite):
    """A kernel around one other, whose parameters keep their names.

    Only a name that the wrapper itself uses needs the prefix `kernel__`.
    """

    kernel: Kernel

    # Whether it needs the samples themselves, which a precomputed matrix does not hold.
    _needs_samples: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self._require_kernels()
        if self._needs_samples and self.kernel._precomputed:
            raise KernelError(
                f"{type(self).__name__} needs samples, and {self.kernel!r} takes a precomputed "
                "matrix. Apply the step to the matrix itself."
            )

    def prepare(self, X: Samples) -> Any:
        return Evaluator(self.kernel).encode(self._samples_for(self.kernel, X))

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        chosen = self._samples_for(self.kernel, self._as_samples(X))
        return self._copied_with(kernel=self.kernel._fitted(chosen, sample_weight))

    @property
    def valid(self) -> bool | None:
        return self.kernel.valid

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = super().get_params(deep=False)
        inner = self.kernel.get_params() if deep else {}
        return own | {
            f"kernel__{key}" if key.partition("__")[0] in own else key: value
            for key, value in inner.items()
        }

    def set_params(self, **params: object) -> Self:
        fields = field_names(type(self))
        own = {key: value for key, value in params.items() if key.partition("__")[0] in fields}
        super().set_params(**own)
        self.kernel.set_params(**{key: params[key] for key in params if key not in own})
        self.__post_init__()
        return self

    @property
    def _members(self) -> list[Kernel]:
        return [self.kernel]

    def _emit(self, program: Program, view: View) -> Symbol:
        return self.kernel._emit(program, self._view_for(self.kernel, view))


@dataclass
class Combination(Composite):
    """Named kernels whose values are joined entry by entry. `name__gamma` is a part's gamma."""

    parts: dict[str, Kernel]

    _join: ClassVar[np.ufunc]

    def __post_init__(self) -> None:
        if not isinstance(self.parts, dict) or not self.parts:
            raise KernelError(f"parts must be a dict of named kernels, not {self.parts!r}.")
        self._require_kernels()
        if len({part._precomputed for part in self._members}) > 1:
            raise KernelError(
                "A kernel on a precomputed matrix cannot be combined with a kernel on samples. "
                'Give all parts metric="precomputed", or none.'
            )

    @classmethod
    def of(cls, *kernels: Kernel) -> Self:
        """Join copies of the kernels. Those of the same kind as the result are flattened."""
        parts: dict[str, Kernel] = {}
        for kernel in kernels:
            for part in kernel._members if isinstance(kernel, cls) else [kernel]:
                name = stem = _part_name(part)
                number = 1
                while name in parts or name == "parts":
                    number += 1
                    name = f"{stem}_{number}"
                parts[name] = part._copied_with()
        return cls(parts)

    def prepare(self, X: Samples) -> Bundle:
        return Bundle(*(Evaluator(k).encode(self._samples_for(k, X)) for k in self._members))

    def gram(self, X: Samples, Z: Samples) -> Array:
        right = X if Z is None else Z  # There is no Z beside a precomputed matrix.
        pairs = zip(self._members, self._encodings(X), self._encodings(right), strict=True)
        total = values_of(*next(pairs))
        for part, A, B in pairs:
            values = values_of(part, A, B)
            with np.errstate(over="ignore", invalid="ignore"):  # The caller names the row.
                total = _coarser(self._join(total, values), total, values)
        return total

    def fit(self, X: Samples, sample_weight: Array | None = None) -> Self:
        X = self._as_samples(X)
        fitted = {
            name: part._fitted(self._samples_for(part, X), sample_weight)
            for name, part in self.parts.items()
        }
        return self._copied_with(parts=fitted)

    @property
    def valid(self) -> bool | None:
        # The other parts can make up for an invalid one.
        return all(part.valid for part in self._members) or None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = {"parts": self.parts}
        for name, part in self.parts.items() if deep else ():
            params[name] = part
            params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.parts = params.pop("parts", self.parts)
        for key, value in sorted(params.items(), key=lambda item: "__" in item[0]):
            name, _, inner = key.partition("__")
            if name not in self.parts:
                raise KernelError(
                    f"{type(self).__name__} has no part {name!r}. {suggest(name, self.parts)}"
                )
            if inner:
                self.parts[name].set_params(**{inner: value})
            else:
                self.parts = self.parts | {name: value}
        self.__post_init__()
        return self

    @property
    def _members(self) -> list[Kernel]:
        return list(self.parts.values())

    def _emit(self, program: Program, view: View) -> Symbol:
        parts = [part._emit(program, self._view_for(part, view)) for part in self._members]
        return reduce(self._join, parts)

    def _copied_with(self, **params: object) -> Self:
        copies = {name: part._copied_with() for name, part in self.parts.items()}
        return super()._copied_with(**{"parts": copies} | params)


def _coarser(result: Array, *operands: Array) -> Array:
    """Stay in single precision if a part was, as the Mercer check sets its tolerance by it."""
    if any(operand.dtype in (np.float32, np.complex64) for operand in operands):
        return result.astype(np.complex64 if np.iscomplexobj(result) else np.float32)
    return result


def _part_name(kernel: Kernel) -> str:
    while isinstance(kernel, Wrapper):
        kernel = kernel.kernel
    from_class = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(kernel).__name__).lower()
    name = name_of("kernel", type(kernel)) or from_class
    return re.sub(r"[\W_]+", "_", name.rpartition(":")[2]).strip("_")


def _demands_of(kernel: Kernel) -> list[Demand]:
    return kernel._demands() if isinstance(kernel, Composite) else [(None, kernel)]


def _joint_domain(demands: list[tuple[Sequence[int] | None, Domain | None]]) -> Domain | None:
    # The narrowest domains come last, and so have the last word.
    demands = sorted(demands, key=lambda demand: (demand[1] is not None, demand[1] is not VECTORS))
    if all(columns is None for columns, _ in demands):
        return demands[-1][1]
    stated = [(columns, domain) for columns, domain in demands if domain and domain.vectors]
    if len(stated) < len(demands):
        return None  # Some columns may hold other things than numbers.
    width = 1 + max(max(columns or [0]) for columns, _ in stated)
    description = f"{stated[-1][1].description}, in at least {width} columns"
    return Domain(description, partial(_draw_table, stated, width), vectors=True)


def _draw_table(
    demands: Iterable[tuple[Sequence[int] | None, Domain]],
    width: int,
    rng: np.random.Generator,
    n: int,
) -> Array:
    table = rng.normal(size=(n, width))
    for columns, domain in demands:
        wanted = list(columns or range(width))
        drawn = np.hstack([domain.sample(rng, n) for _ in wanted])[:, : len(wanted)]
        table = table.astype(np.result_type(table, drawn))
        table[:, wanted] = drawn
    return table
