"""Holds the parameters of a stack, checks each call and hands it to a variant."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from kernels._runtime import backends, cuda
from kernels._runtime.arrays import Array, array_module, as_array, is_device, on_device_of

from . import checks, native, stepwise
from .interface import Arrays, Backward, Outputs, Problem, State, Wanted, parts_of, state_from
from .parameters import Architecture, Cell

VARIANTS = ("basic", "block", "fused")
_ON_THE_HOST = np.empty(0)


class Layers:
    _CELL: ClassVar[Cell]
    _BACKENDS: ClassVar[backends.Backends]
    _EQUATIONS: ModuleType
    _SHOWN: ClassVar[tuple[str, ...]] = ("bidirectional", "batch_first", "variant", "backend", "precision")

    precision: str | None = None

    # A cell that has these options sets them before it calls `__init__`.
    cell_clip: float | None = None
    tf32 = False
    _proj_size = 0
    _vectors: tuple[str, ...] = ()

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bias: bool = True,
        bidirectional: bool = False,
        batch_first: bool = False,
        dtype: npt.DTypeLike = "float32",
        precision: str | None = None,
        variant: str = "fused",
        backend: str | None = None,
        seed: int | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self._architecture = Architecture(
            self._CELL,
            checks.checked_size("input_size", input_size),
            checks.checked_size("hidden_size", hidden_size),
            checks.checked_size("num_layers", num_layers),
            2 if bidirectional else 1,
            bool(bias),
            self._proj_size,
            self._vectors,
        )
        self._shapes = self._architecture.shapes()
        self._dtype = checks.checked_dtype(dtype)
        self.batch_first, self.variant, self.backend = batch_first, variant, backend
        self._check_variant()
        checks.checked_cell_clip(self.cell_clip, self._dtype)
        if backend is not None:
            backends.require(backend)
        if params is None:
            params = placed(self._architecture.random_params(self._dtype, seed), backend)
        self.params: dict[str, Array] = {name: as_array(name, value) for name, value in params.items()}
        like = next(iter(self.params.values()), None)
        self._checked_params(like)
        self.precision = self._checked_precision(precision, like)

    @property
    def input_size(self) -> int:
        return self._architecture.input_size

    @property
    def hidden_size(self) -> int:
        return self._architecture.hidden_size

    @property
    def num_layers(self) -> int:
        return self._architecture.num_layers

    @property
    def bidirectional(self) -> bool:
        return self._architecture.directions == 2

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    def __repr__(self) -> str:
        shown = "".join(f", {name}={value!r}" for name in self._SHOWN if (value := getattr(self, name)))
        shown += "" if self._architecture.bias else ", bias=False"
        sizes = f"{self.input_size}, {self.hidden_size}, {self.num_layers}"
        return f"{type(self).__name__}({sizes}{shown}, dtype='{self.dtype}')"

    def __call__(self, x: Any, state: State = None, lengths: Any = None) -> tuple[Array, State]:
        """`y, state` for `x` [steps, batch, input_size], keeping nothing for a backward pass.

        The state is an LSTM's `(h, c)` or a GRU's `h`, each [layers * directions, batch, hidden_size] and
        zero if left out. Past `lengths[row]` steps, a row's input is ignored, its output is zero and its
        state stands still.
        """
        return self._run(x, state, lengths, keep=False)[0]

    def _vjp(
        self, x: Any, state: State, lengths: Any
    ) -> tuple[Outputs, Callable[[Any, State], dict[str, Array]]]:
        outputs, propagate = self._run(x, state, lengths, keep=True)
        names, states = self._shapes, self._CELL.states

        def backward(dy: Any, dstate: State) -> dict[str, Array]:
            assert propagate is not None
            dx, dinitial, dparams = propagate(dy, dstate, Wanted())
            initial = {
                f"{name}0": part for name, part in zip(states, parts_of(dinitial, len(states)), strict=True)
            }
            return {"x": dx} | initial | dict(zip(names, dparams, strict=True))

        return outputs, backward

    def _run(
        self, x: Any, state: State, lengths: Any, keep: bool, openmp_threads: int = 0
    ) -> tuple[Outputs, Backward | None]:
        """As a backend's `run`, but it and its `Backward` take the caller's arguments as they come."""
        architecture, shapes, batch_first = self._architecture, self._shapes, self.batch_first
        x = self._checked_sequence(x)
        precision = self.precision and self._checked_precision(self.precision, x)
        cell_clip = checks.checked_cell_clip(self.cell_clip, self._dtype)
        options = cell_clip, precision, bool(self.tf32), openmp_threads
        lengths = checks.checked_lengths(lengths, *x.shape[:2])
        backend = self._BACKENDS.select(self.backend, like=x)
        result = None
        if backend.run is native.run and self.variant == "fused" and self.params.keys() == shapes.keys():
            result = native.try_run(
                Problem(architecture, [*map(self.params.get, shapes)], x, state, lengths, *options), keep
            )
        if result is None:
            state = self._checked_state("{}0", state, x)
            problem = Problem(
                architecture, self._checked_params(like=x), checks.dense_rows(x), state, lengths, *options
            )
            result = self._run_variant(problem, keep, backend)
        (y, final), propagate = result
        outputs = _swapped(y, batch_first), final
        return outputs, propagate and self._checking(propagate, outputs[0])

    def _run_variant(
        self, problem: Problem, keep: bool, backend: ModuleType
    ) -> tuple[Outputs, Backward | None]:
        self._check_variant()
        if self.variant == "basic" or problem.x.size == 0:
            return stepwise.run(problem, keep, self._EQUATIONS)
        if self.variant == "block":
            return stepwise.run(problem, keep, backend)
        return backend.run(problem, keep)

    def _checking(self, propagate: Backward, y: Array) -> Backward:
        shape, batch_first = y.shape, self.batch_first
        place = _ON_THE_HOST  # where `y` lives, without keeping it alive
        if is_device(y):
            with y.device:
                place = np.empty_like(y, shape=0)

        def backward(dy: Any, dstate: State, wanted: Wanted) -> tuple[Array, State, list[Array]]:
            if dy is None:
                with on_device_of(place):
                    dy = array_module(place).zeros(shape, self._dtype)
            dy = _swapped(checks.checked_array("dy", dy, shape, self._dtype, place), batch_first)
            dx, dinitial, dparams = propagate(
                checks.dense_rows(dy), self._checked_state("d{}n", dstate, dy), wanted
            )
            return _swapped(dx, batch_first and wanted.x), dinitial, dparams

        return backward

    def _checked_sequence(self, x: Any) -> Array:
        """With the steps first."""
        x = as_array("x", x)
        if x.ndim != 3 or x.shape[2] != self._architecture.input_size:
            axes = "batch, steps" if self.batch_first else "steps, batch"
            raise ValueError(f"x has shape {x.shape}, but it must be ({axes}, {self.input_size})")
        checks.check_array_dtype("x", x, self._dtype)
        return _swapped(x, self.batch_first)

    def _checked_state(self, name_format: str, state: State, sequence: Array) -> State:
        names = self._CELL.states
        if state is None:
            return None
        if len(names) == 2 and not (isinstance(state, tuple | list) and len(state) == 2):
            raise TypeError("state must be the pair (h0, c0), or None")
        shapes = self._architecture.state_shapes(sequence.shape[1])
        parts: Arrays = tuple(
            part
            if part is None
            else checks.dense(
                checks.checked_array(name_format.format(name), part, shape, self._dtype, sequence)
            )
            for name, part, shape in zip(names, parts_of(state, len(names)), shapes, strict=True)
        )
        return state_from(parts)

    def _check_variant(self) -> None:
        if self.variant not in VARIANTS:
            raise ValueError(f"variant is {self.variant!r}, but it must be one of {VARIANTS}")

    def _checked_precision(
        self, precision: str | None, like: Array, lower: tuple[str, ...] = ("bfloat16",)
    ) -> str | None:
        """None if it is the network's dtype."""
        if precision is None or (precision := str(precision)) == self._dtype.name:
            return None
        if precision not in lower:
            hint = "; int8 is for freeze()" if precision == "int8" else ""
            raise ValueError(
                f"precision is {precision!r}, but it must be one of {(self._dtype.name, *lower)}{hint}"
            )
        if is_device(like):
            raise NotImplementedError(f"precision={precision!r} is for the CPU, but the weights are on a GPU")
        if self._dtype != np.float32 or self.variant != "fused":
            raise ValueError(
                f"precision={precision!r} needs dtype='float32' and variant='fused', "
                f"but the network has {self._dtype.name!r} and {self.variant!r}"
            )
        return precision

    def _checked_params(self, like: Array) -> list[Array]:
        shapes = self._shapes
        if self.params.keys() != shapes.keys():
            missing = [name for name in shapes if name not in self.params]
            unexpected = [name for name in self.params if name not in shapes]
            raise ValueError(f"the parameters do not fit the network: {missing=}, {unexpected=}")
        return [
            checks.dense(checks.checked_array(name, self.params[name], shape, self._dtype, like))
            for name, shape in shapes.items()
        ]


def _swapped(sequence: Array, batch_first: bool) -> Array:
    return sequence.swapaxes(0, 1) if batch_first else sequence


def placed(params: dict[str, Array], backend: str | None) -> dict[str, Array]:
    if backend != "cuda":
        return params
    return {name: cuda.require().asarray(array) for name, array in params.items()}
