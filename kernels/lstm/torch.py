"""`torch.nn.LSTM`'s interface on our kernels. Only this module needs PyTorch."""

from typing import Any

import torch
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from . import network
from .checks import checked_size
from .parameters import Architecture


class LSTM(torch.nn.Module):  # type: ignore[misc]
    """Takes the place of `torch.nn.LSTM`, with the same arguments, state dict and initial weights.

    Tensors cross to the kernels and back without copies. The keyword-only options are `kernels.lstm.LSTM`'s.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
        *,
        peephole: bool = False,
        cell_clip: float | None = None,
        variant: str = "fused",
    ) -> None:
        super().__init__()
        for name, value in {"dropout": dropout, "proj_size": proj_size}.items():
            if value:
                raise NotImplementedError(f"{name} is {value}, but this LSTM supports only {name}=0")
        self.input_size = checked_size("input_size", input_size)
        self.hidden_size = checked_size("hidden_size", hidden_size)
        self.num_layers = checked_size("num_layers", num_layers)
        self.bias, self.batch_first, self.bidirectional = bias, batch_first, bidirectional
        self.peephole, self.cell_clip, self.variant = peephole, cell_clip, variant
        shapes = Architecture(input_size, hidden_size, num_layers, 1 + bidirectional, bias, peephole).shapes()
        self._names = list(shapes)
        for name, shape in shapes.items():
            self.register_parameter(name, torch.nn.Parameter(torch.empty(shape, device=device, dtype=dtype)))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def flatten_parameters(self) -> None:
        """Does nothing, as `torch.nn.LSTM`'s does on the CPU: the weights may lie anywhere."""

    def extra_repr(self) -> str:
        options = ("num_layers", "bias", "batch_first", "bidirectional", "peephole", "cell_clip", "variant")
        shown = "".join(f", {name}={getattr(self, name)!r}" for name in options)
        return f"{self.input_size}, {self.hidden_size}{shown}"

    def forward(self, input: Any, hx: Any = None, lengths: Any = None) -> tuple[Any, tuple[Any, Any]]:
        """`output, (hn, cn)` for a batch, one sequence or a `PackedSequence`. `lengths` spares packing."""
        if hx is not None and not (isinstance(hx, tuple | list) and len(hx) == 2):
            raise TypeError("hx must be the pair (h0, c0), or None")
        if isinstance(input, PackedSequence):
            if lengths is not None:
                raise ValueError("lengths was given, but a PackedSequence has its own")
            return self._packed(input, hx)
        if input.dim() == 2:
            state = hx and [tensor.unsqueeze(1) for tensor in hx]
            y, (hn, cn) = self._batch(input.unsqueeze(1), state, lengths, batch_first=False)
            return y.squeeze(1), (hn.squeeze(1), cn.squeeze(1))
        return self._batch(input, hx, lengths, self.batch_first)

    def _packed(self, packed: Any, hx: Any) -> tuple[Any, tuple[Any, Any]]:
        x, lengths = pad_packed_sequence(packed)
        y, state = self._batch(x, hx, lengths, batch_first=False)
        if packed.sorted_indices is not None:
            y = y.index_select(1, packed.sorted_indices)
        live = torch.arange(len(lengths)) < packed.batch_sizes[:, None]
        return PackedSequence(
            y[live], packed.batch_sizes, packed.sorted_indices, packed.unsorted_indices
        ), state

    def _batch(self, x: Any, hx: Any, lengths: Any, batch_first: bool) -> tuple[Any, tuple[Any, Any]]:
        params = {name: getattr(self, name) for name in self._names}
        tensors = {"x": x} | dict(zip(("h0", "c0"), hx or (None, None), strict=True)) | params
        for name, tensor in tensors.items():
            if tensor is not None and tensor.dtype not in (torch.float32, torch.float64):
                raise TypeError(f"{name} has dtype {tensor.dtype}, but it must be float32 or float64")
            if tensor is not None and tensor.device.type != "cpu":
                raise NotImplementedError(f"{name} is on {tensor.device}, but this module runs on the CPU")
        arrays = {name: _array(tensor) for name, tensor in params.items()}
        net = network.LSTM(
            self.input_size,
            self.hidden_size,
            self.num_layers,
            bias=self.bias,
            bidirectional=self.bidirectional,
            peephole=self.peephole,
            cell_clip=self.cell_clip,
            batch_first=batch_first,
            dtype=arrays["weight_ih_l0"].dtype,
            variant=self.variant,
            params=arrays,
        )
        inputs = _array(x), (_array(tensors["h0"]), _array(tensors["c0"])), lengths
        if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors.values()):
            y, hn, cn = _Differentiable.apply(net, inputs, list(tensors), *tensors.values())
        else:
            y, hn, cn = _tensors(net(*inputs))
        return y, (hn, cn)


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, net: network.LSTM, inputs: Any, names: list[str], *_: Any) -> tuple[Any, ...]:
        outputs, context.propagate = net.vjp(*inputs)
        context.names = names
        context.save_for_backward(torch.empty(0))  # so that a second backward pass gets PyTorch's own error
        context.set_materialize_grads(False)
        return _tensors(outputs)

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, *upstream: Any) -> tuple[Any, ...]:
        _ = context.saved_tensors
        gradients = context.propagate(*map(_array, upstream))
        # The context lives as long as the loss does, which is often into the next step.
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            del context.propagate
        needed = zip(context.names, context.needs_input_grad[3:], strict=True)
        return (
            None,
            None,
            None,
            *(torch.from_numpy(gradients[name]) if need else None for name, need in needed),
        )


def _array(tensor: Any) -> Any:
    return None if tensor is None else tensor.detach().numpy()


def _tensors(outputs: Any) -> tuple[Any, ...]:
    y, (hn, cn) = outputs
    return torch.from_numpy(y), torch.from_numpy(hn), torch.from_numpy(cn)
