"""The contenders of recurrent.py in ONNX Runtime and PyTorch."""

import importlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from . import peers
from .recurrent import (
    Call,
    Contender,
    Shape,
    parameters,
    sequence_contender,
    stream_contender,
    training_contender,
)

_ONNX_GATE_ORDER = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}


def onnxruntime_step(shape: Shape, threads: int | None = None) -> Contender:
    """Each layer's state goes in and out as arrays of its own, which spares the graph any slicing."""
    run = _session(shape, threads, stream=True).run
    names = [f"{state}{layer}" for layer in range(shape.layers) for state in "hc"[: shape.states]]
    wanted, last_h = [f"new_{name}" for name in names], -shape.states

    def step(x: np.ndarray, states: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        states = run(wanted, dict(zip(names, states, strict=False), x0=x[None]))
        return states[last_h], states

    return stream_contender(shape, step, [np.zeros((1, shape.batch, shape.units), np.float32)] * len(names))


def onnxruntime_sequence(shape: Shape, threads: int | None = None) -> Contender:
    run = _session(shape, threads, stream=False).run
    return sequence_contender(shape, lambda x: run(None, {"x0": x})[0])


def _session(shape: Shape, threads: int | None, stream: bool) -> Any:
    """The weights are constants of the graph, so ONNX Runtime packs them once too."""
    onnx, onnxruntime = map(importlib.import_module, ("onnx", "onnxruntime"))
    make, params = onnx.helper, parameters(shape)

    def reordered(name: str) -> np.ndarray:
        gates = np.split(params[name], shape.gates)
        return np.concatenate([gates[k] for k in _ONNX_GATE_ORDER[shape.cell]])[None]

    constants, nodes, inputs = {"axis": np.array([1])}, [], ["x0"]
    outputs: list[str] = []
    options = {"hidden_size": shape.units} | ({"linear_before_reset": 1} if shape.cell == "GRU" else {})
    x = "x0"
    for k in range(shape.layers):
        constants |= {f"w{k}": reordered(f"weight_ih_l{k}"), f"r{k}": reordered(f"weight_hh_l{k}")}
        constants[f"b{k}"] = np.hstack([reordered(f"bias_ih_l{k}"), reordered(f"bias_hh_l{k}")])
        states = [f"{state}{k}" for state in "hc"[: shape.states]] if stream else []
        results = ["", *(f"new_{state}" for state in states)] if stream else [f"y{k}"]
        nodes.append(
            make.make_node(shape.cell, [x, f"w{k}", f"r{k}", f"b{k}", "", *states], results, **options)
        )
        inputs, outputs = inputs + states, outputs + results[1:]
        x = f"new_h{k}" if stream else f"x{k + 1}"
        if not stream:
            nodes.append(make.make_node("Squeeze", [f"y{k}", "axis"], [x]))
    graph = make.make_graph(
        nodes,
        shape.cell,
        [make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in inputs],
        [make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs or [x]],
        [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads or peers.thread_count(), 3
    model = make.make_model_gen_version(graph, opset_imports=[make.make_opsetid("", 17)])
    saved = _quantized(model) if shape.precision == "int8" else model.SerializeToString()
    return onnxruntime.InferenceSession(saved, settings, ["CPUExecutionProvider"])


def _quantized(model: Any) -> bytes:
    """By ONNX Runtime's own tool, which leaves a GRU as it is. Without VNNI, full bytes would overflow."""
    quantize = importlib.import_module("onnxruntime.quantization").quantize_dynamic
    cpu = Path("/proc/cpuinfo")
    overflows = cpu.exists() and "avx2" in cpu.read_text() and "vnni" not in cpu.read_text()
    with tempfile.TemporaryDirectory() as folder:
        quantize(model, path := Path(folder, "model.onnx"), reduce_range=overflows)
        return path.read_bytes()


def pytorch_sequence(shape: Shape, modules: str = "torch.nn") -> Contender:
    """`modules` is where the class comes from, so that our own drop-in can be timed by the same code."""
    torch, module = peers.torch(), _module(shape, modules).eval()

    def run(x: np.ndarray) -> Any:
        with torch.inference_mode():
            return module(torch.from_numpy(x))[0]

    return sequence_contender(shape, run)


def pytorch_training(shape: Shape, modules: str = "torch.nn") -> Contender:
    torch, module = peers.torch(), _module(shape, modules)

    def bind(x: np.ndarray, dy: np.ndarray) -> Call:
        leaves = {"x": torch.from_numpy(x).requires_grad_()} | dict(module.named_parameters())

        def forward() -> Any:
            if shape.precision == "float32":
                return module(leaves["x"])[0]
            with torch.autocast("cpu", getattr(torch, shape.precision)):
                return module(leaves["x"])[0]

        upstream, tensors = torch.from_numpy(dy).to(forward().dtype), list(leaves.values())

        def call() -> dict[str, Any]:
            y = forward()
            return dict(zip(leaves, torch.autograd.grad(y, tensors, upstream), strict=True), y=y.detach())

        return call

    return training_contender(shape, bind)


def _module(shape: Shape, modules: str) -> Any:
    module = getattr(importlib.import_module(modules), shape.cell)(shape.inputs, shape.units, shape.layers)
    module.load_state_dict({name: peers.torch().from_numpy(a) for name, a in parameters(shape).items()})
    return module
