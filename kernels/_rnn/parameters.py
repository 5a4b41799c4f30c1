"""The names and shapes of a network's parameters and states."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from kernels._runtime.arrays import Array


class Cell(NamedTuple):
    family: str  # its folder, which has its backends and gives its native library a name
    gates: int
    states: tuple[str, ...]  # "h" first
    step: Callable[[dict[str, Array], float, ModuleType], Any]  # makes a `stepwise.Step`


class Architecture(NamedTuple):
    cell: Cell
    input_size: int
    hidden_size: int
    num_layers: int
    directions: int
    bias: bool
    proj_size: int = 0
    vectors: tuple[str, ...] = ()  # the names of the cell's own parameters, each [hidden_size]

    @property
    def sweeps(self) -> int:
        """A sweep is one direction of one layer."""
        return self.num_layers * self.directions

    @property
    def output_size(self) -> int:
        return self.directions * (self.proj_size or self.hidden_size)

    def state_shapes(self, batch: int) -> list[tuple[int, ...]]:
        sizes = self.proj_size or self.hidden_size, self.hidden_size
        return [(self.sweeps, batch, size) for size in sizes[: len(self.cell.states)]]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Sweep by sweep, in the order of `Parameter` in rnn.h."""
        shapes = {}
        for sweep in range(self.sweeps):
            layer, reverse = divmod(sweep, self.directions)
            for name, shape in self.sweep_shapes(sweep).items():
                shapes[f"{name}_l{layer}{'_reverse' * reverse}"] = shape
        return shapes

    def sweep_shapes(self, sweep: int) -> dict[str, tuple[int, ...]]:
        rows, inputs = (
            self.cell.gates * self.hidden_size,
            self.input_size if sweep < self.directions else self.output_size,
        )
        shapes: dict[str, tuple[int, ...]] = {"weight_ih": (rows, inputs)}
        shapes["weight_hh"] = (rows, self.proj_size or self.hidden_size)
        if self.bias:
            shapes["bias_ih"] = shapes["bias_hh"] = (rows,)
        if self.proj_size:
            shapes["weight_hr"] = (self.proj_size, self.hidden_size)
        return shapes | dict.fromkeys(self.vectors, (self.hidden_size,))

    def by_sweep(self, params: Sequence[Array]) -> list[dict[str, Array]]:
        """`params`, in the order of `shapes`, under each sweep's names without their endings."""
        arrays = iter(params)
        return [{name: next(arrays) for name in self.sweep_shapes(sweep)} for sweep in range(self.sweeps)]

    def random_params(self, dtype: np.dtype, seed: int | None) -> dict[str, Array]:
        """Uniform within 1 / sqrt(units) of zero, as in PyTorch."""
        rng = np.random.default_rng(seed)
        bound = self.hidden_size**-0.5
        return {
            name: rng.uniform(-bound, bound, shape).astype(dtype) for name, shape in self.shapes().items()
        }
