"""One timed fit with one backend: what `compare` and `benchmark` are made of."""

import sys
import time
import warnings
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from kernreg._base.errors import BrokenPluginError, InputError
from kernreg._kernel_api.compiled.numba_loops import compilations
from kernreg._plugins import registry
from kernreg._qp.solver import Solver
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.fitted import findings_of
from kernreg._svm.wrappers import deliver, unwrap

Solvers = Iterable[str | Solver] | str | Solver | None
BUILT_IN_ORDER = ("smo", "osqp", "cvxopt", "linear")


@dataclass(frozen=True)
class Trial:
    """A fitted model with its time in seconds, or the error that the fit ended in."""

    model: Any = None
    error: Exception | None = None
    time: float = np.nan

    @property
    def measures(self) -> dict[str, Any]:
        if self.error is not None:
            return {"converged": False, "error": f"{type(self.error).__name__}: {self.error}"}
        return {"time": self.time, **measures_of(self.model)}


def measures_of(model: Any) -> dict[str, Any]:
    return {
        "n_iter": int(np.sum(model.n_iter_)),
        "objective": model.certificate_.objective,
        "kkt_gap": model.certificate_.kkt_gap,
        "n_support": len(model.support_),
        "converged": model.certificate_.converged,
        "largest_set": findings_of(model).working_set,
    }


def labelled(solvers: Solvers) -> dict[str, str | Solver]:
    """Give each backend a label of its own. A name that nothing answers to is refused."""
    if solvers is None:
        solvers = dict.fromkeys([*BUILT_IN_ORDER, *registry.list_solvers()])
    found: dict[str, str | Solver] = {}
    for solver in (
        solvers if isinstance(solvers, Iterable) and not isinstance(solvers, str) else [solvers]
    ):
        found[unused_label(_label(solver), found)] = solver
    if not found:
        raise InputError("solvers is empty. Name some, or leave it out for all that are installed.")
    return found


def unused_label(name: str, taken: Container[str]) -> str:
    labels = chain([name], (f"{name} #{repeat}" for repeat in count(2)))
    return next(label for label in labels if label not in taken)


def _label(solver: object) -> str:
    if isinstance(solver, str):
        if solver != "auto" and solver not in registry.list_solvers():
            with suppress(BrokenPluginError):  # It gets a row.
                registry.find("solver", solver)
        return solver
    if not isinstance(solver, Solver):
        raise InputError(f"solvers must hold names or Solver instances, not {solver!r}.")
    cls = type(solver)
    changed = ", ".join(
        f"{key}={value!r}"
        for key, value in solver.get_params(deep=False).items()
        if not hasattr(cls, key) or repr(value) != repr(getattr(cls, key))
    )
    name = registry.name_of("solver", cls) or cls.__name__
    return f"{name}({changed})" if changed else name


def final_step(estimator: Any, X: Any, y: Any) -> tuple[KernelMachine, Any, Any]:
    """The SVM and the data that reach it. The steps around it are fitted once, as copies."""
    svm = unwrap(estimator).svm
    if not isinstance(svm, KernelMachine):
        raise InputError(
            "estimator must be one of kernreg's SVMs, such as kernreg.SVC(), or a Pipeline that "
            f"ends in one; got {svm!r}."
        )
    X, y, *_ = deliver(estimator, X, y)[1]
    return svm, X, y


def run_trial(
    svm: KernelMachine, solver: str | Solver, data: tuple[Any, ...], patience: float = np.inf
) -> Trial:
    """Fit a copy, with `data` as the arguments of `fit`.

    Only a fit shows which modules and compiled code it needs. So one that loaded any is timed
    again, unless it took so long, over `patience` seconds, that its imports hardly count.
    """
    trial, loaded = _timed(svm, solver, data)
    return _timed(svm, solver, data)[0] if loaded and trial.time <= patience else trial


def _timed(svm: KernelMachine, solver: str | Solver, data: tuple[Any, ...]) -> tuple[Trial, bool]:
    model, before = clone(svm).set_params(solver=solver), (len(sys.modules), compilations())
    began = time.perf_counter()
    try:
        model.fit(*data)
    except Exception as error:
        return Trial(error=error), False
    seconds = time.perf_counter() - began
    return Trial(model, None, seconds), (len(sys.modules), compilations()) != before


@contextmanager
def warning_once() -> Iterator[None]:
    """Pass on each distinct warning once. Convergence is left to the table."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
    for message in {str(each.message): each.message for each in caught}.values():
        warnings.warn(message, stacklevel=4)
