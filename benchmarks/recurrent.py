"""LSTMs and GRUs as CPUs mostly run them: live streams, frozen inference and small batches, in float32."""

from collections.abc import Callable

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


def _shape(cell: str, size: str) -> Shape:
    return Shape(cell, *SIZES[size])


def _peer(make: Callable[[Shape], Contender]) -> Callable[[str, str, str], Call]:
    return lambda cell, size, backend: make(_shape(cell, size)).checked()


class _Recurrent:
    param_names = ["cell", "size", "backend"]
    version = "1"
    setup_once = True
    contender: Contender

    def check_answer(self, cell: str, size: str, backend: str) -> None:
        self.contender.check()

    def work(self, cell: str, size: str, backend: str) -> Work:
        return _shape(cell, size).work(train=isinstance(self, Training))


class Stream(_Recurrent):
    """One `step` of a frozen network, from the state that the last one left."""

    params = (CELLS, ["voice", "policy", "transducer"], BACKENDS)
    peers = {"time_step": {"onnxruntime": _peer(recurrent_peers.onnxruntime_step)}}

    def setup(self, cell: str, size: str, backend: str) -> None:
        self.contender = recurrent.frozen_step(_shape(cell, size))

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
        self.contender = recurrent.frozen_sequence(_shape(cell, size))

    def time_forward(self, cell: str, size: str, backend: str) -> None:
        self.contender.call()


class Training(_Recurrent):
    """Forward, then the gradients of the input and all parameters."""

    params = (CELLS, ["batch8", "batch64"], BACKENDS)
    peers = {"time_step": {"pytorch": _peer(recurrent_peers.pytorch_training)}}

    def setup(self, cell: str, size: str, backend: str) -> None:
        self.contender = recurrent.training(_shape(cell, size))

    def time_step(self, cell: str, size: str, backend: str) -> None:
        self.contender.call()
