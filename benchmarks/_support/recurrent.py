"""Inputs, contenders and answer checks for LSTMs and GRUs of any shape."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .availability import require
from .work import Work

Arrays = dict[str, np.ndarray]
Call = Callable[[], Any]
# From `x` and `dy` to a call that returns "y", and the gradients of "x" and of each parameter.
Bind = Callable[[np.ndarray, np.ndarray], Call]

_TOLERANCES = {"float32": 1e-4, "bfloat16": 0.05, "int8": 0.1}
_CHECKED_STEPS, _CHECKED_ROWS = 3, 2


class Shape(NamedTuple):
    cell: str  # "LSTM" or "GRU"
    inputs: int
    units: int
    layers: int
    batch: int
    steps: int = 1
    precision: str = "float32"

    @property
    def gates(self) -> int:
        return 4 if self.cell == "LSTM" else 3

    @property
    def states(self) -> int:
        return 2 if self.cell == "LSTM" else 1

    @property
    def weights(self) -> int:
        return self.gates * self.units * (self.inputs + (2 * self.layers - 1) * self.units)

    def work(self, train: bool = False) -> Work:
        """FLOPs are the matrix products' alone. Bytes are those of the weights, the input and the output."""
        rows = self.steps * self.batch
        weights = self.weights // 4 if self.precision == "int8" else self.weights
        read, written = weights + rows * self.inputs, rows * self.units
        read, written = (read + written,) * 2 if train else (read, written)
        return Work(4 * (read + written), 4 * written, 2 * rows * self.weights * (3 if train else 1), rows)


class Contender(NamedTuple):
    call: Call  # the one to time
    # Raises if the answer is wrong, and else returns the output's root mean square error against float64.
    check: Callable[[], float]

    def checked(self) -> Call:
        self.check()
        return self.call


def parameters(shape: Shape) -> Arrays:
    rng, rows, params = np.random.default_rng(1), shape.gates * shape.units, {}
    for layer in range(shape.layers):
        for source, width in {"ih": shape.units if layer else shape.inputs, "hh": shape.units}.items():
            params[f"weight_{source}_l{layer}"] = (rng.random((rows, width), np.float32) - 0.5) * (
                4 * width**-0.5
            )
            params[f"bias_{source}_l{layer}"] = rng.random(rows, np.float32) - 0.5
    return params


def sequence(shape: Shape, width: int) -> np.ndarray:
    return np.random.default_rng(width).standard_normal((shape.steps, shape.batch, width), np.float32)


def frozen_step(shape: Shape) -> Contender:
    return stream_contender(shape, _frozen(shape).step, None)


def frozen_sequence(shape: Shape) -> Contender:
    frozen = _frozen(shape)
    return sequence_contender(shape, lambda x: frozen(x)[0])


def _frozen(shape: Shape) -> Any:
    build = require(f"{shape.cell.lower()}.{shape.cell}")
    if not hasattr(build, "freeze"):
        raise NotImplementedError(f"this commit has no {shape.cell}.freeze")
    return build.from_torch(parameters(shape)).freeze(**_precision_for(build, shape))


def _precision_for(build: Any, shape: Shape) -> dict[str, str]:
    if shape.precision == "float32":
        return {}
    if not hasattr(build, "precision"):
        raise NotImplementedError(f"this commit has no {shape.precision}")
    return {"precision": shape.precision}


def training(shape: Shape) -> Contender:
    """Forward, and the gradients of the input and all parameters."""
    build = require(f"{shape.cell.lower()}.{shape.cell}")
    net = build.from_torch(parameters(shape), **_precision_for(build, shape))

    def bind(x: np.ndarray, dy: np.ndarray) -> Call:
        def call() -> Arrays:
            (y, _), backward = net.vjp(x)
            return {"y": y} | backward(dy)

        return call

    return training_contender(shape, bind)


def stream_contender(
    shape: Shape, step: Callable[[np.ndarray, Any], tuple[Any, Any]], zero: Any
) -> Contender:
    """`step(x, state)` gives `y, state`, and `zero` is the state to start from."""
    x = sequence(shape._replace(steps=_CHECKED_STEPS), shape.inputs)
    frame, latest = x[0], zero

    def call() -> None:
        nonlocal latest
        _, latest = step(frame, latest)

    def check() -> float:
        state, outputs = zero, []
        for each in x:
            y, state = step(each, state)
            outputs.append(y.reshape(shape.batch, -1))
        return _check_output(shape, x, np.stack(outputs))

    return Contender(call, check)


def sequence_contender(shape: Shape, run: Callable[[np.ndarray], Any]) -> Contender:
    x = sequence(shape, shape.inputs)
    return Contender(lambda: run(x), lambda: _check_output(shape, x, np.asarray(run(x))))


def training_contender(shape: Shape, bind: Bind) -> Contender:
    x, dy = sequence(shape, shape.inputs), sequence(shape, shape.units)
    return Contender(bind(x, dy), lambda: _check_gradients(shape, bind, x, dy))


def _check_gradients(shape: Shape, bind: Bind, x: np.ndarray, dy: np.ndarray) -> float:
    # Only the last rows of the first steps get a gradient, so that a model of those predicts all of them.
    few = np.s_[:_CHECKED_STEPS, -_CHECKED_ROWS:]
    sparse = np.zeros_like(dy)
    sparse[few] = dy[few]
    results = {name: _as_array(result) for name, result in bind(x, sparse)().items()}
    output_error = _check_output(shape, x, results["y"])
    values, rng = parameters(shape) | {"x": x[few]}, np.random.default_rng(2)
    results["x"] = results["x"][few]
    for name, value in values.items():
        # The imaginary part of f(v + ih d) / h is the derivative along d, with no cancellation.
        direction = rng.standard_normal(value.shape)
        nudged = values | {name: value + 1e-20j * direction}
        wanted = (_model(shape, nudged, nudged["x"]).imag * dy[few]).sum() * 1e20
        error = abs((results[name] * direction).sum() - wanted)
        if not error <= _TOLERANCES[shape.precision] * np.linalg.norm(results[name]):
            raise AssertionError(f"the gradient of {name} is off by {error:.3g} along a random direction")
    return output_error


def _as_array(result: Any) -> np.ndarray:
    """NumPy has no bfloat16, which a tensor may hold."""
    return np.asarray(result.float() if hasattr(result, "float") else result)


def _check_output(shape: Shape, x: np.ndarray, y: np.ndarray) -> float:
    rows, tolerance = np.linspace(0, shape.batch - 1, _CHECKED_ROWS, dtype=int), _TOLERANCES[shape.precision]
    errors = np.abs(y[:, rows] - _model(shape, parameters(shape), x[:, rows].astype(np.float64)))
    if not errors.max() <= tolerance:
        raise AssertionError(f"y is off by {errors.max():.3g}; {tolerance} is allowed")
    return np.sqrt(np.mean(errors**2))


def _model(shape: Shape, params: Mapping[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """The output from a zero state, in double precision. It owes nothing to the commit being timed."""
    for layer in range(shape.layers):
        by_x, by_h = (params[f"weight_{source}_l{layer}"].T * np.float64(1) for source in ("ih", "hh"))
        h = c = np.zeros((x.shape[1], shape.units))
        outputs = []
        for from_input in x @ by_x + params[f"bias_ih_l{layer}"]:
            a = np.hsplit(from_input, shape.gates)
            u = np.hsplit(h @ by_h + params[f"bias_hh_l{layer}"], shape.gates)
            gate = [1 / (1 + np.exp(-a_k - u_k)) for a_k, u_k in zip(a, u, strict=True)]
            if shape.cell == "LSTM":
                c = gate[1] * c + gate[0] * np.tanh(a[2] + u[2])
                h = gate[3] * np.tanh(c)
            else:
                h = gate[1] * h + (1 - gate[1]) * np.tanh(a[2] + gate[0] * u[2])
            outputs.append(h)
        x = np.stack(outputs)
    return x
