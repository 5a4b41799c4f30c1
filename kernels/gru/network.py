"""The public class."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from kernels._rnn import importers
from kernels._rnn.network import Network
from kernels._rnn.parameters import Cell
from kernels._runtime.arrays import Array
from kernels._runtime.backends import Backends

from . import equations


class GRU(Network):
    """Stacked GRU layers, with PyTorch's equations: the reset gate is applied after the recurrent product.

    The options and methods are those of `kernels.lstm.LSTM`, without the ones that concern its cell state.
    The state is `h` alone.
    """

    _CELL = Cell("gru", gates=3, states=("h",), step=equations.Step)
    _BACKENDS = Backends(__package__)
    _EQUATIONS = equations

    @classmethod
    def from_keras(cls, layers: Iterable[Mapping[str, Any]], **options: Any) -> Self:
        """Copy each layer's "kernel", "recurrent_kernel" and any "bias". It must have `reset_after=True`."""
        return cls.from_torch(
            importers.from_keras(layers, gate_order=(1, 0, 2), has_two_biases=True), **options
        )

    def vjp(
        self, x: Any, state: Array | None = None, lengths: Any = None
    ) -> tuple[tuple[Array, Array], Callable[..., dict[str, Array]]]:
        """The result of a call, and `backward(dy, dhn=None)`, which is as the LSTM's but has no "c0"."""
        outputs, backward = self._vjp(x, state, lengths)
        return outputs, lambda dy, dhn=None: backward(dy, dhn)
