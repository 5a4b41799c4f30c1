"""Reads the LSTM or GRU layers of an ONNX model, under PyTorch's names and in its layout."""

import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from .importers import reordered

# Which of ONNX's blocks each of ours is.
_GATE_ORDER = {"LSTM": (0, 2, 3, 1), "GRU": (1, 0, 2)}
_PEEPHOLES = ("weight_ci", "weight_co", "weight_cf")
_ACTIVATIONS = {"LSTM": [b"sigmoid", b"tanh", b"tanh"], "GRU": [b"sigmoid", b"tanh"]}
_INPUTS = ("X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P")


def read_layers(source: Any, kind: str, names: Sequence[str] | None) -> tuple[dict[str, np.ndarray], bool]:
    """Also returns whether the first takes its batch first."""
    model = _Model(source)
    found = [node for node in model.nodes if node.op_type == kind]
    known = {node.name or node.output[0]: node for node in found}
    names = [names] if isinstance(names, str) else names
    if any(node.op_type == f"DynamicQuantize{kind}" for node in model.nodes) and not found:
        raise ValueError(
            f"the model's {kind} is quantized. Load its float file, and freeze(precision='int8')"
        )
    if not found or not known.keys() >= set(names or ()):
        raise ValueError(
            f"the model's {kind} nodes are {list(known)}" if found else f"the model has no {kind} node"
        )
    layers = [known[name] for name in names] if names else found
    for lower, upper in itertools.pairwise(layers):
        if why := _why_no_stack(model, lower, upper):
            raise ValueError(
                f"{upper.name!r} {why}, so they are no stack. Pick layers with nodes=, from {list(known)}"
            )
    params: dict[str, np.ndarray] = {}
    for k, node in enumerate(layers):
        for reverse, weights in enumerate(_weights_of(model, node)):
            params |= {f"{name}_l{k}{'_reverse' * reverse}": array for name, array in weights.items()}
    return params, model.takes_batch_first(layers[0])


def _why_no_stack(model: "_Model", lower: Any, upper: Any) -> str:
    if not model.feeds(lower, upper):
        return f"does not take the output of {lower.name!r} as it is"
    if any(not model.sources_of(name).isdisjoint(lower.output) for name in _states_of(upper).values()):
        return f"starts from a result of {lower.name!r}"
    if np.shape(model.value_of(lower.input[2])) != np.shape(model.value_of(upper.input[2])):
        return f"has other units or directions than {lower.name!r}"
    return ""


def _states_of(node: Any) -> dict[str, str]:
    given = zip(_INPUTS, node.input, strict=False)
    return {role: name for role, name in given if name and role.startswith("initial")}


def _weights_of(model: "_Model", node: Any) -> Iterator[dict[str, np.ndarray]]:
    """For each direction."""
    _check_attributes(node)
    given = {role: model.value_of(name) for role, name in zip(_INPUTS, node.input, strict=False) if name}
    for role, name in _states_of(node).items():
        if model.is_learned(name):
            raise NotImplementedError(f"{node.name!r} starts from a constant {role} that is not zero")
    if variable := [role for role in given.keys() & {"W", "R", "B", "P"} if given[role] is None]:
        raise ValueError(
            f"{node.name!r} gets its {min(variable)} from an input, so the model does not hold it"
        )
    for at, (inputs, recurrent) in enumerate(zip(given["W"], given["R"], strict=True)):
        biases = given["B"][at] if "B" in given else np.zeros(2 * len(inputs), inputs.dtype)
        arrays = inputs, recurrent, *np.split(biases, 2)
        names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
        weights = {
            name: reordered(each, _GATE_ORDER[node.op_type]) for name, each in zip(names, arrays, strict=True)
        }
        yield weights | dict(
            zip(_PEEPHOLES, np.split(given["P"][at], 3) if "P" in given else (), strict=False)
        )


def _check_attributes(node: Any) -> None:
    given: dict[str, Any] = ({"linear_before_reset": 0} if node.op_type == "GRU" else {}) | _attributes(node)
    usual = _ACTIVATIONS[node.op_type]
    allowed: dict[str, list] = {
        "activations": [usual, 2 * usual],
        "direction": [b"forward", b"bidirectional"],
        "input_forget": [0],
        "layout": [0, 1],
        "linear_before_reset": [1],
    }
    for name, value in given.items():
        plain = [each.lower() for each in value] if name == "activations" else value
        if name != "hidden_size" and plain not in allowed.get(name, ()):
            raise NotImplementedError(f"{node.name!r} has {name}={value!r}, which is not implemented")


def _attributes(node: Any) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


class _Model:
    """With the graphs inside its nodes. Exporters often leave weights to be computed from constants."""

    def __init__(self, source: Any) -> None:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        try:
            model = source if isinstance(source, onnx.ModelProto) else onnx.load(file)
        except DecodeError as error:
            raise ValueError(f"{file} is not an ONNX model: {error}") from None
        graphs = list(_graphs_in(model.graph))
        self.nodes = [node for graph in graphs for node in graph.node]
        self._opsets = {each.domain: each.version for each in model.opset_import}
        self._stored = {each.name: each for graph in graphs for each in graph.initializer}
        self._makers = {name: node for node in self.nodes for name in node.output}
        self._shapes = {
            each.name: each.type.tensor_type.shape.dim for graph in graphs for each in graph.value_info
        }

    def value_of(self, name: str, known: dict[str, Any] | None = None) -> Any:
        """None if it depends on an input of the model."""
        known = {} if known is None else known
        if name in self._stored:
            return numpy_helper.to_array(self._stored[name])
        node = self._makers.get(name)
        if name not in known and node and not any(each.HasField("g") for each in node.attribute):
            inputs = {each: self.value_of(each, known) for each in node.input if each}
            if all(each is not None for each in inputs.values()):
                outputs = ReferenceEvaluator(node, opsets=self._opsets).run(None, inputs)
                known.update(zip(node.output, outputs, strict=False))
        return known.setdefault(name, None)

    def sources_of(self, name: str) -> set[str]:
        """It, and all that its values are computed from. What gives only a shape does not count."""
        found, waiting = set(), [name]
        while waiting:
            if (each := waiting.pop()) and each not in found:
                found.add(each)
                node = self._makers.get(each)
                waiting += node.input if node and node.op_type not in ("Shape", "Size") else ()
        return found

    def is_learned(self, name: str) -> bool:
        """Whether it is not zero, and no input gives it more than its shape."""
        sources = self.sources_of(name)
        if not sources <= self._stored.keys() | self._makers.keys():
            return False
        nodes = [self._makers[each] for each in sources if each in self._makers]
        tensors = [self._stored[each] for each in sources if each in self._stored]
        tensors += [each.t for node in nodes for each in node.attribute if each.HasField("t")]
        value = self.value_of(name)
        arrays = map(numpy_helper.to_array, tensors) if value is None else [value]
        return any(each.dtype.kind not in "iub" and each.any() for each in arrays)

    def takes_batch_first(self, layer: Any) -> bool:
        """PyTorch writes its `batch_first` as a node that swaps the axes."""
        before = self._makers.get(layer.input[0])
        is_swapped = before and before.op_type == "Transpose" and _attributes(before).get("perm") == [1, 0, 2]
        return bool(_attributes(layer).get("layout") or is_swapped)

    def feeds(self, lower: Any, upper: Any) -> bool:
        """Whether the nodes between only put the directions side by side. They are tried on random values."""
        directions, _, units = np.shape(self.value_of(lower.input[2])) or (1, 1, 1)
        sizes = [each.dim_value for each in self._shapes.get(lower.output[0], ())] or [0] * 4
        is_batch_first, wants_batch_first = (bool(_attributes(each).get("layout")) for each in (lower, upper))
        steps, batch = (sizes[1], sizes[0]) if is_batch_first else (sizes[0], sizes[2])
        output = np.random.default_rng(0).standard_normal(
            (steps or 3, batch or 2, directions, units), np.float32
        )
        probe = output.transpose((1, 0, 2, 3) if is_batch_first else (0, 2, 1, 3))
        expected = output.reshape(*output.shape[:2], -1).swapaxes(0, int(wants_batch_first))
        try:
            return np.array_equal(self.value_of(upper.input[0], {lower.output[0]: probe}), expected)
        except (ValueError, TypeError, RuntimeError):
            return False


def _graphs_in(graph: Any) -> Iterator[Any]:
    yield graph
    for attribute in (each for node in graph.node for each in node.attribute if each.HasField("g")):
        yield from _graphs_in(attribute.g)
