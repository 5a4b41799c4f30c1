"""A network whose weights no longer change, for inference and for streams."""

import copy
from typing import TYPE_CHECKING, Any

from kernels._runtime.arrays import Array, as_array, check_same_device, copy_of

from . import checks, native
from .interface import State

if TYPE_CHECKING:
    from .network import Network


class Frozen:
    """Made by `freeze()`. It holds no state of any stream, so any number of threads may share it."""

    def __init__(self, net: "Network", params: list[Array]) -> None:
        self._net = _with_params(net, [copy_of(array) for array in params])

    def __call__(self, x: Any, state: State = None, lengths: Any = None) -> tuple[Array, State]:
        """As a call of the network."""
        return self._net(x, state, lengths)

    def step(self, x: Any, state: State = None) -> tuple[Array, State]:
        """`y, state` after one step. `x` is [batch, input_size], and `state` is None or the last step's."""
        net, x = self._net, as_array("x", x)
        if net.bidirectional:
            raise ValueError("a bidirectional network cannot take one step: it needs the whole sequence")
        if x.ndim != 2 or x.shape[1] != net.input_size:
            raise ValueError(f"x has shape {x.shape}, but one step of it must be (batch, {net.input_size})")
        y, state = self(x[:, None] if net.batch_first else x[None], state)
        return y[:, 0] if net.batch_first else y[0], state

    def thaw(self) -> "Network":
        """An ordinary network with a copy of the weights."""
        return copy.deepcopy(self._net)

    @property
    def input_size(self) -> int:
        return self._net.input_size

    @property
    def hidden_size(self) -> int:
        return self._net.hidden_size

    @property
    def num_layers(self) -> int:
        return self._net.num_layers

    @property
    def dtype(self) -> Any:
        return self._net.dtype

    def __repr__(self) -> str:
        return f"{self._net!r}.freeze()"

    def __reduce__(self) -> tuple[Any, ...]:
        # Packed weights suit one instruction set, so they are packed again wherever they arrive.
        return type(self._net).freeze, (self.thaw(),)


class PackedFrozen(Frozen):
    """Holds the weights only as the native engine has packed them."""

    def __init__(self, net: "Network", params: list[Array]) -> None:
        self._net = _with_params(net, [])
        self._packed = native.pack(
            net._architecture, params, checks.checked_cell_clip(net.cell_clip, net.dtype)
        )

    def __call__(self, x: Any, state: State = None, lengths: Any = None) -> tuple[Array, State]:
        net = self._net
        sequence = net._checked_sequence(x)
        check_same_device(weights=_ON_THE_HOST, x=sequence)
        if sequence.size == 0:
            return self.thaw()(x, state, lengths)
        lengths = checks.checked_lengths(lengths, *sequence.shape[:2])
        y, state = self._packed.run(sequence, state, lengths) or self._packed.run(
            checks.dense_rows(sequence), net._checked_state("{}0", state, sequence), lengths
        )
        return y.swapaxes(0, 1) if net.batch_first else y, state

    def step(self, x: Any, state: State = None) -> tuple[Array, State]:
        return self._packed.step(x, state) or super().step(x, state)

    def thaw(self) -> "Network":
        return _with_params(self._net, self._packed.params())


_ON_THE_HOST = as_array("weights", ())


def _with_params(net: "Network", params: list[Array]) -> "Network":
    other = copy.copy(net)
    other.params = dict(zip(net._shapes, params, strict=False))
    return other
