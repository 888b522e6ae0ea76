import pytest
from model_files import kinds

import kernreg
from kernreg._plugins import registry


@pytest.fixture(autouse=True)
def _own_registrations(monkeypatch):
    monkeypatch.setattr(registry, "local", {})
    kinds.register()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.krm"


@pytest.fixture
def reloaded(path):
    def save_and_load(model):
        kernreg.save(model, path)
        return kernreg.load(path)

    return save_and_load
