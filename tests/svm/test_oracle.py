"""No answer is certified and wrong, as judged in long double. `make many-seeds` goes further."""

import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import oracle
import pytest
from generated import FURTHER_FROM, KINDS, Case, draw, outcome
from kernel_formulas import FORMULAS
from samples import noisy_plane

import kernreg
from kernreg._svm.fitted import model_of, set_fitted

pytestmark = pytest.mark.skipif(oracle.LONG_EPS == oracle.EPS, reason="long double is double here")

X, y = noisy_plane(40)
SAFE = ("certified and right", "flagged", "refused")
# Each of these was once certified and wrong, or hung.
ONCE_WRONG = (747, 752, 917, 1375, 6520, 7796, 10397, 10643, 12098, 13068, 14548, 17410, 18303)
ONCE_WRONG += (20311,)


def plain(kind, X=X, **arguments):
    return Case(kind, arguments, X, y if kind.endswith("SVC") else y + X[:, 1], None, np.array)


@pytest.mark.parametrize(("first", "count"), [(0, 390), (FURTHER_FROM, 90)])
@pytest.mark.parametrize("kind", KINDS)
def test_generated_problems(kind, first, count):
    seeds = range(first + KINDS.index(kind), first + count, len(KINDS))
    found = {seed: outcome(draw(seed)) for seed in seeds}
    assert {seed: each for seed, each in found.items() if each[0] not in SAFE} == {}
    # Flagging everything would be safe too. About half of the problems are awkward on purpose.
    assert Counter(what for what, _ in found.values())["certified and right"] > len(seeds) / 2


@pytest.mark.parametrize("seed", ONCE_WRONG)
def test_problems_that_once_failed(seed):
    what, reason = outcome(draw(seed))
    assert what in SAFE, reason


def test_the_seeds_reach_every_built_in_kernel():
    drawn = {draw(seed).arguments["kernel"] for seed in range(390)}
    built_in = {
        name
        for name in kernreg.list_kernels()
        if name in FORMULAS or type(kernreg.get_kernel(name)).__module__.startswith("kernreg.")
    }
    assert drawn == built_in


@pytest.mark.parametrize("offset", [1e2, 1e4, 1e6])
@pytest.mark.parametrize("kernel", ["poly", "tanimoto"])
@pytest.mark.parametrize("arguments", [{}, {"C": np.inf}, {"tol": 1e-9}])
def test_columns_far_from_the_origin_are_right_or_flagged(kernel, offset, arguments):
    what, reason = outcome(plain("SVC", X + offset, kernel=kernel, **arguments))
    assert what in SAFE, reason


@pytest.mark.parametrize(
    ("kind", "more"),
    [(kind, {}) for kind in (*KINDS, "quantile_svr", "svdd", "rank_svm")]
    + [(kind, {"fit_intercept": False}) for kind in ("SVC", "SVR")],
)
def test_the_oracle_sees_wrong_answers(kind, more):
    case = plain(kind, kernel="rbf", **more)

    def fault(model):
        return oracle.fault(model, case.X, case.y)

    assert outcome(case) == ("certified and right", "")
    with warnings.catch_warnings(action="ignore"):
        assert "KKT gap" in fault(plain(kind, kernel="rbf", max_iter=2, **more).fit())
    moved = case.fit()
    expansion = replace(model_of(moved).expansion, intercepts=moved.intercept_ + 0.01)
    set_fitted(moved, replace(model_of(moved), expansion=expansion))
    assert ("is not 0" if more or kind == "rank_svm" else "off its side") in fault(moved)
    misreported = case.fit()
    misreported.dual_coef_ = misreported.dual_coef_[:, ::-1]
    assert "those of dual_coef_" in fault(misreported)
    infeasible = case.fit()
    infeasible.alpha_ = 1.01 * infeasible.alpha_
    assert "outside its bounds" in fault(infeasible)
