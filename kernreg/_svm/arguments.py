"""From an estimator's arguments to checked values, a kernel and a number of threads."""

import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from kernreg._base.errors import ArgumentError, InputError, KernelError
from kernreg._base.parameters import by_class, field_names, require_fields
from kernreg._base.samples import Array, Samples
from kernreg._kernel_api.adapters import Precomputed, as_kernel, get_kernel
from kernreg._kernel_api.internals import Internals, is_precomputed
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.learning import rows_for_gamma
from kernreg._kernel_api.widths import as_widths
from kernreg._mercer.policy import POLICIES
from kernreg._plugins import registry
from kernreg._plugins.registry import is_built_in
from kernreg._qp.solver import get_solver

Rule = tuple[Callable[[Any], bool], str]
SHORTCUTS = {"gamma": "scale", "degree": 3, "coef0": 0.0}


def _real(test: Callable[[Any], bool], words: str) -> Rule:
    return (lambda value: isinstance(value, Real) and test(value)), words


def _whole(test: Callable[[Any], bool], words: str) -> Rule:
    return (lambda value: isinstance(value, Integral) and test(value)), words


def _one_of(*choices: str) -> Rule:
    words = f"one of {', '.join(map(repr, choices))}"
    return (lambda value: isinstance(value, str) and value in choices), words


def _either(first: Rule, second: Rule) -> Rule:
    return (lambda value: first[0](value) or second[0](value)), f"{first[1]} or {second[1]}"


_MAPPING: Rule = (lambda value: isinstance(value, Mapping), "a dict")
_FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_POSITIVE = _real(lambda value: 0 < value < math.inf, "a finite number above 0")
_FROM_ZERO = _real(lambda value: 0 <= value < math.inf, "a finite number from 0 up")
_GENERATOR: Rule = (
    lambda value: isinstance(value, np.random.RandomState | np.random.Generator),
    "a NumPy generator",
)
_BY_COLUMN: Rule = (
    lambda value: (
        (isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) == 1)
        and all(map(_FROM_ZERO[0], value.values() if isinstance(value, Mapping) else value))
    ),
    "one for each column",
)
_RULES: dict[str, Rule] = {
    "C": _real(lambda value: value > 0, "a number above 0, or inf for a hard margin"),
    "nu": _real(lambda value: 0 < value <= 1, "above 0 and at most 1"),
    "quantile": _real(lambda value: 0 < value < 1, "above 0 and below 1"),
    "fit_intercept": _FLAG,
    "epsilon": _FROM_ZERO,
    "degree": _FROM_ZERO,
    "gamma": _either(_either(_one_of("scale", "auto"), _FROM_ZERO), _BY_COLUMN),
    "coef0": _real(math.isfinite, "a finite number"),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "shrinking": _FLAG,
    "break_ties": _FLAG,
    # The word is scikit-learn's default, so it comes along with copied arguments.
    "probability": (
        lambda value: np.isscalar(value) and value in (False, True, "deprecated"),
        _FLAG[1],
    ),
    "warm_start": _FLAG,
    "mercer_check": _FLAG,
    "verbose": _either(_FLAG, _whole(lambda value: value >= 0, "a whole number")),
    "max_iter": _whole(lambda value: value >= -1, "a whole number, or -1 for no limit"),
    "class_weight": _either(_one_of("balanced"), _MAPPING),
    "decision_function_shape": _one_of("ovr", "ovo"),
    "kernel_params": _MAPPING,
    "indefinite": _one_of(*POLICIES),
    "working_set": _either(_one_of("auto"), _whole(lambda value: value > 1, "a size from 2 up")),
    "rank": _whole(lambda value: value > 0, "a whole number above 0"),
    "time_limit": _real(lambda value: value >= 0, "a number of seconds"),
    "n_jobs": _whole(lambda value: value != 0, "a whole number other than 0"),
    "random_state": _either(_whole(lambda value: value >= 0, "a seed"), _GENERATOR),
}
_OPTIONAL = (
    "class_weight",
    "kernel_params",
    "rank",
    "time_limit",
    "n_jobs",
    "random_state",
    "working_set",
)


def check_arguments(estimator: Any) -> None:
    for name, usual in _checked_fields(type(estimator)):
        value = getattr(estimator, name, None)
        if value is not usual and not _is_allowed(name, value):
            rule, owner = _RULES[name][1], type(estimator).__name__
            message = f"The {name!r} parameter of {owner} must be {rule}, not {value!r}."
            raise ArgumentError(message, rule)


def _is_allowed(name: str, value: Any) -> bool:
    return (value is None and name in _OPTIONAL) or _RULES[name][0](value)


@by_class
def _checked_fields(cls: type) -> list[tuple[str, object]]:
    """The arguments that have a rule, each with its default if that needs no further check."""
    defaults = [(name, getattr(cls, name, None)) for name in field_names(cls) if name in _RULES]
    return [(name, value if _is_allowed(name, value) else object()) for name, value in defaults]


def with_fields_of_names(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """The same changes, without `kernel__NAME` or `solver__NAME` where that part is a name."""
    params = dict(params)

    def current(name: str) -> Any:
        return params.get(name, getattr(estimator, name))

    def taken(part: str) -> dict[str, Any]:
        keys = [key for key in params if key.startswith(f"{part}__")]
        named = isinstance(current(part), str)
        return {key.removeprefix(f"{part}__"): params.pop(key) for key in keys if named}

    if fields := taken("kernel"):
        require_fields(_kernel_class(current("kernel")), fields)
        params["kernel_params"] = {**(current("kernel_params") or {}), **fields}
    if fields := taken("solver"):
        if current("solver") == "auto":
            raise InputError(
                f'solver="auto" has no parameter {next(iter(fields))!r}, since it chooses among '
                'backends. Name one, such as solver="smo".'
            )
        own = {"shrinking": current("shrinking")} if current("solver") == "smo" else {}
        params["solver"] = get_solver(current("solver"), **own | fields)
    return params


def _kernel_class(name: str) -> Any:
    return Precomputed if name == "precomputed" else registry.find("kernel", name)


def choose_kernel(estimator: Any, quiet: bool = False) -> Kernel:
    """The kernel as the arguments describe it, before it has seen data."""
    kernel, params = estimator.kernel, dict(estimator.kernel_params or {})
    cls = None
    if isinstance(kernel, str):
        cls = _kernel_class(kernel)
        require_fields(cls, params)
    elif params:
        raise KernelError(
            "kernel_params is for a kernel given by name. Set the parameters on the kernel "
            "itself, or through kernel__<name>."
        )
    for name, default in SHORTCUTS.items():
        value = getattr(estimator, name)
        if cls and name in field_names(cls) and name not in params:
            params[name] = as_widths(value)
        elif ((hasattr(value, "__array__") and np.ndim(value)) or value != default) and not quiet:
            why = (
                "kernel_params overrides it"
                if name in params
                else f"the kernel {kernel!r} does not take it from the estimator"
            )
            warnings.warn(f"{name}={value!r} is unused: {why}.", UserWarning, stacklevel=4)
    if cls is None or cls is Precomputed:
        return as_kernel(kernel)
    if isinstance(params.get("gamma"), str) and not is_built_in(cls):
        del params["gamma"]  # A plugin gets the number, once there is data to learn it from.
    return registry.instance_of(cls, kernel, params)  # type: ignore[no-any-return]


def _rule_for_plugin(estimator: Any, kernel: Kernel) -> str | None:
    """The "scale" or "auto" from which a plugin's gamma is still to be learnt."""
    rule = (estimator.kernel_params or {}).get("gamma", estimator.gamma)
    by_rule = isinstance(estimator.kernel, str) and isinstance(rule, str)
    waiting = by_rule and "gamma" in field_names(type(kernel)) and not is_built_in(type(kernel))
    return rule if waiting else None


def learns(estimator: Any, kernel: Kernel) -> bool:
    """Whether `fit_kernel` may give another kernel for other data."""
    return Internals(kernel).learns or _rule_for_plugin(estimator, kernel) is not None


def fit_kernel(estimator: Any, kernel: Kernel, X: Samples, weights: Array) -> Kernel:
    if rule := _rule_for_plugin(estimator, kernel):
        rows = rows_for_gamma(kernel, X, weights)
        # Without rows of numbers the default rule means nothing, and the plugin's own gamma stays.
        if rule != SHORTCUTS["gamma"] or not isinstance(rows, list):
            kernel = Internals(kernel).replace(
                gamma=Internals(kernel).learn_gamma(rule, rows, weights)
            )
    return Internals(kernel).fitted(X, weights)


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(random_state.random() * 2**32)
    return int(random_state or 0)


def with_input_tags(tags: Any, kernel: Any, params: Any = None) -> Any:
    """Tell scikit-learn what X may be. The arguments have not been checked yet."""
    metric = params.get("metric") if isinstance(params, dict) else None
    named = isinstance(kernel, str) and "precomputed" in (kernel, metric)
    tags.input_tags.pairwise = named or is_precomputed(kernel)
    tags.input_tags.sparse = not tags.input_tags.pairwise
    if isinstance(kernel, str) and not named:
        with suppress(Exception):  # The fit says what is wrong with it.
            kernel = get_kernel(kernel, **(params or {}))
    tags.input_tags.allow_nan = getattr(kernel, "accepts_missing", False)
    return tags
