"""Problems beyond float64 end by themselves, after a bounded number of steps."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import kernreg

SMO = type(kernreg.get_solver("smo"))
ENOUGH = 10_000_000  # About five seconds of steps.


def far_out(seed):
    rng = np.random.default_rng(seed)
    return 3e5 + rng.normal(size=(14, 1)), np.arange(14) % 2


@pytest.mark.parametrize(
    ("params", "X", "y"),
    [
        ({"kernel": "arccos", "C": 1e8}, [[1e8, 1e8], [1e8, 100000000.33517762]], [0, 1]),
        *(({"kernel": "poly", "degree": 5, "gamma": 1}, *far_out(seed)) for seed in range(3)),
    ],
)
def test_rounding_is_a_stall_and_not_a_hang(params, X, y):
    with pytest.warns(ConvergenceWarning):
        model = kernreg.SVC(solver="smo", max_iter=ENOUGH, **params).fit(X, y)
    assert model.n_iter_.max() < ENOUGH


def test_a_nu_with_no_margin_is_refused_before_the_last_digits(monkeypatch):
    steps = []

    @dataclass
    class Counting(SMO):
        def solve(self, problem, options):
            solution = super().solve(problem, options)
            steps.append(solution.n_iter)
            return solution

    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.normal(size=1000) > 0
    with pytest.raises(kernreg.KernregError, match="Raise nu"):
        kernreg.NuSVC(nu=0.3, solver=Counting()).fit(X, y)
    # Going on to float64's last digits takes several times as many steps.
    monkeypatch.setattr("kernreg._driver.routing.LONG_WORK", np.inf)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        kernreg.NuSVC(nu=0.3, solver=Counting(), max_iter=5 * sum(steps)).fit(X, y)
