"""Reads other libraries' weights, for any cell."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kernels._runtime.arrays import Array, as_array, exportable, on_device_of


def read_module(module: Any, family: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The weights as it computes with them, which a parametrization may derive, and its other options."""
    if getattr(module, "mode", None) != family.upper() or not hasattr(module, "_flat_weights_names"):
        raise TypeError(
            f"a {type(module).__name__} is not PyTorch's {family.upper()}: pass that, "
            "or a whole model's state dict with prefix="
        )
    options = {
        name: getattr(module, name)
        for name in ("batch_first", "cell_clip", "variant")
        if hasattr(module, name)
    }
    return {name: getattr(module, name) for name in module._flat_weights_names}, options


def under(prefix: str, arrays: Mapping[str, Any]) -> Mapping[str, Any]:
    prefix = prefix and prefix.removesuffix(".") + "."
    found = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
    prefixes = [name.removesuffix("weight_ih_l0") for name in arrays if name.endswith("weight_ih_l0")]
    if prefixes and prefix not in prefixes:
        raise ValueError(f"the weights lack {prefix}weight_ih_l0; prefix= may be one of {prefixes}")
    return found


def read_state_dict(arrays: Mapping[str, Any]) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays, and the options that they imply, judging by the first layer and the count of layers."""
    params = {name: _weights(name, value) for name, value in arrays.items()}
    widths = []
    for name in ("weight_ih_l0", "weight_hr_l0" if "weight_hr_l0" in params else "weight_hh_l0"):
        if name not in params:
            raise ValueError(f"the weights lack {name}; their names are {list(params)}")
        if params[name].ndim != 2 or params[name].size == 0:
            raise ValueError(f"{name} has shape {params[name].shape}, but must be a non-empty matrix")
        widths.append(params[name].shape[1])
    return params, {
        "input_size": widths[0],
        "hidden_size": widths[1],
        "num_layers": sum(bool(re.fullmatch(r"weight_ih_l\d+", name)) for name in params),
        "bidirectional": "weight_ih_l0_reverse" in params,
        "bias": any(name.startswith("bias_") for name in params),
        "dtype": "float64" if params["weight_ih_l0"].dtype.type is np.float64 else "float32",
    }


def from_keras(
    layers: Iterable[Mapping[str, Any]], gate_order: Sequence[int], has_two_biases: bool
) -> dict[str, Array]:
    """PyTorch's names and layout. `gate_order` says which of Keras's blocks each of PyTorch's is."""
    params, gates = {}, len(gate_order)
    for k, given in enumerate(layers):
        layer = layer_arrays(k, given, ["kernel", "recurrent_kernel", *({"bias"} & set(given))])
        shapes = {name: array.shape for name, array in layer.items()}
        units = len(layer["recurrent_kernel"]) if layer["recurrent_kernel"].ndim else 0
        leading = {
            "kernel": shapes["kernel"][:1],
            "recurrent_kernel": (units,),
            "bias": (2,) * has_two_biases,
        }
        if any(shape != (*leading[name], gates * units) for name, shape in shapes.items()):
            bias = (
                f"[2, {gates} * units], as with reset_after=True" if has_two_biases else f"[{gates} * units]"
            )
            raise ValueError(
                f"layer {k} has shapes {shapes}, but needs kernel [inputs, {gates} * units], "
                f"recurrent_kernel [units, {gates} * units] and bias {bias}"
            )
        arrays = {"weight_ih": layer["kernel"].T, "weight_hh": layer["recurrent_kernel"].T}
        if (given_bias := layer.get("bias")) is not None:
            with on_device_of(given_bias):
                arrays["bias_ih"], arrays["bias_hh"] = (
                    given_bias if has_two_biases else (given_bias, np.zeros_like(given_bias))
                )
        for name, array in arrays.items():
            params[f"{name}_l{k}"] = reordered(array, gate_order)
    return params


def reordered(array: Array, gate_order: Sequence[int]) -> Array:
    blocks = np.split(array, len(gate_order))
    with on_device_of(array):
        return np.concatenate([blocks[index] for index in gate_order])


def layer_arrays(index: int, layer: Mapping[str, Any], names: list[str]) -> dict[str, Array]:
    if set(layer) != set(names):
        raise ValueError(f"layer {index} has the arrays {list(layer)}, but needs {names}")
    return {name: _weights(f"{name} of layer {index}", layer[name]) for name in names}


def _weights(name: str, value: Any) -> Array:
    array = as_array(name, exportable(value))
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype.kind != "f":
        hint = "; multiply quantized ones by their scale first" * (array.dtype.kind in "iu")
        raise TypeError(
            f"{name} has dtype {array.dtype}, but weights must be real floating-point numbers{hint}"
        )
    return array
