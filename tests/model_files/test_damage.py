import contextlib
import io
import pickle
import random
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from model_files.editing import pack, places, unpack
from model_files.kinds import ALL_KINDS, decisions, machine, queries, recorded, stored
from numpy.testing import assert_allclose

import kernreg
from kernreg import InputError, KernregError

SVC_FILE = stored("svc")
DEBRIS = [
    *(None, True, 0, -1, 1, 3, 2**31, 10**30, 10**400, 0.5, -1e308, float("nan")),
    *("", "x", "precomputed", "pipeline", "array", "kernel", [], [[]], [1, 2], ["a"], {}),
    {"type": "float", "text": "inf"},
    {"type": "dict", "keys": [[]], "values": [1]},
    {"type": "array", "number": 0},
    {"type": "object_array", "shape": [10**12], "items": []},
]
DISTORTIONS = [
    lambda array: array.ravel()[:-1],
    lambda array: array[None],
    lambda array: array.T,
    lambda array: np.flip(array),
    lambda array: np.repeat(array, 2, axis=-1),
    lambda array: np.full_like(array, 100),
    lambda array: np.full(array.shape, -1),
    lambda array: np.full(array.shape, np.nan),
    lambda array: np.ones(array.shape, complex),
    lambda array: np.ones(array.shape, np.float16),
    lambda array: array.astype(str),
    lambda array: array.astype(object),
]


def same_input(model, original):
    if not hasattr(original, "steps"):
        return True
    first, expected = model.steps[0][1], original.steps[0][1]
    return all(
        np.array_equal(getattr(first, name, None), getattr(expected, name, None))
        for name in ("schema", "feature_names_in_")
    )


@pytest.mark.parametrize("kind", ["svc", "sparse", "table_regression"])
def test_damaged_bytes_give_an_error_or_the_very_same_model(path, kind):
    rng, whole = random.Random(kind), stored(kind).read_bytes()
    expected = decisions(kernreg.load(stored(kind)), queries(kind))
    refused = 0
    for _ in range(100):
        start, noise = rng.randrange(len(whole)), rng.randbytes(rng.choice([0, 1, 1, 4]))
        end = start + rng.choice([len(noise), len(noise), len(noise), 0, 50, len(whole)])
        path.write_bytes(whole[:start] + noise + whole[end:])
        try:
            model = kernreg.load(path)
        except InputError:
            refused += 1
        else:
            assert np.array_equal(decisions(model, queries(kind)), expected)
    assert refused > 50


def damage(rng, part, arrays):
    """Spoil one value of this part of a manifest, or one of the arrays that it refers to."""
    spots = list(places(part))
    match rng.randrange(6):
        case 0:
            container, key = rng.choice(spots)
            del container[key]
        case 1 | 2:
            number = rng.choice([container[key] for container, key in spots if key == "number"])
            arrays[number] = rng.choice(DISTORTIONS)(np.atleast_1d(arrays[number]))
        case _:
            container, key = rng.choice(spots)
            container[key] = rng.choice(DEBRIS)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:sklearn")
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_damaged_values_give_results_or_our_own_errors(path, kind):
    rng, samples, refused = random.Random(kind), queries(kind), 0
    original = kernreg.load(pack(path, *unpack(stored(kind))))
    assert_allclose(decisions(original, samples), recorded(kind)["decisions"], 1e-10, 1e-10)
    for _ in range(15):
        manifest, arrays = unpack(stored(kind))
        damage(rng, manifest, arrays)
        try:
            model = kernreg.load(pack(path, manifest, arrays))
            inner = machine(model)
            assert inner.certificate_ is None or "verdict" in str(inner.mercer_)
            # A file that is still a valid model, but of other columns, is not the loader's concern.
            if same_input(model, original):
                assert len(model.predict(samples)) == len(decisions(model, samples)) == 10
                if getattr(inner, "probA_", np.empty(0)).size and inner.probability is True:
                    assert_allclose(model.predict_proba(samples).sum(axis=1), 1)
        except KernregError:
            refused += 1
    assert refused >= 3


@pytest.mark.parametrize("kind", ["svc", "svr", "flipped"])
def test_damage_to_the_record_of_the_fit_never_changes_a_decision(path, kind):
    rng, loaded = random.Random(kind), []
    for _ in range(40):
        manifest, arrays = unpack(stored(kind))
        damage(rng, manifest["model"]["training"], arrays)
        with contextlib.suppress(InputError):
            loaded.append(kernreg.load(pack(path, manifest, arrays)))
    assert 0 < len(loaded) < 40
    for model in loaded:
        assert_allclose(decisions(model, queries(kind)), recorded(kind)["decisions"], 1e-10, 1e-10)


@pytest.mark.parametrize(
    ("kind", "keys", "change"),
    [
        ("precomputed", ["support_rows"], lambda rows: rows + 24),
        ("svc", ["support_counts"], lambda counts: counts + 1),
        ("svc", ["coefficients"], lambda values: values[:, 1:]),
        ("svc", ["intercepts"], lambda values: values[1:]),
        ("svc", ["support_vectors"], lambda vectors: vectors[1:]),
        ("svc", ["support_vectors"], lambda vectors: vectors[:, 1:]),
        ("sparse", ["support_vectors", "columns"], lambda columns: columns + 60),
        ("sparse", ["support_vectors", "columns"], lambda columns: columns - 1),
        ("sparse", ["support_vectors", "row_starts"], lambda starts: starts * 2),
        ("sparse", ["support_vectors", "row_starts"], lambda s: np.r_[0, 999, s[2:]]),
        ("nu_svr", ["kernel", "parameters", "mean"], lambda mean: mean[1:]),
        ("probabilities", ["sigmoids"], lambda sigmoids: sigmoids[:, 1:]),
        ("from_libsvm", ["libsvm_order"], lambda order: order + 1),
        ("from_libsvm", ["libsvm_order"], lambda order: order // 2),
        ("linear_far_from_zero", ["origin"], lambda origin: origin[1:]),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(path, kind, keys, change):
    manifest, arrays = unpack(stored(kind))
    node = manifest["model"]["decision"]
    for key in keys:
        node = node[key]
    arrays[node["number"]] = change(arrays[node["number"]])
    with pytest.raises(InputError, match=r"damaged.*fit"):
        kernreg.load(pack(path, manifest, arrays))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_newer_version_asks_for_an_upgrade(path, compression):
    manifest = {"format": "kernreg-model", "version": 99, "written_by": "9.1"}
    with pytest.raises(InputError, match=r"version 99.*9\.1.*Upgrade kernreg"):
        kernreg.load(pack(path, manifest, [np.zeros(999)], compression))


def test_other_files_are_told_apart(path):
    with pytest.raises(InputError, match="No such file"):
        kernreg.load(path)
    with pytest.raises(InputError, match="not a regular file"):
        kernreg.load(path.parent)
    for content in (b"", b"x,y\n1,2\n", pickle.dumps({})):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a kernreg model file"):
            kernreg.load(path)


def test_a_pickled_array_is_never_read(path):
    manifest, arrays = unpack(SVC_FILE)
    with pytest.raises(InputError, match="values of type object"):
        kernreg.load(pack(path, manifest, [array.astype(object) for array in arrays]))


def test_an_array_serves_only_once(path):
    manifest, arrays = unpack(SVC_FILE)
    manifest["model"]["training"]["alpha"] = [manifest["model"]["decision"]["intercepts"]] * 3
    with pytest.raises(InputError, match="used twice"):
        kernreg.load(pack(path, manifest, arrays))


def test_a_number_beyond_floating_point_is_refused(path):
    manifest, arrays = unpack(SVC_FILE)
    manifest["model"]["arguments"]["n_jobs"] = 10**400
    with pytest.raises(InputError, match="n_jobs is invalid"):
        kernreg.load(pack(path, manifest, arrays))


def test_deep_nesting_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", "[" * 100_000)
    with pytest.raises(InputError, match="damaged"):
        kernreg.load(path)


def with_header(path, shape):
    manifest, arrays = unpack(SVC_FILE)
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return pack(path, manifest, [buffer.getvalue(), *arrays[1:]])


def with_listed_size(path, member):
    content = bytearray(SVC_FILE.read_bytes())
    # In the ZIP directory, the unpacked size stands 22 bytes before the name.
    struct.pack_into("<I", content, content.rindex(member) - 22, 2**31)
    path.write_bytes(content)


def with_compressed_zeros(path, size):
    manifest, arrays = unpack(SVC_FILE)
    pack(path, manifest, [np.zeros(size), *arrays[1:]], zipfile.ZIP_DEFLATED)


@pytest.mark.parametrize(
    ("write", "argument", "message"),
    [
        (with_header, (10**9,), "false size"),
        (with_header, (10**12, 0), "too large"),
        (with_listed_size, b"model.json", "too large"),
        (with_listed_size, b"arrays/0.npy", "larger than the file"),
        (with_compressed_zeros, 10**6, "compressed"),
    ],
)
def test_a_declared_size_takes_no_memory(path, write, argument, message):
    write(path, argument)
    kernreg.load(SVC_FILE)  # So that imports are not counted.
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            kernreg.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_a_small_file_cannot_unpack_to_a_large_manifest(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", b"[" + b"{}," * 2**20 + b"{}]")
    tracemalloc.start()
    with pytest.raises(InputError, match="for so small a file"):
        kernreg.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_a_manifest_is_not_parsed_without_the_memory_for_it(path, monkeypatch):
    monkeypatch.setattr("kernreg._model_file.archive.available_memory", lambda: 2**28)
    with pytest.raises(InputError, match="memory available, the parsed manifest"):
        kernreg.load(pack(path, [{}] * 2**21, []))
