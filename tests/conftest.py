import pytest
from samples import BACKENDS

from kernreg.testing import registered


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Each built-in backend by name. One that is missing fails the test."""
    return request.param


@pytest.fixture(autouse=True)
def _own_registrations():
    """What a test registers ends with it."""
    with registered():
        yield
