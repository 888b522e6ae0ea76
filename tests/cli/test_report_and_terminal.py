import base64
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

MARKUP = "<script>alert(1)</script>[/red]$x^$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def pictures(self):
        """How many there are. The page may refer to nothing else."""
        for address in self.addresses:
            assert base64.b64decode(address.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"
        return len(self.addresses)


@pytest.fixture
def marked_up(table):
    x, z = np.random.default_rng(0).normal(size=(2, 30)).round(2)
    labels = np.where(x > 0, MARKUP, "\x1b[2Jplain")
    table("data.csv", {f"x{MARKUP}": x, "z": z, f"y{MARKUP}": labels})


@pytest.mark.parametrize(
    ("line", "heading"),
    [("compare --solver smo,cvxopt", "Boundary"), ("tune --grid C=1,10 --cv 2", "Search")],
)
def test_report_is_self_contained_and_names_stay_text(run, marked_up, line, heading):
    run(f"{line} data.csv --encoding utf-8 --target last --report page.html")
    page = Page("page.html")
    assert page.pictures == (2 if heading == "Boundary" else 3)
    assert "script" not in page.tags
    for words in (f"y{MARKUP}", "positive semidefinite", "KKT gap", heading):
        assert words in page.text


def test_a_fit_reports_on_held_out_rows_and_names_stay_text(run, table):
    rng, group = np.random.default_rng(0), np.arange(40) // 2
    names = [f"{MARKUP} {' ' * (n % 2)}{n // 2}" for n in group]
    columns = {"x": rng.normal(size=40), "g": names, "class": [MARKUP, "=1+1"] * 20}
    table("data.csv", columns | {MARKUP: rng.normal(size=40)})
    line = "fit data.csv --groups g --cv 2 --report page.html --target"
    for target, pictures, words in (("class", 2, "Confusion matrix"), (MARKUP, 3, "RMSE")):
        shown, page = run(line, target), Page("page.html")
        assert (page.pictures, "script" in page.tags) == (pictures, False)
        for text in (page.text, shown.out):
            assert all(each in text for each in (MARKUP, words, "trivial", "whole groups"))
        assert f"{MARKUP} 0" in page.text  # In the note on groups that differ only in spelling.


@pytest.mark.parametrize(("flags", "pictures"), [("--target kind", 2), ("--target price", 1)])
def test_report_draws_a_boundary_where_there_is_one(run, fruit, flags, pictures):
    run(f"compare fruit.csv {flags} --solver smo --report page.html")
    assert Page("page.html").pictures == pictures


def test_report_without_matplotlib_stops_before_reading(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in run("tune nothing.csv --report page.html", code=2).err


def test_names_stay_text_in_the_terminal(run, marked_up, monkeypatch):
    fitted = run("fit data.csv --encoding utf-8 --target last -o model")
    assert f"y{MARKUP}" in fitted.out
    assert f"x{MARKUP}" in fitted.err
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    predicted = run("predict model data.csv --encoding utf-8").out
    assert "\x1b" not in predicted
    assert r"\x1b[2Jplain" in predicted


def test_progress_bars_leave_standard_output_alone(run, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")  # The same, for rich before version 14.
    monkeypatch.setenv("TERM", "xterm")
    result = run("tune iris --grid C=1,10 --cv 2 -o model --json")
    assert "100%" in result.err
    assert "KKT gap" in result.err
    assert result.json["model"] == "model"


@pytest.mark.parametrize("name", ["data.csv --target y", "data.svm"])
def test_the_report_ranks_the_column_that_matters_first(run, table, name):
    X = np.random.default_rng(0).normal(size=(90, 3)).round(2)
    y = (X[:, 1] > 0).astype(int)
    table("data.csv", {"a": X[:, 0], "2 cm": X[:, 1], "c": X[:, 2], "y": y})
    lines = (f"{label} 1:{a} 2:{b} 3:{c}\n" for label, (a, b, c) in zip(y, X, strict=True))
    Path("data.svm").write_text("".join(lines))
    run(f"fit {name} --cv 3 --report page.html")
    rows = Page("page.html").text.split("folds that lose")[1].split("\n")
    first = next(row.strip() for row in rows if row.strip())
    # Shuffling the one column that decides leaves chance: a loss of nearly 0.5, in every fold.
    assert re.fullmatch(r"2( cm)?0\.[45]\d*3 of 3", first)
