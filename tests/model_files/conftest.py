import pytest
from model_files import kinds

import kernreg


@pytest.fixture(autouse=True)
def _the_notebooks_kernel(_own_registrations):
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
