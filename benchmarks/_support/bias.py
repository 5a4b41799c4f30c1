"""The bias benchmarks' inputs and answer checks, which our kernels and their peers share."""

import numpy as np

from .inputs import random_values

# The peers add up in the input's type, which is less accurate than what we ask of our own kernel.
PEER_EPSILONS = 1000


def dimensions(shape: str) -> tuple[int, ...]:
    return tuple(map(int, shape.split("x")))


def activations(shape: str) -> np.ndarray:
    return random_values(dimensions(shape), seed=1)


def bias_vector(shape: str) -> np.ndarray:
    return random_values(dimensions(shape)[-1:], seed=2)


def check_sum(actual: np.ndarray, x: np.ndarray, bias: np.ndarray) -> None:
    if (actual.shape, actual.dtype) != (x.shape, x.dtype):
        raise AssertionError(f"the result is {actual.dtype} {actual.shape}, not {x.dtype} {x.shape}")
    for index, image in enumerate(x):  # image by image, to need no third array of this size
        if not np.array_equal(actual[index], image + bias):
            raise AssertionError(f"image {index} of the result is not x + bias")


def check_gradient(actual: np.ndarray, dy: np.ndarray, epsilons: float = 4) -> None:
    # This is also the sum of magnitudes: the inputs are positive.
    exact = dy.sum(axis=tuple(range(dy.ndim - 1)), dtype=np.float64)
    if (actual.shape, actual.dtype) != (exact.shape, dy.dtype):
        raise AssertionError(f"the result is {actual.dtype} {actual.shape}, not {dy.dtype} {exact.shape}")
    error = np.max(np.abs(actual - exact) / exact) / np.finfo(dy.dtype).eps
    if not error <= epsilons:
        raise AssertionError(f"the gradient is off by {error:.3g} epsilons; {epsilons} are allowed")
