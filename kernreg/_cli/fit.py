"""`kernreg fit`: one model, with a held-out score on request."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

import kernreg
from kernreg._base.errors import InputError
from kernreg._cli import terminal
from kernreg._cli.check import mercer_values
from kernreg._cli.flags import OutputFlags, Request, ValidationFlags
from kernreg._cli.job import Job, start
from kernreg._cli.kept_apart import read_test, score_test
from kernreg._cli.kernel_flags import describe_kernel, describe_values, plain_parameters
from kernreg._cli.machine_flags import own_fields
from kernreg._cli.metrics import require_known
from kernreg._cli.outputs import require_outputs
from kernreg._cli.plan import make_plan
from kernreg._cli.rare_classes import describe_label_change, label_change
from kernreg._cli.results import Results
from kernreg._cli.thresholds import (
    ignore_false_alarms,
    move_boundary,
    outlier_share,
    outlier_threshold,
)
from kernreg._cli.validation import Choice, cross_validate
from kernreg._svm.wrappers import unwrap
from kernreg._tables.wording import count


def run(
    request: Request, solver: str, cv: int | None, validation: ValidationFlags, outputs: OutputFlags
) -> None:
    require_outputs(outputs, request.data, validation.test)
    require_known(validation.scoring)
    if cv is None and validation.test is None and validation.scoring is not None:
        raise InputError("--scoring is for held-out rows. Add --cv 5 or --test FILE.")
    job, report = start(request, solver, validation=validation), outputs.report
    extra = probability_setting(job, outputs.probabilities)
    test = None if validation.test is None else read_test(validation.test, job, validation.scoring)
    ignore_false_alarms()
    results = Results(job)
    if cv is not None:
        plan = make_plan(job, cv, validation.scoring)
        held = cross_validate(plan, [Choice(job, {})] * len(plan.folds), report is not None)
        results = Results(job, plan, held)
    model = train(job, outputs.output, **extra)
    if test is not None:
        results = replace(results, test=score_test(test, job, model), test_source=test.source)
    elif cv is None and (report or validation.groups or validation.time):
        terminal.note("Nothing was held out, so the model has no score. --cv 5 gives one.")
    facts = model_facts(job, model) | results.facts()
    if outputs.as_json:
        terminal.show_json(model_values(job, model, outputs.output) | results.values())
    else:
        terminal.show_facts(facts | saved_fact(outputs.output))
        results.show()
    if report is not None:
        from kernreg._cli.pages import write_model

        write_model(report, "Fit", unwrap(model).svm, facts, results)


def probability_setting(job: Job, wanted: bool) -> dict[str, Any]:
    """Return what --probabilities changes in the final model. It leaves predicted labels alone."""
    if wanted and job.task != "classification":
        raise InputError(f"--probabilities does not apply to {job.task}. Leave it out.")
    return {"probability": True} if wanted else {}


def train(job: Job, output: Path | None, **settings: Any) -> Any:
    """Fit on all rows, and save the model if there is somewhere to."""
    terminal.tell(f"Training: {job.describe_task()}.")
    model = job.pipeline(verbose=terminal.is_watched(), **settings)
    model.fit(job.training.X, job.training.y, **job.fit_params(model))
    move_boundary(model, outlier_threshold(job, np.arange(job.rows), settings))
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
        "label_change": label_change(model),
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
    facts = {
        "task": job.describe_task(),
        "model": f"{type(svm).__name__} ({settings}), {size}{calibrated}",
        "kernel": describe_kernel(job.request.kernel, svm.kernel_),
        "Mercer check": f"{mercer.verdict}{sample}{repair}{landmarks}",
        "solver": f"{svm.solver_}, {outcome}, KKT gap {certificate.kkt_gap:.2g}",
    }
    if change := label_change(model):
        facts["label changes"] = describe_label_change(change)
    elif calibrated and getattr(svm, "class_weight", None):
        facts["label changes"] = "in favour of rare classes, so not always to the likeliest"
    if share := outlier_share(job, _settings(svm)):
        facts["threshold"] = f"set to flag {100 * share:.3g}% of new rows like these"
    return facts


def saved_fact(output: Path | None) -> dict[str, str]:
    return {} if output is None else {"saved as": str(output)}
