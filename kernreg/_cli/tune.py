"""`kernreg tune`: the best setting of each kernel's grid, and the best of all trained."""

from typing import Any

from kernreg._base.errors import InputError, KernregError
from kernreg._cli import terminal
from kernreg._cli.fit import model_facts, model_values, probability_setting, saved_fact, train
from kernreg._cli.flags import OutputFlags, Request, ValidationFlags
from kernreg._cli.grid_scores import Search, search
from kernreg._cli.grids import Grid, choose_grids, parse_grid
from kernreg._cli.job import Job, start
from kernreg._cli.kernel_flags import describe_values, split_kernels
from kernreg._cli.metrics import require_known
from kernreg._cli.outputs import require_outputs
from kernreg._cli.results import describe_folds, held_out_values, show_held_out
from kernreg._cli.tally import score_name, score_text
from kernreg._cli.validation import Plan, cross_validate, make_plan
from kernreg._svm.wrappers import unwrap

_SHOWN = 5


def run(
    request: Request,
    solver: str,
    assignments: list[str],
    cv: int,
    validation: ValidationFlags,
    outputs: OutputFlags,
) -> None:
    require_outputs(outputs, request.data)
    output, report = outputs.output, outputs.report
    require_known(validation.scoring)
    given, requests = parse_grid(assignments), split_kernels(request)
    first = start(requests[0], solver, nu_form="nu" in given, groups=validation.groups)
    extra = probability_setting(first, outputs.probabilities)
    jobs = [first.with_kernel(each) for each in requests]
    grids = choose_grids(jobs, given)
    plan = make_plan(first, cv, validation.scoring, must_score=True)
    searches = _search_all(jobs, grids, plan, extend=not given)
    winner = max(searches, key=lambda each: each.best.score)  # Of equals, the first named.
    job, best = winner.job, winner.best
    held = cross_validate(job, plan, **best.arguments)
    if held.averaged:  # The two agree only within the solver's tolerance, and one figure is enough.
        held.scores[held.averaged] = best.score
    model = train(job, output, **best.arguments, **extra)
    tried = sum(len(each.candidates) for each in searches)
    score = f"{score_name(winner.metric)} {score_text(best.score)}"
    facts = model_facts(job, model) | {
        "best setting": f"{describe_values(best.values) or 'the default'}, of {tried:,} tried",
        "held out": f"{score} (mean of the {describe_folds(held)} that chose the setting)",
    }
    kernels = _kernel_table(searches) if len(jobs) > 1 else []
    if outputs.as_json:
        searched = {"metric": plan.metric, "folds": cv, "held_out": held_out_values(held)}
        everything = {
            "kernels": [_best_values(each) for each in searches],
            "candidates": [
                {"kernel": each.kernel, "params": c.values, "score": c.score, "std": c.spread}
                for each in searches
                for c in each.candidates
            ],
        }
        values = model_values(job, model, output)
        terminal.show_json(values | searched | _best_values(winner) | everything)
    else:
        terminal.show_table(kernels or winner.table()[: _SHOWN + 1], left=2 if kernels else 0)
        terminal.show()
        terminal.show_facts(facts | saved_fact(output))
        show_held_out(job, held)
    if report is not None:
        from kernreg._cli.pages import search_sections, write_model

        sections = search_sections(searches, kernels)
        write_model(report, "Tuning", job, unwrap(model).svm, facts, held, sections)


def _search_all(jobs: list[Job], grids: list[Grid], plan: Plan, extend: bool) -> list[Search]:
    """One kernel that cannot be fitted at all does not cost the others' results."""
    searches = []
    for job, grid in zip(jobs, grids, strict=True):
        try:
            searches.append(search(job, grid, plan, extend))
        except KernregError as error:
            if len(jobs) == 1:
                raise
            reason = terminal.explained(error)
            terminal.note(f"Passed over the kernel {job.request.kernel}: {reason}")
    if not searches:
        raise InputError("No kernel could be scored. The notes above say why.")
    return searches


def _best_values(found: Search) -> dict[str, Any]:
    best = {"best_params": found.best.values, "best_score": found.best.score}
    return {"kernel": found.kernel, "grid": found.grid} | best


def _kernel_table(searches: list[Search]) -> list[list[str]]:
    ranked = sorted(searches, key=lambda each: -each.best.score)
    return [
        ["kernel", "best setting", score_name(ranked[0].metric), "std"],
        *([each.kernel, describe_values(each.best.values), *each.best.cells] for each in ranked),
    ]
