"""Translates other libraries' weights to PyTorch's names and layout."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kernels._rnn import importers
from kernels._runtime.arrays import Array, on_device_of

from .equations import PEEPHOLES

_TENSORFLOW_PEEPHOLES = ("wci", "wcf", "wco")


def from_tensorflow(layers: Iterable[Mapping[str, Any]], forget_bias: float) -> dict[str, Array]:
    params = {}
    for k, given in enumerate(layers):
        required = ["w", "b", *(_TENSORFLOW_PEEPHOLES if set(_TENSORFLOW_PEEPHOLES) & set(given) else ())]
        layer = importers.layer_arrays(k, given, required)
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
        with on_device_of(b):
            params[f"bias_hh_l{k}"] = np.zeros_like(b, dtype=np.float64)
            params[f"bias_hh_l{k}"][units : 2 * units] = forget_bias
        for ours, theirs in zip(PEEPHOLES, _TENSORFLOW_PEEPHOLES, strict=True):
            if theirs in layer:
                params[f"{ours}_l{k}"] = layer[theirs]
    return params


def from_keras(layers: Iterable[Mapping[str, Any]]) -> dict[str, Array]:
    return importers.from_keras(layers, gate_order=(0, 1, 2, 3), has_two_biases=False)


def _swap_middle_gates(array: Array) -> Array:
    return importers.reordered(array, (0, 2, 1, 3))
