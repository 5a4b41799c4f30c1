"""Puts our kernels behind one of PyTorch's recurrent modules."""

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch.fx import Proxy
from torch.nn.utils.rnn import PackedSequence

from . import native, torch_fallback
from .frozen import Frozen
from .interface import Wanted, parts_of, state_from
from .network import Network
from .torch_fallback import Tensors, check_pytorch_has, is_autocast, why_not_ours


class Module(torch.nn.RNNBase):  # type: ignore[misc]
    """Comes before PyTorch's own class among the bases, which then gives all but `forward`."""

    _NETWORK: ClassVar[type[Network]]
    _PARENT: ClassVar[Any]
    # For each run of layers, where its weights lay at the last call, and a network over that memory.
    _networks: dict[range, tuple[list[Any], Network]]

    def _options(self) -> dict[str, Any]:
        """The network's, beyond its sizes and weights."""
        return {"bias": self.bias, "bidirectional": self.bidirectional, "variant": self.variant}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_networks"}

    def __prepare_scriptable__(self) -> Any:
        """`torch.jit.script` compiles PyTorch's own module, over the same weights."""
        other = copy.copy(self)
        other._become_pytorchs("TorchScript")
        return other

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "qconfig":
            # PyTorch's quantizers go by exact class, so this module must find out what its parent would get.
            caller = sys._getframe(1).f_locals
            if caller.get("prefix") not in (asked := caller.get("qconfig_dict", {})):
                value = asked.get(self._PARENT, value)
            if value is not None:
                self._become_pytorchs("quantization")
        torch.nn.RNNBase.__setattr__(self, name, value)

    def _become_pytorchs(self, why: str) -> None:
        check_pytorch_has(self, why)
        if Module not in type(self).__bases__:  # a subclass would lose what it adds
            raise NotImplementedError(
                f"{why} needs PyTorch's own class, which is unlike {type(self).__name__}"
            )
        self.__dict__.pop("_networks", None)
        self.__class__ = self._PARENT

    def freeze(self, precision: str | None = None) -> Frozen[Network]:
        """A snapshot of the weights and options for inference on arrays, without dropout."""
        return self._NETWORK.from_torch(self).freeze(precision)

    def forward(self, input: Any, hx: Any = None, lengths: Any = None) -> tuple[Any, Any]:
        """`output, state` for a batch, one sequence or a `PackedSequence`. `lengths` spares packing."""
        if torch.compiler.is_exporting():
            return self._forward(input, hx, lengths)
        if isinstance(input, Proxy):  # `torch.fx` keeps a module whole only if it is in `torch.nn`
            tracer, arguments = input.tracer, (input, hx) if lengths is None else (input, hx, lengths)
            return tracer.create_proxy("call_module", tracer.path_of_module(self), arguments, {})
        # `torch.compile` skips a recurrent module's `forward`, but would go on to trace what that calls.
        if "torch._dynamo" in sys.modules:
            return _untraced_forward(self, input, hx, lengths)
        return self._forward(input, hx, lengths)

    def _forward(self, input: Any, hx: Any, lengths: Any) -> tuple[Any, Any]:
        count = len(self._NETWORK._CELL.states)
        if hx is not None and count == 2 and not (isinstance(hx, tuple | list) and len(hx) == 2):
            raise TypeError("hx must be the pair (h0, c0), or None")
        state = parts_of(hx, count)
        is_packed = isinstance(input, PackedSequence)
        if is_packed and lengths is not None:
            raise ValueError("lengths was given, but a PackedSequence has its own")
        if not (is_packed or isinstance(input, torch.Tensor)):
            raise TypeError(f"input is a {type(input).__name__}, but it must be a tensor or a PackedSequence")
        why = why_not_ours(self._flat_weights[0], input.data if is_packed else input, *state)
        if why:
            check_pytorch_has(self, why)
            if lengths is None and len({each is None for each in state}) == 1:
                return self._PARENT.forward(self, input, None if state[0] is None else hx)
        run = self._autocast if not why and is_autocast(self._flat_weights[0]) else self._sequences
        y, state = run(input, state, lengths)
        return y, state_from(state)

    def _autocast(self, input: Any, state: Tensors, lengths: Any) -> tuple[Any, Tensors]:
        """The kernels take and give float32, and the results get the dtypes that PyTorch's would have."""
        is_ragged = isinstance(input, PackedSequence) and bool(input.batch_sizes[0] != input.batch_sizes[-1])
        carried = (input.data if state[-1] is None else state[-1]).dtype
        dtypes = self._autocast_dtypes(carried, is_ragged)
        y, final = self._sequences(
            input.float(), tuple(t if t is None else t.float() for t in state), lengths
        )
        return y.to(dtypes[0]), tuple(map(torch.Tensor.to, final, dtypes))

    def _autocast_dtypes(self, carried: Any, is_ragged: bool) -> tuple[Any, ...]:
        """Of each part of the final state; the output has the first. `carried` is that of the given state."""
        return (carried,)

    def _sequences(self, input: Any, state: Tensors, lengths: Any) -> tuple[Any, Tensors]:
        if isinstance(input, PackedSequence):
            return self._packed(input, state)
        if input.dim() != 2:
            return self._batch(input, state, lengths, self.batch_first)
        state = tuple(t if t is None else t.unsqueeze(1) for t in state)
        y, state = self._batch(input.unsqueeze(1), state, lengths, False)
        return y.squeeze(1), tuple(tensor.squeeze(1) for tensor in state)

    def _packed(self, packed: Any, state: Tensors) -> tuple[Any, Tensors]:
        sizes, order = packed.batch_sizes, packed.sorted_indices
        live = torch.arange(int(sizes[0])) < sizes[:, None]
        steps, ranks = live.nonzero(as_tuple=True)
        rows = steps * live.shape[1] + (ranks if order is None else order[ranks])
        lengths = live.sum(0) if order is None else live.sum(0)[packed.unsorted_indices]
        # The padding is never read.
        x = packed.data.new_empty(live.numel(), packed.data.shape[-1]).index_copy_(0, rows, packed.data)

        def drop(y: Any) -> Any:
            """PyTorch draws its masks for the packed rows alone."""
            flat = y.flatten(0, 1)
            return flat.index_copy(0, rows, self._drop(flat.index_select(0, rows))).view(y.shape)

        y, state = self._batch(x.unflatten(0, live.shape), state, lengths, False, drop)
        return packed._replace(data=y.flatten(0, 1).index_select(0, rows)), state

    def _drop(self, y: Any) -> Any:
        return torch.nn.functional.dropout(y, self.dropout)

    def _batch(
        self,
        x: Any,
        state: Tensors,
        lengths: Any,
        batch_first: bool,
        drop: Callable[[Any], Any] | None = None,
    ) -> tuple[Any, Tensors]:
        if why_not_ours(self._flat_weights[0], x, *state):
            return self._by_pytorch(x, state, lengths, batch_first)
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
            y = (drop or self._drop)(y) if layer else y
            y, final = self._layers(range(layer, layer + 1), y, own, lengths, False)
            finals.append(final)
        return y.transpose(0, 1) if batch_first else y, tuple(map(torch.cat, zip(*finals, strict=True)))

    def _by_pytorch(self, x: Any, state: Tensors, lengths: Any, batch_first: bool) -> tuple[Any, Tensors]:
        is_swapped = batch_first != self.batch_first
        x = x.transpose(0, 1) if is_swapped else x
        leading = self.num_layers * (1 + self.bidirectional), x.shape[not self.batch_first]
        shapes = [(*leading, self.proj_size or self.hidden_size), (*leading, self.hidden_size)][: len(state)]
        forward = functools.partial(self._PARENT.forward, self)
        y, state = torch_fallback.run(forward, x, state, shapes, lengths, self.batch_first)
        return y.transpose(0, 1) if is_swapped else y, state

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
        if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors):
            y, *final = _Differentiable.apply(net, lengths, *tensors)
        else:
            (y, *final), _ = _run(net, lengths, tensors, keep=False)
        return y, tuple(final)

    def _network(self, layers: range, names: list[str], params: list[Any], batch_first: bool) -> Network:
        """Kept, since making one takes longer than a step. It shares the weights, so it sees them change."""
        options = self._options()
        if self.variant == "fused" and is_autocast(params[0]):
            options["precision"] = "bfloat16"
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
        context.net, context.lengths = net, copy.deepcopy(lengths)
        context.save_for_backward(*tensors)
        context.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(context: Any, dy: Any, *dstate: Any) -> Tensors:
        tensors = context.saved_tensors  # or PyTorch's own error, on a second pass
        is_batched = any(
            map(torch._C._functorch.is_legacy_batchedtensor, filter(torch.is_tensor, (dy, *dstate)))
        )
        if torch.is_grad_enabled() or is_batched or torch._C._are_functorch_transforms_active():
            with torch.enable_grad():
                found = torch_fallback.differentiable_gradients(
                    context.net, context.lengths, tensors, (dy, *dstate)
                )
            return None, None, *found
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
    return (tensor.detach() if tensor.requires_grad else tensor).numpy()
