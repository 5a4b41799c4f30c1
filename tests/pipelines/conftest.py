import pytest

from kernels.data.run import driver, fused


@pytest.fixture
def short_blocks(monkeypatch):
    """Many block edges in few elements."""
    monkeypatch.setattr(driver, "HOST_BLOCK_ELEMENTS", 7)
    monkeypatch.setattr(driver, "BULK_BYTES_A_THREAD", 24)
    monkeypatch.setattr(fused, "_CALLS_AFTER_A_SIGNAL", 2)
    monkeypatch.setattr(fused, "_CALLS_LIKE_A_TRACE", 3)
    monkeypatch.setattr(fused, "SHORTEST_HOST_BLOCK", 1)
