"""Four float32 LSTM layers over 50 steps, at the three sizes of TensorFlow's cuDNN benchmark."""

import math
from typing import Any

import numpy as np

from ._support import (
    Work,
    lstm,
    lstm_peers,
    on_backend,
    peak_memory_increase,
    require,
    synchronizer,
    to_host,
)
from ._support.lstm import BATCH, LAYERS, UNITS, Arrays

SIZES = list(UNITS)
VARIANTS = ["basic", "block", "fused"]
BACKENDS = ["native", "cuda"]
TORCH_PEERS: dict[str, lstm_peers.Build] = {"pytorch": lstm_peers.pytorch, "cudnn-fp32": lstm_peers.cudnn}
PEERS = TORCH_PEERS | {"tensorflow": lstm_peers.tensorflow}


class _Network:
    """Our LSTM with its inputs, on a backend."""

    def __init__(
        self, size: str, variant: str, backend: str, batch: int, train: bool, **options: Any
    ) -> None:
        build = require("lstm.LSTM", backend)
        self.backend, self.train, self.wait = backend, train, synchronizer(backend)
        self.params = lstm.parameters(size)
        self.net = build(
            UNITS[size],
            UNITS[size],
            LAYERS,
            variant=variant,
            backend=backend,
            params=self._placed(self.params),
            **options,
        )
        self.signals = self._placed(lstm.signals(size, batch))
        if backend == "cuda":
            self.step()  # compiles the kernels

    def step(self) -> None:
        self.wait(self._run(self.signals))

    def answer(self, given: Arrays) -> Arrays:
        return {name: to_host(array) for name, array in self._run(self._placed(given)).items()}

    def _run(self, given: dict[str, Any]) -> dict[str, Any]:
        inputs = given["x"], (given["h0"], given["c0"])
        (y, (hn, cn)), backward = self.net.vjp(*inputs) if self.train else (self.net(*inputs), None)
        gradients = backward(given["dy"], given["dhn"], given["dcn"]) if backward else {}
        return {"y": y, "hn": hn, "cn": cn} | gradients

    def _placed(self, arrays: Arrays) -> dict[str, Any]:
        return {name: on_backend(array, self.backend) for name, array in arrays.items()}


class LSTMTraining:
    """Forward, then the gradients of the input, both states and all parameters, for a batch of 64."""

    params = (SIZES, VARIANTS, BACKENDS)
    param_names = ["size", "variant", "backend"]
    version = "1"
    timeout = 600
    setup_once = True
    peers = {
        "time_step": {name: lstm_peers.training(build) for name, build in PEERS.items()},
        "track_peak_memory": {
            name: lstm_peers.memory_of(lstm_peers.training(build)) for name, build in TORCH_PEERS.items()
        },
    }

    def setup(self, size: str, variant: str, backend: str) -> None:
        self.network = _Network(size, variant, backend, BATCH, train=True)

    def time_step(self, size: str, variant: str, backend: str) -> None:
        self.network.step()

    def track_peak_memory(self, size: str, variant: str, backend: str) -> float:
        return peak_memory_increase(self.network.step, backend)

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]

    def check_answer(self, size: str, variant: str, backend: str) -> None:
        lstm.check(self.network.answer, self.network.params, size, BATCH, train=True)

    def work(self, size: str, variant: str, backend: str) -> Work:
        return lstm.work(size, BATCH, backend, train=True)


class LSTMTrainingTF32:
    """The `fused` training step with TensorFloat-32 allowed, as PyTorch allows it to cuDNN by default."""

    params = (SIZES, ["cuda"])
    param_names = ["size", "backend"]
    version = "1"
    timeout = 600
    setup_once = True
    peers = {"time_step": {"cudnn-tf32": lstm_peers.cudnn_tf32_training}}

    def setup(self, size: str, backend: str) -> None:
        self.network = _Network(size, "fused", backend, BATCH, train=True, tf32=True)

    def time_step(self, size: str, backend: str) -> None:
        self.network.step()

    def check_answer(self, size: str, backend: str) -> None:
        lstm.check(self.network.answer, self.network.params, size, BATCH, train=True, tf32=True)

    def work(self, size: str, backend: str) -> Work:
        return lstm.work(size, BATCH, backend, train=True)


class LSTMInference:
    """The forward pass of `fused`. A batch of 1 measures latency."""

    params = (SIZES, [BATCH, 1], BACKENDS)
    param_names = ["size", "batch", "backend"]
    version = "1"
    timeout = 300
    setup_once = True
    peers = {
        "time_forward": {name: lstm_peers.inference(build) for name, build in PEERS.items()},
        "track_peak_memory": {
            name: lstm_peers.memory_of(lstm_peers.inference(build)) for name, build in TORCH_PEERS.items()
        },
    }

    def setup(self, size: str, batch: int, backend: str) -> None:
        self.network = _Network(size, "fused", backend, batch, train=False)

    def time_forward(self, size: str, batch: int, backend: str) -> None:
        self.network.step()

    def track_peak_memory(self, size: str, batch: int, backend: str) -> float:
        return peak_memory_increase(self.network.step, backend)

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]

    def check_answer(self, size: str, batch: int, backend: str) -> None:
        lstm.check(self.network.answer, self.network.params, size, batch, train=False)

    def work(self, size: str, batch: int, backend: str) -> Work:
        return lstm.work(size, batch, backend, train=False)


class LSTMAccuracy:
    """The small training step's worst error, so that speed bought with precision shows."""

    params = (VARIANTS, BACKENDS)
    param_names = ["variant", "backend"]
    version = "1"

    def setup(self, variant: str, backend: str) -> None:
        self.network = _Network("small", variant, backend, BATCH, train=True)

    def track_error(self, variant: str, backend: str) -> float:
        """Rounded up to a power of four, since any new order of summation moves it a little."""
        error, _ = lstm.worst_error(self.network.answer, self.network.params, "small", BATCH, train=True)
        return 4.0 ** math.ceil(math.log(error / np.finfo(np.float32).eps, 4))

    track_error.unit = "epsilons"  # type: ignore[attr-defined]
