import gzip
import json
import random

import numpy as np
import pytest
from scipy import sparse

from kernreg._base.errors import InputError
from kernreg._model_file.damage import Damage
from kernreg._model_file.records import Record
from kernreg._model_file.table_step import build_table, describe_table
from kernreg._model_file.values import Decoder, Encoder
from kernreg._tables import Selection, prepare, read_batches, read_data

TABLE = "x,z,c,y\n" + "".join(
    f"{i / 7},{i * i % 11 or '?'},{('a', 'b', '')[i % 3]},{i % 2}\n" for i in range(12)
)
SOURCES = {
    "table": (TABLE, Selection("y")),
    "units": ("x,y\n1.5 mm,0\n2 mm,1\n3 mm,0\n", Selection("y")),
    "unscaled": (TABLE, Selection("y", scale=False)),
    "categories": (TABLE, Selection("y", columns=["c"])),
    "text": (TABLE, Selection("y", text="c")),
    "headerless": (TABLE.partition("\n")[2].replace(",", ";"), Selection("last")),
    "sparse": ("1 1:0.3 9:7\n0 2:0.1\n1 qid:1 9:-3 # end\n", Selection()),
    "dense": ("1 1:0.3 2:7\n0 1:0.1 2:1\n1 2:-3\n", Selection()),
}
MATRIX = ("1 0:1 1:2 2:1\n0 0:2 1:1 2:3\n", Selection(precomputed=True))
DEBRIS = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r :#.-0e\0\xff\xe9"),
    *(b"", b"NA", b"inf", b"1e999", b"9" * 30, b"\xef\xbb\xbf", b"\n\n", b"total", "²".encode()),
]


def fitted(write, kind):
    text, selection = MATRIX if kind == "matrix" else SOURCES[kind]
    training = prepare(read_data(write(text)), selection)
    return training.step.fit(training.X), training.X


def to_state(step):
    """A step's settings as JSON holds them, and its arrays by name."""
    node = describe_table(step, encoder := Encoder())
    return node["settings"], dict(zip(node["vectors"], encoder.arrays, strict=True))


def from_state(values, arrays):
    encoder = Encoder()
    node = {"settings": values, "vectors": encoder.fields(arrays)}
    return build_table(Record(node, Decoder(encoder.arrays.__getitem__), "step"))


def as_array(rows):
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows)


def is_usable(rows, n_rows):
    array = as_array(rows.sum(axis=1) if sparse.issparse(rows) else rows)
    return len(array) == n_rows and (array.dtype.kind == "U" or np.isfinite(array).all())


@pytest.mark.parametrize("kind", SOURCES)
def test_state_round_trip_is_exact(write, kind):
    step, X = fitted(write, kind)
    values, arrays = to_state(step)
    loaded = from_state(json.loads(json.dumps(values)), arrays)
    assert as_array(loaded.transform(X)).tobytes() == as_array(step.transform(X)).tobytes()
    assert loaded.schema == step.schema
    assert to_state(loaded)[0] == values


@pytest.mark.parametrize("kind", SOURCES)
def test_damaged_state_loads_or_is_refused(write, kind):
    step, _ = fitted(write, kind)
    path, refused = write(SOURCES[kind][0]), 0
    values, arrays = to_state(step)
    for owner in (values, values["schema"], arrays):
        for key, original in list(owner.items()):
            wrong = [None, True, -1, 10**12, "x", "text", [], ["x"], [[]], [["a", 1]], {}]
            if owner is arrays:
                wrong += [original[1:], original * np.nan, original.astype(str)]
            for owner[key] in wrong:
                try:
                    loaded = from_state(values, arrays)
                    for batch in read_batches(path, loaded, notes=[]):
                        assert is_usable(loaded.transform(batch.X), len(batch.lines))
                except (Damage, InputError):
                    refused += 1
            owner[key] = original
    assert refused > 100


@pytest.mark.parametrize("place", ["settings", "schema", "vectors"])
def test_a_key_that_the_reader_would_ignore_is_refused(write, place):
    values, arrays = to_state(fitted(write, "table")[0])
    owner = {"settings": values, "schema": values["schema"], "vectors": arrays}[place]
    owner["unknown"] = np.ones(2) if owner is arrays else []
    with pytest.raises(Damage, match=f"{place} is invalid"):
        from_state(values, arrays)


@pytest.mark.parametrize(
    ("kind", "key"),
    [("table", "median"), ("table", "mean"), ("table", "scale"), ("matrix", "serials")],
)
def test_a_vector_in_single_precision_is_refused(write, kind, key):
    values, arrays = to_state(fitted(write, kind)[0])
    with pytest.raises(Damage, match=f"vectors.{key} is invalid"):
        from_state(values, arrays | {key: arrays[key].astype(np.float32)})


def test_categories_are_plain_text(write):
    values, arrays = to_state(fitted(write, "table")[0])
    tagged = Encoder().fields({"categories": [[np.str_("a"), "b"]]})
    with pytest.raises(Damage, match="categories is invalid"):
        from_state(values | tagged, arrays)


def damage(content, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        content = content[:at] + rng.choice(DEBRIS) + content[at + rng.choice([0, 0, 1, 3, 400]) :]
    return content


@pytest.mark.parametrize("kind", ["table", "text", "headerless", "sparse", "dense", "gzip", "xlsx"])
def test_damaged_files_give_results_or_input_errors(write, workbook, kind):
    source = kind if kind in SOURCES else "table"
    step, _ = fitted(write, source)
    text, selection = SOURCES[source]
    content = text.encode()
    if kind == "gzip":
        content = gzip.compress(content, mtime=0)
    elif kind == "xlsx":
        content = workbook(Data=[line.split(",") for line in text.splitlines()])
    rng, messages = random.Random(0), []
    for _ in range(80):
        path = write(damage(content, rng))
        try:
            task = rng.choice(["classification", "regression", "outliers"])
            training = prepare(read_data(path), selection, task)
            assert is_usable(training.step.fit_transform(training.X), training.X.shape[0])
        except InputError as error:
            messages.append(str(error))
        try:
            for batch in read_batches(path, step, notes=[]):
                assert is_usable(step.transform(batch.X), len(batch.lines))
        except InputError as error:
            messages.append(str(error))
    assert messages
    assert all(path.name in message and message.isprintable() for message in messages)
