from itertools import product

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import kernreg
from kernreg.testing import check_kernel

NAMES = ["spectrum", "mismatch", "weighted_degree"]
TEXTS = ["ACGTACGTTG", "ACGTTCGTAGCA", "TTTTTTT", "ACNTACG", "AC", ""]


def substrings(text, k):
    return [text[i : i + k] for i in range(len(text) - k + 1)]


def table(function, texts):
    return [[function(x, z) for z in texts] for x in texts]


@pytest.mark.parametrize("k", [1, 3, 7])
def test_spectrum_counts_equal_substrings(k):
    texts = [*TEXTS, "größer größte"]

    def by_hand(x, z):
        return sum(a == b for a in substrings(x, k) for b in substrings(z, k))

    found = kernreg.get_kernel("spectrum", k=k)(texts)
    np.testing.assert_array_equal(found, table(by_hand, texts))


@pytest.mark.parametrize(("k", "m"), [(3, 0), (3, 1), (4, 2), (7, 1)])
def test_mismatch_counts_over_all_words(k, m):
    words = np.array(list(product("ACGT", repeat=k)))

    def counts(text):
        near = [(words != list(part)).sum(axis=1) <= m for part in substrings(text, k)]
        return sum(near, np.zeros(len(words)))

    features = np.array([counts(text) for text in TEXTS])
    found = kernreg.get_kernel("mismatch", k=k, m=m)(TEXTS)
    np.testing.assert_array_equal(found, features @ features.T)


@pytest.mark.parametrize("degree", [1, 3, 20])
def test_weighted_degree_counts_matches_in_place(degree):
    def by_hand(x, z):
        return sum(
            2 * (degree - d + 1) / (degree * (degree + 1)) * (a == b)
            for d in range(1, degree + 1)
            for a, b in zip(substrings(x, d), substrings(z, d), strict=False)
        )

    found = kernreg.get_kernel("weighted_degree", degree=degree)(TEXTS)
    np.testing.assert_allclose(found, table(by_hand, TEXTS), rtol=1e-13)


@pytest.mark.parametrize("name", NAMES)
def test_keeps_the_contract(name):
    check_kernel(name)


@pytest.mark.parametrize("name", NAMES)
def test_finds_a_planted_motif_in_a_search(name):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("ACGT"), 16)) for _ in range(80)]
    y = np.arange(80) % 2
    X = [t[:4] + "GATTACAG" + t[12:] if label else t for t, label in zip(texts, y, strict=True)]
    model = kernreg.SVC(kernel=kernreg.get_kernel(name).normalized())
    search = GridSearchCV(model, {"C": [1, 10]}, cv=2).fit(X[:50], y[:50])
    assert search.score(X[50:], y[50:]) >= 0.9


@pytest.mark.parametrize("name", NAMES)
def test_refuses_samples_that_are_not_strings(name):
    with pytest.raises(kernreg.InputError, match="list of strings"):
        kernreg.get_kernel(name)(np.eye(3))


def test_mismatch_refuses_another_alphabet():
    with pytest.raises(kernreg.InputError, match="lower case"):
        kernreg.get_kernel("mismatch")(["acgtacgt"])


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("spectrum", {"k": 0}, "from 1 up"),
        ("weighted_degree", {"degree": 2.5}, "whole number"),
        ("mismatch", {"k": 2, "m": 2}, "Lower m"),
        ("mismatch", {"k": 40}, "Lower k"),
        ("mismatch", {"alphabet": "AAC"}, "distinct"),
    ],
)
def test_refuses_bad_parameters(name, params, message):
    with pytest.raises(kernreg.KernelError, match=message):
        kernreg.get_kernel(name, **params)
