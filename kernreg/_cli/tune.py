"""`kernreg tune`: the best setting of each kernel's grid, and the best of all trained."""

from dataclasses import replace
from typing import Any

from kernreg._base.errors import InputError, KernregError
from kernreg._cli import terminal
from kernreg._cli.fit import model_facts, model_values, probability_setting, saved_fact, train
from kernreg._cli.flags import OutputFlags, Request, ValidationFlags
from kernreg._cli.grid_scores import Search, search
from kernreg._cli.grids import Grid, choose_grids, parse_grid
from kernreg._cli.job import Job, start
from kernreg._cli.kept_apart import read_test, score_test
from kernreg._cli.kernel_flags import describe_values, split_kernels
from kernreg._cli.metrics import require_known
from kernreg._cli.outputs import require_outputs
from kernreg._cli.plan import Plan, make_plan
from kernreg._cli.rare_classes import weigh_rare_classes
from kernreg._cli.results import ONLY_TO_CHOOSE, Results
from kernreg._cli.tally import score_name
from kernreg._cli.thresholds import ignore_false_alarms
from kernreg._cli.validation import Choice, cross_validate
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
    require_outputs(outputs, request.data, validation.test)
    output, report, scoring = outputs.output, outputs.report, validation.scoring
    require_known(scoring)
    given, requests = parse_grid(assignments), split_kernels(request)
    first = start(requests[0], solver, nu_form="nu" in given, validation=validation)
    extra = probability_setting(first, outputs.probabilities)
    first = weigh_rare_classes(first, scoring, outputs.probabilities)
    jobs = [first.with_kernel(replace(each, model=first.request.model)) for each in requests]
    grids = choose_grids(jobs, given)
    test = None if validation.test is None else read_test(validation.test, first, scoring)
    plan = make_plan(first, cv, scoring, chooses=True)
    ignore_false_alarms()
    searches, *by_fold = _search_all(jobs, grids, plan, extend=not given)
    choices = [Choice(own.job, own.best.arguments) for own in map(_winner, by_fold)]
    winner = _winner(searches)
    job, best = winner.job, winner.best
    results = Results(job, plan, cross_validate(plan, choices, report is not None))
    model = train(job, output, **best.arguments, **extra)
    if test is not None:
        results = replace(results, test=score_test(test, job, model), test_source=test.source)
    tried = sum(len(each.candidates) for each in searches)
    chosen = f"{describe_values(best.values) or 'the default'}, of {tried:,} tried"
    facts = model_facts(job, model) | {"best setting": chosen} | results.facts()
    kernels = _kernel_table(searches) if len(jobs) > 1 else []
    if outputs.as_json:
        searched = {"metric": plan.metric, "folds": cv} | results.values()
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
        terminal.show(ONLY_TO_CHOOSE)
        terminal.show()
        terminal.show_facts(facts | saved_fact(output))
        results.show()
    if report is not None:
        from kernreg._cli.pages import search_sections, write_model

        sections = search_sections(searches, kernels)
        write_model(report, "Tuning", unwrap(model).svm, facts, results, sections)


def _search_all(jobs: list[Job], grids: list[Grid], plan: Plan, extend: bool) -> list[list[Search]]:
    """Return every kernel's search for the final model, and then for each fold's.

    One kernel that cannot be fitted at all does not cost the others' results.
    """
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
    return list(map(list, zip(*searches, strict=True)))


def _winner(searches: list[Search]) -> Search:
    return max(searches, key=lambda each: each.best.score)  # Of equals, the first named.


def _best_values(found: Search) -> dict[str, Any]:
    best = {"best_params": found.best.values, "best_score": found.best.score}
    return {"kernel": found.kernel, "grid": found.grid} | best


def _kernel_table(searches: list[Search]) -> list[list[str]]:
    ranked = sorted(searches, key=lambda each: -each.best.score)
    return [
        ["kernel", "best setting", score_name(ranked[0].metric), "std"],
        *([each.kernel, describe_values(each.best.values), *each.best.cells] for each in ranked),
    ]
