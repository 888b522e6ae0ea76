"""Performance profiles of tables that are small enough to work out by hand."""

import io

import pandas as pd
import pytest
from matplotlib.figure import Figure
from samples import noisy_plane

import kernreg
from kernreg.plot import performance_profile


def curves(table, **options):
    """For each backend, the share that it has solved at each factor."""
    figure = Figure(figsize=(3, 3), dpi=30)
    ax = performance_profile(table, figure.subplots(), **options)
    figure.savefig(io.BytesIO(), format="png")
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    return {name: dict(line.get_xydata()) for name, line in zip(names, ax.lines, strict=True)}


def table(*rows):
    return pd.DataFrame(rows, columns=["dataset", "C", "solver", "time", "converged"])


def test_ratios_are_to_the_best_converged_median():
    odd = r"_$\frac$"
    rows = [("a", 1, odd, time, True) for time in (1, 2, 90)] + [("a", 1, "two", 6, True)]
    rows += [("a", 10, odd, 0.1, False), ("a", 10, "two", 5, True)]
    rows += [("b", 1, odd, 8, True), ("b", 1, "two", 4, True)]
    rows += [("c", 1, odd, None, False), ("c", 1, "two", 1, False)]
    assert curves(table(*rows)) == {
        odd: {1: 0.25, 2: 0.5, 6: 0.5},
        "two": {1: 0.5, 3: 0.75, 6: 0.75},
    }


@pytest.mark.parametrize(("time", "solved"), [(0.0, True), (1.0, False)])
def test_no_time_at_all_and_nothing_solved(time, solved):
    assert curves(table(("a", 1, "one", time, solved))) == {"one": {1: solved, 2: solved}}


def test_it_draws_what_benchmark_returns():
    grid = [{"class_weight": [None, {1: 2}]}, {"working_set": [-1, 30]}]
    frame = kernreg.benchmark(kernreg.SVC(), {"x": noisy_plane()}, ["smo", "osqp"], param_grid=grid)
    for measure in ("time", "n_iter"):
        ends = {name: max(curve.values()) for name, curve in curves(frame, measure=measure).items()}
        assert ends == {"smo": 0.75, "osqp": 0.75}


@pytest.mark.parametrize(
    ("frame", "measure", "message"),
    [
        (table(), "time", "at least one row"),
        ([1], "time", "from kernreg.benchmark"),
        (table(("a", 1, "one", 1, True)), "solver", "numeric columns are C, time"),
    ],
)
def test_bad_input_raises(frame, measure, message):
    with pytest.raises(kernreg.InputError, match=message):
        curves(frame, measure=measure)
