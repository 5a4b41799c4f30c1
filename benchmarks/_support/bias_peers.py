"""The bias ops in NumPy, PyTorch and TensorFlow. Each function returns the call to time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import peers
from .bias import activations, bias_vector, check_gradient, check_sum

Call = Callable[[], Any]

# The peers add up in float32, which is less accurate than what we ask of our own kernel.
_PEER_EPSILONS = 1000


def _add_peer(build: Callable[[np.ndarray, np.ndarray], Call]) -> Callable[[str, str], Call]:
    def make(shape: str, backend: str) -> Call:
        _host_only(backend)
        x, bias = activations(shape), bias_vector(shape)
        call = build(x, bias)
        check_sum(np.asarray(call()), x, bias)
        return call

    return make


def _gradient_peer(build: Callable[[np.ndarray], Call]) -> Callable[[str, str], Call]:
    def make(shape: str, backend: str) -> Call:
        _host_only(backend)
        dy = activations(shape)
        call = build(dy)
        check_gradient(np.asarray(call()), dy, _PEER_EPSILONS)
        return call

    return make


def _host_only(backend: str) -> None:
    if backend == "cuda":
        raise NotImplementedError("this peer runs on the host")


@_add_peer
def numpy_into_out(x: np.ndarray, bias: np.ndarray) -> Call:
    out = np.empty_like(x)
    return lambda: np.add(x, bias, out=out)


@_add_peer
def torch_into_out(x: np.ndarray, bias: np.ndarray) -> Call:
    torch = peers.torch()
    a, b, out = map(torch.from_numpy, (x, bias, np.empty_like(x)))
    return lambda: torch.add(a, b, out=out)


@_add_peer
def numpy_allocating(x: np.ndarray, bias: np.ndarray) -> Call:
    return lambda: x + bias


@_add_peer
def torch_allocating(x: np.ndarray, bias: np.ndarray) -> Call:
    a, b = map(peers.torch().from_numpy, (x, bias))
    return lambda: a + b


@_add_peer
def tensorflow_allocating(x: np.ndarray, bias: np.ndarray) -> Call:
    tf = peers.tensorflow()
    a, b = tf.constant(x), tf.constant(bias)
    return lambda: tf.raw_ops.BiasAdd(value=a, bias=b)


@_gradient_peer
def numpy_gradient(dy: np.ndarray) -> Call:
    return lambda: dy.sum(axis=(0, 1, 2))


@_gradient_peer
def torch_gradient(dy: np.ndarray) -> Call:
    tensor = peers.torch().from_numpy(dy)
    return lambda: tensor.sum((0, 1, 2))


@_gradient_peer
def tensorflow_gradient(dy: np.ndarray) -> Call:
    tf = peers.tensorflow()
    tensor = tf.constant(dy)
    return lambda: tf.raw_ops.BiasAddGrad(out_backprop=tensor)
