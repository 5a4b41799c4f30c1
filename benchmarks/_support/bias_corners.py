"""Bias inputs that are unlike the reference shapes, their answer checks, and their peers."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import peers
from .bias import PEER_EPSILONS, check_gradient, check_sum
from .inputs import random_values


class Corner(NamedTuple):
    shape: tuple[int, ...]
    layout: str = "NHWC"
    dtype: str = "float32"
    spare_columns: int = 0  # on each side of a row, in the array that it is cut from

    @property
    def axis(self) -> int:
        return 1 if self.layout == "NCHW" else len(self.shape) - 1

    def sizes(self) -> tuple[int, int, int]:
        """The elements, the channels, and the bytes of an element."""
        return math.prod(self.shape), self.shape[self.axis], np.dtype(self.dtype).itemsize

    def x(self) -> np.ndarray:
        spare, columns = self.spare_columns, self.shape[-1]
        whole = random_values((*self.shape[:-1], columns + 2 * spare), seed=1).astype(self.dtype)
        return whole[..., spare : spare + columns]

    def bias(self) -> np.ndarray:
        return random_values((self.shape[self.axis],), seed=2).astype(self.dtype)

    def check_sum(self, actual: Any) -> None:
        actual, x = (np.moveaxis(np.asarray(array), self.axis, -1) for array in (actual, self.x()))
        check_sum(actual, x, self.bias())

    def check_gradient(self, actual: Any, epsilons: float = 4) -> None:
        check_gradient(np.asarray(actual), np.moveaxis(self.x(), self.axis, -1), epsilons)


CORNERS = {
    "tiny": Corner((8, 16)),
    "few_rows": Corner((4, 50_257)),
    "small_planes": Corner((32, 512, 7, 7), "NCHW"),
    "column_slice": Corner((4096, 512), spare_columns=256),
    "float16": Corner((512, 3072), dtype="float16"),
}
_CONVERTERS: dict[str, Callable[[np.ndarray], Any]] = {
    "numpy": np.asarray,
    "pytorch": lambda array: peers.torch().from_numpy(array),
}


def _add(convert: Callable[[np.ndarray], Any]) -> Callable[[str], Callable[[], Any]]:
    def make(name: str) -> Callable[[], Any]:
        corner = CORNERS[name]
        x = convert(corner.x())
        bias = convert(corner.bias().reshape(-1, *[1] * (x.ndim - 1 - corner.axis)))
        corner.check_sum(x + bias)
        return lambda: x + bias

    return make


def _gradient(convert: Callable[[np.ndarray], Any]) -> Callable[[str], Callable[[], Any]]:
    def make(name: str) -> Callable[[], Any]:
        corner = CORNERS[name]
        dy = convert(corner.x())
        others = tuple(axis for axis in range(dy.ndim) if axis != corner.axis)
        corner.check_gradient(dy.sum(others), PEER_EPSILONS)
        return lambda: dy.sum(others)

    return make


ADD_PEERS = {library: _add(convert) for library, convert in _CONVERTERS.items()}
GRADIENT_PEERS = {library: _gradient(convert) for library, convert in _CONVERTERS.items()}
