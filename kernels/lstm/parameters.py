"""The names and shapes in `LSTM.params`, and their translation to and from a backend's `Weights`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kernels._runtime.arrays import Array

from .interface import Weights

PEEPHOLES = ("weight_ci", "weight_cf", "weight_co")


@dataclass(frozen=True)
class Architecture:
    input_size: int
    hidden_size: int
    num_layers: int
    directions: int
    bias: bool
    peephole: bool

    def suffixes(self) -> list[str]:
        """The ending of each layer's and direction's names, in the order of the states."""
        endings = ("", "_reverse")[: self.directions]
        return [f"_l{layer}{ending}" for layer in range(self.num_layers) for ending in endings]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        units = self.hidden_size
        shapes: dict[str, tuple[int, ...]] = {}
        for index, suffix in enumerate(self.suffixes()):
            inputs = self.input_size if index < self.directions else self.directions * units
            shapes[f"weight_ih{suffix}"] = (4 * units, inputs)
            shapes[f"weight_hh{suffix}"] = (4 * units, units)
            if self.bias:
                shapes[f"bias_ih{suffix}"] = shapes[f"bias_hh{suffix}"] = (4 * units,)
            if self.peephole:
                shapes |= {name + suffix: (units,) for name in PEEPHOLES}
        return shapes

    def random_params(self, dtype: np.dtype, seed: int | None) -> dict[str, Array]:
        """Uniform within 1 / sqrt(units) of zero, as in PyTorch."""
        rng = np.random.default_rng(seed)
        bound = self.hidden_size**-0.5
        return {
            name: rng.uniform(-bound, bound, shape).astype(dtype) for name, shape in self.shapes().items()
        }

    def to_weights(self, params: Mapping[str, Array]) -> list[Weights]:
        weights = []
        for suffix in self.suffixes():
            recurrent = params[f"weight_hh{suffix}"]
            if self.bias:
                bias = params[f"bias_ih{suffix}"] + params[f"bias_hh{suffix}"]
            else:
                bias = np.zeros_like(recurrent, shape=len(recurrent))
            peephole = np.stack([params[name + suffix] for name in PEEPHOLES]) if self.peephole else None
            weights.append(Weights(params[f"weight_ih{suffix}"], recurrent, bias, peephole))
        return weights

    def name_gradients(self, gradients: list[Weights]) -> dict[str, Array]:
        named = {}
        for suffix, gradient in zip(self.suffixes(), gradients, strict=True):
            named[f"weight_ih{suffix}"] = gradient.input
            named[f"weight_hh{suffix}"] = gradient.recurrent
            if self.bias:
                named[f"bias_ih{suffix}"] = gradient.bias
                named[f"bias_hh{suffix}"] = gradient.bias.copy()  # optimizers scale gradients in place
            if gradient.peephole is not None:
                named |= {name + suffix: row for name, row in zip(PEEPHOLES, gradient.peephole, strict=True)}
        return named
