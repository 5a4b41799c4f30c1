"""What one timed call has to do. Rates are derived from this, so only times are stored."""

from typing import NamedTuple


class Work(NamedTuple):
    bytes_moved: int = 0
    bytes_written: int = 0  # the part of `bytes_moved` that is stores
    flops: int = 0
    items: int = 0
    device: str = "cpu"


def device_of(backend: str) -> str:
    return "gpu" if backend == "cuda" else "cpu"
