"""What the plots hold."""

import io
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from samples import noisy_plane, spirals, standardised
from sklearn.model_selection import ParameterGrid, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, plot

X, y = noisy_plane(features=2)
BAD_MATHS = r"$\frac$"  # Raises when it is drawn as mathematics.


@pytest.fixture
def ax():
    figure = Figure(figsize=(3, 3), dpi=30)
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="png")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_lines_are_the_boundary_and_the_margins(ax):
    model = SVC(kernel="linear").fit(X, y)
    assert plot.decision_boundary(model, X, y, ax) is ax
    contours = [each for each in ax.collections if getattr(each, "filled", None) is False]
    lines = {v: p for each in contours for v, p in zip(each.levels, each.get_paths(), strict=True)}
    assert sorted(lines) == [-1, 0, 1]
    for level, path in lines.items():
        np.testing.assert_allclose(model.decision_function(path.vertices), level, atol=1e-9)
    assert {*map(tuple, ax.collections[-1].get_offsets())} == {*map(tuple, model.support_vectors_)}


@pytest.mark.filterwarnings("error")
def test_a_pipeline_of_several_classes_with_awkward_names(ax):
    data, numbers = standardised("iris")
    frame = pd.DataFrame(10 * data[:, :2] + 5, columns=[BAD_MATHS, "b"])
    labels = np.array([BAD_MATHS, "_hidden", "c"])[numbers]
    model = make_pipeline(StandardScaler(), SVC()).fit(frame, labels)
    plot.decision_boundary(model, frame, labels, ax)
    assert legend(ax) == [BAD_MATHS, "_hidden", "c", "support vectors"]
    assert ax.get_xlabel() == BAD_MATHS
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), frame.iloc[model[-1].support_])


def test_support_vectors_are_not_guessed_from_other_rows(ax):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    assert legend(plot.decision_boundary(model, X[::-1], y[::-1], ax)) == ["-1", "1"]


def test_the_spectrum_of_a_report_and_of_a_model(ax):
    plot.spectrum(kernreg.check_mercer(np.diag([3.0, 0, -1, -2])), ax)
    assert [line.get_ydata().tolist() for line in ax.lines] == [[3], [0], [-1, -2]]
    ax.clear()
    plot.spectrum(make_pipeline(SVC(kernel="linear")).fit(X, y), ax)
    assert legend(ax) == ["positive (2)", "within rounding (58)"]


def test_the_zero_pattern(ax):
    points = spirals()[0]
    plot.zero_pattern(kernreg.get_kernel("poly", degree=2.5, gamma=0.1), points, ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), 0.1 * points @ points.T + 1 > 0)
    assert ax.get_title() == "14.4% exact zeros"


@pytest.mark.parametrize(
    "settings", [{"kernel": "poly", "gamma": 1, "coef0": 1}, {"kernel": kernreg.get_kernel("poly")}]
)
def test_the_degree_sweep(ax, settings):
    plot.degree_sweep(make_pipeline(SVC(**settings)), X, y, [4, 0.5], ax, cv=3)
    same = {"kernel": "poly", "gamma": 1, "coef0": 1, "indefinite": "flip"}
    expected = [[d, cross_val_score(SVC(degree=d, **same), X, y, cv=3).mean()] for d in (0.5, 4)]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)


@pytest.mark.parametrize(
    ("grid", "scores", "table", "failed"),
    [
        ({}, [1], [[1]], 0),
        ({"C": [10, 1]}, [1, 2], [[2, 1]], 0),
        ({"C": [1, 2]}, [np.nan, np.nan], [[np.nan, np.nan]], 2),
        ({"C": [1, 2], "k": [BAD_MATHS, {}]}, [1, 2, np.nan, 4], [[1, np.nan], [2, 4]], 1),
        ({"a": [1, 2], "b": [1, 2], "c": [1, 2]}, [np.nan, *range(7)], [[0, 4], [2, 6]], 0),
        ([{"C": [1, 2]}, {"C": [1], "gamma": [3]}], [1, 2, 3], [[3, np.nan], [1, 2]], 0),
    ],
)
def test_the_heat_map(ax, grid, scores, table, failed):
    results = {"params": list(ParameterGrid(grid)), "mean_test_score": scores}
    plot.search_heat_map(SimpleNamespace(cv_results_=results), ax)
    np.testing.assert_array_equal(ax.images[0].get_array().filled(np.nan), table)
    assert sum(len(line.get_xdata()) for line in ax.lines) == failed


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.decision_boundary(SVC().fit(*noisy_plane()), *noisy_plane()), "two real"),
        (lambda: plot.decision_boundary(kernreg.SVR().fit(X, y), X, y), "Pass a classifier"),
        (lambda: plot.spectrum(SVC()), "fitted"),
        (lambda: plot.spectrum(kernreg.check_mercer(np.tri(2))), "asymmetric"),
        (lambda: plot.degree_sweep(SVC(), X, y), "poly"),
        (lambda: plot.search_heat_map(SVC()), "cv_results_"),
    ],
)
def test_refusals(draw, message):
    with pytest.raises(kernreg.InputError, match=message):
        draw()


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot.zero_pattern("linear", X)


def test_the_example_draws_both_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["paper_figures.py", str(tmp_path)])
    script = Path(__file__).parents[2] / "docs/examples/paper_figures.py"
    runpy.run_path(str(script), run_name="__main__")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["spirals.png", "xor.png"]
