import dataclasses
import json
import os
import pickle
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from model_files.editing import pack, places, unpack
from model_files.kinds import (
    ALL_KINDS,
    KINDS,
    TARGET,
    THREE,
    TRAINING,
    TWO,
    Overlap,
    X,
    decisions,
    fitted,
    machine,
    queries,
    recorded,
    scaled_target,
    stored,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg._kernel_api.unlisted import UNLISTED
from kernreg._plugins import registry
from kernreg._plugins.discovery import CORE

ROWS = X[:TRAINING]


def assert_same(found, expected):
    assert type(found) is type(expected)
    if dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_same(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, np.random.Generator):
        assert_same(found.bit_generator.state, expected.bit_generator.state)
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif sparse.issparse(expected):
        assert_same(found.toarray(), expected.toarray())
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def public(model):
    computed_on_demand = {"intercept_", "alpha_", "slacks_"}
    names = sorted(name for name in vars(model).keys() | computed_on_demand if name[0] != "_")
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_every_argument_attribute_and_decision_comes_back(reloaded, kind):
    model = fitted(kind)
    loaded = reloaded(model)
    assert type(loaded) is type(model)
    assert_same(public(machine(loaded)), public(machine(model)))
    assert_same(machine(loaded).mercer_, machine(model).mercer_)
    assert_same(decisions(loaded, queries(kind)), decisions(model, queries(kind)))
    assert_same(loaded.predict(queries(kind)), model.predict(queries(kind)))


def test_scalers_come_back_whole(reloaded):
    model = fitted("scalers")
    for (name, found), expected in zip(reloaded(model).steps[:-1], model.steps, strict=False):
        assert name == expected[0]
        if found != "passthrough":
            assert_same(public(found), public(expected[1]))


def test_another_process_decides_bit_for_bit(tmp_path):
    # These two take seconds to compile again, and "sequence_plugin" goes the same way.
    kinds = [kind for kind in KINDS if kind not in ("other_built_ins", "timeseries_plugin")]
    for kind in kinds:
        kernreg.save(fitted(kind), tmp_path / kind)
    script = (
        "import json, kernreg; from model_files.kinds import *; register()\n"
        f"print(json.dumps([decisions(kernreg.load(k), queries(k)).tolist() for k in {kinds}]))"
    )
    paths = str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert json.loads(output) == [decisions(fitted(k), queries(k)).tolist() for k in kinds]


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_stored_files_still_predict(kind):
    model = kernreg.load(stored(kind))
    expected = recorded(kind)
    # Another processor may round differently.
    found = decisions(model, queries(kind))
    np.testing.assert_allclose(found, expected["decisions"], rtol=1e-10, atol=1e-10)
    assert model.predict(queries(kind)).tolist() == pytest.approx(expected["predictions"])
    if "probabilities" in expected:
        found = model.predict_proba(queries(kind))
        np.testing.assert_allclose(found, expected["probabilities"], rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_stored_files_open_whole(path, kind):
    kernreg.save(kernreg.load(stored(kind)), path)
    (old, old_arrays), (new, new_arrays) = unpack(stored(kind)), unpack(path)

    def assert_kept(before, after):
        if isinstance(before, dict) and before.get("type") in ("array", "scalar"):
            assert_same(new_arrays[after["number"]], old_arrays[before["number"]])
        elif isinstance(before, dict):  # A later release may add keys.
            for key in before:
                assert_kept(before[key], after[key])
        elif isinstance(before, list):
            for pair in zip(before, after, strict=True):
                assert_kept(*pair)
        else:
            assert after == before

    for node, key in list(places(new)):
        if (
            key == "pair_sizes" and old["version"] < 3
        ):  # Version 3 joins the arrays of the class pairs.
            ends = new_arrays[node[key]["number"]].cumsum()
            for name in ("alpha", "slacks"):
                parts = np.split(new_arrays[node[name]["number"]], ends[:-1])
                numbers = range(len(new_arrays), len(new_arrays) + len(parts))
                node[name] = [{"number": number} for number in numbers]
                new_arrays += parts
    assert_kept(old["model"], new["model"])


def test_many_classes_take_no_more_arrays_than_three(path, reloaded):
    def arrays_of(model):
        loaded = reloaded(model)
        assert_same(public(loaded), public(model))
        assert_same(loaded.mercer_, model.mercer_)
        return len(unpack(path)[1])

    few, many = (kernreg.SVC().fit(X, np.arange(len(X)) % k) for k in (3, 15))
    assert arrays_of(many) == arrays_of(few)
    # Of so many pairs, only the largest are examined.
    assert (few.mercer_.exhaustive, many.mercer_.exhaustive) == (True, False)
    assert many.mercer_.verdict == "psd"


@pytest.mark.parametrize("change", [lambda sizes: sizes + 1, lambda sizes: sizes[1:], np.negative])
def test_pair_sizes_that_do_not_fit_are_refused(path, change):
    kernreg.save(fitted("svc"), path)
    manifest, arrays = unpack(path)
    number = manifest["model"]["training"]["pair_sizes"]["number"]
    arrays[number] = change(arrays[number])
    with pytest.raises(kernreg.InputError, match=r"damaged.*fit"):
        kernreg.load(pack(path, manifest, arrays))


def test_every_built_in_has_its_fields_pinned_by_a_stored_file():
    manifests = [unpack(stored(kind))[0] for kind in ALL_KINDS]
    nodes = [
        node for manifest in manifests for node, key in places(manifest) if key == "parameters"
    ]
    listed = (*registry.entries("kernel"), *registry.entries("solver"))
    ours = {entry.name for entry in listed if entry.distribution == CORE}
    assert ours | set(UNLISTED) - {"function", "pairwise"} <= {node["name"] for node in nodes}


@pytest.mark.parametrize(
    "labels",
    [
        THREE.astype(np.uint8),
        THREE.astype(np.float32),
        THREE > 0,
        THREE.astype("datetime64[D]"),
        np.array(["", "é\n", "=1+\ud800"], dtype=object)[THREE],
        np.array([-(2**63), 0, 2**63 - 1])[THREE],
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(reloaded, labels):
    model = kernreg.SVC().fit(ROWS, labels)
    assert_same(reloaded(model).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "value",
    [
        {(1, "a"): [None, True, 2**80], "type": -0.0, np.int8(3): -np.inf},
        [np.nan, 1 - 2j, Fraction(5, 2), slice(None, 3), b"\xff", np.str_("a")],
        np.array([np.zeros(2), np.ones(3)], dtype=object),
        np.array([["a", "bc"]], dtype="T"),
        np.asfortranarray(X),
        np.array(2.5),
    ],
    ids=["dict", "scalars", "ragged", "text", "fortran", "no-axes"],
)
def test_a_kernel_field_may_hold_any_plain_value(reloaded, value):
    @dataclasses.dataclass
    class Annotated(Overlap):
        note: object = None

    kernreg.register_kernel("annotated", Annotated)
    model = kernreg.SVC(kernel=Annotated(note=value)).fit(KINDS["strings"][1][:TRAINING], TWO)
    assert repr(reloaded(model).kernel_.note) == repr(value)


@pytest.mark.parametrize("algorithm", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("cls", [np.random.Generator, np.random.RandomState])
def test_a_generator_goes_on_where_it_was(reloaded, cls, algorithm):
    model = kernreg.SVC(random_state=cls(getattr(np.random, algorithm)(7))).fit(ROWS, TWO)
    assert_same(reloaded(model).random_state.normal(size=5), model.random_state.normal(size=5))


def test_a_search_saves_its_best_estimator(reloaded):
    search = GridSearchCV(kernreg.SVC(), {"C": np.logspace(-1, 1, 2)}, cv=2)
    for model in (search, make_pipeline(StandardScaler(), search)):
        loaded = reloaded(model.fit(ROWS, TWO))
        assert search.best_params_["C"] == machine(loaded).C
        assert_same(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_column_of_targets_stays_a_column(reloaded):
    model = scaled_target(kernreg.SVR()).fit(ROWS, TARGET[:, None])
    assert_same(reloaded(model).predict(X), model.predict(X))


def test_rows_of_weight_zero_keep_their_places(reloaded):
    model = kernreg.SVC(kernel="precomputed").fit(ROWS @ ROWS.T, TWO, np.arange(TRAINING) % 3)
    assert_same(public(reloaded(model)), public(model))


@pytest.mark.parametrize("kind", ["svc", "nu_svr", "table_regression"])
def test_a_loaded_model_is_an_ordinary_estimator(reloaded, kind):
    _, samples, target = KINDS[kind]
    loaded, expected = reloaded(fitted(kind)), decisions(fitted(kind), queries(kind))
    assert_same(decisions(pickle.loads(pickle.dumps(loaded)), queries(kind)), expected)
    for model in (clone(loaded), loaded):
        assert_same(decisions(model.fit(samples[:TRAINING], target), queries(kind)), expected)


def test_one_model_always_gives_the_same_bytes(path, reloaded):
    loaded, first = reloaded(fitted("objects")), path.read_bytes()
    kernreg.save(loaded, path)
    assert path.read_bytes() == first


def test_a_cached_kernel_that_rounds_by_block_shape_is_saved(tmp_path):
    X = np.random.default_rng(0).random((100, 20))
    kernel = kernreg.Cached(kernreg.get_kernel("tanimoto"))
    model = kernreg.SVC(kernel=kernel).fit(X, np.arange(100) % 2)
    kernreg.save(model, tmp_path / "model")
    loaded = kernreg.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.decision_function(X), model.decision_function(X), atol=1e-12)
