"""Ranking and survival: the hinge loss on the difference between two rows' values."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

import kernreg
from kernreg_ranking.pairs import Array, Pairs

_OUTCOMES = (
    "y must hold an event flag and a time for each row: as two columns, as scikit-survival's "
    "structured array, or as times alone if none is censored"
)


@dataclass(kw_only=True, repr=False, eq=False)
class PairMachine(kernreg.KernelMachine):
    """Minimises `|f|^2 / 2 + C * sum of w[i] w[j] max(0, 1 - f(x[i]) + f(x[j]))` over pairs."""

    C: float = 1.0
    max_pairs: int | None = 100_000

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _on_pairs(self, pairs: Pairs, weights: Array) -> kernreg.Dual:
        if not (
            self.max_pairs is None or (isinstance(self.max_pairs, Integral) and self.max_pairs > 0)
        ):
            raise kernreg.InputError(
                f"max_pairs must be a whole number above 0, or None, not {self.max_pairs!r}."
            )
        seed = self.random_state or 0
        if isinstance(seed, np.random.RandomState):  # NumPy 2.0 makes no generator from one.
            seed = seed.randint(2**31)
        above, below = pairs.sample(self.max_pairs, np.random.default_rng(seed))
        rows = sparse.eye_array(len(weights), format="csr")
        most = self.C * weights[above] * weights[below]
        return kernreg.Dual(p=-1, lower=0, upper=most, terms=rows[above] - rows[below])

    def _concordance(self, X: Any, pairs: Pairs, sample_weight: ArrayLike | None) -> float:
        values, n = self.predict(X), len(pairs.order)
        weights = np.ones(n) if sample_weight is None else np.asarray(sample_weight, float)
        if not values.shape == weights.shape == (n,):
            raise kernreg.InputError(
                f"X, y and sample_weight have inconsistent numbers of samples: {len(values)}, {n} "
                f"and {weights.size}."
            )
        return pairs.concordance(values, weights)


@dataclass(kw_only=True, repr=False, eq=False)
class RankSVM(PairMachine):
    """Learns values that order each group's rows as their grades do (Joachims, 2002).

    `fit(X, y, groups=queries)` takes a grade for each row. `predict` is higher for better rows.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit by which a pair's difference falls short of 1.
    max_pairs : int or None, default=100_000
        If there are more pairs, so many are drawn, with `random_state`. None takes all.
    **others
        Those of `kernreg.KernelMachine`, such as `kernel` and `solver`.

    Examples
    --------
    >>> X, grades, queries = [[0], [1], [5], [6]], [3, 4, 1, 2], ["a", "a", "b", "b"]
    >>> RankSVM(kernel="linear").fit(X, grades, groups=queries).coef_.round(2)
    array([[1.]])
    """

    # With scikit-learn's metadata routing, a search hands `score` the groups, as it does `fit`.
    __metadata_request__score: ClassVar = {"groups": True}

    def formulate(self, data: kernreg.TrainingData) -> kernreg.Dual:
        pairs = Pairs(_grades(data.y), data.groups)
        if not pairs.count:
            raise kernreg.InputError(
                f"RankSVM has no pair to learn from (n_samples={len(data.y)}). It needs two rows "
                "of one group with different grades."
            )
        return self._on_pairs(pairs, data.weights)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """Return the share of all pairs within groups that are in order; NaN if there are none.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `fit`.
        """
        grades = _grades(y)
        if groups is not None and (groups := np.asarray(groups)).shape != grades.shape:
            raise kernreg.InputError(f"groups needs one value for each of {len(grades)} rows.")
        return self._concordance(X, Pairs(grades, groups), sample_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class SurvivalSVM(PairMachine):
    """Learns a risk that is higher for rows whose event comes sooner, from censored times.

    Two rows are a pair if the earlier of their times is an event. `y` holds an event flag and a
    time for each row, as two columns or as scikit-survival's structured array.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit by which a pair's difference falls short of 1.
    max_pairs : int or None, default=100_000
        If there are more pairs, so many are drawn, with `random_state`. None takes all.
    **others
        Those of `kernreg.KernelMachine`, such as `kernel` and `solver`.

    Examples
    --------
    >>> X, y = [[60], [70], [80]], [(False, 9.0), (True, 5.0), (True, 2.0)]
    >>> SurvivalSVM(kernel="linear").fit(X, y).score(X, y)
    1.0
    """

    def formulate(self, data: kernreg.TrainingData) -> kernreg.Dual:
        event, time = _outcomes(data.y)
        pairs = Pairs(-time, known=event)
        if not pairs.count:
            raise kernreg.InputError(
                f"SurvivalSVM has no pair to learn from (n_samples={len(time)}). It needs an "
                "event, and a row with a later time."
            )
        return self._on_pairs(pairs, data.weights)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's concordance index over all pairs; NaN if there are none.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        """
        event, time = _outcomes(y)
        # For this index, a row that is censored at the time of an event has outlived it.
        places = 2 * np.unique(time, return_inverse=True)[1] + ~event
        return self._concordance(X, Pairs(-places, known=event), sample_weight)


def _numbers(values: ArrayLike, rule: str) -> Array:
    if np.iscomplexobj(values):
        raise kernreg.InputError(f"Complex data not supported: {rule}.")
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise kernreg.InputError(f"{rule}, and these are no numbers: {error}") from error
    if not np.isfinite(numbers).all():
        raise kernreg.InputError(f"{rule}, but it contains NaN or infinity.")
    return numbers


def _grades(y: ArrayLike) -> Array:
    rule = "y must hold one grade for each row"
    grades = _numbers(y, rule)
    if grades.ndim == 0 or grades.shape[1:] not in ((), (1,)):
        raise kernreg.InputError(f"{rule}, not an array of shape {grades.shape}.")
    return grades.ravel()


def _outcomes(y: ArrayLike) -> tuple[Array, Array]:
    """Whether each row had its event, and its time. The flags are the column of only 0 and 1."""
    y = np.asarray(y)
    columns = [y[name] for name in y.dtype.names] if y.dtype.names else list(np.atleast_2d(y.T))
    numbers = [_numbers(column, _OUTCOMES) for column in columns]
    if len(numbers) not in (1, 2) or numbers[0].ndim != 1:
        raise kernreg.InputError(f"{_OUTCOMES}. It has {len(numbers)} columns.")
    if len(numbers) == 1:
        return np.ones(len(numbers[0]), bool), numbers[0]
    flags = [column.dtype == bool for column in columns]
    if not any(flags):
        flags = [np.isin(column, (0, 1)).all() for column in numbers]
    if sum(flags) != 1:
        raise kernreg.InputError(
            f"{_OUTCOMES}. Exactly one column must hold only 0 (censored) and 1 (an event), and "
            f"{'both do' if any(flags) else 'neither does'}."
        )
    event, time = numbers if flags[0] else numbers[::-1]
    return event == 1, time
