"""The machine that --machine names, its task, and its share of --param."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin, clone
from sklearn.preprocessing import scale

from kernreg._base.errors import InputError, suggest
from kernreg._base.parameters import field_names
from kernreg._base.samples import Array
from kernreg._cli.flags import ModelFlags, Request
from kernreg._cli.kernel_flags import parameter_names, parse_value, split_assignments
from kernreg._plugins import registry
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.training_data import training_data
from kernreg._tables import Task

_TASKS: dict[type, Task] = {
    ClassifierMixin: "classification",
    RegressorMixin: "regression",
    OutlierMixin: "outliers",
}
# The command sets these itself, or relies on their defaults.
_NOT_FOR_FLAGS = {*field_names(KernelMachine), "probability", "decision_function_shape"}


def own_fields(cls: type) -> list[str]:
    """Return the arguments that a machine adds to those of all machines."""
    return [name for name in field_names(cls) if name not in _NOT_FOR_FLAGS]


def named_task(flags: ModelFlags) -> Task | None:
    """Return the task that --machine or --task settles, if any."""
    given: Task | None = None if flags.task is None else flags.task.value
    if flags.machine is None:
        return given
    cls = registry.find("machine", flags.machine)
    task = next((task for mixin, task in _TASKS.items() if issubclass(cls, mixin)), None)
    if task is None:
        raise InputError(
            f"The machine {flags.machine!r} is no classifier, regressor or outlier detector, so "
            "the command cannot tell which targets to give it, or how to score it. Use it from "
            f"Python: kernreg.get_machine({flags.machine!r})."
        )
    if given not in (None, task):
        raise InputError(
            f"The machine {flags.machine!r} is for {task}, not {given}. Leave out --task."
        )
    return task


def takes_any_units(regressor: KernelMachine, y: Array) -> bool:
    """Return whether the targets may be standardised: they enter the dual only as -y in `p`.

    Otherwise their values mean something to the machine, as in a bound that is relative to them.
    """
    ones = np.ones(len(y))
    # A field that is 0 could hide such a term until a search sets it.
    fields = {name: getattr(regressor, name) for name in own_fields(type(regressor))}
    unset = {name: 0.5 for name, value in fields.items() if type(value) is float and not value}
    regressor = clone(regressor).set_params(**unset)

    def apart_from_targets(targets: Array) -> list[Any]:
        dual = regressor.formulate(training_data(targets, ones, None, lambda: ones))
        numbers = dual.lower, dual.upper, dual.absolute_cost, dual.total, dual.absolute_total
        return [np.add(dual.p, targets), *(0 if each is None else each for each in numbers)]

    try:
        with np.errstate(all="ignore"):
            given, scaled = apart_from_targets(y), apart_from_targets(scale(y))
        return all(map(np.allclose, given, scaled))
    except Exception:  # If the machine cannot take the targets as given either, the fit says why.
        return False


def split_parameters(request: Request) -> Request:
    """Return the request with the machine's part of --param moved to `model.fields`."""
    if (machine := request.model.machine) is None:
        return request
    fields = own_fields(registry.find("machine", machine))
    kernels = filter(None, map(str.strip, request.kernel.split(",")))
    of_kernel = {name for kernel in kernels for name in parameter_names(kernel)}
    left, values = [], {}
    for key, text in split_assignments(request.parameters.param or [], "--param").items():
        if key in fields and key in of_kernel:
            raise InputError(
                f"Both the kernel and the machine have a parameter {key!r}. Write --param "
                f"kernel__{key}={text} or --param machine__{key}={text}."
            )
        if (name := key.removeprefix("machine__")) in fields:
            values[name] = parse_value(text)
        elif (name := key.removeprefix("kernel__")) in of_kernel:
            left.append(f"{name}={text}")
        else:
            raise InputError(
                f"Neither the machine {machine!r} nor the kernel has a parameter {key!r}. "
                f"{suggest(key, {*fields, *of_kernel})}"
            )
    parameters, model = (
        replace(request.parameters, param=left),
        replace(request.model, fields=values),
    )
    return replace(request, parameters=parameters, model=model)
