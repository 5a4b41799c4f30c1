import pytest

from ..conftest import held_to


@pytest.fixture(params=["reference", "baseline", "avx2", "avx512"])
def backend(request):
    """Each host backend, the native one on each instruction set."""
    if request.param == "reference":
        yield "reference"
        return
    with held_to(request.param):
        yield "native"
