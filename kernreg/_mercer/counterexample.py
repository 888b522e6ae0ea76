"""The Mercer check without data: a search for a small counterexample."""

from dataclasses import replace

import numpy as np

from kernreg._base.errors import InputError, KernelError, KernregError
from kernreg._base.samples import Array, take
from kernreg._base.threads import serial_blas
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.kinds import matrix_of
from kernreg._mercer.matrix import examine, violation
from kernreg._mercer.point_sets import Trial, point_sets, takes_any_vectors
from kernreg._mercer.report import MercerReport, Verdict, Witness, as_declared

WITNESS_POINTS = 10
SHRINK_ATTEMPTS = 6
SHARPENING_MOVES = 300
# The share of the largest entry below which nothing counts as a find. It allows for a kernel
# that works in single precision inside.
FLOOR = 5e-6
GLARING = 0.1


def search(kernel: Kernel, seed: int) -> MercerReport:
    """Try the kernel on many point sets, and report on the worst."""
    if Internals(kernel).is_precomputed:
        raise InputError(
            f"{kernel!r} takes a precomputed matrix, so there are no points to search. "
            "Pass the matrix: check_mercer(kernel, matrix)."
        )
    with serial_blas():
        report = replace(_search(kernel, np.random.default_rng(seed)), exhaustive=False)
    return as_declared(report, kernel.valid, ", and a search cannot clear it.")


def _search(kernel: Kernel, rng: np.random.Generator) -> MercerReport:
    sound: list[Trial] = []
    refusals: list[KernregError] = []
    out_of_range: list[Trial] = []
    for points, ordinary in point_sets(kernel, rng):
        try:
            trial = Trial.of(kernel, points)
        except KernregError as error:
            refusals.append(error)
            continue
        if ordinary and not np.isfinite(trial.values).all() and not _is_overflow(trial):
            return _broken(trial)
        if not trial.in_range:
            out_of_range.append(trial)
            continue
        if not sound:
            matrix_of(Internals(kernel).fitted(points), points).require_repeatable()
        if _is_beyond_rounding(_asymmetry(trial.values), trial):
            return _broken(trial)
        sound.append(trial)
    if not sound and out_of_range:
        return _broken(out_of_range[0])
    if not sound:
        raise KernelError(
            f"The search found no samples that the kernel takes. Pass some, as in "
            f"check_mercer(kernel, X), or give the kernel a domain. {refusals[0]}"
        ) from refusals[0]
    return _counterexample(sound, rng) or _clearance(sound, len(out_of_range))


def _is_overflow(trial: Trial) -> bool:
    """Whether the values are non-finite only because the points are too large for the kernel."""
    if not (trial.overflowed or np.isinf(trial.values).any()):
        return False
    if not isinstance(trial.points, np.ndarray):
        return False
    try:
        return bool(np.isfinite(Trial.of(trial.kernel, trial.points * 1e-4).values).all())
    except KernregError:
        return False


def _asymmetry(values: Array) -> float:
    return float(min(np.abs(values - mirror).max() for mirror in (values.T, values.conj().T)))


def _is_beyond_rounding(amount: float, trial: Trial) -> bool:
    return amount > FLOOR * trial.largest and amount > trial.noise


def _broken(trial: Trial) -> MercerReport:
    """The report on asymmetric or non-finite values, with the pair of samples that shows it."""
    values = trial.values
    finite = np.isfinite(values)
    fault = np.abs(values - values.conj().T) if finite.all() else ~finite
    i, j = np.unravel_index(fault.argmax(), fault.shape)
    report = examine(values, np.arange(trial.size)).report
    with np.printoptions(precision=4, threshold=8, linewidth=1000):
        x, z = (f"{sample!s:.100}" for sample in take(trial.points, np.array([i, j])))
    if not finite.all():
        detail = (
            f"k(x, z) is {values[i, j]} for x = {x} and z = {z}. Mend the kernel, or give it a "
            "domain if it is not meant for such samples."
        )
    elif report.verdict is Verdict.ASYMMETRIC:
        detail = (
            f"k(x, z) is {values[i, j]:.6g} but k(z, x) is {values[j, i]:.6g} for x = {x} and "
            f"z = {z}. Mend the kernel, or use the mean of the two."
        )
    else:
        detail = "The values are near the limits of floating point at every scale."
    return replace(report, witness=None, detail=detail)


def _counterexample(trials: list[Trial], rng: np.random.Generator) -> MercerReport | None:
    scored = [(float(violation(trial.real)), trial) for trial in trials if trial.largest]
    # The strongest first; but among the glaring ones, few dimensions are easier to read.
    scored.sort(key=lambda pair: (-min(pair[0] / pair[1].largest, GLARING), _width(pair[1])))
    finds = (trial for depth, trial in scored if _is_beyond_rounding(depth, trial))
    shrunk: list[Trial] = []
    for find in finds:
        shrunk.append(_shrink(find))
        if shrunk[-1].size <= WITNESS_POINTS or len(shrunk) == SHRINK_ATTEMPTS:
            break
    if not shrunk:
        return None
    best = min(shrunk, key=lambda trial: trial.size)
    while best.size > WITNESS_POINTS and takes_any_vectors(best.kernel):
        smaller = _shrink(_sharpen(best, rng))
        if smaller.size == best.size:
            break
        best = smaller
    report = _judged(best)
    shape = f" of dimension {_width(best)}" if _width(best) else ""
    detail = f"The search found a counterexample of {best.size} samples{shape}. {report.detail}"
    return replace(
        report,
        verdict=Verdict.INDEFINITE,
        witness=Witness(best.points, np.linalg.eigh(best.real)[1][:, 0]),
        detail=detail.strip(),
    )


def _width(trial: Trial) -> int:
    return int(trial.points.shape[1]) if hasattr(trial.points, "shape") else 0


def _shrink(trial: Trial) -> Trial:
    """Drop the point that is missed least, for as long as the violation stays plain."""
    while trial.size > 2:
        others = np.nonzero(~np.eye(trial.size, dtype=bool))[1].reshape(trial.size, -1)
        stack = trial.real[others[:, :, None], others[:, None, :]]
        # Relative to the largest entry, since that sets the rounding.
        shares = violation(stack) / np.maximum(np.abs(stack).max(axis=(1, 2)), 1e-300)
        smaller = trial.subset(others[shares.argmax()])
        if not smaller.in_range:
            break
        depth = float(violation(smaller.real))
        plain = depth > FLOOR * smaller.largest
        # The find is established, so a faint violation will do to get down to size.
        if not (plain or trial.size > WITNESS_POINTS) or depth <= smaller.noise:
            break
        trial = smaller
    return trial


def _sharpen(trial: Trial, rng: np.random.Generator) -> Trial:
    """Move points at random while the violation deepens, so that one of them can be spared."""
    depth = violation(trial.real) / trial.largest
    for _ in range(SHARPENING_MOVES):
        points = trial.points.copy()
        step = rng.normal(size=points.shape) * points.std() * 10 ** rng.uniform(-2, 0)
        points += step * (rng.random((trial.size, 1)) < 0.2)
        try:
            moved = Trial.of(trial.kernel, points)
        except KernregError:
            continue
        if moved.in_range and moved.largest:
            reached = violation(moved.real) / moved.largest
            if reached > depth:
                trial, depth = moved, reached
    return trial


def _judged(trial: Trial) -> MercerReport:
    """The report on values whose asymmetry is known to be mere rounding."""
    values = trial.values
    mirror = min(values.conj().T, values.T, key=lambda each: float(np.abs(values - each).max()))
    return examine(values / 2 + mirror / 2, np.arange(trial.size)).report


def _clearance(trials: list[Trial], left_out: int) -> MercerReport:
    """No counterexample: the kernel is PSD, or conditionally so, as far as the search can tell."""
    lowest = [(-float(np.linalg.eigvalsh(trial.real)[0]), trial) for trial in trials]
    negative = (trial for depth, trial in lowest if _is_beyond_rounding(depth, trial))
    found = next(negative, None)
    shown = found or trials[0]
    report = _judged(shown)
    overflow = f" On {left_out} more the values were out of range." if left_out else ""
    return replace(
        report,
        verdict=Verdict.CONDITIONALLY_PSD if found else Verdict.PSD,
        tolerance=max(shown.noise, FLOOR * shown.largest),
        witness=None,
        detail=f"No counterexample in {len(trials)} point sets, which is no proof.{overflow}",
    )
