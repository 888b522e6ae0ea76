import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from kernreg._cli import main


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=refuse_constant)

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out)))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line in an empty folder and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)

    def command(line, *more, code=0):
        result = Result(main([*line.split(), *more]), *capsys.readouterr())
        assert result.code == code, result.err
        assert "Traceback" not in result.err
        return result

    return command


@pytest.fixture
def table(run):
    """Return a function that writes columns, by name, as a CSV file."""

    def write(name, columns):
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])

    return write


@pytest.fixture
def fruit(table):
    """Write fruit.csv, 60 rows sorted by kind, and return its columns."""
    rng, kind = np.random.default_rng(0), np.repeat([0, 1, 2], 20)
    width = (3 * kind + rng.normal(10, 0.3, 60)).round(2)
    columns = {
        "width": width.tolist(),
        "height": rng.normal(5, 1, 60).round(2).tolist(),
        "farm": rng.choice(["north", "south"], 60).tolist(),
        "kind": np.array(["apple", "mûre", "pear, ripe"])[kind].tolist(),
        "price": (5000 + 1000 * width + rng.normal(0, 50, 60)).round(1).tolist(),
    }
    table("fruit.csv", columns)
    return columns
