"""How far a held-out score may lie from the score on all rows that could come."""

import math
import re
from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from kernreg._base.samples import Array

Interval = tuple[float, float]

CONFIDENCE = 0.95
# Folds share training rows, so their errors are correlated. One sample cannot measure that, so the
# variance gets a factor, which was set by trial.
ACROSS_FOLDS = 2.0
_BINS = 40
_SHARE = re.compile("accuracy|share|^(f1|precision|recall|jaccard|roc_auc|average_precision)")
_ONE_MINUS_LOSS = re.compile("^(r2|d2_|explained_variance)")


def intervals(
    scores_of: Callable[[Array], dict[str, float]],
    units: Array,
    classes: Array | None,
    inflation: float,
) -> dict[str, Interval]:
    """Return an interval for each score that `scores_of` gives for a mask of the rows.

    Rows with equal `units` depend on each other. The units are dealt into m bins, and the score
    is taken without each: the jackknife's variance is (m - 1) times the variance of those scores.
    """
    units = np.unique(units, return_inverse=True)[1]
    bins = np.random.default_rng(0).permutation(units.max() + 1)[units] % _BINS
    scores, m = scores_of(np.ones(len(units), bool)), int(bins.max()) + 1
    if m < 2:
        return dict.fromkeys(scores, (math.nan, math.nan))
    without, t = [scores_of(bins != k) for k in range(m)], stdtrit(m - 1, (1 + CONFIDENCE) / 2)
    # A score that weighs k classes equally is as sure as one of k^2 / sum(1 / size) rows.
    sizes = np.array([len(units)]) if classes is None else np.unique(classes, return_counts=True)[1]
    balanced_rows, found = len(sizes) ** 2 / np.sum(1 / sizes), {}
    for name, score in scores.items():
        values = np.array([each[name] for each in without])
        values = values[np.isfinite(values)]
        variance = (m - 1) * values.var() if len(values) > 1 else math.nan
        if _SHARE.search(name):
            most = len(units) if name == "accuracy" else balanced_rows
            rows = score * (1 - score) / variance if variance > 1e-20 else units.max() + 1
            found[name] = _wilson(score, min(rows, most) / inflation, t)
        else:
            found[name] = _around(name, score, t * math.sqrt(inflation * variance))
    return found


def for_all_rows(name: str, interval: Interval, trained_share: float) -> Interval:
    """Move the better end, since the final model learns from more rows than those that were scored.

    Its loss is taken to fall with up to the fourth root of the rows, a usual learning curve.
    """
    (low, high), left = interval, trained_share**0.25
    if name in ("rmse", "mae"):
        return low * left, high
    if name.startswith("neg_"):
        return low, high * left
    has_loss = "share" not in name and (_SHARE.search(name) or _ONE_MINUS_LOSS.search(name))
    return (low, 1 - (1 - high) * left) if has_loss else interval


def _wilson(share: float, rows: float, t: float) -> Interval:
    """The shares p with (share - p)^2 <= t^2 p (1 - p) / rows. At 0 or 1, it still has a width."""
    pull = t * t / rows
    middle, half = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull * pull / 4)
    return max((middle - half) / (1 + pull), 0.0), min((middle + half) / (1 + pull), 1.0)


def _around(name: str, score: float, half: float) -> Interval:
    """A loss is skewed, since a sample tends to miss the largest errors. Its logarithm is not."""
    best = 1.0 if _ONE_MINUS_LOSS.search(name) else 0.0
    if not (best or name in ("rmse", "mae") or name.startswith("neg_")):
        return score - half, score + half
    if not (loss := score - best):
        return score, score
    factor = math.exp(min(half / abs(loss), 30))
    low, high = sorted((best + loss * factor, best + loss / factor))
    return low, high
