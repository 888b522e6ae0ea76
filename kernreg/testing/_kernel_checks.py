"""The contract of a kernel, one check at a time."""

import copy
import json
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kernreg._base.errors import InputError, KernelError
from kernreg._base.samples import (
    VECTORS,
    Array,
    Samples,
    SamplesLike,
    count,
    densified,
    is_table,
    precision,
    take,
)
from kernreg._kernel_api.adapters import KernelLike, as_kernel
from kernreg._kernel_api.evaluator import Evaluator, require_finite
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._kernel_api.kernel_gram import KernelGram
from kernreg._mercer.check_mercer import check_mercer
from kernreg._mercer.point_sets import dimensions_taken
from kernreg._mercer.report import SOUND, MercerReport, Verdict
from kernreg._model_file.damage import Unsavable
from kernreg._model_file.values import Decoder, Encoder
from kernreg._svm.classifiers import SVC
from kernreg.testing._faults import Fault, copies, reporting

FEWEST_ROWS, DRAWN_ROWS, MOST_ROWS = 4, 40, 100
SINGLE_PRECISION_SHARE = 1e-3
RACE_SECONDS = 0.03


@dataclass
class Subject:
    """A kernel with the samples that it is tried on."""

    given: Kernel
    data: Samples | None

    @cached_property
    def _samples(self) -> Samples:
        rng, domain = np.random.default_rng(0), self.given.domain
        if self.data is not None:
            n = count(self.data)
            return take(self.data, np.sort(rng.choice(n, min(n, MOST_ROWS), replace=False)))
        if domain is None or domain is VECTORS:
            widths = dimensions_taken(self.given, np.random.default_rng(0))
            return rng.normal(size=(DRAWN_ROWS, min(widths, key=lambda w: abs(w - 3))))
        return Internals(self.given).settle(domain.sample(rng, DRAWN_ROWS))

    @property
    def X(self) -> Samples:
        """A new copy each time, so that a kernel that writes to it spoils no other check."""
        return copy.deepcopy(self._samples)

    @cached_property
    def rows(self) -> Array:
        return np.arange(count(self._samples))

    @cached_property
    def kernel(self) -> Kernel:
        return Internals(self.given).fitted(self.X)

    @cached_property
    def K(self) -> Array:
        values = require_finite(Internals(self.kernel).own_values(self.X), self.kernel)
        return values if values.dtype.kind in "fc" else values.astype(float)

    def block(self, rows: Array, columns: Array) -> Array:
        values = Internals(self.kernel).own_values(take(self.X, rows), take(self.X, columns))
        return require_finite(values, self.kernel)

    def differing(self, found: Array, expected: Array, share: float | None = None) -> Array:
        """Where two results differ by more than rounding, or by a `share` of the largest value."""
        if np.shape(found) != expected.shape:
            raise Fault(f"it returned the shape {np.shape(found)} for {expected.shape}.")
        limit = (share or np.sqrt(precision(self.K))) * np.abs(self.K).max()
        return np.asarray(~(np.abs(found - expected) <= limit))

    def require_same(
        self, found: Array, expected: Array, fault: str, share: float | None = None
    ) -> None:
        wrong = self.differing(found, expected, share)
        if wrong.any():
            raise Fault(
                f"{fault} (One value is {found[wrong][0]:.8g} for {expected[wrong][0]:.8g}.)"
            )


def shapes(subject: Subject) -> None:
    # Each call checks its own result's shape, and that the values are finite.
    rows = subject.rows
    for left, right in ((rows, rows), (rows[:3], rows), (rows, rows[:1]), (rows[:1], rows[1:2])):
        subject.block(left, right)


def untouched_input(subject: Subject) -> None:
    def watch(method: str, call: Callable[..., Any], *arguments: Any) -> Any:
        before = _fingerprint(arguments)
        result = call(*arguments)
        if _fingerprint(arguments) != before:
            raise Fault(
                f"{method}() mutates its input. Work on a copy: write X = X - 1, not X -= 1."
            )
        return result

    watch("fit", Internals(subject.given).fitted, subject.X, np.ones(len(subject.rows)))
    evaluator = Evaluator(subject.kernel)
    A, B = (watch("prepare", evaluator.encode, subject.X) for _ in range(2))
    watch("gram", evaluator.own_values, A, take(B, subject.rows[1:]))


def _fingerprint(arguments: tuple[Any, ...]) -> str:
    # A sparse encoding may be far too wide to make dense.
    entries = [sparse.find(each) if sparse.issparse(each) else each for each in arguments]
    return str(joblib.hash(entries))


def repeatable(subject: Subject) -> None:
    subject.require_same(
        subject.K,
        Internals(subject.kernel).own_values(subject.X),
        "it gives other values when asked again. Wrap a noisy kernel in kernreg.Cached.",
    )


def blocks(subject: Subject) -> None:
    rows, half = subject.rows, len(subject.rows) // 2
    shuffled = np.random.default_rng(0).permutation(rows)
    parts = [(rows[:half], rows[half : 2 * half]), (rows[:3], rows), (shuffled, rows[-3:])]
    parts += [(shuffled[:half], shuffled[:half]), (rows[1:2], rows[2:3])]
    for left, right in parts:
        found, expected = subject.block(left, right), subject.K[np.ix_(left, right)]
        # A sample against itself is left to the check of the diagonal.
        others = left[:, None] != right
        wrong = subject.differing(found, expected) & others
        on_diagonal = wrong.size > 1 and wrong.sum() == wrong.diagonal().sum()
        subject.require_same(
            found[others],
            expected[others],
            "it puts a wrong diagonal on each block, where X[i] need not be Z[i]. Compute "
            "every entry from its two samples."
            if on_diagonal
            else "its values depend on the block that they are computed in. An entry may depend on "
            "its two samples alone: learn a mean, a scale or a vocabulary in fit().",
        )


def threads(subject: Subject) -> None:
    if Internals(
        subject.kernel
    ).calls_function:  # It runs on one thread unless its user asks for more.
        return
    evaluator, halves = Evaluator(subject.kernel), np.array_split(subject.rows, 2)
    encoded, together = evaluator.encode(subject.X), threading.Barrier(2)

    def race(rows: Array) -> list[Array]:
        sides = take(encoded, rows), take(encoded, rows[::-1])
        found: list[Array] = []
        together.wait()
        end = time.monotonic() + RACE_SECONDS
        while len(found) < 2 or (len(found) < 500 and time.monotonic() < end):
            found.append(evaluator.own_values(*sides))
        return found

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # Or each thread would end a small block before the other began.
    try:
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(race, halves))
    finally:
        sys.setswitchinterval(usual)
    for rows, found in zip(halves, results, strict=True):
        subject.require_same(
            np.array(found),
            np.array([subject.K[np.ix_(rows, rows[::-1])]] * len(found)),
            "it gives other values when two threads call gram() at once. Keep its working state "
            "in local variables, or guard it with a lock.",
        )


def symmetry(subject: Subject) -> None:
    K = subject.K
    if subject.differing(K, K.conj().T).any():
        subject.require_same(
            K,
            K.T,
            "it is asymmetric: k(x, z) must be k(z, x), or its complex conjugate. Mend the "
            "formula, or use the mean of the two.",
        )


def diagonal(subject: Subject) -> None:
    expected = subject.K.diagonal()
    subject.require_same(
        np.asarray(subject.kernel.diag(subject.X)),
        expected.real,
        "it has a wrong diagonal: diag(X) must be the diagonal of k(X).",
    )
    subject.require_same(
        subject.block(subject.rows, np.roll(subject.rows, -1))[subject.rows, subject.rows - 1],
        expected,
        "it has a wrong diagonal: k(x, x) must not change with where in a block x meets itself. "
        "Do not treat `X is Z`, or square blocks, specially.",
    )


def routes(subject: Subject) -> None:
    kernel, rows, real = subject.kernel, subject.rows, subject.K.real
    gram = KernelGram.of(Internals(kernel).evaluator(subject.X), subject.X)
    weights = np.random.default_rng(0).normal(size=len(rows)) / len(rows)

    def agree(route: str, found: Array, expected: Array = real, share: float | None = None) -> None:
        fault = f"its routes disagree: {route} must give the real part of what gram() gives."
        subject.require_same(found, expected, fault, share)

    agree("real(X)", kernel.real(subject.X))
    agree("real(X, Z)", kernel.real(take(subject.X, rows[:3]), subject.X), real[:3])
    agree("the solvers' block", gram.dense())
    agree("the solvers' product", gram.product(rows, rows, weights), real @ weights)
    quick = gram.fast().dense()
    if np.isfinite(quick).all():  # Solvers drop a single-precision route that overflows.
        agree("single precision", quick, real, SINGLE_PRECISION_SHARE)
    # A plain function is handed sparse input as it is, and never claimed to take it.
    if sparse.issparse(subject.X):
        agree("dense input", kernel.real(densified(subject.X)))
    elif is_table(subject.X) and not Internals(kernel).calls_function:
        agree("sparse input", kernel.real(sparse.csr_array(subject.X)))


def clone_and_pickle(subject: Subject) -> None:
    for how, copied in copies(subject.kernel):
        subject.require_same(
            copied(subject.X),
            subject.K,
            f"it gives other values once it is {how}. Keep all that it knows, what fit() learns "
            "included, in dataclass fields.",
        )


def plain_samples(subject: Subject) -> None:
    kernel = subject.kernel
    if not (Internals(kernel).has_plain_form and isinstance(subject.X, list)):
        return
    encoder = Encoder()
    try:
        stored = json.dumps(encoder.value([kernel.sample_to_plain(x) for x in subject.X]))
    except Unsavable as error:
        raise Fault(f"what sample_to_plain() returns cannot be saved: {error}.") from error
    plain = Decoder(encoder.arrays.__getitem__).value(json.loads(stored))
    rebuilt = [kernel.sample_from_plain(each) for each in plain]
    subject.require_same(
        Internals(kernel).own_values(subject.X, rebuilt),
        subject.K,
        "its samples change on their way through sample_to_plain() and sample_from_plain(). "
        "Keep all that the kernel reads of a sample.",
    )


def mercer(subject: Subject) -> None:
    kernel = subject.given
    if kernel.valid is False:
        return
    _require_valid(subject, check_mercer(kernel, subject.X))
    guessing = subject.data is not None and kernel.domain is None
    if guessing and not is_table(subject.data):
        return  # The search has no way to draw such samples.
    try:
        report = check_mercer(kernel)
    except KernelError:
        if guessing:
            return
        raise
    if not (guessing and report.verdict is Verdict.NON_FINITE):
        _require_valid(subject, report)


def _require_valid(subject: Subject, report: MercerReport) -> None:
    if report.verdict in SOUND:
        return
    advice = ""
    if report.verdict is Verdict.INDEFINITE:
        K = subject.K.real
        own = K.diagonal()
        if (own[:, None] + own < K + K.T - 1e-6 * np.abs(K).max()).any():
            advice = " It may have a wrong diagonal: k(x, x) + k(z, z) is below 2 k(x, z)."
        advice += (
            " Mend it; or let its property `valid` return False; or, if it is not meant for such "
            "samples, give it a `domain`."
        )
    raise Fault(f"it is {report.verdict}.{advice}\n{report}")


def fit(subject: Subject) -> None:
    y = subject.rows % 2
    # Labels at random are easy to solve for only while C is small for the kernel's values.
    C = 1 / (np.abs(subject.K).max() or 1.0)
    n_jobs = 1 if Internals(subject.given).calls_function else 2
    model = SVC(kernel=subject.given, C=C, indefinite="keep", n_jobs=n_jobs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(subject.X, y)
    if not model.certificate_.converged:
        raise Fault(f"an SVC does not converge with it: {model.certificate_}.")
    expected = model.kernel_.real(subject.X)[:, model.support_] @ densified(model.dual_coef_)[0]
    error = np.abs(model.decision_function(subject.X) - expected - model.intercept_).max()
    if not error <= len(y) * np.sqrt(precision(subject.K)):
        raise Fault(
            f"an SVC's decision values are off its kernel expansion by {error:.3g}. A sample's "
            "values must not depend on the other samples."
        )


# A fault often breaks later checks too, so the most specific come first.
CHECKS: dict[str, Callable[[Subject], None]] = {
    check.__name__: check
    for check in (
        shapes,
        untouched_input,
        repeatable,
        blocks,
        symmetry,
        diagonal,
        routes,
        threads,
        clone_and_pickle,
        plain_samples,
        mercer,
        fit,
    )
}


def run_checks(names: list[str], kernel: Any, X: Any = None) -> None:
    __tracebackhide__ = True
    kernel = as_kernel(kernel)
    if Internals(kernel).is_precomputed:
        raise InputError(f"{kernel!r} takes a matrix, not samples. Use kernreg.check_mercer on it.")
    if X is None and (columns := Internals(kernel).column_names):
        raise InputError(f"The kernel reads the columns {columns}. Pass a table that has them.")
    subject = Subject(kernel, None if X is None else Internals(kernel).settle(X))
    if X is not None and count(subject.data) < FEWEST_ROWS:
        raise InputError(f"The checks need at least {FEWEST_ROWS} samples. Pass more, or none.")
    for name in names:
        with reporting(repr(kernel), name):
            CHECKS[name](subject)


def check_kernel(kernel: KernelLike, X: SamplesLike | None = None) -> None:
    """Raise `AssertionError`, saying what to mend, unless the kernel keeps its contract.

    Parameters
    ----------
    kernel : Kernel, str or callable
        The kernel, its name, or a function `f(X, Z)`.
    X : array-like, sparse matrix or sequence of samples, optional
        At most 100 of them are used. By default they are drawn from the kernel's `domain`, or
        are rows of three numbers, or of as many as it takes.

    Examples
    --------
    >>> from kernreg.testing import check_kernel
    >>> check_kernel("rbf")
    >>> check_kernel(lambda X, Z: X @ (Z + 1).T)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: ... fails the check 'symmetry': ...
    """
    __tracebackhide__ = True
    run_checks(list(CHECKS), kernel, X)
