import pytest
from samples import BACKENDS


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Each built-in backend by name. One that is missing fails the test."""
    return request.param
