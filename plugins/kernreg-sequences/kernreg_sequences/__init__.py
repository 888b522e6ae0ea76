"""Kernels on lists of strings."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import kernreg

__all__ = ["Mismatch", "Spectrum", "WeightedDegree"]

DNA = "ACGT"
# A word is a column of a sparse matrix, whose numbers must fit 64-bit integers.
MOST_WORDS = 2**62
# Up to this many possible words, counts are quicker to multiply as dense matrices.
DENSE_WORDS = 4096


def _draw(alphabet: str, rng: np.random.Generator, n: int) -> list[str]:
    return ["".join(rng.choice(list(alphabet), rng.integers(8, 25))) for _ in range(n)]


def _require_whole(kernel: Any, name: str, low: int) -> None:
    value = getattr(kernel, name)
    if not isinstance(value, Integral) or int(value) < low:
        raise kernreg.KernelError(
            f"{name} of {type(kernel).__name__} must be a whole number from {low} up, "
            f"not {value!r}."
        )


class _OnStrings(kernreg.Kernel):
    @property
    def valid(self) -> bool:
        return True  # Each is an inner product of counts.

    @property
    def domain(self) -> kernreg.Domain:
        return kernreg.Domain("strings", partial(_draw, getattr(self, "alphabet", DNA)))

    def _strings(self, X: Iterable[Any]) -> Iterable[str]:
        for text in X:
            if not isinstance(text, str):
                raise kernreg.InputError(
                    f"{type(self).__name__} takes a list of strings, and got the sample "
                    f"{text!r:.60}. From a table, pass the one column that holds the strings."
                )
            yield text


class _WordCounts(_OnStrings):
    """The inner product of two strings' counts of words."""

    def gram(self, X: Any, Z: Any) -> NDArray[np.float64]:
        if X.shape[1] <= DENSE_WORDS:
            return np.asarray(X.toarray() @ Z.toarray().T)
        # A sparse product needs memory for every column, so keep only the words that occur.
        words, columns = np.unique(np.concatenate([X.indices, Z.indices]), return_inverse=True)
        left, right = (
            sparse.csr_array((A.data, part, A.indptr), shape=(A.shape[0], len(words) + 1))
            for A, part in ((X, columns[: X.nnz]), (Z, columns[X.nnz :]))
        )
        return np.asarray((left @ right.T).toarray())

    @staticmethod
    def _counts(words: Iterable[NDArray[np.int64]], width: int) -> Any:
        rows = [np.unique(row, return_counts=True) for row in words]
        columns, counts = (
            np.concatenate([np.empty(0, np.int64), *(row[part] for row in rows)]) for part in (0, 1)
        )
        starts = np.cumsum([0, *(len(row[0]) for row in rows)])
        return sparse.csr_array((counts.astype(float), columns, starts), shape=(len(rows), width))


@dataclass
class Spectrum(_WordCounts):
    """The number of pairs of equal substrings of length k, one from each string"""

    k: int = 3

    def __post_init__(self) -> None:
        _require_whole(self, "k", 1)

    def default_grid(self, X: Any) -> dict[str, list[Any]]:
        return {"C": [0.001, 0.01, 0.1], "k": [2, 3, 4, 5]}  # Counts call for a small C.

    def prepare(self, X: Any) -> Any:
        return self._counts(map(self._words, self._strings(X)), MOST_WORDS)

    def _words(self, text: str) -> NDArray[np.int64]:
        """A 62-bit hash numbers the words, so that no alphabet has to be known."""
        words = (text[start : start + self.k] for start in range(len(text) - self.k + 1))
        digests = b"".join(hashlib.blake2b(word.encode(), digest_size=8).digest() for word in words)
        return np.frombuffer(digests, np.int64) % MOST_WORDS


@dataclass
class Mismatch(_WordCounts):
    """As `Spectrum`, but a substring counts for every word within m substitutions of it

    Words are made of the letters of `alphabet`. Any other letter is a mismatch.
    """

    k: int = 5
    m: int = 1
    alphabet: str = DNA

    def __post_init__(self) -> None:
        _require_whole(self, "k", 1)
        _require_whole(self, "m", 0)
        if self.m >= self.k:
            raise kernreg.KernelError(f"With m={self.m}, all words of k={self.k} match. Lower m.")
        letters = self.alphabet
        if not isinstance(letters, str) or not 0 < len(letters) == len(set(letters)):
            raise kernreg.KernelError(
                f"alphabet must be a string of distinct letters, not {letters!r}."
            )
        if len(letters) ** int(self.k) > MOST_WORDS:
            raise kernreg.KernelError(f"{len(letters)}^{self.k} words are too many. Lower k.")

    def default_grid(self, X: Any) -> dict[str, list[Any]]:
        return {"C": [0.0001, 0.001, 0.01], "k": [4, 5]}

    def prepare(self, X: Any) -> Any:
        return self._counts(map(self._words, self._strings(X)), len(self.alphabet) ** int(self.k))

    def _words(self, text: str) -> NDArray[np.int64]:
        """Grow each substring's neighbours letter by letter, numbered in the alphabet's base."""
        letters = np.array([self.alphabet.find(letter) for letter in text], np.int64)
        if 2 * np.count_nonzero(letters < 0) > len(letters):
            raise kernreg.InputError(
                f"Most letters of {text!r:.60} are not in the alphabet {self.alphabet!r}. "
                "Set alphabet, and mind upper and lower case."
            )
        choices = np.arange(len(self.alphabet))
        starts = np.arange(len(text) - self.k + 1)
        words = mistakes = np.zeros(len(starts), np.int64)
        for offset in range(self.k):
            grown = mistakes[:, None] + (letters[starts + offset, None] != choices)
            kept, letter = np.nonzero(grown <= self.m)
            starts, mistakes = starts[kept], grown[kept, letter]
            words = words[kept] * len(choices) + letter
        return words


@dataclass
class WeightedDegree(_OnStrings, kernreg.SampleKernel):
    """Equal substrings at equal positions, for aligned strings

    One of length d, up to `degree`, has the weight 2 (degree - d + 1) / (degree (degree + 1)).
    """

    degree: int = 3

    def __post_init__(self) -> None:
        _require_whole(self, "degree", 1)

    def default_grid(self, X: Any) -> dict[str, list[Any]]:
        return {"C": [0.01, 0.1, 1], "degree": [1, 3, 6]}

    def prepare(self, X: Any) -> list[NDArray[np.float64]]:
        return [np.array([ord(letter) for letter in text], float) for text in self._strings(X)]

    @staticmethod
    def formula(x: NDArray[np.float64], z: NDArray[np.float64], degree: float) -> float:
        total = run = 0.0
        for i in range(min(len(x), len(z))):
            run = min(run + 1, degree) * (x[i] == z[i])
            total += run * (2 * degree + 1 - run)  # The weights of all matches that end here.
        return total / (degree * (degree + 1))


@kernreg.hookimpl
def register_kernels(register: Callable[[str, type], None]) -> None:
    register("spectrum", Spectrum)
    register("mismatch", Mismatch)
    register("weighted_degree", WeightedDegree)
