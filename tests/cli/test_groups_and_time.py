"""Which columns decide how rows are held out, and that the folds respect them."""

import numpy as np
import pandas as pd
import pytest
from benchmarks import held_out_scores as trials

from kernreg._cli.folds import Dealer
from kernreg._cli.links import Links

FIT = "fit data.csv --target y --cv 3 --json"
PATIENT = np.repeat(np.arange(30), 4)
DAYS = pd.date_range("2023-12-20", periods=120)


def fit(run, flags="", code=0, **columns):
    """Four visits each of 30 patients, with further columns."""
    rows = trials.visits(np.random.default_rng(0), 30)[::2].drop(columns="patient_id")
    rows.assign(**columns).to_csv("data.csv", index=False)
    result = run(f"{FIT} {flags}", code=code)
    return result.err if code else result.json


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", [f"P{n}" for n in PATIENT]),
        ("Subject", 7 * PATIENT + 100),
        ("customerID", [f"{n * 7919:x}" if n else "" for n in PATIENT]),
        ("who", [f"case-{n:03}" for n in PATIENT]),
        ("name", [chr(97 + n % 26) + chr(97 + n // 26) + "son" for n in PATIENT]),
        ("s", PATIENT),
    ],
)
def test_an_identifier_that_repeats_is_no_input_and_makes_groups(run, name, values):
    result = fit(run, **{name: values})
    assert (result["held_out"]["groups"], name in result["inputs"]) == (name, False)
    assert repr(name) in result["held_out"]["how"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("region_id", np.arange(120) % 12 * 7 % 12),
        ("subject", ["art", "maths", "music", "law", "latin", "drama"] * 20),
        ("town", [f"{chr(97 + n % 15)}ville" for n in range(120)]),
        ("patient age", np.random.default_rng(0).integers(20, 70, 30)[PATIENT]),
    ],
)
def test_a_category_or_a_measurement_stays_an_input(run, name, values):
    result = fit(run, **{name: values})
    assert (result["held_out"]["grouped"], name in result["inputs"]) == (False, True)


def test_a_dose_that_sets_every_column_is_no_identifier(run):
    noise = np.random.default_rng(0).normal(0, 0.1, (120, 4))
    trials.frame(PATIENT[:, None] + noise[:, 1:], dose=PATIENT, y=PATIENT + noise[:, 0]).to_csv(
        "data.csv", index=False
    )
    assert "dose" in run(FIT).json["inputs"]


@pytest.mark.parametrize(
    ("flags", "grouped", "is_input"),
    [("--drop id", True, False), ("--groups none", False, False), ("--include id", False, True)],
)
def test_flags_overrule_an_identifier(run, flags, grouped, is_input):
    result = fit(run, flags, id=[f"P{n}" for n in PATIENT])
    assert (result["held_out"]["grouped"], "id" in result["inputs"]) == (grouped, is_input)


@pytest.mark.parametrize(
    "values",
    [
        *(DAYS.strftime(form) for form in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%b %d, %Y")),
        DAYS[::-1].strftime("%d/%m/%Y %H:%M"),
        DAYS[PATIENT].strftime("%Y-%m-%d"),
        pd.period_range("2010-01", periods=120, freq="M").astype(str),
        DAYS.strftime("%Y%m%d"),
    ],
    ids=lambda values: values[0],
)
def test_a_file_in_the_order_of_its_dates_is_scored_forward(run, values):
    result = fit(run, date=values)
    assert (result["held_out"]["time"], "date" in result["inputs"]) == ("date", False)
    assert result["held_out"]["rows"] == 60


def test_the_order_of_time_is_that_of_the_dates_and_not_of_the_lines(run):
    rows = trials.walks(np.random.default_rng(0), 120)
    scores = []
    for own, flags in (
        (rows, ""),
        (rows[::-1], ""),
        (rows.sample(frac=1, random_state=0), "--time date"),
    ):
        own.to_csv("data.csv", index=False)
        scores.append(run(f"{FIT} --tol 1e-6 {flags}").json["held_out"]["rmse"])
    assert scores == pytest.approx([scores[0]] * 3, rel=1e-3)
    assert run(FIT).json["held_out"]["time"] is None


def test_times_that_cannot_be_read_are_refused_with_their_line(run):
    dates = list(DAYS.strftime("%Y-%m-%d"))
    assert "line 5" in fit(run, "--time t", 2, t=[*dates[:3], "soon", *dates[4:]])
    ambiguous = [f"{n % 11 + 1:02}/{n % 7 + 1:02}/2024" for n in range(120)]
    assert "day or with the month" in fit(run, "--time t", 2, t=ambiguous)
    assert "only 2" in fit(run, "--time t", 2, t=[2023, 2024] * 60)


@pytest.mark.parametrize("seed", range(12))
def test_no_fold_trains_on_its_groups_its_future_or_what_its_outer_fold_holds_out(seed):
    rng, rows, cv = np.random.default_rng(seed), 240, [2, 3, 5, 10][seed % 4]
    times = None if seed % 3 == 0 else rng.integers(60, size=rows)
    groups = (
        times // 2 + rng.integers(2, size=rows) if seed % 3 == 2 else rng.integers(40, size=rows)
    )
    dealer = Dealer(rows, rng.integers(2, size=rows), Links(groups, times), seed)
    folds = dealer.folds(cv)
    for outer, inner in zip(folds, dealer.nested(folds), strict=True):
        assert inner
        for fold in (outer, *inner):
            assert not set(groups[fold.train]) & set(groups[fold.test])
            assert times is None or times[fold.train].max() < times[fold.test].min()
        assert {row for fold in inner for row in (*fold.train, *fold.test)} <= set(outer.train)
