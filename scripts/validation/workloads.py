"""The code under test in the scratch project. Each function returns the call to time.

A commit that raises `PERCENT` makes every call process more elements: real work, not a sleep.
"""

from collections.abc import Callable

import numpy as np

PERCENT = 0
_ROOM = 1.25  # both commits allocate alike, so that only the work differs

Call = Callable[[], object]


def _grown(size: int) -> int:
    return round(size * (1 + PERCENT / 100))


def _floats(rows: int, columns: int) -> np.ndarray:
    return np.full((int(rows * _ROOM), columns), 0.5, np.float32)[: _grown(rows)]


def short_call() -> Call:
    values = [1] * _grown(1000)

    def call() -> object:
        result = sum(values)
        return result

    return call


def compute_one_thread() -> Call:
    x = np.linspace(0, 100, _grown(40_000))
    out = np.empty_like(x)

    def call() -> object:
        result = np.sin(x, out=out)
        return result

    return call


def memory_one_thread() -> Call:
    x = _floats(16_384, 1024)

    def call() -> object:
        result = np.negative(x, out=x)
        return result

    return call


def compute_two_threads() -> Call:
    a, b = _floats(2000, 256), _floats(2000, 256)
    out = np.empty((256, 256), np.float32)

    def call() -> object:
        result = np.matmul(a.T, b, out=out)
        return result

    return call


def bias_two_threads() -> Call:
    import kernels

    x, out = _floats(32_768, 512), _floats(32_768, 512)
    bias = np.ones(512, np.float32)

    def call() -> object:
        result = kernels.bias_add(x, bias, out=out, backend="native")
        return result

    return call
