import contextlib

import pytest
from hypothesis import HealthCheck, settings

import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "sanitize: also run against a build with ASan and UBSan")


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that parallel runs end on short files and not on one long one."""
    slow = [
        "comparison",
        "plugin",
        "anything",
        "automation",
        "site",
        "explain",
        "cuda",
        "measure",
        "recurrent",
    ]
    ranks = {folder: rank for rank, folder in enumerate(slow)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(slow)))


@contextlib.contextmanager
def held_to(instruction_set):
    if instruction_set not in kernels.instruction_sets():
        pytest.skip(f"this CPU has no {instruction_set}")
    before = kernels.get_instruction_set()
    kernels.set_instruction_set(instruction_set)
    yield
    kernels.set_instruction_set(before)


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def instruction_set(request):
    """Runs the test once on each instruction set."""
    with held_to(request.param):
        yield request.param


@pytest.fixture
def set_threads():
    """`kernels.set_num_threads`, undone after the test."""
    before = kernels.get_num_threads()
    yield kernels.set_num_threads
    kernels.set_num_threads(before)
