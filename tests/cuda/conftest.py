import pytest

from .devices import DEVICES, real_gpu, using


@pytest.fixture(params=DEVICES)
def cupy(request):
    """The host shim in each thread order, then a GPU."""
    with using(request.param) as module:
        yield module


@pytest.fixture
def shim():
    """For tests that count or plant things, as only the shim can."""
    with using(DEVICES[0]) as module:
        yield module


@pytest.fixture(params=["cuda-gpu"])
def gpu():
    """For tests that only hardware can run."""
    return real_gpu()
