"""`kernreg tune`: the best setting of a grid, trained on all rows."""

import math
from numbers import Real
from pathlib import Path

from kernreg._cli import terminal
from kernreg._cli.fit import model_facts, model_values, saved_fact, train
from kernreg._cli.flags import Request
from kernreg._cli.grid_scores import Candidate, metric_of, search
from kernreg._cli.grids import Grid, choose_grid, parse_grid
from kernreg._cli.job import start
from kernreg._cli.kernel_flags import brief, describe_values
from kernreg._cli.outputs import require_report, require_writable
from kernreg._cli.scoring import SCORE_NAMES
from kernreg._svm.wrappers import unwrap

_SHOWN = 5


def run(
    request: Request,
    solver: str,
    assignments: list[str],
    cv: int,
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    require_writable(output, "-o", request.data)
    require_report(report, request.data, output)
    given = parse_grid(assignments)
    job = start(request, solver, nu_form="nu" in given)
    grid, metric = choose_grid(job, given), metric_of(job)
    candidates = search(job, grid, cv)
    # Of equal scores the earliest wins, which in a default grid is the smoothest model.
    ranked = sorted((c for c in candidates if not math.isnan(c.score)), key=lambda c: -c.score)
    best, name = ranked[0], SCORE_NAMES[metric]
    _note_edges(grid, ranked)
    model = train(job, output, **best.arguments)
    facts = model_facts(job, model) | {
        "best setting": f"{describe_values(best.values)}, of {len(candidates):,} tried",
        "held out": f"{name} {best.score:.4g} (mean of the {cv} folds that chose the setting)",
    }
    header = [*grid, name, "std"]
    rows = [[*map(brief, c.values.values()), f"{c.score:.4f}", f"{c.spread:.4f}"] for c in ranked]
    if as_json:
        tried = [{"params": c.values, "score": c.score, "std": c.spread} for c in candidates]
        found = {"best_params": best.values, "best_score": best.score, "candidates": tried}
        searched = {"metric": metric, "folds": cv, "grid": grid}
        terminal.show_json(model_values(job, model, output) | searched | found)
    else:
        terminal.show_table(header, rows[:_SHOWN], left=0)
        terminal.show()
        terminal.show_facts(facts | saved_fact(output))
    if report is not None:
        from kernreg._cli.pages import write_search

        write_search(report, job, unwrap(model).svm, facts, [header, *rows], candidates)


def _note_edges(grid: Grid, ranked: list[Candidate]) -> None:
    """Point out an axis along which the score is still rising where the grid ends."""
    best = ranked[0]
    for name, values in grid.items():
        if len(values) < 3 or not all(isinstance(value, Real) for value in values):
            continue
        value = best.values[name]
        rising = all(c.score < best.score for c in ranked if c.values[name] != value)
        if rising and value in (min(values), max(values)):
            end = "highest" if value == max(values) else "lowest"
            terminal.note(
                f"The best {name}, {brief(value)}, is the {end} that was tried. "
                "--grid can search beyond it."
            )
