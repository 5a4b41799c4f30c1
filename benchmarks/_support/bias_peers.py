"""The bias ops in NumPy, PyTorch, TensorFlow and CuPy. Each function returns the call to time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import peers
from .bias import PEER_EPSILONS, activations, bias_vector, check_gradient, check_sum
from .gpu import require_gpu, rotating

Call = Callable[[], Any]
Make = Callable[[str, str], Call]


class _Library(NamedTuple):
    module: Any
    put: Callable[[np.ndarray], Any]
    get: Callable[[Any], np.ndarray] = np.asarray


def _numpy(backend: str) -> _Library:
    _only_if(backend != "cuda")
    return _Library(np, np.asarray)


def _tensorflow(backend: str) -> _Library:
    _only_if(backend != "cuda")
    tf = peers.tensorflow()
    return _Library(tf, tf.constant)


def _cupy(backend: str) -> _Library:
    _only_if(backend == "cuda")
    cupy = require_gpu()
    return _Library(cupy, cupy.asarray, cupy.asnumpy)


def _torch(backend: str) -> _Library:
    torch, device = (peers.torch_on_gpu(), "cuda") if backend == "cuda" else (peers.torch(), "cpu")
    return _Library(torch, lambda array: torch.from_numpy(array).to(device), lambda y: y.cpu().numpy())


def _only_if(on_same_device: bool) -> None:
    if not on_same_device:
        raise NotImplementedError("this peer runs on another device")


def _into_out(load: Callable[[str], _Library]) -> Make:
    def make(shape: str, backend: str) -> Call:
        module, put, get = load(backend)
        x, bias = activations(shape), bias_vector(shape)
        b = put(bias)
        call = rotating(lambda a, out: module.add(a, b, out=out), backend, put(x), put(np.empty_like(x)))
        check_sum(get(call()), x, bias)
        return call

    return make


def _allocating(load: Callable[[str], _Library], add: Callable[[Any, Any, Any], Any]) -> Make:
    def make(shape: str, backend: str) -> Call:
        module, put, get = load(backend)
        x, bias = activations(shape), bias_vector(shape)
        b = put(bias)
        call = rotating(lambda a: add(module, a, b), backend, put(x))
        check_sum(get(call()), x, bias)
        return call

    return make


def _gradient(load: Callable[[str], _Library], total: Callable[[Any, Any], Any]) -> Make:
    def make(shape: str, backend: str) -> Call:
        module, put, get = load(backend)
        dy = activations(shape)
        call = rotating(lambda tensor: total(module, tensor), backend, put(dy))
        check_gradient(get(call()), dy, PEER_EPSILONS)
        return call

    return make


_ARRAY_LIBRARIES = {"numpy": _numpy, "pytorch": _torch, "cupy": _cupy}

INTO_OUT = {name: _into_out(load) for name, load in _ARRAY_LIBRARIES.items()}
ALLOCATING = {name: _allocating(load, lambda _, a, b: a + b) for name, load in _ARRAY_LIBRARIES.items()}
ALLOCATING["tensorflow"] = _allocating(_tensorflow, lambda tf, a, b: tf.raw_ops.BiasAdd(value=a, bias=b))
GRADIENT = {name: _gradient(load, lambda _, dy: dy.sum((0, 1, 2))) for name, load in _ARRAY_LIBRARIES.items()}
GRADIENT["tensorflow"] = _gradient(_tensorflow, lambda tf, dy: tf.raw_ops.BiasAddGrad(out_backprop=dy))
