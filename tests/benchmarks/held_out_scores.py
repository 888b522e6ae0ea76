"""Whether the command's held-out scores can be believed. It exits with 1 if a figure is off.

noise: the mean score that `tune` reports where nothing can be learnt.
intervals: how often the stated interval holds the saved model's score on the rest of a data set.
outliers: the share of new rows that an outlier model flags.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.metrics import get_scorer

import kernreg
from kernreg._cli import main as command

MOST_ABOVE_CHANCE = 0.04
REST = 4000  # Rows on which a model's true score is measured.


def frame(X, **more):
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(**more)


def subjects(rng, count, rows, columns, spread):
    """Each subject's rows lie around a point of its own. Returns them and their subjects."""
    subject = np.repeat(np.arange(count), rows)
    around = rng.normal(0, spread, (len(subject), columns))
    return rng.normal(size=(count, columns))[subject] + around, subject


def coin(rng, count):
    return np.where(rng.permutation(count) % 2, "yes", "no")


def visits(rng, count=50):
    X, patient = subjects(rng, count, 8, 8, 0.3)
    return frame(X, patient_id=[f"P{n}" for n in patient], y=coin(rng, count)[patient])


def replicates(rng):
    X, sample = subjects(rng, 40, 3, 30, 0.05)
    return frame(X, **{"Sample ID": 500 + sample}, y=rng.normal(12, 2, 40).round(2)[sample])


def walks(rng, days=500):
    X = rng.normal(size=(days, 5)).cumsum(axis=0)
    dates = pd.date_range("2024-01-01", periods=days).strftime("%Y-%m-%d")
    return frame(X[:, :4], date=dates, y=X[:, 4].round(2))


def doubled(rng, rows=200):
    return pd.concat([frame(rng.normal(size=(rows, 6)), y=coin(rng, rows))] * 2)


def small(rng):
    return frame(rng.normal(size=(30, 20)), y=coin(rng, 30))


def ten_groups(rng):
    X, subject = subjects(rng, 10, 10, 5, 0.5)
    return frame(X, s=subject, y=coin(rng, 10)[subject])


def oversampled(rng):
    rows = frame(rng.normal(size=(165, 6)), y=["no"] * 150 + ["yes"] * 15)
    return pd.concat([rows[:150], rows[150:].sample(150, replace=True, random_state=rng)])


# For each kind of file: what makes it, further flags, the score, and its value by chance.
NOISE = {
    "visits": (visits, "", "accuracy", 0.5),
    "replicates": (replicates, "", "r2", 0),
    "walks": (walks, "", "r2", 0),
    "doubled": (doubled, "", "accuracy", 0.5),
    "small": (small, "", "accuracy", 0.5),
    "ten_groups": (ten_groups, "--groups s", "accuracy", 0.5),
    "oversampled": (oversampled, "", "accuracy", 0.5),
}
# For each data set: the rows of a sample, and the task.
SAMPLES = {
    "sonar": (60, "classification"),
    "magic": (100, "classification"),
    "spam": (200, "classification"),
    "ijcnn1_12of22": (300, "classification"),
    "cal_housing": (100, "regression"),
    "cpusmall": (200, "regression"),
}


def run(line, rows):
    """Return the command's JSON for a file of these rows, and the model that it saves."""
    with tempfile.TemporaryDirectory() as folder:
        data, model = f"{folder}/data.csv", f"{folder}/model"
        rows.to_csv(data, index=False)
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = command([*line.split(), data, "-o", model, "--json"])
        assert code == 0, err.getvalue()
        return json.loads(out.getvalue()), kernreg.load(model)


def noise_score(kind, seed, more=""):
    make, flags, metric, _ = NOISE[kind]
    result, _ = run(f"tune --target y {flags} {more}", make(np.random.default_rng(seed)))
    return result["held_out"][metric]


def interval_and_truth(X, y, rows, task, seed, more=""):
    """Return the stated interval of the score that `tune` maximises, and that on other rows."""
    order = np.random.default_rng([seed, rows]).permutation(len(y))
    sample, rest = order[:rows], order[rows : rows + REST]
    result, model = run(f"tune --target y --task {task} {more}", frame(X[sample], y=y[sample]))
    metric = result["metric"]
    truth = y[rest] if task == "regression" else y[rest].astype(str)
    return *result["held_out"]["intervals"][metric], get_scorer(metric)(
        model, frame(X[rest]), truth
    )


def flagged(rows, columns, seed, more=""):
    X = np.random.default_rng(seed).normal(size=(rows + REST, columns))
    _, model = run(f"fit --task outliers {more}", frame(X[:rows]))
    return np.mean(model.predict(frame(X[rows:])) < 0)


def noise(kind, arguments):
    scores = [noise_score(kind, seed) for seed in range(arguments.files)]
    *_, metric, chance = NOISE[kind]
    error = np.std(scores, ddof=1) / np.sqrt(len(scores))
    print(f"{kind}: {metric} {np.mean(scores):.3f} (s.e. {error:.3f}); chance is {chance}")
    return np.mean(scores) <= chance + MOST_ABOVE_CHANCE


def intervals(name, arguments):
    with np.load(arguments.data / f"{name}.npz") as data:
        X, y = data["X"].astype(float), data["y"]
    trials = [interval_and_truth(X, y, *SAMPLES[name], seed) for seed in range(arguments.files)]
    low, high, truth = np.transpose(trials)
    held = np.sum((low <= truth) & (truth <= high))
    print(
        f"{name}: {held} of {len(trials)} held, {np.sum(truth < low)} too high; "
        f"median width {np.median(high - low):.3f}"
    )
    return held >= binom.ppf(0.01, len(trials), 0.95)


def outliers(shape, arguments):
    shares = [flagged(*map(int, shape.split("x")), seed) for seed in range(arguments.files)]
    print(f"{shape}: {np.mean(shares):.1%} flagged (s.d. {np.std(shares):.1%})")
    return 0.03 <= np.mean(shares) <= 0.07


def main():
    trials = dict.fromkeys(NOISE, noise) | dict.fromkeys(SAMPLES, intervals)
    trials |= dict.fromkeys(["100x4", "500x4", "100x30", "300x30"], outliers)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder with {', '.join(SAMPLES)} as .npz")
    parser.add_argument("--only", nargs="+", default=trials, choices=trials)
    parser.add_argument("--files", type=int, default=40)
    arguments = parser.parse_args()
    passed = [trials[name](name, arguments) for name in arguments.only]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
