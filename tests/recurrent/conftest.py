import pytest

from .cases import KINDS
from .runners import RUNNERS


@pytest.fixture(params=RUNNERS, ids=str)
def runner(request):
    """Each pair of a backend and a variant that has code of its own."""
    with request.param.ready() as ready:
        yield ready


@pytest.fixture(params=KINDS.values(), ids=KINDS)
def kind(request):
    return request.param
