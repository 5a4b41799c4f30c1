"""What our kernels cannot serve runs in PyTorch's own code: tracing, transforms and higher derivatives."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from . import checks
from .interface import parts_of, state_from
from .network import Network

Tensors = tuple[Any, ...]
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_DTYPES = (torch.float32, torch.float64)
_AUTOCAST_DTYPES = (torch.float32, torch.bfloat16)


def is_autocast(weight: Any) -> bool:
    """Autocast leaves float64 alone."""
    return torch.is_autocast_enabled("cpu") and weight.dtype is torch.float32


def why_not_ours(weight: Any, *inputs: Any) -> str:
    """Empty if the kernels can take these tensors now. A tracer or a transform would not see them work."""
    if torch.compiler.is_exporting() or torch._C._is_tracing() or torch._C._len_torch_dispatch_stack():
        return "tracing"
    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        return "a forward derivative or a `torch.func` transform"
    is_cast = is_autocast(weight)
    if is_cast and (lower := torch.get_autocast_dtype("cpu")) is not torch.bfloat16:
        return f"autocast to {lower}"
    dtypes = _AUTOCAST_DTYPES if is_cast else _DTYPES
    for each in weight, *inputs:
        if isinstance(each, torch.Tensor) and not (
            type(each) in _PLAIN and each.is_cpu and each.dtype in dtypes
        ):
            return f"a {type(each).__name__} of {each.dtype} on {each.device}"
    return ""


def check_pytorch_has(options: Any, why: str) -> None:
    """`options` is a module or a network."""
    if own := [name for name in ("peephole", "cell_clip") if getattr(options, name, None)]:
        raise NotImplementedError(f"{why} needs PyTorch's own code, which has no {' or '.join(own)}")


def run(
    forward: Callable, x: Any, state: Tensors, shapes: list, lengths: Any, batch_first: bool
) -> tuple[Any, Tensors]:
    """Gives PyTorch's `forward` what only ours takes: `lengths`, and a state with parts left out."""
    state = tuple(
        x.new_zeros(shape) if each is None else each for each, shape in zip(state, shapes, strict=True)
    )
    if lengths is None:
        y, final = forward(x, state_from(state))
        return y, parts_of(final, len(state))
    lengths, steps = torch.as_tensor(lengths), x.shape[batch_first]
    if not why_not_ours(lengths.double()):
        checks.checked_lengths(lengths, steps, x.shape[not batch_first])
    # A packed row needs a step, so an empty one takes a step that is then thrown away.
    is_live = (lengths > 0).to(x.device)[:, None]
    of_sequence = is_live[:, None] if batch_first else is_live
    packed = pack_padded_sequence(
        x.where(of_sequence, 0), lengths.clamp(min=1), batch_first, enforce_sorted=False
    )
    y, final = forward(packed, state_from(state))
    y, _ = pad_packed_sequence(y, batch_first, total_length=steps)
    finals = zip(parts_of(final, len(state)), state, strict=True)
    return y.where(of_sequence, 0), tuple(new.where(is_live, old) for new, old in finals)


def differentiable_gradients(net: Network, lengths: Any, tensors: Tensors, upstream: Tensors) -> list[Any]:
    """Of `tensors`, which are the input, the state and the parameters, by running the layers again."""
    check_pytorch_has(net, "a second derivative")
    architecture, count = net._architecture, len(net._CELL.states)
    # Each place gets a tensor of its own, in case one is given twice or is computed from another.
    inputs: list[Any] = [each if each is None else each.view_as(each) for each in tensors]
    x, *rest = inputs
    layers = getattr(torch, net._CELL.family)  # what PyTorch's module calls
    options = rest[count:], architecture.bias, net.num_layers, 0.0, True, net.bidirectional

    def forward(sequence: Any, state: Any) -> Any:
        if not isinstance(sequence, PackedSequence):
            y, *final = layers(sequence, state, *options, net.batch_first)
            return y, state_from(tuple(final))
        state = state_from(tuple(each[:, sequence.sorted_indices] for each in parts_of(state, count)))
        y, *final = layers(sequence.data, sequence.batch_sizes, state, *options)
        return sequence._replace(data=y), state_from(
            tuple(each[:, sequence.unsorted_indices] for each in final)
        )

    shapes = architecture.state_shapes(x.shape[not net.batch_first])
    y, final = run(forward, x, tuple(rest[:count]), shapes, lengths, net.batch_first)
    outputs, slopes = zip(
        *(each for each in zip((y, *final), upstream, strict=True) if each[1] is not None), strict=True
    )
    wanted = [each for each in inputs if each is not None and each.requires_grad]
    found = iter(torch.autograd.grad(outputs, wanted, slopes, create_graph=True, allow_unused=True))
    return [next(found) if each is not None and each.requires_grad else None for each in inputs]
