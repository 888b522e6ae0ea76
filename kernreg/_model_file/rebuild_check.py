"""Catches a kernel or machine that keeps something outside its fields, while the model exists."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernreg._base.samples import Array, Samples, count, take
from kernreg._kernel_api.cached.cached_kernel import Cached
from kernreg._kernel_api.composite import Combination, Wrapper
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._model_file.damage import Unsavable
from kernreg._plugins.registry import is_built_in
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.fitted import model_of

TRIAL_ROWS = 8


def require_same_decisions(model: KernelMachine, rebuilt: KernelMachine) -> None:
    expansion = model_of(model).expansion
    if Internals(expansion.kernel).is_precomputed:
        trial = np.random.default_rng(0).random((2, model_of(model).n_rows))
    elif size := count(expansion.vectors):
        trial = take(expansion.vectors, np.arange(0, size, -(-size // TRIAL_ROWS)))
    else:
        return
    expected = _decisions(model, trial)
    fault = Unsavable(
        f"its kernel, {type(expansion.kernel).__name__}, gives other values once it is rebuilt "
        "from its fields. Keep everything that a kernel knows, what it learns in fit() included, "
        "in fields that its constructor takes and stores unchanged"
        + (
            ", and its samples' content in sample_to_plain()"
            if Internals(expansion.kernel).has_plain_form
            else ""
        )
    )
    try:
        same = np.array_equal(_decisions(rebuilt, trial), expected)
        acceptable = same or _is_noisy(_uncached(model_of(rebuilt).expansion.kernel), trial)
    except Exception as error:
        raise fault from error
    if not acceptable:
        raise fault
    if same and not is_built_in(type(model)):
        _require_same_predictions(model, rebuilt, trial)


def _require_same_predictions(model: KernelMachine, rebuilt: KernelMachine, trial: Samples) -> None:
    fault = Unsavable(
        f"its machine, {type(model).__name__}, predicts otherwise once it is rebuilt. A file holds "
        "only the arguments and f(x), so predict from those, or store the model with pickle"
    )
    with warnings.catch_warnings(action="ignore"):  # The trial rows have no column names.
        try:
            expected = model.predict(trial)
        except Exception:  # It prepares its samples itself, so support vectors are none.
            return
        try:
            found = rebuilt.predict(trial)
        except Exception as error:
            raise fault from error
    is_float = np.asarray(expected).dtype.kind == "f"
    are_alike: Any = partial(np.allclose, equal_nan=True) if is_float else np.array_equal
    if not are_alike(found, expected):
        raise fault


def _decisions(model: KernelMachine, trial: Samples) -> Array:
    """Without caches, whose values came from blocks of other shapes and may round otherwise."""
    expansion = model_of(model).expansion
    return replace(expansion, kernel=_uncached(expansion.kernel)).decide(trial, np.asarray)


def _is_noisy(kernel: Kernel, samples: Samples) -> bool:
    """Such a kernel differs from itself, so the trial says nothing about it."""
    return not np.array_equal(kernel(samples), kernel(samples))


def _uncached(kernel: Kernel) -> Kernel:
    if isinstance(kernel, Cached):
        return _uncached(kernel.kernel)
    if isinstance(kernel, Wrapper):
        return Internals(kernel).replace(kernel=_uncached(kernel.kernel))
    if isinstance(kernel, Combination):
        return Internals(kernel).replace(
            parts={name: _uncached(p) for name, p in kernel.parts.items()}
        )
    return kernel
