import math

import numpy as np
import pytest
from samples import noisy_plane
from scipy import integrate, sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise

import kernreg
from kernreg import get_kernel
from kernreg.testing import check_kernel

rng = np.random.default_rng(0)
X, Z = (rng.random((n, 4)) * (rng.random((n, 4)) < 0.8) for n in (12, 7))


def per_feature(kernel):
    return np.array([kernel(X[:, [i]], Z[:, [i]]) for i in range(X.shape[1])])


def masses(A):
    return A.sum(axis=1)


CASES = [
    ("linear", {}, X @ Z.T),
    ("fidelity", {}, (X @ Z.T) ** 2),
    ("poly", {"gamma": 0.7}, pairwise.polynomial_kernel(X, Z, gamma=0.7)),
    ("sigmoid", {"gamma": 0.7, "coef0": 1}, pairwise.sigmoid_kernel(X, Z, gamma=0.7)),
    ("rbf", {"gamma": 0.7}, pairwise.rbf_kernel(X, Z, gamma=0.7)),
    ("exponential", {"gamma": 0.5}, gp.Matern(2, nu=0.5)(X, Z)),
    ("laplacian", {"gamma": 0.7}, pairwise.laplacian_kernel(X, Z, gamma=0.7)),
    *[
        ("matern", {"length_scale": 0.8, "nu": nu}, gp.Matern(0.8, nu=nu)(X, Z))
        for nu in (0.5, 1.5, 2.5, math.inf, 0.3, 4)
    ],
    ("rational_quadratic", {"length_scale": 0.8, "alpha": 3}, gp.RationalQuadratic(0.8, 3)(X, Z)),
    ("chi2", {"gamma": 0.7}, pairwise.chi2_kernel(X, Z, gamma=0.7)),
    ("intersection", {}, (masses(X)[:, None] + masses(Z) - cdist(X, Z, "cityblock")) / 2),
    ("minmax", {}, np.minimum(X[:, None], Z).sum(axis=2) / np.maximum(X[:, None], Z).sum(axis=2)),
    ("cosine", {}, pairwise.cosine_similarity(X, Z)),
    ("tanimoto", {}, X @ Z.T / (cdist(X, Z, "sqeuclidean") + X @ Z.T)),
    ("anova", {"gamma": 2, "degree": 3}, per_feature(gp.RBF(0.5)).sum(axis=0) ** 3),
    (
        "periodic",
        {"period": 0.7, "length_scale": 2},
        per_feature(gp.ExpSineSquared(2, 0.7)).prod(axis=0),
    ),
    ("power", {}, -cdist(X, Z)),
    ("power", {"beta": 1.5}, -(cdist(X, Z) ** 1.5)),
]
NAMES = sorted({name for name, _, _ in CASES} | {"arccos"})


@pytest.mark.parametrize(("name", "params", "expected"), CASES, ids=[case[0] for case in CASES])
def test_values(name, params, expected):
    kernel = get_kernel(name, **params)
    from_sparse = kernel.real(sparse.csr_array(X), Z)
    for found in (kernel(X, Z), kernel.gram(X, Z), kernel.real(X, Z), from_sparse):
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_arccos_is_the_mean_over_random_units(order):
    x, z = np.array([2.0, 0]), 1.5 * np.array([math.cos(2), math.sin(2)])

    def both_active(t):
        return (
            np.dot(x, [math.cos(t), math.sin(t)]) * np.dot(z, [math.cos(t), math.sin(t)])
        ) ** order

    angular = integrate.quad(both_active, 2 - math.pi / 2, math.pi / 2)[0]
    expected = 2**order * math.factorial(order) * angular / math.pi
    assert get_kernel("arccos", order=order)([x], [z])[0, 0] == pytest.approx(expected, rel=1e-12)


def test_arccos_keeps_small_angles():
    found = get_kernel("arccos", order=0)([[1, 0]], [[1, 1e-9]])[0, 0]
    assert 1 - found == pytest.approx(1e-9 / math.pi, rel=1e-5)


def test_tanimoto_is_the_jaccard_index():
    bits = np.vstack([X > 0.5, np.zeros((2, 4), bool)])
    np.testing.assert_allclose(get_kernel("tanimoto")(bits), 1 - cdist(bits, bits, "jaccard"))


def test_minmax_is_rdkits_tanimoto_similarity_of_counts():
    counts = [[8, 1, 1, 0, 0], [8, 0, 0, 1, 1], [0, 0, 0, 0, 0]]
    rdkit = [[1, 2 / 3, 0], [2 / 3, 1, 0], [0, 0, 0]]
    np.testing.assert_allclose(get_kernel("minmax")(counts), rdkit)


@pytest.mark.parametrize("nu", [0.3, 4, 50])
def test_matern_is_finite_at_extreme_distances(nu):
    found = get_kernel("matern", nu=nu)([[0.0]], [[0.0], [1e-30], [1e9]])
    np.testing.assert_allclose(found, [[1, 1, 0]], rtol=1e-13)


@pytest.mark.parametrize(
    "kernel",
    [*NAMES, get_kernel("matern", nu=0.8), *(get_kernel("arccos", order=n) for n in (0, 2))],
    ids=str,
)
def test_keeps_the_contract(kernel):
    check_kernel(kernel)


@pytest.mark.parametrize("name", [name for name in NAMES if get_kernel(name).valid])
def test_validity_holds_with_zero_and_repeated_rows(name):
    K = get_kernel(name)(np.vstack([X, X[:2], np.zeros((2, 4))]))
    assert np.linalg.eigvalsh(K)[0] >= -1e-13 * np.abs(K).max()


@pytest.mark.parametrize(("beta", "verdict"), [(1, "conditionally_psd"), (3, "indefinite")])
def test_power_is_conditionally_psd_up_to_two(beta, verdict):
    kernel = get_kernel("power", beta=beta)
    assert kernreg.check_mercer(kernel, X).verdict == verdict
    assert kernel.valid is (None if beta == 1 else False)


@pytest.mark.parametrize(
    ("name", "params"),
    [("matern", {}), ("matern", {"nu": 0.8}), ("rational_quadratic", {}), ("power", {})],
)
def test_distances_can_stand_for_features(name, params):
    points, y = noisy_plane()
    given = params | {"metric": "precomputed"}
    on_distances = kernreg.SVC(kernel=name, kernel_params=given, tol=1e-9)
    on_distances.fit(cdist(points, points), y)
    K = get_kernel(name, **params)(points)
    expected = svm.SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)
    found = on_distances.decision_function(cdist(points, points))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert not on_distances.kernel_.valid


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"sigmoid", "fidelity", "periodic"}))
def test_learns_by_name_with_default_arguments(name):
    rng = np.random.default_rng(1)
    y = np.arange(80) % 2
    shares = np.array([rng.dirichlet(np.repeat([1, 6] if label else [6, 1], 15)) for label in y])
    model = kernreg.SVC(kernel=name, C=100).fit(shares[:50], y[:50])
    assert model.score(shares[50:], y[50:]) == 1


def test_chi2_learns_gamma_from_its_own_distance():
    weights = np.arange(1, 13)
    repeated = np.repeat(X, weights, axis=0)
    distances = -pairwise.additive_chi2_kernel(repeated, repeated.mean(axis=0, keepdims=True))
    fitted = get_kernel("chi2", gamma="scale").fit(sparse.csr_array(X), weights)
    assert fitted.gamma == pytest.approx(1 / distances.mean())


@pytest.mark.parametrize("name", ["chi2", "intersection", "minmax"])
def test_histogram_kernels_refuse_negative_values(name):
    y = np.arange(12) % 2
    with pytest.raises(kernreg.InputError, match="non-negative"):
        kernreg.SVC(kernel=name).fit(X - 0.1, y)
    with pytest.raises(kernreg.InputError, match="non-negative"):
        kernreg.SVC(kernel=name).fit(X, y).predict(-Z)


@pytest.mark.parametrize("name", NAMES)
def test_refuses_strings_and_unequal_widths(name):
    with pytest.raises(kernreg.InputError, match="numbers"):
        get_kernel(name)(["AC", "GT"])
    with pytest.raises(kernreg.InputError, match=r"with [34] and with [34] features"):
        get_kernel(name)(X, Z[:, :3])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("laplacian", {"gamma": -1}),
        ("matern", {"nu": 0}),
        ("matern", {"nu": 60}),
        ("matern", {"metric": "cityblock"}),
        ("rational_quadratic", {"alpha": 0}),
        ("anova", {"degree": 2.5}),
        ("periodic", {"period": 0}),
        ("arccos", {"order": 3}),
        ("power", {"beta": 0}),
    ],
)
def test_names_a_bad_parameter(name, params):
    with pytest.raises(kernreg.KernelError, match=next(iter(params))):
        get_kernel(name, **params)
