"""What the benchmark classes share. It comes from today's tree, whichever commit is being timed."""

from .availability import require
from .gpu import device_clock, on_backend, rotating, synchronizer, to_host
from .inputs import random_values
from .memory import peak_memory_increase
from .work import Work, device_of

__all__ = [
    "Work",
    "device_clock",
    "device_of",
    "on_backend",
    "peak_memory_increase",
    "random_values",
    "require",
    "rotating",
    "synchronizer",
    "to_host",
]
