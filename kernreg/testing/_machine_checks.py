"""The contract of a machine, one check at a time."""

import inspect
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing

from kernreg._base.errors import InputError
from kernreg._base.samples import Array, Samples, count
from kernreg._compare.comparison import compare, decision_values
from kernreg._model_file.files import load, save
from kernreg._plugins import registry
from kernreg._svm.arguments import SHORTCUTS
from kernreg._svm.classifiers import KernelClassifier
from kernreg._svm.estimator import KernelMachine, get_machine
from kernreg._svm.posing import pose, read
from kernreg.testing._faults import Fault, copies, reporting
from kernreg.testing._registration import registered

ROWS = 24
TOL = 1e-7
AGREEMENT = 1e-3  # Between two models' values, as a share of their range.
KERNELS: tuple[dict[str, Any], ...] = (
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "poly", "degree": 2.5, "coef0": 1.0, "indefinite": "flip"},
)


@dataclass(frozen=True)
class Subject:
    """A machine, with the data that it is checked on."""

    machine: KernelMachine
    X: Samples
    y: Any
    groups: Any
    own_data: bool  # Whether the data is the check's own, so that y is known to follow from X.

    def fit(self, rows: Array | None = None, weights: Array | None = None) -> KernelMachine:
        given = self.X, self.y, self.groups
        X, y, groups = (a if a is None or rows is None else _safe_indexing(a, rows) for a in given)
        model: KernelMachine = clone(self.machine).fit(X, y, weights, groups)
        if not model.certificate_.converged:
            raise Fault(
                f"its fit does not converge: {model.certificate_}. Are p, the bounds and the "
                "total of moderate size?"
            )
        return model

    def require_same(self, one: KernelMachine, other: KernelMachine, fault: str) -> None:
        first, second = (decision_values(model, self.X) for model in (one, other))
        difference = float(np.abs(first - second).max())
        if not difference <= AGREEMENT * np.ptp(first) + 10 * TOL:
            raise Fault(f"values differ by {difference:.3g} {fault}")


def arguments(subject: Subject) -> None:
    cls = type(subject.machine)
    declared = {name for name in inspect.get_annotations(cls) if not name.startswith("_")}
    fields = getattr(cls, "__dataclass_fields__", {})
    decorator = "Decorate the class with @dataclass(kw_only=True, repr=False, eq=False)."
    if lost := sorted(declared - set(fields) - set(subject.machine.get_params(deep=False))):
        raise Fault(f"its constructor does not take {', '.join(lost)}. {decorator}")
    if cls.__hash__ is None:
        raise Fault(f"it cannot be hashed, as scikit-learn's tools expect. {decorator}")


def pure_formulate(subject: Subject) -> None:
    """Searches pose many problems with one estimator, and on several threads."""
    machine = clone(subject.machine)
    before = dict(vars(machine))
    pose(machine, read(machine, subject.X, subject.y, None, subject.groups)[1])
    after = vars(machine).items()
    if changed := [
        name for name, value in after if name not in before or before[name] is not value
    ]:
        raise Fault(
            f"formulate sets {', '.join(changed)}, which searches and model files would lose. "
            "It must leave the estimator as it is."
        )
    subject.require_same(
        subject.fit(), subject.fit(), "between two fits. Seed what is random with random_state."
    )


def backends(subject: Subject) -> None:
    """With the check's own data, on a linear, an RBF and an indefinite kernel."""
    for kernel in KERNELS if subject.own_data else ({},):
        blank = SHORTCUTS | {"kernel_params": None} if kernel else {}
        machine = clone(subject.machine).set_params(**blank | kernel)
        data, solvers = (subject.X, subject.y), ["smo", "cvxopt"]
        comparison = compare(
            machine, *data, solvers, groups=subject.groups, decision_atol=AGREEMENT
        )
        if not comparison.agree:
            raise Fault(f"with kernel={machine.kernel!r}:\n{comparison}")


def follows_targets(subject: Subject) -> None:
    """A wrong sign still gives a certified model, of the opposite of what was meant."""
    if not (subject.own_data and (is_classifier(subject.machine) or is_regressor(subject.machine))):
        return
    predicted = subject.fit().predict(subject.X)
    if not (np.ptp(predicted) > 0 and np.corrcoef(predicted, subject.y)[0, 1] > 0):
        raise Fault(
            "its predictions do not rise with the training targets. Dual is minimised, so p "
            "usually holds -data.y."
        )


def row_order(subject: Subject) -> None:
    shuffled = np.random.default_rng(0).permutation(count(subject.X))
    subject.require_same(
        subject.fit(),
        subject.fit(shuffled),
        "when the rows are shuffled. Keep p, the bounds and the columns of terms in data's order.",
    )


def sample_weights(subject: Subject) -> None:
    weights = np.resize([1, 2, 3, 1, 0, 2, 1], count(subject.X))
    subject.require_same(
        subject.fit(np.arange(len(weights)).repeat(weights)),
        subject.fit(weights=weights),
        "between whole sample weights and repeated rows. Scale each row's bounds by "
        "data.weights, and count rows with data.weights.sum().",
    )


def clone_and_pickle(subject: Subject) -> None:
    model = subject.fit()
    for how, copied in copies(model):
        fitted = replace(subject, machine=copied).fit() if how == "cloned" else copied
        subject.require_same(model, fitted, f"once it is {how}.")


def model_file(subject: Subject) -> None:
    model, cls, file = subject.fit(), type(subject.machine), io.BytesIO()
    with registered(machines={} if registry.name_of("machine", cls) else {"checked": cls}):
        save(model, file)
        file.seek(0)
        loaded = load(file)
    subject.require_same(
        model, loaded, "once it is saved. Predict only from the arguments, f(x) and k(x, x)."
    )


CHECKS: dict[str, Callable[[Subject], None]] = {
    check.__name__: check
    for check in (
        arguments,
        pure_formulate,
        backends,
        follows_targets,
        row_order,
        sample_weights,
        clone_and_pickle,
        model_file,
    )
}


def _own_data(machine: KernelMachine) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 3))
    y = X[:, 0] + np.sin(X[:, 1]) + 0.2 * rng.normal(size=ROWS)
    return X, y.argsort().argsort() * 3 // ROWS if is_classifier(machine) else y


def run_checks(
    names: list[str],
    machine: str | KernelMachine,
    X: Samples = None,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> None:
    __tracebackhide__ = True
    machine = get_machine(machine) if isinstance(machine, str) else machine
    if not isinstance(machine, KernelMachine):
        raise InputError(f"machine must be a name or a KernelMachine instance, not {machine!r}.")
    if X is None and not (y is None and groups is None):
        raise InputError("y and groups need the X that they belong to.")
    samples, targets = _own_data(machine) if X is None else (X, y)
    for name in names:
        with reporting(f"The machine {type(machine).__name__}", name), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            strict = clone(machine).set_params(tol=TOL)
            if isinstance(strict, KernelClassifier):  # Votes jump where a pair's value crosses 0.
                strict.set_params(decision_function_shape="ovo")
            CHECKS[name](Subject(strict, samples, targets, groups, X is None))


def check_machine(
    machine: str | KernelMachine,
    X: Samples = None,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> None:
    """Raise `AssertionError`, saying what to mend, unless the machine keeps its contract.

    Backends must agree on its dual, `formulate` must change nothing, and the model must be the
    same for shuffled rows, for weights in the place of repeated rows, and after saving.

    Parameters
    ----------
    machine : str or KernelMachine
        A registered name, or an instance. It is left as it is.
    X, y, groups : optional
        A few dozen rows, as for `fit`. By default, rows of numbers with one number or class each.

    Raises
    ------
    AssertionError
        At the first check that fails. It names the check.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.testing.check_machine("quantile_svr")
    """
    __tracebackhide__ = True
    run_checks(list(CHECKS), machine, X, y, groups)
