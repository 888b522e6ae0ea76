"""What --report says about a comparison, a fit and a search."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA

from kernreg._base.errors import KernregError
from kernreg._base.samples import densified
from kernreg._cli import terminal
from kernreg._cli.grid_scores import Search
from kernreg._cli.held_out_page import result_sections
from kernreg._cli.html_page import Section, picture, write_page
from kernreg._cli.job import Job
from kernreg._cli.preparation import describe_preparation
from kernreg._cli.results import ONLY_TO_CHOOSE, Results, Rows
from kernreg._cli.tally import score_name
from kernreg._compare.comparison import Comparison, Row, backend_table
from kernreg._compare.timed_fit import measures_of
from kernreg._mercer.report import MercerReport, Verdict, facts_of
from kernreg._tables.wording import listing
from kernreg.plot._boundary import decision_boundary
from kernreg.plot._matrices import spectrum
from kernreg.plot._tuning import search_heat_map

_DRAWN_ROWS = 600
_DRAWN_CLASSES = 12
_MEANINGS = {
    Verdict.PSD: "The kernel matrix is positive semidefinite",
    Verdict.CONDITIONALLY_PSD: "The kernel matrix is conditionally positive semidefinite",
    Verdict.INDEFINITE: "The kernel matrix is indefinite",
}


def write_comparison(path: Path, job: Job, kernel: str, comparison: Comparison) -> None:
    backends = Section(
        "Backends",
        verdict="The backends agree." if comparison.agree else "The backends do not agree.",
        good=comparison.agree,
        table=backend_table(comparison.rows),
        remarks=[
            *comparison.faults,
            f"To agree, all must converge, with objectives within {comparison.objective_rtol:g} "
            f"(relative) and decision values within {comparison.decision_atol:g}.",
        ],
    )
    mercer = [] if comparison.mercer is None else [_mercer(comparison.mercer)]
    _write(path, "Comparison", job, kernel, [backends, *mercer, *_boundary(job)])


def search_sections(searches: Sequence[Search], kernels: Rows) -> list[Section]:
    """`kernels` is the table of each kernel's best setting, if there are several."""
    sections = [Section("Kernels", table=kernels, left=2)] if kernels else []
    for search in searches:
        results = {
            "params": [candidate.values for candidate in search.candidates],
            "mean_test_score": [candidate.score for candidate in search.candidates],
        }
        varied = len(search.candidates) > 1
        drawn = picture(search_heat_map, SimpleNamespace(cv_results_=results)) if varied else ""
        name = score_name(search.metric)
        caption = f"The mean {name} over folds, with the best framed. {ONLY_TO_CHOOSE}"
        title = f"Search of {search.kernel}"
        sections.append(Section(title, table=search.table(), picture=drawn, caption=caption))
    return sections


def write_model(
    path: Path,
    what: str,
    svm: Any,
    facts: Mapping[str, str],
    results: Results,
    searched: Sequence[Section] = (),
) -> None:
    row = Row(solver=svm.solver_, **measures_of(svm))
    table = backend_table([row], without=("time", "decision_difference"))
    backend = dict(zip(*table, strict=True))  # A row is too wide for a phone.
    sections = [
        Section("Best model" if searched else "Model", facts=facts),
        *result_sections(results),
        *searched,
        _mercer(svm.mercer_),
        Section("Backend", facts=backend, remarks=[f"Route: {svm.route_}."]),
    ]
    _write(path, what, results.job, facts["kernel"], sections)


def _write(path: Path, what: str, job: Job, kernel: str, sections: list[Section]) -> None:
    step = job.training.step
    classes = [f"Classes: {listing(step.schema.labels)}."] if step.schema.labels else []
    data = Section(
        "Data and notes", remarks=[*classes, *describe_preparation(step), *terminal.notes]
    )
    title = f"{what} on {Path(job.request.data).name}"
    write_page(path, title, f"Kernel {kernel}; {job.describe_task()}.", [*sections, data])
    terminal.tell(f"Wrote {path}.")


def _mercer(report: MercerReport) -> Section:
    scope = "" if report.exhaustive else " on a sample"
    repair = f", and was repaired by {report.repair}" if report.repair else ""
    meaning = f"{_MEANINGS[report.verdict]}{scope}"
    if report.verdict is Verdict.INDEFINITE and not report.witness:
        meaning = "The kernel declares itself invalid"
    return Section(
        "Mercer check",
        verdict=f"{meaning}{repair}.",
        good=report.verdict is not Verdict.INDEFINITE,
        facts=facts_of(report),
        picture=picture(spectrum, report),
        caption="The eigenvalues before any repair. With several classes, those of the worst pair.",
    )


def _boundary(job: Job) -> list[Section]:
    """A page can show two dimensions, so the picture is of a model fitted on two."""
    schema = job.training.step.schema
    has_vectors = schema.kind in ("table", "libsvm")
    if job.task == "regression" or not has_vectors or len(schema.labels) > _DRAWN_CLASSES:
        return []
    rng = np.random.default_rng(job.request.model.seed)
    rows = np.sort(rng.permutation(job.rows)[:_DRAWN_ROWS])
    X, y = job.prepared()
    X, y = X[rows], None if y is None else y[rows]
    if X.shape[0] < 3 or X.shape[1] < 2:
        return []
    sample = f" of {len(rows):,} random rows" if len(rows) < job.rows else ""
    model = clone(job.estimator)
    if len(schema.numeric) == len(schema.inputs) == 2:
        model, plane, where = job.pipeline(), job.training.X.iloc[rows], "both columns"
    else:
        components = PCA(2, random_state=0).fit_transform(densified(X) if X.shape[1] < 3 else X)
        plane = pd.DataFrame(components, columns=["first component", "second component"])
        where = "the first two principal components"
    try:
        with warnings.catch_warnings(action="ignore"):  # They are not about the real model.
            drawn = picture(decision_boundary, model.fit(plane, y), plane, y)
    except KernregError as error:
        terminal.note(f"The report has no picture of the boundary: {error}")
        return []
    caption = f"A model with the same settings, fitted on {where}{sample}."
    return [Section("Boundary", picture=drawn, caption=caption)]
