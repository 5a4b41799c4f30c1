"""Puts our kernels behind one of PyTorch's recurrent modules."""

import functools
import sys
from typing import Any, ClassVar

import torch
from torch.autograd import forward_ad
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import PackedSequence

from . import native
from .interface import Wanted, parts_of, state_from
from .network import Network

Tensors = tuple[Any, ...]


class Module(torch.nn.RNNBase):  # type: ignore[misc]
    """Comes before PyTorch's own class among the bases, which then gives all but `forward`."""

    _NETWORK: ClassVar[type[Network]]
    # For each run of layers, where its weights lay at the last call, and a network over that memory.
    _networks: dict[range, tuple[list[Any], Network]]

    def _options(self) -> dict[str, Any]:
        """The network's, beyond its sizes and weights."""
        return {"bias": self.bias, "bidirectional": self.bidirectional, "variant": self.variant}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_networks"}

    def forward(self, input: Any, hx: Any = None, lengths: Any = None) -> tuple[Any, Any]:
        """`output, state` for a batch, one sequence or a `PackedSequence`. `lengths` spares packing."""
        # `torch.compile` skips a recurrent module's `forward`, but would go on to trace what that calls.
        if "torch._dynamo" in sys.modules:
            return _untraced_forward(self, input, hx, lengths)
        return self._forward(input, hx, lengths)

    def _forward(self, input: Any, hx: Any, lengths: Any) -> tuple[Any, Any]:
        count = len(self._NETWORK._CELL.states)
        if hx is not None and count == 2 and not (isinstance(hx, tuple | list) and len(hx) == 2):
            raise TypeError("hx must be the pair (h0, c0), or None")
        state = parts_of(hx, count)
        if isinstance(input, PackedSequence):
            if lengths is not None:
                raise ValueError("lengths was given, but a PackedSequence has its own")
            y, state = self._packed(input, state)
        elif not isinstance(input, torch.Tensor):
            raise TypeError(f"input is a {type(input).__name__}, but it must be a tensor or a PackedSequence")
        elif input.dim() == 2:
            y, state = self._batch(
                input.unsqueeze(1), tuple(t if t is None else t.unsqueeze(1) for t in state), lengths, False
            )
            y, state = y.squeeze(1), tuple(tensor.squeeze(1) for tensor in state)
        else:
            y, state = self._batch(input, state, lengths, self.batch_first)
        return y, state_from(state)

    def _packed(self, packed: Any, state: Tensors) -> tuple[Any, Tensors]:
        sizes, order = packed.batch_sizes, packed.sorted_indices
        live = torch.arange(int(sizes[0])) < sizes[:, None]
        steps, ranks = live.nonzero(as_tuple=True)
        rows = steps * live.shape[1] + (ranks if order is None else order[ranks])
        lengths = live.sum(0) if order is None else live.sum(0)[packed.unsorted_indices]
        # The padding is never read.
        x = packed.data.new_empty(live.numel(), packed.data.shape[-1]).index_copy_(0, rows, packed.data)
        y, state = self._batch(x.unflatten(0, live.shape), state, lengths, False)
        return packed._replace(data=y.flatten(0, 1).index_select(0, rows)), state

    def _batch(self, x: Any, state: Tensors, lengths: Any, batch_first: bool) -> tuple[Any, Tensors]:
        if not (self.dropout and self.training and self.num_layers > 1):
            return self._layers(range(self.num_layers), x, state, lengths, batch_first)
        directions, finals = 1 + self.bidirectional, []
        for name, tensor in zip(self._NETWORK._CELL.states, state, strict=True):
            if tensor is not None and tensor.shape[:1] != (sweeps := self.num_layers * directions,):
                raise ValueError(
                    f"{name}0 has shape {tuple(tensor.shape)}, but its first axis must be {sweeps}"
                )
        # With the steps first, the masks are those that PyTorch's own module would draw.
        y = x.transpose(0, 1) if batch_first else x
        for layer in range(self.num_layers):
            own = tuple(t if t is None else t[layer * directions : (layer + 1) * directions] for t in state)
            y = torch.nn.functional.dropout(y, self.dropout) if layer else y
            y, final = self._layers(range(layer, layer + 1), y, own, lengths, False)
            finals.append(final)
        return y.transpose(0, 1) if batch_first else y, tuple(map(torch.cat, zip(*finals, strict=True)))

    def _layers(
        self, layers: range, x: Any, state: Tensors, lengths: Any, batch_first: bool
    ) -> tuple[Any, Tensors]:
        names = self._flat_weights_names
        names = names[
            len(names) * layers.start // self.num_layers : len(names) * layers.stop // self.num_layers
        ]
        registered = self._parameters  # far quicker than `getattr`, but a reparametrized weight is not there
        params = [registered[name] if name in registered else getattr(self, name) for name in names]
        net = self._network(layers, names, params, batch_first)
        tensors = (x, *state, *params)
        needs_graph = torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)
        # Tracing and forward derivatives would not notice a bare call, and give wrong answers.
        if needs_graph or torch._C._is_tracing() or forward_ad._current_level >= 0:
            y, *final = _Differentiable.apply(net, lengths, *tensors)
        else:
            (y, *final), _ = _run(net, lengths, tensors, keep=False)
        return y, tuple(final)

    def _network(self, layers: range, names: list[str], params: list[Any], batch_first: bool) -> Network:
        """Kept, since making one takes longer than a step. It shares the weights, so it sees them change."""
        options = self._options()
        key = [options, batch_first, *[(p.data_ptr(), p.shape, p.stride()) for p in params]]
        networks = self.__dict__.setdefault("_networks", {})
        last_key, net = networks.get(layers, (None, None))
        if key != last_key:
            arrays = list(map(_array, names, params))
            inputs = (
                (self.proj_size or self.hidden_size) * (1 + self.bidirectional)
                if layers.start
                else self.input_size
            )
            named = dict(zip(self._flat_weights_names, arrays, strict=False))
            options = options | {"batch_first": batch_first, "dtype": arrays[0].dtype, "params": named}
            net = self._NETWORK(inputs, self.hidden_size, len(layers), **options)
            networks[layers] = key, net
        return net


_untraced_forward = torch._disable_dynamo(Module._forward)  # imports the compiler when first called


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, net: Network, lengths: Any, *tensors: Any) -> Tensors:
        outputs, context.propagate = _run(net, lengths, tensors, keep=True)
        context.save_for_backward(torch.empty(0))  # so that a second backward pass gets PyTorch's own error
        context.set_materialize_grads(False)
        return outputs

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, dy: Any, *dstate: Any) -> Tensors:
        _ = context.saved_tensors
        needed, count = context.needs_input_grad[2:], len(dstate)
        wanted = Wanted(needed[0], any(needed[1 : 1 + count]), any(needed[1 + count :]))
        dfinal = state_from(tuple(map(_array, ("dhn", "dcn"), dstate)))
        dx, dinitial, dparams = context.propagate(_array("dy", dy), dfinal, wanted)
        # The context lives as long as the loss does, which is often into the next step.
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            del context.propagate
        gradients = [dx, *parts_of(dinitial, count), *(dparams or [None] * (len(needed) - 1 - count))]
        return (
            None,
            None,
            *(torch.from_numpy(g) if need else None for g, need in zip(gradients, needed, strict=True)),
        )


def _run(net: Network, lengths: Any, tensors: Tensors, keep: bool) -> tuple[Tensors, Any]:
    count = len(net._CELL.states)
    x, *state = map(_array, ("x", "h0", "c0")[: 1 + count], tensors)
    _borrow_threads()
    (y, final), propagate = net._run(x, state_from(tuple(state)), lengths, keep, torch.get_num_threads())
    return (torch.from_numpy(y), *map(torch.from_numpy, parts_of(final, count))), propagate


@functools.cache
def _borrow_threads() -> None:
    native.borrow_openmp(torch._C.__file__)


def _array(name: str, tensor: Any) -> Any:
    if tensor is None:
        return None
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}, but it must be a tensor")
    if tensor.dtype not in (torch.float32, torch.float64):
        raise TypeError(f"{name} has dtype {tensor.dtype}, but it must be float32 or float64")
    if not tensor.is_cpu:
        raise NotImplementedError(f"{name} is on {tensor.device}, but this module runs on the CPU")
    return (tensor.detach() if tensor.requires_grad else tensor).numpy()
