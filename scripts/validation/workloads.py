"""The code under test in the scratch project. Each function returns the call to time.

A commit that sets `SLOWED` makes every call process `percent` more elements: real work, not a sleep.
"""

from collections.abc import Callable

import numpy as np

SLOWED = False
_ROOM = 1.25  # both commits allocate alike, so that only the work differs

Call = Callable[[], object]


def _grown(size: int, percent: int) -> int:
    return round(size * (1 + SLOWED * percent / 100))


def _floats(rows: int, columns: int, percent: int) -> np.ndarray:
    return np.full((int(rows * _ROOM), columns), 0.5, np.float32)[: _grown(rows, percent)]


def short_call(percent: int) -> Call:
    values = [1] * _grown(1000, percent)
    return lambda: sum(values)


def compute_one_thread(percent: int) -> Call:
    x = np.linspace(0, 100, _grown(40_000, percent))
    out = np.empty_like(x)
    return lambda: np.sin(x, out=out)


def memory_one_thread(percent: int) -> Call:
    x = _floats(16_384, 1024, percent)
    return lambda: np.negative(x, out=x)


def compute_two_threads(percent: int) -> Call:
    a, b = _floats(2000, 256, percent), _floats(2000, 256, percent)
    out = np.empty((256, 256), np.float32)
    return lambda: np.matmul(a.T, b, out=out)


def bias_two_threads(percent: int) -> Call:
    import kernels

    x, out = _floats(32_768, 512, percent), _floats(32_768, 512, percent)
    bias = np.ones(512, np.float32)
    return lambda: kernels.bias_add(x, bias, out=out, backend="native")
