"""Bias add and its gradient: TensorFlow's float32 NHWC shapes, of 16 to 512 MiB, and inputs unlike them."""

import math

import numpy as np

from ._support import (
    Work,
    bias_peers,
    device_clock,
    device_of,
    on_backend,
    peak_memory_increase,
    require,
    rotating,
    to_host,
)
from ._support.bias import activations, bias_vector, check_gradient, check_sum, dimensions
from ._support.bias_corners import ADD_PEERS, CORNERS, GRADIENT_PEERS

SHAPES = [f"32x{side}x{side}x{channels}" for side in (32, 64) for channels in (128, 256, 512, 1024)]
BACKENDS = ["native", "cuda"]
ELEMENT_BYTES = 4


class BiasAdd:
    params = (SHAPES, BACKENDS)
    param_names = ["shape", "backend"]
    version = "1"
    setup_once = True
    timer = staticmethod(device_clock)
    peers = {"time_into_out": bias_peers.INTO_OUT, "time_allocating": bias_peers.ALLOCATING}

    def setup(self, shape: str, backend: str) -> None:
        self.add = require("bias_add", backend)
        self.x = on_backend(activations(shape), backend)
        self.bias = on_backend(bias_vector(shape), backend)
        self.out = np.empty_like(self.x)
        self.into_out = rotating(
            lambda x, out: self.add(x, self.bias, out=out, backend=backend), backend, self.x, self.out
        )
        self.allocating = rotating(lambda x: self.add(x, self.bias, backend=backend), backend, self.x)

    def time_into_out(self, shape: str, backend: str) -> None:
        self.into_out()

    def time_allocating(self, shape: str, backend: str) -> None:
        self.allocating()

    def track_peak_memory(self, shape: str, backend: str) -> float:
        return peak_memory_increase(lambda: self.time_allocating(shape, backend), backend)

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]

    def check_answer(self, shape: str, backend: str) -> None:
        x, bias = to_host(self.x), to_host(self.bias)
        self.out.fill(np.nan)
        self.add(self.x, self.bias, out=self.out, backend=backend)
        check_sum(to_host(self.out), x, bias)
        check_sum(to_host(self.add(self.x, self.bias, backend=backend)), x, bias)

    def work(self, shape: str, backend: str) -> Work:
        size, channels = math.prod(dimensions(shape)), dimensions(shape)[-1]
        moved, written = (2 * size + channels) * ELEMENT_BYTES, size * ELEMENT_BYTES
        return Work(moved, written, flops=size, items=size, device=device_of(backend))


class BiasAddGrad:
    params = (SHAPES, BACKENDS)
    param_names = ["shape", "backend"]
    version = "1"
    setup_once = True
    timer = staticmethod(device_clock)
    peers = {"time_gradient": bias_peers.GRADIENT}

    def setup(self, shape: str, backend: str) -> None:
        self.gradient = require("bias_add_grad", backend)
        self.dy = on_backend(activations(shape), backend)
        self.call = rotating(lambda dy: self.gradient(dy, backend=backend), backend, self.dy)

    def time_gradient(self, shape: str, backend: str) -> None:
        self.call()

    def track_peak_memory(self, shape: str, backend: str) -> float:
        return peak_memory_increase(lambda: self.time_gradient(shape, backend), backend)

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]

    def check_answer(self, shape: str, backend: str) -> None:
        check_gradient(to_host(self.gradient(self.dy, backend=backend)), to_host(self.dy))

    def work(self, shape: str, backend: str) -> Work:
        size, channels = math.prod(dimensions(shape)), dimensions(shape)[-1]
        moved, written = (size + channels) * ELEMENT_BYTES, channels * ELEMENT_BYTES
        return Work(moved, written, flops=size, items=size, device=device_of(backend))


class CornerAdd:
    params = list(CORNERS)
    param_names = ["corner"]
    version = "1"
    setup_once = True
    peers = {"time_allocating": ADD_PEERS}

    def setup(self, corner: str) -> None:
        self.add = require("bias_add", "native")
        self.x, self.bias, self.layout = CORNERS[corner].x(), CORNERS[corner].bias(), CORNERS[corner].layout

    def time_allocating(self, corner: str) -> None:
        self.add(self.x, self.bias, data_format=self.layout)

    def check_answer(self, corner: str) -> None:
        CORNERS[corner].check_sum(self.add(self.x, self.bias, data_format=self.layout))

    def work(self, corner: str) -> Work:
        size, channels, element_bytes = CORNERS[corner].sizes()
        return Work((2 * size + channels) * element_bytes, size * element_bytes, flops=size, items=size)


class CornerGrad:
    params = list(CORNERS)
    param_names = ["corner"]
    version = "1"
    setup_once = True
    peers = {"time_gradient": GRADIENT_PEERS}

    def setup(self, corner: str) -> None:
        self.gradient = require("bias_add_grad", "native")
        self.dy, self.layout = CORNERS[corner].x(), CORNERS[corner].layout

    def time_gradient(self, corner: str) -> None:
        self.gradient(self.dy, data_format=self.layout)

    def check_answer(self, corner: str) -> None:
        CORNERS[corner].check_gradient(self.gradient(self.dy, data_format=self.layout))

    def work(self, corner: str) -> Work:
        size, channels, element_bytes = CORNERS[corner].sizes()
        return Work((size + channels) * element_bytes, channels * element_bytes, flops=size, items=size)
