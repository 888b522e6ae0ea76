"""`kernreg fit`: one model, with a held-out score on request."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import kernreg
from kernreg._base.errors import InputError
from kernreg._cli import terminal
from kernreg._cli.check import mercer_values
from kernreg._cli.flags import OutputFlags, Request, ValidationFlags
from kernreg._cli.job import Job, start
from kernreg._cli.kernel_flags import describe_kernel, describe_values, plain_parameters
from kernreg._cli.machine_flags import own_fields
from kernreg._cli.metrics import require_known
from kernreg._cli.outputs import require_outputs
from kernreg._cli.results import describe_folds, held_out_values, show_held_out
from kernreg._cli.tally import describe_scores
from kernreg._cli.validation import cross_validate, make_plan
from kernreg._svm.wrappers import unwrap
from kernreg._tables.wording import count


def run(
    request: Request, solver: str, cv: int | None, validation: ValidationFlags, outputs: OutputFlags
) -> None:
    require_outputs(outputs, request.data)
    output, report = outputs.output, outputs.report
    require_known(validation.scoring)
    if cv is None and validation.scoring is not None:
        raise InputError("--scoring is for held-out folds. Add --cv 5.")
    job = start(request, solver, groups=validation.groups)
    extra = probability_setting(job, outputs.probabilities)
    held = None if cv is None else cross_validate(job, make_plan(job, cv, validation.scoring))
    model = train(job, output, **extra)
    facts = model_facts(job, model)
    if held is not None:
        facts["held out"] = f"{describe_scores(held.scores)} ({describe_folds(held)})"
    elif report is not None or validation.groups is not None:
        terminal.note("Nothing was held out, so the model has no score. --cv 5 gives one.")
    if outputs.as_json:
        score = None if held is None else held_out_values(held)
        terminal.show_json(model_values(job, model, output) | {"held_out": score})
    else:
        terminal.show_facts(facts | saved_fact(output))
        if held is not None:
            show_held_out(job, held)
    if report is not None:
        from kernreg._cli.pages import write_model

        write_model(report, "Fit", job, unwrap(model).svm, facts, held)


def probability_setting(job: Job, wanted: bool) -> dict[str, Any]:
    """Return what --probabilities changes in the final model. It leaves predicted labels alone."""
    if not wanted:
        return {}
    if job.task != "classification":
        raise InputError(f"--probabilities does not apply to {job.task}. Leave it out.")
    if job.training.groups is not None:
        terminal.note(
            "Probabilities are calibrated on folds that ignore --groups, so for new groups they "
            "may be too confident. --scoring neg_log_loss measures that."
        )
    return {"probability": True}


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
    """The machine's own arguments that are numbers, and the others if they were changed."""
    values = {name: getattr(svm, name) for name in own_fields(type(svm)) if name != "class_weight"}
    return {
        name: value
        for name, value in values.items()
        if type(value) in (int, float) or value != getattr(type(svm), name, None)
    }


def model_values(job: Job, model: Any, output: Path | None) -> dict[str, Any]:
    svm = unwrap(model).svm
    return job.summary() | {
        "settings": _settings(svm),
        "probabilities": hasattr(svm, "predict_proba"),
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
    size = count(len(svm.support_), "support vector")
    calibrated = ", with probabilities" if hasattr(svm, "predict_proba") else ""
    return {
        "task": job.describe_task(),
        "model": f"{type(svm).__name__} ({settings}), {size}{calibrated}",
        "kernel": describe_kernel(job.request.kernel, svm.kernel_),
        "Mercer check": f"{mercer.verdict}{sample}{repair}{landmarks}",
        "solver": f"{svm.solver_}, {outcome}, KKT gap {certificate.kkt_gap:.2g}",
    }


def saved_fact(output: Path | None) -> dict[str, str]:
    return {} if output is None else {"saved as": str(output)}
