"""The public class: it holds the parameters, checks each call and hands it to a variant."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from kernels._runtime import backends, cuda
from kernels._runtime.arrays import Array, array_module, as_array

from . import checks, equations, importers, stepwise
from .interface import Backward, Outputs, Problem
from .parameters import Architecture

VARIANTS = ("basic", "block", "fused")
State = tuple[Array, Array]

_BACKENDS = backends.Backends(__package__)


class LSTM:
    """Stacked LSTM layers.

    `params` holds the weights under PyTorch's names and in its layout, and may be updated in place. They
    start random, and on the GPU if `backend` is "cuda"; or pass `params` to use your own arrays uncopied.
    The variants give the same answers: "basic" runs array op by array op, "block" runs a product and one
    cell kernel a step, and "fused" runs the whole sequence in compiled code. `tf32` lets the large products
    of "fused" use TensorFloat-32 on a GPU, and means nothing elsewhere.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bias: bool = True,
        bidirectional: bool = False,
        peephole: bool = False,
        cell_clip: float | None = None,
        batch_first: bool = False,
        dtype: npt.DTypeLike = "float32",
        variant: str = "fused",
        backend: str | None = None,
        seed: int | None = None,
        tf32: bool = False,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self._architecture = Architecture(
            checks.checked_size("input_size", input_size),
            checks.checked_size("hidden_size", hidden_size),
            checks.checked_size("num_layers", num_layers),
            directions=2 if bidirectional else 1,
            bias=bool(bias),
            peephole=bool(peephole),
        )
        self._shapes = self._architecture.shapes()
        self._dtype = checks.checked_dtype(dtype)
        self.cell_clip, self.batch_first = cell_clip, batch_first
        self.variant, self.backend, self.tf32 = variant, backend, tf32
        self._check_variant()
        checks.checked_cell_clip(cell_clip, self._dtype)
        if backend is not None:
            backends.require(backend)
        if params is None:
            params = _placed(self._architecture.random_params(self._dtype, seed), backend)
        self.params: dict[str, Array] = {name: as_array(name, value) for name, value in params.items()}
        self._checked_params(like=next(iter(self.params.values()), None))

    @classmethod
    def from_torch(cls, arrays: Mapping[str, Any], **options: Any) -> Self:
        """Copy the state dict of a `torch.nn.LSTM`. The dtype is float32 unless the weights are float64."""
        params = {name: as_array(name, _detached(value)) for name, value in arrays.items()}
        found = importers.read_architecture(params)
        is_double = params["weight_ih_l0"].dtype.type is np.float64
        dtype = checks.checked_dtype(options.pop("dtype", "float64" if is_double else "float32"))
        copies = {name: array.astype(dtype, order="C") for name, array in params.items()}
        read = {"bias": found.bias, "bidirectional": found.directions == 2, "peephole": found.peephole}
        options = read | options
        return cls(
            found.input_size,
            found.hidden_size,
            found.num_layers,
            dtype=dtype,
            params=_placed(copies, options.get("backend")),
            **options,
        )

    @classmethod
    def from_tensorflow(
        cls, layers: Iterable[Mapping[str, Any]], forget_bias: float = 1.0, **options: Any
    ) -> Self:
        """Copy each layer's "w", "b" and any "wci", "wcf" and "wco", with gates in the order i, g, f, o."""
        return cls.from_torch(importers.from_tensorflow(layers, forget_bias), **options)

    @classmethod
    def from_keras(cls, layers: Iterable[Mapping[str, Any]], **options: Any) -> Self:
        """Copy each layer's "kernel", "recurrent_kernel" and any "bias"."""
        return cls.from_torch(importers.from_keras(layers), **options)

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
    def peephole(self) -> bool:
        return self._architecture.peephole

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    def __repr__(self) -> str:
        options = ("bidirectional", "peephole", "cell_clip", "batch_first", "variant", "backend", "tf32")
        shown = "".join(f", {name}={value!r}" for name in options if (value := getattr(self, name)))
        shown += "" if self._architecture.bias else ", bias=False"
        return f"LSTM({self.input_size}, {self.hidden_size}, {self.num_layers}{shown}, dtype='{self.dtype}')"

    def __call__(self, x: Any, state: State | None = None, lengths: Any = None) -> tuple[Array, State]:
        """`y, (hn, cn)` for `x` [steps, batch, input_size], keeping nothing for a backward pass.

        `state` is `(h0, c0)`, each [layers * directions, batch, hidden_size] and zero if left out. Past
        `lengths[row]` steps, a row's input is ignored, its output is zero and its state stands still.
        """
        outputs, _ = self._run(self._problem(x, state, lengths), keep=False)
        return _swapped(outputs.y, self.batch_first), (outputs.hn, outputs.cn)

    def vjp(
        self, x: Any, state: State | None = None, lengths: Any = None
    ) -> tuple[tuple[Array, State], Callable[..., dict[str, Array]]]:
        """The result of a call, and `backward(dy, dhn=None, dcn=None)`.

        `backward` returns the gradients of "x", "h0", "c0" and each name in `params`, at the values that
        they have now. It may be called later, and more than once, but update the weights only after it:
        "fused" keeps no copy of them on the CPU, and raises if they changed. A gradient left out is zero.
        """
        outputs, propagate = self._run(self._problem(x, state, lengths), keep=True)
        batch_first, architecture, dtype = self.batch_first, self._architecture, self.dtype
        y = _swapped(outputs.y, batch_first)
        y_shape, state_shape, place = y.shape, outputs.hn.shape, outputs.hn

        def backward(dy: Any, dhn: Any = None, dcn: Any = None) -> dict[str, Array]:
            assert propagate is not None
            upstream = Outputs(
                checks.dense(_swapped(_or_zeros("dy", dy, y_shape, dtype, place), batch_first)),
                checks.dense(_or_zeros("dhn", dhn, state_shape, dtype, place)),
                checks.dense(_or_zeros("dcn", dcn, state_shape, dtype, place)),
            )
            gradients = propagate(upstream)
            inputs = {"x": _swapped(gradients.x, batch_first), "h0": gradients.h0, "c0": gradients.c0}
            return inputs | architecture.name_gradients(gradients.weights)

        return (y, (outputs.hn, outputs.cn)), backward

    def _problem(self, x: Any, state: State | None, lengths: Any) -> Problem:
        x = as_array("x", x)
        if x.ndim != 3 or x.shape[2] != self.input_size:
            axes = "batch, steps" if self.batch_first else "steps, batch"
            raise ValueError(f"x has shape {x.shape}, but it must be ({axes}, {self.input_size})")
        checks.check_array_dtype("x", x, self.dtype)
        x = checks.dense(_swapped(x, self.batch_first))
        steps, batch, _ = x.shape
        if state is not None and not (isinstance(state, tuple | list) and len(state) == 2):
            raise TypeError("state must be the pair (h0, c0), or None")
        h0, c0 = state or (None, None)
        directions = self._architecture.directions
        shape = (self.num_layers * directions, batch, self.hidden_size)
        return Problem(
            x,
            checks.dense(_or_zeros("h0", h0, shape, self.dtype, x)),
            checks.dense(_or_zeros("c0", c0, shape, self.dtype, x)),
            checks.checked_lengths(lengths, steps, batch),
            self._architecture.to_weights(self._checked_params(like=x)),
            directions,
            checks.checked_cell_clip(self.cell_clip, self.dtype),
            bool(self.tf32),
        )

    def _run(self, problem: Problem, keep: bool) -> tuple[Outputs, Backward | None]:
        self._check_variant()
        backend = _BACKENDS.select(self.backend, like=problem.x)
        if self.variant == "basic" or problem.x.size == 0:
            return stepwise.run(problem, keep, equations)
        if self.variant == "block":
            return stepwise.run(problem, keep, backend)
        return backend.run(problem, keep)

    def _check_variant(self) -> None:
        if self.variant not in VARIANTS:
            raise ValueError(f"variant is {self.variant!r}, but it must be one of {VARIANTS}")

    def _checked_params(self, like: Array) -> dict[str, Array]:
        if self.params.keys() != self._shapes.keys():
            missing = [name for name in self._shapes if name not in self.params]
            unexpected = [name for name in self.params if name not in self._shapes]
            raise ValueError(f"the parameters do not fit the network: {missing=}, {unexpected=}")
        return {
            name: checks.dense(checks.checked_array(name, self.params[name], shape, self.dtype, like))
            for name, shape in self._shapes.items()
        }


def _or_zeros(name: str, value: Any, shape: tuple[int, ...], dtype: np.dtype, like: Array) -> Array:
    if value is None:
        return array_module(like).zeros(shape, dtype)
    return checks.checked_array(name, value, shape, dtype, like)


def _swapped(sequence: Array, batch_first: bool) -> Array:
    return sequence.swapaxes(0, 1) if batch_first else sequence


def _placed(params: dict[str, Array], backend: str | None) -> dict[str, Array]:
    if backend != "cuda":
        return params
    return {name: cuda.require().asarray(array) for name, array in params.items()}


def _detached(value: Any) -> Any:
    """PyTorch will not export a tensor that requires a gradient."""
    return value.detach() if getattr(value, "requires_grad", False) else value
