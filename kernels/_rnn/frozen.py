"""A network whose weights no longer change, for inference and for streams."""

import copy
import operator
from typing import Any, Generic, TypeVar

from kernels._runtime.arrays import Array, as_array, check_same_device, copy_of

from . import checks, native
from .interface import State
from .layers import Layers

Net = TypeVar("Net", bound=Layers)


class Frozen(Generic[Net]):
    """Made by `freeze()`. It holds no state of any stream, so any number of threads may share it."""

    def __init__(self, net: Net, params: list[Array], precision: str | None) -> None:
        self._precision = precision or net.dtype.name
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

    def thaw(self) -> Net:
        """An ordinary network with a copy of the weights, as their precision has rounded them."""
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

    @property
    def precision(self) -> str:
        return self._precision

    def __repr__(self) -> str:
        is_nets = self.precision == (self._net.precision or self.dtype.name)
        return f"{self._net!r}.freeze({'' if is_nets else f'precision={self.precision!r}'})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Packed weights suit one instruction set, so they are packed again wherever they arrive.
        return operator.methodcaller("freeze", self.precision), (self.thaw(),)


class PackedFrozen(Frozen[Net]):
    """Holds the weights only as the native engine has packed them."""

    def __init__(self, net: Net, params: list[Array], precision: str | None) -> None:
        self._precision = precision or net.dtype.name
        self._net = _with_params(net, [])
        self._packed = native.pack(
            net._architecture, params, checks.checked_cell_clip(net.cell_clip, net.dtype), precision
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

    def thaw(self) -> Net:
        return _with_params(self._net, self._packed.params())


_ON_THE_HOST = as_array("weights", ())


def _with_params(net: Net, params: list[Array]) -> Net:
    other = copy.copy(net)
    other.params = dict(zip(net._shapes, params, strict=False))
    return other
