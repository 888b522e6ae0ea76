"""Log-loss and time of `SVC(probability=True)` beside scikit-learn's. Run it on an idle machine."""

import argparse
import warnings
from functools import partial
from pathlib import Path

from cases import read
from everyday import bundled, lead
from sklearn import svm
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale

import kernreg

SETS = ["digits", "letter", "spam", "magic"]


def log_losses(models, X, y):
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    settings = {"cv": folds, "scoring": "neg_log_loss", "error_score": "raise"}
    theirs, ours = (-cross_val_score(model, X, y, **settings).mean() for model in models)
    return f"log-loss {ours:.4f} against {theirs:.4f} ({ours / theirs - 1:+.1%})"


def times(models, X, y):
    spent, ratio = lead(*(partial(model.fit, X, y) for model in models), seconds=3)
    return f"fit {spent:.3g} s, {ratio:.1f} times as fast"


def main():
    measures = {"loss": log_losses, "time": times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with letter, spam and magic")
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--measure", nargs="+", default=measures, choices=measures)
    parser.add_argument("-C", type=float, default=1.0)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*probability", FutureWarning)
    models = [lib.SVC(C=arguments.C, probability=True, random_state=0) for lib in (svm, kernreg)]
    for name in arguments.sets:
        X, y = bundled(name) if name == "digits" else read(arguments.data, name)
        found = [measures[measure](models, scale(X), y) for measure in arguments.measure]
        print(f"{name}: {'; '.join(found)}", flush=True)


if __name__ == "__main__":
    main()
