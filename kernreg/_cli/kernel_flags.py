"""From flags to a kernel, and whether it suits the data."""

import json
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from kernreg._base.errors import InputError, KernregError, suggest
from kernreg._base.parameters import field_names
from kernreg._base.samples import as_samples, count
from kernreg._cli.flags import KernelFlags, Request
from kernreg._kernel_api.kernel import Kernel
from kernreg._plugins import registry
from kernreg._svm.arguments import SHORTCUTS, choose_kernel, fit_kernel

_WORDS = {"true": True, "false": False, "none": None}


def parse_value(text: str) -> Any:
    """Return a number, true, false, none or a JSON list as such, and anything else as text."""
    for parse in (int, float, json.loads):
        with suppress(ValueError):
            return parse(text)
    return _WORDS.get(text.strip().lower(), text.strip())


def split_assignments(assignments: list[str], flag: str) -> dict[str, str]:
    """Return the texts of NAME=VALUE pairs by name."""
    texts: dict[str, str] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not text:
            raise InputError(f"{flag} takes NAME=VALUE, such as gamma=0.5, not {assignment!r}.")
        if name in texts:
            raise InputError(f"{name} is given twice. Give it once.")
        texts[name] = text
    return texts


def kernel_parameters(flags: KernelFlags) -> dict[str, Any]:
    """Return the parameters that the user has set."""
    return {name: parse_value(text) for name, text in _parameter_texts(flags).items()}


def split_kernels(request: Request) -> list[Request]:
    """Return a request for each kernel of --kernel A,B, with the parameters that it has."""
    names = list(dict.fromkeys(filter(None, map(str.strip, request.kernel.split(",")))))
    if len(names) < 2:
        return [replace(request, kernel=next(iter(names), request.kernel))]
    if "precomputed" in names:
        raise InputError("A precomputed matrix is one kernel. Give --kernel precomputed alone.")
    texts, known = _parameter_texts(request.parameters), list(map(parameter_names, names))
    everything = {key for own in known for key in own}
    for key in texts.keys() - everything:
        raise InputError(f"None of the kernels has a parameter {key!r}. {suggest(key, everything)}")
    flags = [KernelFlags(param=[f"{k}={texts[k]}" for k in texts if k in own]) for own in known]
    return [replace(request, kernel=n, parameters=f) for n, f in zip(names, flags, strict=True)]


def _parameter_texts(flags: KernelFlags) -> dict[str, str]:
    shortcuts = {"gamma": flags.gamma, "degree": flags.degree, "coef0": flags.coef0}
    given = [f"{name}={text}" for name, text in shortcuts.items() if text is not None]
    return split_assignments(given + (flags.param or []), "--param")


def as_arguments(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return a kernel's parameters as an estimator takes them."""
    own = {name: value for name, value in parameters.items() if name not in SHORTCUTS}
    shortcuts = {name: parameters.get(name, default) for name, default in SHORTCUTS.items()}
    return shortcuts | {"kernel_params": own or None}


def parameter_names(kernel: str) -> list[str]:
    if "," in kernel:
        raise InputError(f"Only `kernreg tune` takes several kernels. Name one of {kernel}.")
    return [] if kernel == "precomputed" else list(field_names(registry.find("kernel", kernel)))


def kernel_arguments(name: str, flags: KernelFlags) -> dict[str, Any]:
    """Return the estimator's arguments, so that flags mean just what those do in Python."""
    parameters, known = kernel_parameters(flags), parameter_names(name)
    for key in parameters:
        if key not in known:
            raise InputError(f"The kernel {name!r} has no parameter {key!r}. {suggest(key, known)}")
    return {"kernel": name} | as_arguments(parameters)


def make_kernel(name: str, flags: KernelFlags, X: Any = None) -> Kernel:
    """Return the kernel that a fit would use; on X, if that is given."""
    arguments = SimpleNamespace(**kernel_arguments(name, flags))
    kernel = choose_kernel(arguments)
    if X is None:
        return kernel
    X = as_samples(X)
    return fit_kernel(arguments, kernel, X, np.ones(count(X)))


def describe_kernel(name: str, kernel: Kernel) -> str:
    """Return such as "rbf (gamma=0.25)", without the arrays that a kernel may have learnt."""
    shown = describe_values(plain_parameters(kernel))
    return f"{name} ({shown})" if shown else name


def describe_values(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={brief(value)}" for name, value in values.items())


def plain_parameters(kernel: Kernel) -> dict[str, Any]:
    parameters = kernel.get_params(deep=False).items()
    return {key: value for key, value in parameters if isinstance(value, str | int | float)}


def brief(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def require_suited(name: str, kernel: Kernel, is_text: bool) -> None:
    """Refuse text for a kernel on numbers, and the reverse. A kernel need not say which it is."""
    if _takes_text(kernel) in (None, is_text):
        return
    if not is_text:
        raise InputError(f"The kernel {name!r} takes text. Name its column with --text.")
    advice = "None is installed: they are plugins, which the manual's page on kernels lists."
    if suited := _text_kernels():
        advice = f"Give --kernel one of {', '.join(suited)}."
    raise InputError(f"--text needs a sequence kernel, and {name!r} is not one. {advice}")


def _text_kernels() -> list[str]:
    found = []
    for name in registry.list_kernels():
        with suppress(KernregError):  # A broken plugin, or one that needs parameters.
            if _takes_text(make_kernel(name, KernelFlags())):
                found.append(name)
    return found


def _takes_text(kernel: Kernel) -> bool | None:
    if kernel.domain is None:
        return None
    return isinstance(kernel.domain.sample(np.random.default_rng(0), 2)[0], str)
