"""LSTMs and GRUs as CPUs mostly run them: live streams, frozen inference and small batches."""

import functools
import math
from collections.abc import Callable

import numpy as np

from ._support import Work, recurrent, recurrent_peers
from ._support.recurrent import Call, Contender, Shape

# Inputs, units, layers, batch and steps.
SIZES = {
    "voice": (128, 128, 1, 1, 1),  # the weights fit L2
    "policy": (96, 256, 1, 16, 1),
    "transducer": (512, 1024, 2, 1, 1),  # they are read from L3 or memory
    "utterance": (80, 256, 2, 1, 100),
    "batch8": (40, 128, 2, 8, 50),
    "batch64": (96, 256, 1, 64, 50),
}
CELLS = ["LSTM", "GRU"]
BACKENDS = ["native"]


def _shape(cell: str, size: str, precision: str) -> Shape:
    return Shape(cell, *SIZES[size], precision)


def _peer(make: Callable[[Shape], Contender], precision: str = "float32") -> Callable[[str, str, str], Call]:
    return lambda cell, size, backend: make(_shape(cell, size, precision)).checked()


class _Recurrent:
    param_names = ["cell", "size", "backend"]
    version = "1"
    setup_once = True
    precision = "float32"
    contender: Contender

    def check_answer(self, cell: str, size: str, backend: str) -> None:
        self.contender.check()

    def work(self, cell: str, size: str, backend: str) -> Work:
        return _shape(cell, size, self.precision).work(train=isinstance(self, Training))


class Stream(_Recurrent):
    """One `step` of a frozen network, from the state that the last one left."""

    params = (CELLS, ["voice", "policy", "transducer"], BACKENDS)
    peers = {"time_step": {"onnxruntime": _peer(recurrent_peers.onnxruntime_step)}}

    def setup(self, cell: str, size: str, backend: str) -> None:
        self.contender = recurrent.frozen_step(_shape(cell, size, self.precision))

    def time_step(self, cell: str, size: str, backend: str) -> None:
        self.contender.call()


class FrozenSequence(_Recurrent):
    params = (CELLS, ["utterance"], BACKENDS)
    peers = {
        "time_forward": {
            "onnxruntime": _peer(recurrent_peers.onnxruntime_sequence),
            "pytorch": _peer(recurrent_peers.pytorch_sequence),
        }
    }

    def setup(self, cell: str, size: str, backend: str) -> None:
        self.contender = recurrent.frozen_sequence(_shape(cell, size, self.precision))

    def time_forward(self, cell: str, size: str, backend: str) -> None:
        self.contender.call()


class Training(_Recurrent):
    """Forward, then the gradients of the input and all parameters."""

    params = (CELLS, ["batch8", "batch64"], BACKENDS)
    peers = {"time_step": {"pytorch": _peer(recurrent_peers.pytorch_training)}}

    def setup(self, cell: str, size: str, backend: str) -> None:
        self.contender = recurrent.training(_shape(cell, size, self.precision))

    def time_step(self, cell: str, size: str, backend: str) -> None:
        self.contender.call()


class Int8Stream(Stream):
    """ONNX Runtime has int8 for the LSTM alone, and is often quicker on one thread."""

    params = (["LSTM"], *Stream.params[1:])
    precision = "int8"
    peers = {
        "time_step": {
            "onnxruntime": _peer(recurrent_peers.onnxruntime_step, precision),
            "onnxruntime, one thread": _peer(
                functools.partial(recurrent_peers.onnxruntime_step, threads=1), precision
            ),
        }
    }


class Bfloat16Training(Training):
    params = (CELLS, ["batch64"], BACKENDS)
    precision = "bfloat16"
    peers = {"time_step": {"pytorch": _peer(recurrent_peers.pytorch_training, precision)}}


class Rounding:
    """A frozen network's error over a sequence, so that speed bought with precision shows."""

    params = (CELLS, ["bfloat16", "int8"], BACKENDS)
    param_names = ["cell", "precision", "backend"]
    version = "1"

    def setup(self, cell: str, precision: str, backend: str) -> None:
        self.contender = recurrent.frozen_sequence(_shape(cell, "utterance", precision))

    def track_error(self, cell: str, precision: str, backend: str) -> float:
        """Rounded up to a power of two, since any new order of summation moves it a little."""
        return 2.0 ** math.ceil(math.log2(self.contender.check() / np.finfo(np.float32).eps))

    track_error.unit = "epsilons"  # type: ignore[attr-defined]
