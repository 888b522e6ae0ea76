"""`kernreg fit`: one model, with a held-out score on request."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import kernreg
from kernreg._cli import terminal
from kernreg._cli.check import mercer_values
from kernreg._cli.flags import Request
from kernreg._cli.job import Job, start
from kernreg._cli.kernel_flags import describe_kernel, describe_values, plain_parameters
from kernreg._cli.outputs import require_writable
from kernreg._cli.scoring import Tally, make_folds
from kernreg._svm.wrappers import unwrap


def run(request: Request, solver: str, cv: int | None, output: Path | None, as_json: bool) -> None:
    require_writable(output, "-o", request.data)
    job = start(request, solver)
    held_out = None if cv is None else _cross_validate(job, cv)
    model = train(job, output)
    if as_json:
        score = None if held_out is None else {"folds": cv} | held_out.scores()
        terminal.show_json(model_values(job, model, output) | {"held_out": score})
    else:
        score_line = {} if held_out is None else {"held out": f"{held_out} ({cv} folds)"}
        terminal.show_facts(model_facts(job, model) | score_line | saved_fact(output))


def _cross_validate(job: Job, cv: int) -> Tally:
    X, y, tally = job.training.X, job.training.y, Tally(job.task)
    labels = y if job.task == "classification" else None
    folds = make_folds(job.rows, labels, cv, job.request.model.seed)
    rows = getattr(X, "iloc", X)
    with terminal.warnings_summarised(), terminal.working(f"Scoring on {cv} folds."):
        for kept, held in folds:
            known, truth = (None, None) if y is None else (y[kept], y[held])
            tally.add(truth, job.pipeline().fit(rows[kept], known).predict(rows[held]))
    return tally


def train(job: Job, output: Path | None, **settings: Any) -> Any:
    """Fit on all rows, and save the model if there is somewhere to."""
    terminal.tell(f"Training: {job.describe_task()}.")
    model = job.pipeline(verbose=terminal.is_watched(), **settings)
    model.fit(job.training.X, job.training.y)
    # The progress bar is no part of the model.
    model.set_params(**{name: False for name in model.get_params() if name.endswith("__verbose")})
    unwrap(model).svm.set_params(verbose=False)
    if output is None:
        terminal.note("The model is not saved. To keep it, pass -o FILE.")
    else:
        kernreg.save(model, output)
    return model


def _settings(svm: Any) -> dict[str, Any]:
    return {name: getattr(svm, name) for name in ("C", "nu", "epsilon") if hasattr(svm, name)}


def model_values(job: Job, model: Any, output: Path | None) -> dict[str, Any]:
    svm = unwrap(model).svm
    return job.summary() | {
        "settings": _settings(svm),
        "kernel": job.request.kernel,
        "kernel_params": plain_parameters(svm.kernel_),
        "solver": svm.solver_,
        "route": svm.route_,
        "n_support": len(svm.support_),
        "mercer": mercer_values(svm.mercer_),
        "certificate": asdict(svm.certificate_),
        "model": None if output is None else str(output),
    }


def model_facts(job: Job, model: Any) -> dict[str, str]:
    svm = unwrap(model).svm
    mercer, certificate = svm.mercer_, svm.certificate_
    settings = describe_values(_settings(svm))
    sample = "" if mercer.exhaustive else f" on a sample of {mercer.n_examined:,} rows"
    repair = f", repaired by {mercer.repair}" if mercer.repair else ""
    landmarks = f", {mercer.rank:,} landmarks" if mercer.rank else ""
    outcome = "converged" if certificate.converged else "NOT converged"
    return {
        "task": job.describe_task(),
        "model": f"{type(svm).__name__} ({settings}), {len(svm.support_):,} support vectors",
        "kernel": describe_kernel(job.request.kernel, svm.kernel_),
        "Mercer check": f"{mercer.verdict}{sample}{repair}{landmarks}",
        "solver": f"{svm.solver_}, {outcome}, KKT gap {certificate.kkt_gap:.2g}",
    }


def saved_fact(output: Path | None) -> dict[str, str]:
    return {} if output is None else {"saved as": str(output)}
