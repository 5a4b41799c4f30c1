"""The functions that build nodes. An argument that is not a node becomes a constant."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .. import bias as bias_ops
from .. import summary
from .._runtime.arrays import Array, array_module, on_device_of
from ..lstm import LSTM
from .nodes import (
    CONSTANT,
    IDENTITY,
    NO_OP,
    PLACEHOLDER,
    READ_VARIABLE,
    VARIABLE,
    Node,
    Op,
    make_node,
    nodes_in,
)
from .values import ArrayType, conform, private_copy


def _on_operands_device(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def kernel(a: Any, b: Any) -> Any:
        with on_device_of(a, b):
            return function(a, b)

    return kernel


_add = _on_operands_device(np.add)
_ADD = Op("Add", _add, foldable=True, host_kernel=np.add)
_MATMUL = Op("MatMul", _on_operands_device(np.matmul), foldable=True, host_kernel=np.matmul)


def placeholder(
    shape: Sequence[int | None] | None, dtype: npt.DTypeLike = "float32", *, name: str | None = None
) -> Node:
    """A value that each run is fed. A length of None matches any length, and a shape of None any shape."""
    if shape is not None:
        shape = tuple(None if length is None else operator.index(length) for length in shape)
        if any(length is not None and length < 0 for length in shape):
            raise ValueError(f"a placeholder's shape is {shape}, but each length must be None or at least 0")
    return make_node(PLACEHOLDER, payload=ArrayType(shape, np.dtype(dtype)), name=name, ambient=False)


def constant(value: Any, dtype: npt.DTypeLike | None = None, *, name: str | None = None) -> Node:
    """A copy of `value`."""
    return make_node(CONSTANT, payload=private_copy(value, dtype), name=name)


def variable(value: Any, dtype: npt.DTypeLike | None = None, *, name: str | None = None) -> Node:
    """A value that `assign` can replace. In each session it starts as a copy of `value`."""
    return make_node(VARIABLE, payload=private_copy(value, dtype), name=name, ambient=False)


def _value(argument: Any) -> Node:
    if not isinstance(argument, Node):
        # A Python number stays one, so that it takes the other operand's dtype.
        is_number = type(argument) in (bool, int, float, complex)
        return make_node(CONSTANT, payload=argument if is_number else private_copy(argument), ambient=False)
    if argument.op is NO_OP:
        raise TypeError(f"{argument!r} is a group, which has no value to read")
    return make_node(READ_VARIABLE, payload=argument) if argument.op is VARIABLE else argument


def _apply(op: Op, arguments: Sequence[Any], name: str | None, payload: Any = None) -> Node:
    return make_node(op, [_value(argument) for argument in arguments], payload=payload, name=name)


def group(*nodes: Any, name: str | None = None) -> Node:
    """Waits for `nodes` but reads none of their values, so the dependency optimizer may remove them."""
    return make_node(NO_OP, controls=nodes_in(nodes, "group"), name=name)


def identity(x: Any, *, name: str | None = None) -> Node:
    return _apply(IDENTITY, [x], name)


def add(a: Any, b: Any, *, name: str | None = None) -> Node:
    return _apply(_ADD, [a, b], name)


def matmul(a: Any, b: Any, *, name: str | None = None) -> Node:
    return _apply(_MATMUL, [a, b], name)


def bias_add(
    x: Any,
    bias: Any,
    *,
    data_format: bias_ops.DataFormat = "NHWC",
    backend: str | None = None,
    name: str | None = None,
) -> Node:
    kernel = partial(bias_ops.bias_add, data_format=data_format, backend=backend)
    return _apply(Op("BiasAdd", kernel, foldable=True), [x, bias], name)


def bias_add_grad(
    dy: Any, *, data_format: bias_ops.DataFormat = "NHWC", backend: str | None = None, name: str | None = None
) -> Node:
    kernel = partial(bias_ops.bias_add_grad, data_format=data_format, backend=backend)
    return _apply(Op("BiasAddGrad", kernel, foldable=True), [dy], name)


def scalar_summary(tags: Any, values: Any, *, backend: str | None = None, name: str | None = None) -> Node:
    """Its value is the serialised `Summary`, as bytes."""
    if isinstance(tags, str | bytes | list | tuple):
        tags = np.array(tags, dtype=object)  # a string dtype would drop a tag's trailing NULs
    kernel = partial(summary.scalar_summary, backend=backend)
    return _apply(Op("ScalarSummary", kernel, foldable=True), [tags, values], name)


def _assign(variables: dict[Node, Array], target: Node, value: Any) -> Array:
    first = target.payload
    value = conform(value, ArrayType(first.shape, first.dtype), "the value for", target)
    # Never in place: earlier reads of the variable may still be in use.
    with on_device_of(first):
        variables[target] = array_module(first).array(value, order="C")
    return variables[target]


def _assign_add(variables: dict[Node, Array], target: Node, increment: Any) -> Array:
    return _assign(variables, target, _add(variables.get(target, target.payload), increment))


_ASSIGN = Op("Assign", _assign, uses_variables=True, has_effects=True, borrows=True)
_ASSIGN_ADD = Op("AssignAdd", _assign_add, uses_variables=True, has_effects=True, borrows=True)


def assign(variable: Node, value: Any, *, name: str | None = None) -> Node:
    """Replaces the variable's value, keeping its shape and dtype. Its own value is the new one."""
    return _apply(_ASSIGN, [value], name, _checked_variable(variable))


def assign_add(variable: Node, increment: Any, *, name: str | None = None) -> Node:
    return _apply(_ASSIGN_ADD, [increment], name, _checked_variable(variable))


def _checked_variable(target: Node) -> Node:
    if not isinstance(target, Node) or target.op is not VARIABLE:
        raise TypeError(f"only a variable can be assigned to, not {target!r}")
    return target


class LSTMStep(NamedTuple):
    y: Node
    hn: Node
    cn: Node
    gradients: dict[str, Node]  # "x", "h0", "c0" and each name in the network's `params`


def lstm_training_step(
    net: LSTM,
    x: Any,
    state: tuple[Any, Any] | None = None,
    lengths: Any = None,
    *,
    dy: Any = None,
    dhn: Any = None,
    dcn: Any = None,
    name: str | None = None,
) -> LSTMStep:
    """The forward and backward pass of `net`, with the parameters that it has at the time of the run.

    The loss is the sum of `y`, `hn` and `cn`; or, if any of `dy`, `dhn` and `dcn` is given, those are its
    gradients and the others are zero.
    """
    if not isinstance(net, LSTM):
        raise TypeError(f"lstm_training_step needs a kernels.lstm.LSTM, not {type(net).__name__}")
    if state is not None and not (isinstance(state, tuple | list) and len(state) == 2):
        raise TypeError("state must be the pair (h0, c0), or None")
    h0, c0 = state or (None, None)
    arguments = {"x": x, "h0": h0, "c0": c0, "lengths": lengths, "dy": dy, "dhn": dhn, "dcn": dcn}
    given = {key: argument for key, argument in arguments.items() if argument is not None}
    # Not foldable: the parameters may be updated in place between runs.
    step = _apply(Op("LSTMTrainingStep", partial(_train, net, list(given))), list(given.values()), name)

    def output(key: str) -> Node:
        select = Op("Output", operator.itemgetter(key), listed=False)
        return make_node(select, [step], name=f"{step.name}:{key}")

    gradients = {key: output(f"d{key}") for key in ("x", "h0", "c0", *net.params)}
    return LSTMStep(output("y"), output("hn"), output("cn"), gradients)


def _train(net: LSTM, names: Sequence[str], *values: Array) -> dict[str, Array]:
    given = dict(zip(names, values, strict=True))
    state: Any = given.get("h0"), given.get("c0")
    (y, (hn, cn)), backward = net.vjp(given["x"], state, given.get("lengths"))
    upstream = [given.get(name) for name in ("dy", "dhn", "dcn")]
    if all(gradient is None for gradient in upstream):
        with on_device_of(y):
            upstream = [array_module(result).ones_like(result) for result in (y, hn, cn)]
    return {"y": y, "hn": hn, "cn": cn} | {f"d{key}": value for key, value in backward(*upstream).items()}
