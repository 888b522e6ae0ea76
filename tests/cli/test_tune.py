from dataclasses import dataclass

import numpy as np
import pytest

import kernreg


def test_the_best_setting_is_the_saved_model(run, fruit):
    result = run("tune fruit.csv --target kind --cv 3 -o model --json").json
    assert list(result["grid"]) == ["C", "gamma"]
    assert result["best_score"] == max(each["score"] for each in result["candidates"]) == 1
    svm = kernreg.load("model")[-1]
    assert {"C": svm.C, "gamma": svm.gamma} == result["best_params"]
    assert run("predict model fruit.csv --json").json["predictions"] == fruit["kind"]


def test_folds_of_a_sorted_file_are_shuffled_by_the_seed(run, fruit):
    line = "tune fruit.csv --target price --columns width --grid C=10 --cv 3 --json"
    first, again, other = (run(f"{line} --seed {seed}").json["best_score"] for seed in (0, 0, 1))
    assert first == again != other
    assert first > 0.95


def test_a_flag_fixes_its_parameter(run, fruit):
    result = run("tune fruit.csv --target kind --kernel poly --degree 2 -C 5 --cv 2 --json").json
    assert result["grid"] == {"coef0": [0, 1]}
    assert (result["kernel_params"]["degree"], result["settings"]["C"]) == (2, 5)


@pytest.mark.parametrize("kernel", kernreg.list_kernels())
def test_default_grids_name_real_parameters(kernel):
    for name, values in kernreg.get_kernel(kernel).default_grid(np.eye(3)).items():
        for value in values if name != "C" else ():
            assert getattr(kernreg.get_kernel(kernel, **{name: value}), name) == value


def test_the_models_nu_and_the_kernels_nu_are_apart(run, fruit):
    grid = "--grid nu=0.3 --grid kernel__nu=0.5"
    result = run(f"tune fruit.csv --target kind --kernel matern {grid} --cv 2 --json").json
    assert result["estimator"] == "NuSVC"
    assert (result["settings"]["nu"], result["kernel_params"]["nu"]) == (0.3, 0.5)


@dataclass
class Prefix(kernreg.Kernel):
    length: int = 1

    def gram(self, X, Z):
        return np.array([[x[: self.length] == z[: self.length] for z in Z] for x in X], float)

    def default_grid(self, X):
        return {"C": [5], "length": [1, 2, len(X)]}


def test_a_plugin_brings_its_own_grid(run, table):
    kernreg.register_kernel("prefix", Prefix)
    table("words.csv", {"word": [f"A{c}{n}" for n in range(10) for c in "CG"], "y": [*"cg"] * 10})
    result = run("tune words.csv --target y --text word --kernel prefix --cv 2 --json").json
    assert result["grid"] == {"C": [5], "length": [1, 2, 20]}


def test_a_text_column_feeds_a_plugin_whose_parameter_is_searched(run, table):
    kernreg.register_kernel("prefix", Prefix)
    words = [f"A{letter}{number}" for number in range(10) for letter in "CG"]
    table("words.csv", {"word": words, "label": ["c", "g"] * 10})
    line = "tune words.csv --target label --text word --kernel prefix --grid length=1,2,9 --cv 2"
    assert run(f"{line} -o model --json").json["best_params"] == {"length": 2}
    assert run("predict model words.csv --json").json["predictions"] == ["c", "g"] * 10


@dataclass
class Shared(kernreg.DistanceKernel):
    """Compiled, and without a domain of its own."""

    def prepare(self, X):
        return np.array([[ord(text[0])] for text in X], float)

    @staticmethod
    def formula(d2):
        return 1 / (1 + d2)


def test_text_is_tried_on_a_kernel_that_declares_no_domain(run, table):
    kernreg.register_kernel("shared", Shared)
    table("words.csv", {"word": [f"{c}{n}" for n in range(10) for c in "CG"], "y": [*"cg"] * 10})
    result = run("fit words.csv --target y --text word --kernel shared --cv 2 --json").json
    assert result["held_out"]["accuracy"] == 1


def test_a_failing_setting_is_passed_over_with_its_reason(run):
    result = run("tune wine --grid nu=0.3,0.99 --cv 2 --json")
    assert result.json["best_params"] == {"nu": 0.3}
    assert result.json["candidates"][1]["score"] is None
    assert "nu=0.99" in result.err
    assert "infeasible" in run("tune wine --grid nu=0.99 --cv 2", code=2).err


def test_a_best_value_at_the_edge_is_pointed_out(run):
    result = run("tune diabetes --grid C=0.0001,0.001,0.01 --cv 2")
    assert "The best C, 0.01, is the highest" in result.err
    assert "C=0.01, of 3 tried" in result.out


@dataclass
class Narrow(kernreg.Kernel):
    gamma: float = 1.0

    def gram(self, X, Z):
        return np.exp(-self.gamma * (X - Z.T) ** 2)

    def default_grid(self, X):
        return {"C": [10], "gamma": [self.gamma * 4**step for step in (0, 1, 2)]}


@pytest.mark.parametrize(
    ("frequencies", "bounded"), [([3, 6, 12, 20], False), ([6, 12, 24, 48, 96], True)]
)
def test_a_default_grid_grows_while_the_best_is_at_its_edge(run, table, frequencies, bounded):
    kernreg.register_kernel("narrow", Narrow)
    x = np.linspace(-1.7, 1.7, 600)
    table("data.csv", {"x": x, "y": np.sin(np.outer(x, frequencies)).sum(axis=1)})
    result = run("tune data.csv --target y --kernel narrow --cv 3 --json")
    values, best = result.json["grid"]["gamma"], result.json["best_params"]["gamma"]
    assert values == pytest.approx(4.0 ** np.arange(len(values)), rel=0.05)
    assert ("after 3 extensions" in result.err) == bounded
    assert (len(values), best) == (6, values[-1]) if bounded else values[-2] == best > 16


def test_several_kernels_each_get_their_own_grid_and_the_best_is_saved(run, table):
    x, z = np.random.default_rng(0).normal(size=(2, 80))
    table("data.csv", {"x": x, "z": z, "y": np.where(x * z > 0, "same", "other")})
    line = "tune data.csv --target y --cv 2 --kernel"
    result = run(f"{line} linear,poly --degree 2 -o model --json").json
    alone = [run(f"{line} {flags} --json").json for flags in ("linear", "poly --degree 2")]
    for together, single in zip(result["kernels"], alone, strict=True):
        assert together == {key: single[key] for key in together}
    assert result["kernel"] == kernreg.load("model")[-1].kernel == "poly"
    shown = run(f"{line} linear,poly --degree 2").out.splitlines()
    assert [row.split()[0] for row in shown[:3]] == ["kernel", "poly", "linear"]


def test_outliers_are_tuned_against_labels(run, table):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(size=80), [-30, -20, -12, 12, 20, 30]]).round(2)
    table("data.csv", {"x": x, "state": ["fine"] * 80 + ["broken"] * 6})
    result = run("tune data.csv --task outliers --target state --cv 2 --json").json
    assert result["inputs"] == ["x"]
    assert result["best_score"] > 0.8
    assert "--target must label" in run("tune data.csv --task outliers", code=2).err
