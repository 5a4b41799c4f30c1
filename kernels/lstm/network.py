"""The public class."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from kernels._rnn.checks import checked_size
from kernels._rnn.network import Network
from kernels._rnn.parameters import Cell
from kernels._runtime.arrays import Array
from kernels._runtime.backends import Backends

from . import equations, importers

State = tuple[Array, Array]


class LSTM(Network):
    """Stacked LSTM layers.

    `params` holds the weights under PyTorch's names and in its layout, and may be updated in place. They
    start random from `seed`, and on the GPU if `backend` is "cuda"; or pass `params` to use your own arrays
    uncopied. `bias`, `bidirectional`, `batch_first`, `proj_size` and `dtype` are as in PyTorch.
    Each `variant` gives the same answers: "basic" runs array op by array op, "block" runs a product and one
    cell kernel a step, and "fused" runs the whole sequence in compiled code. `tf32` lets the large products
    of "fused" use TensorFloat-32 on a GPU, and means nothing elsewhere. `precision="bfloat16"` lets
    those on a CPU round their factors to that.
    """

    _CELL = Cell("lstm", gates=4, states=("h", "c"), step=equations.Step)
    _BACKENDS = Backends(__package__)
    _EQUATIONS = equations
    _SHOWN = ("proj_size", "peephole", "cell_clip", *Network._SHOWN, "tf32")

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        peephole: bool = False,
        cell_clip: float | None = None,
        proj_size: int = 0,
        tf32: bool = False,
        **options: Any,
    ) -> None:
        self._proj_size = checked_size("proj_size", proj_size, least=0)
        self._vectors = equations.PEEPHOLES if peephole else ()
        self.cell_clip, self.tf32 = cell_clip, tf32
        super().__init__(input_size, hidden_size, num_layers, **options)

    @classmethod
    def from_tensorflow(
        cls, layers: Iterable[Mapping[str, Any]], forget_bias: float = 1.0, **options: Any
    ) -> Self:
        """Copy each layer's "w", "b" and any "wci", "wcf" and "wco", with gates in the order i, g, f, o."""
        return cls.from_torch(importers.from_tensorflow(layers, forget_bias), **options)

    @classmethod
    def from_keras(cls, layers: Iterable[Mapping[str, Any]], **options: Any) -> Self:
        """Copy each layer's "kernel", "recurrent_kernel" and any "bias"."""
        return cls.from_torch(importers.from_keras(layers), **options)

    @classmethod
    def _options_in(cls, params: Mapping[str, Array]) -> dict[str, Any]:
        peephole = any(name.startswith(equations.PEEPHOLES) for name in params)
        return {"peephole": peephole, "proj_size": len(params.get("weight_hr_l0", ()))}

    @property
    def peephole(self) -> bool:
        return bool(self._vectors)

    @property
    def proj_size(self) -> int:
        return self._proj_size

    def vjp(
        self, x: Any, state: State | None = None, lengths: Any = None
    ) -> tuple[tuple[Array, State], Callable[..., dict[str, Array]]]:
        """The result of a call, and `backward(dy, dhn=None, dcn=None)`.

        `backward` returns the gradients of "x", "h0", "c0" and each name in `params`, at the values that
        they have now. It may be called later, and more than once, but update the weights only after it:
        "fused" keeps no copy of them on the CPU, and raises if they changed. A gradient left out is zero.
        """
        outputs, backward = self._vjp(x, state, lengths)
        return outputs, lambda dy, dhn=None, dcn=None: backward(dy, (dhn, dcn))
