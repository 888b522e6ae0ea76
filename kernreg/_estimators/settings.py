"""From an estimator's arguments to checked values, a kernel and a number of threads."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

from kernreg._contracts import registry
from kernreg._contracts.adapters import Precomputed, as_kernel
from kernreg._contracts.built_in import is_built_in
from kernreg._contracts.errors import InputError, KernelError, KernregError
from kernreg._contracts.kernel import Kernel
from kernreg._contracts.parameters import field_names
from kernreg._contracts.samples import Array, Samples
from kernreg._estimators.training import POLICIES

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


_NONE: Rule = (lambda value: value is None, "None")
_MAPPING: Rule = (lambda value: isinstance(value, Mapping), "a dict")
_FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_POSITIVE = _real(lambda value: 0 < value < math.inf, "a finite number above 0")
_FROM_ZERO = _real(lambda value: 0 <= value < math.inf, "a finite number from 0 up")
_GENERATOR: Rule = (
    lambda value: isinstance(value, np.random.RandomState | np.random.Generator),
    "a NumPy generator",
)
_RULES: dict[str, Rule] = {
    "C": _real(lambda value: value > 0, "a number above 0, or inf for a hard margin"),
    "nu": _real(lambda value: 0 < value <= 1, "above 0 and at most 1"),
    "epsilon": _FROM_ZERO,
    "degree": _FROM_ZERO,
    "gamma": _either(_one_of("scale", "auto"), _FROM_ZERO),
    "coef0": _real(math.isfinite, "a finite number"),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "shrinking": _FLAG,
    "break_ties": _FLAG,
    "warm_start": _FLAG,
    "verbose": _either(_FLAG, _whole(lambda value: value >= 0, "a whole number")),
    "max_iter": _whole(lambda value: value >= -1, "a whole number, or -1 for no limit"),
    "class_weight": _either(_either(_one_of("balanced"), _MAPPING), _NONE),
    "decision_function_shape": _one_of("ovr", "ovo"),
    "kernel_params": _either(_MAPPING, _NONE),
    "indefinite": _one_of(*POLICIES),
    "rank": _either(_whole(lambda value: value > 0, "a whole number above 0"), _NONE),
    "time_limit": _either(_real(lambda value: value >= 0, "a number of seconds"), _NONE),
    "n_jobs": _either(_whole(lambda value: value != 0, "a whole number other than 0"), _NONE),
    "random_state": _either(_whole(lambda value: value >= 0, "a seed"), _either(_GENERATOR, _NONE)),
}


def check_arguments(estimator: Any) -> None:
    for name in field_names(type(estimator)):
        value = getattr(estimator, name, None)
        if name in _RULES and not _RULES[name][0](value):
            raise InputError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{_RULES[name][1]}, not {value!r}."
            )


def choose_kernel(estimator: Any, quiet: bool = False) -> Kernel:
    """The kernel as the arguments describe it, before it has seen data."""
    kernel, params = estimator.kernel, dict(estimator.kernel_params or {})
    cls = None
    if isinstance(kernel, str):
        cls = Precomputed if kernel == "precomputed" else registry.find("kernel", kernel)
        cls._require_known(params)
    elif params:
        raise KernelError(
            "kernel_params is for a kernel given by name. Set the parameters on the kernel "
            "itself, or through kernel__<name>."
        )
    for name, default in SHORTCUTS.items():
        value = getattr(estimator, name)
        if cls and name in field_names(cls) and name not in params:
            params[name] = value
        elif value != default and not quiet:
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
    return registry.get_kernel(kernel, **params)


def fit_kernel(estimator: Any, kernel: Kernel, X: Samples, weights: Array) -> Kernel:
    rule = (estimator.kernel_params or {}).get("gamma", estimator.gamma)
    by_rule = isinstance(estimator.kernel, str) and isinstance(rule, str)
    waiting = by_rule and "gamma" in field_names(type(kernel)) and not is_built_in(type(kernel))
    # On samples that are not vectors the default rule means nothing, and the plugin's own stays.
    if waiting and (rule != SHORTCUTS["gamma"] or not isinstance(X, list)):
        kernel = kernel._replace(gamma=kernel._learn_gamma(rule, X, weights))
    try:
        fitted = kernel._replace().fit(X, weights)  # A copy, in case fit() works in place.
    except KernregError:
        raise
    except Exception as error:
        raise KernelError(f"fit(X, sample_weight) of {kernel!r} failed with {error!r}.") from error
    if not isinstance(fitted, Kernel):
        raise KernelError(f"fit() of {kernel!r} must return a kernel, not {fitted!r}.")
    return fitted


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(random_state.random() * 2**32)
    return int(random_state or 0)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def count_threads(n_jobs: int | None) -> int:
    """All cores by default, but only this worker's share inside a parallel search."""
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))
    share = os.environ.get("OMP_NUM_THREADS", "")  # Set by joblib and Dask in their workers.
    if share.isdigit():
        return max(1, min(int(share), _cores()))
    backend, _ = joblib.parallel.get_active_backend()
    in_worker = backend.nesting_level and threading.current_thread() is not threading.main_thread()
    return 1 if in_worker else _cores()
