"""Translates other libraries' weights to PyTorch's names and layout."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kernels._runtime.arrays import Array, as_array

from .parameters import PEEPHOLES, Architecture

_TENSORFLOW_PEEPHOLES = ("wci", "wcf", "wco")


def read_architecture(params: Mapping[str, Array]) -> Architecture:
    """What a state dict describes, judging by its first layer and its count of layers."""
    if any(name.startswith("weight_hr_l") for name in params):
        raise ValueError("the weights include weight_hr, but projections (proj_size) are not supported")
    for name, array in params.items():
        if array.dtype.kind not in "fiu":
            raise TypeError(f"{name} has dtype {array.dtype}, but weights must be real numbers")
    for name in ("weight_ih_l0", "weight_hh_l0"):
        if name not in params:
            raise ValueError(f"the weights lack {name}; their names are {list(params)}")
        if params[name].ndim != 2 or params[name].size == 0:
            raise ValueError(f"{name} has shape {params[name].shape}, but must be a non-empty matrix")
    return Architecture(
        input_size=params["weight_ih_l0"].shape[1],
        hidden_size=params["weight_hh_l0"].shape[1],
        num_layers=sum(bool(re.fullmatch(r"weight_ih_l\d+", name)) for name in params),
        directions=2 if "weight_ih_l0_reverse" in params else 1,
        bias=any(name.startswith("bias_") for name in params),
        peephole=any(name.startswith(PEEPHOLES) for name in params),
    )


def from_tensorflow(layers: Iterable[Mapping[str, Any]], forget_bias: float) -> dict[str, Array]:
    params = {}
    for k, given in enumerate(layers):
        required = ["w", "b", *(_TENSORFLOW_PEEPHOLES if set(_TENSORFLOW_PEEPHOLES) & set(given) else ())]
        layer = _layer_arrays(k, given, required)
        w, b = layer["w"], layer["b"]
        units = b.size // 4
        if w.ndim != 2 or b.shape != (4 * units,) or w.shape[1] != 4 * units or len(w) <= units:
            raise ValueError(
                f"layer {k} has w of shape {w.shape} and b of shape {b.shape}, "
                "but needs [inputs + units, 4 * units] and [4 * units]"
            )
        matrix = _swap_middle_gates(w.T)
        params[f"weight_ih_l{k}"], params[f"weight_hh_l{k}"] = np.split(matrix, [len(w) - units], axis=1)
        params[f"bias_ih_l{k}"] = _swap_middle_gates(b)
        # The second bias holds what TensorFlow adds at run time, so the first stays exactly as trained.
        params[f"bias_hh_l{k}"] = np.zeros_like(b, dtype=np.float64)
        params[f"bias_hh_l{k}"][units : 2 * units] = forget_bias
        for ours, theirs in zip(PEEPHOLES, _TENSORFLOW_PEEPHOLES, strict=True):
            if theirs in layer:
                params[f"{ours}_l{k}"] = layer[theirs]
    return params


def from_keras(layers: Iterable[Mapping[str, Any]]) -> dict[str, Array]:
    params = {}
    for k, given in enumerate(layers):
        layer = _layer_arrays(k, given, ["kernel", "recurrent_kernel", *({"bias"} & set(given))])
        shapes = {name: array.shape for name, array in layer.items()}
        units = len(layer["recurrent_kernel"]) if layer["recurrent_kernel"].ndim else 0
        leading = {"kernel": shapes["kernel"][:1], "recurrent_kernel": (units,), "bias": ()}
        if any(shape != (*leading[name], 4 * units) for name, shape in shapes.items()):
            raise ValueError(
                f"layer {k} has shapes {shapes}, but needs kernel [inputs, 4 * units], "
                "recurrent_kernel [units, 4 * units] and bias [4 * units]"
            )
        params[f"weight_ih_l{k}"] = layer["kernel"].T
        params[f"weight_hh_l{k}"] = layer["recurrent_kernel"].T
        if "bias" in layer:
            params[f"bias_ih_l{k}"] = layer["bias"]
            params[f"bias_hh_l{k}"] = np.zeros_like(layer["bias"])
    return params


def _layer_arrays(index: int, layer: Mapping[str, Any], names: list[str]) -> dict[str, Array]:
    if set(layer) != set(names):
        raise ValueError(f"layer {index} has the arrays {list(layer)}, but needs {names}")
    return {name: as_array(f"{name} of layer {index}", layer[name]) for name in names}


def _swap_middle_gates(array: Array) -> Array:
    i, g, f, o = np.split(array, 4)
    return np.concatenate([i, f, g, o])
