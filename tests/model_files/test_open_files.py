import gzip
import io
import os

import pytest
from model_files.kinds import TRAINING, TWO, X, fitted, queries
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import kernreg
from kernreg import InputError
from kernreg._model_file import sizes


def assert_is_the_model(loaded):
    samples = queries("svc")
    assert_array_equal(loaded.decision_function(samples), fitted("svc").decision_function(samples))


def test_an_open_file_gets_the_same_bytes_at_its_position(path):
    kernreg.save(fitted("svc"), path)
    (buffer := io.BytesIO()).write(b"header")
    kernreg.save(fitted("svc"), buffer)
    assert buffer.getvalue() == b"header" + path.read_bytes()
    buffer.seek(6)
    assert_is_the_model(kernreg.load(buffer))
    assert not buffer.closed


def test_compressed_files_and_pipes(path):
    with gzip.open(path, "wb") as file:
        kernreg.save(fitted("svc"), file)
    with gzip.open(path) as file:
        assert_is_the_model(kernreg.load(file))
    ends = os.pipe()
    with os.fdopen(ends[0], "rb") as out:
        with os.fdopen(ends[1], "wb") as into:
            kernreg.save(fitted("svc"), into)
        assert_is_the_model(kernreg.load(out))


def test_a_refused_model_leaves_an_open_file_untouched_and_points_to_skops(monkeypatch):
    buffer = io.BytesIO()
    with pytest.raises(InputError, match=r"skops\.io\.dump"):
        kernreg.save(make_pipeline(PCA(2), kernreg.SVC()).fit(X[:TRAINING], TWO), buffer)
    monkeypatch.setattr(sizes, "ARRAY_BYTES", 100)
    with pytest.raises(InputError, match="too large to save"):
        kernreg.save(fitted("svc"), buffer)
    assert not buffer.getvalue()


def test_open_files_that_cannot_be_used(path, monkeypatch):
    kernreg.save(fitted("svc"), buffer := io.BytesIO())
    with pytest.raises(InputError, match="at the model's start"):
        kernreg.load(buffer)
    with pytest.raises(InputError, match="more than one archive"):
        kernreg.load(io.BytesIO(2 * buffer.getvalue()))
    for mode in ("w", "wb"):
        with path.open(mode) as file, pytest.raises(InputError, match='the mode "rb"'):
            kernreg.load(file)
    for mode in ("w", "rb"):
        with path.open(mode) as file, pytest.raises(InputError, match='the mode "wb"'):
            kernreg.save(fitted("svc"), file)
    with pytest.raises(InputError, match="closed"):
        kernreg.load(file)
    monkeypatch.setattr(sizes, "STREAM_BYTES", 100)
    with pytest.raises(InputError, match="too large to load"):
        kernreg.load(io.BytesIO(buffer.getvalue()))
