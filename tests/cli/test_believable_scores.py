"""Scores on noise, intervals and thresholds. `make bench-scores` runs these trials at length."""

import numpy as np
import pytest
from benchmarks import held_out_scores as trials
from scipy.stats import binomtest
from sklearn.datasets import load_wine
from sklearn.metrics import d2_pinball_score, f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import kernreg
from kernreg._cli import plan
from kernreg._cli.intervals import intervals

# A narrow kernel recognises a row's twin, so any leak would score about 1.
NARROW = "--grid C=10 --gamma 0.3 --cv 3"


def write(rows, name="data.csv"):
    rows.to_csv(name, index=False)


@pytest.mark.parametrize("kind", ["visits", "replicates", "walks", "doubled", "oversampled"])
def test_noise_scores_chance_unless_the_flags_ask_for_the_leak(kind):
    chance = trials.NOISE[kind][-1]
    flags = NARROW.replace("0.3", "0.03") if kind == "replicates" else NARROW
    assert np.mean([trials.noise_score(kind, seed, flags) for seed in range(3)]) < chance + 0.1
    assert trials.noise_score(kind, 0, f"{flags} --groups none --time none") > 0.75


@pytest.mark.parametrize("cv", [2, 4])
def test_nested_folds_are_a_search_inside_each_fold(run, table, cv):
    X, y = load_wine(return_X_y=True)
    X, predicted, places = X[:, :3], y.copy(), y.copy()
    table("data.csv", dict(zip("abc", X.T, strict=True)) | {"y": y})
    for number, (_, test) in enumerate(
        StratifiedKFold(cv, shuffle=True, random_state=0).split(X, y)
    ):
        places[test] = number
    for held in (places == number for number in range(cv)):
        inner = StratifiedKFold(4, shuffle=True, random_state=0)
        inner = inner if cv == 2 else PredefinedSplit(places[~held])
        model = make_pipeline(StandardScaler(), SVC(tol=1e-6))
        search = GridSearchCV(model, {"svc__gamma": [0.03, 0.3, 1, 3]}, cv=inner)
        predicted[held] = search.fit(X[~held], y[~held]).predict(X[held])
    line = f"tune data.csv --target y --grid gamma=0.03,0.3,1,3 --tol 1e-6 --cv {cv} --json"
    expected = [np.bincount(predicted[y == label], minlength=3).tolist() for label in range(3)]
    assert run(line).json["held_out"]["confusion"]["matrix"] == expected


def test_a_large_file_keeps_one_part_back(run, monkeypatch):
    monkeypatch.setattr(plan, "_LARGE_PART", 100)
    monkeypatch.setattr(plan, "_LARGE_CLASS", 30)
    held = run("tune breast_cancer --grid C=1,10 --json").json["held_out"]
    assert (held["folds"], held["rows"]) == (1, 114)
    assert "the file is large" in held["how"]


def test_the_interval_of_a_share_is_wilsons_and_groups_count_once():
    right = np.arange(40) % 10 < 8

    def interval(right, units):
        return intervals(lambda mask: {"accuracy": right[mask].mean()}, units, None, 1)["accuracy"]

    for own in (right, np.ones(40, bool)):
        expected = binomtest(own.sum(), 40).proportion_ci(method="wilson")
        assert interval(own, np.arange(40)) == pytest.approx(expected, abs=0.01)
        copies = np.arange(400) // 10
        assert interval(own[copies], copies) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_intervals_hold_the_score_on_new_rows(task):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X[:, 0] + rng.normal(0, 0.7, len(X))
    y = y if task == "regression" else np.where(y > 0, "up", "down")
    found = [trials.interval_and_truth(X, y, 150, task, n, "--grid C=1 --cv 3") for n in range(40)]
    low, high, truth = np.transpose(found)
    assert np.sum((low < truth) & (truth < high)) >= 35
    assert np.median(high - low) < 0.35


def test_rows_that_repeat_by_nature_keep_their_score_and_probabilities(run):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 4))
    # Parity, with one label in ten flipped: no combination says anything about another.
    write(trials.frame(X, y=(X.sum(axis=1) + (rng.random(400) < 0.1)) % 2))
    line = "fit data.csv --target y -C 100 --gamma 1 --cv 5 --probabilities -o model --json"
    held = run(line).json["held_out"]
    assert (held["grouped"], held["accuracy"]) == (False, pytest.approx(0.9, abs=0.04))
    confidence = kernreg.load("model").predict_proba(trials.frame(X)).max(axis=1)
    assert confidence.mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("kind", ["visits", "walks"])
def test_probabilities_are_calibrated_as_the_scores_are_held_out(run, kind):
    rows = trials.NOISE[kind][0](np.random.default_rng(1))
    write(rows.assign(y=np.sin(rows.y / 2) > 0) if kind == "walks" else rows)

    def confidence(flags):
        run(f"fit data.csv --target y -C 10 --gamma 1 --probabilities -o model {flags}")
        return kernreg.load("model").predict_proba(rows).max(axis=1).mean()

    assert confidence("") < 0.75 < confidence("--groups none --time none")


def test_a_rare_class_is_found_and_its_label_changes_where_the_output_says(run):
    rng = np.random.default_rng(0)
    X, rare = rng.normal(size=(500, 5)), np.arange(500) < 20
    X[rare, 0] += 1.3
    write(trials.frame(X, y=np.where(rare, "fraud", "ok")))
    line = "tune data.csv --target y --grid C=0.1,1 --gamma 0.02 --cv 3"
    assert "probability of about 0.04" in run(line).err
    result = run(f"{line} --probabilities -o model --json").json
    assert result["held_out"]["per_class"][0]["recall"] >= 0.5
    change, predicted = result["label_change"], run("predict model data.csv")
    assert (change["class"], "The label changes" in predicted.err) == ("fraud", True)
    for label, chance, _ in predicted.rows[1:]:
        if abs(float(chance) - change["probability"]) > 0.005:  # LIBSVM's coupling is that loose.
            assert (label == "fraud") == (float(chance) > change["probability"])
    assert run(f"{line} --scoring accuracy --json").json["held_out"]["per_class"][0]["recall"] == 0


@pytest.mark.parametrize(
    ("columns", "flags", "share"), [(4, "", 0.05), (30, "", 0.05), (10, "--nu 0.2", 0.2)]
)
def test_a_saved_outlier_model_flags_its_share_of_new_rows(columns, flags, share):
    found = [trials.flagged(300, columns, seed, flags) for seed in range(3)]
    assert np.mean(found) == pytest.approx(share, rel=0.35)


def test_the_held_out_share_of_outliers_is_that_of_the_moved_boundary(run):
    write(trials.frame(np.random.default_rng(0).normal(size=(200, 30))))
    result = run("fit data.csv --task outliers --cv 2 --json").json
    assert result["held_out"]["outlier_share"] < 0.1
    assert not any("support vectors" in note for note in result["notes"])


@pytest.mark.parametrize("names", [("no", "yes"), ("yes", "zero")])
def test_a_file_kept_apart_is_scored_by_the_saved_model(run, names):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    rows = trials.frame(X, y=np.where(X[:, 0] + rng.normal(size=200) > 0, *names))
    write(rows[:120])
    write(rows[120:].assign(y=[None, *rows.y[121:]]), "later.csv")
    line, later = "fit data.csv --target y --test later.csv -o model --json", rows[121:]
    result, model = run(f"{line} --scoring f1").json, kernreg.load("model")
    assert (result["test"]["rows"], result["held_out"]) == (79, None)
    assert "Left out 1 row" in str(result["notes"])
    assert result["test"]["f1"] == f1_score(later.y, model.predict(later), pos_label="yes")
    auc = roc_auc_score(later.y, model.decision_function(later))
    assert run(f"{line} --scoring roc_auc").json["test"]["roc_auc"] == pytest.approx(auc)


def test_a_test_file_is_checked_before_any_fit(run):
    rows = trials.visits(np.random.default_rng(0))
    write(rows)
    write(rows.drop(columns="y"), "blank.csv")
    write(rows[:16], "seen.csv")
    line = "tune data.csv --target y --grid C=1 --cv 3 --test"
    assert "kept apart" in run(f"{line} data.csv", code=2).err
    assert "overwrite" in run(f"{line} seen.csv -o seen.csv", code=2).err
    refusal = run(f"{line} blank.csv", code=2).err
    assert ("has no row" in refusal, "Searching" in refusal) == (True, False)
    assert "16 of 16 rows have a 'patient_id' that training has" in run(f"{line} seen.csv").err


def test_a_quantile_is_tuned_and_scored_by_its_own_loss(run):
    X = np.random.default_rng(0).normal(size=(300, 2))
    rows = trials.frame(X[:, :1], y=X.sum(axis=1))
    write(rows[:200])
    write(rows[200:], "later.csv")
    flags = "--machine quantile_svr --param quantile=0.9 --grid C=1,10 --cv 3 --test later.csv"
    result = run(f"tune data.csv --target y {flags} -o model --json").json
    expected = d2_pinball_score(rows.y[200:], kernreg.load("model").predict(rows[200:]), alpha=0.9)
    assert result["test"][result["metric"]] == pytest.approx(expected)
