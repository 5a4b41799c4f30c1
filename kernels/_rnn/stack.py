"""Walks a stack from Python, forward and back, in groups of sweeps that a backend runs together."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from kernels._runtime.arrays import Array, array_module, on_device_of

from .interface import Arrays, Backward, Outputs, Problem, State, Wanted, Weights, parts_of, state_from


class Group(Protocol):
    """Both directions of one layer, or some one-way layers. Each state is [its sweeps, batch, size]."""

    def forward(self, x: Array, state: Arrays) -> tuple[Array, Arrays]: ...

    def backward(self, dy: Array, dstate: Arrays) -> tuple[Array, Arrays, list[Weights]]: ...


def run(
    problem: Problem, keep: bool, make_group: Callable[[list[Weights]], Group], most_layers: int = 1
) -> tuple[Outputs, Backward | None]:
    """As a backend's `run`."""
    architecture, x = problem.architecture, problem.x
    size = most_layers if architecture.directions == 1 else 2
    spans = [slice(first, first + size) for first in range(0, architecture.sweeps, size)]
    shapes, dtype, zeros = architecture.state_shapes(x.shape[1]), x.dtype, array_module(x).zeros
    device = on_device_of(x)

    def by_group(state: State) -> list[Arrays]:
        given = zip(parts_of(state, len(shapes)), shapes, strict=True)
        parts = [zeros(shape, dtype) if part is None else part for part, shape in given]
        return [tuple(part[span] for part in parts) for span in spans]

    with device:
        weights, groups, finals = architecture.by_sweep(problem.params), [], []
        for span, state in zip(spans, by_group(problem.state), strict=True):
            group = make_group(weights[span])
            x, final = group.forward(x, state)
            finals.append(final)
            groups += [group] * keep
        outputs = x, _joined(finals)

    def backward(dy: Array, dstate: State, wanted: Wanted) -> tuple[Array, State, list[Array]]:
        dinitials: list[Arrays] = []
        dweights: list[Weights] = []
        with device:
            for group, dfinal in zip(groups[::-1], by_group(dstate)[::-1], strict=True):
                dy, dinitial, gradients = group.backward(dy, dfinal)
                dinitials, dweights = [dinitial, *dinitials], gradients + dweights
            names = architecture.sweep_shapes(0)
            return dy, _joined(dinitials), [sweep[name] for sweep in dweights for name in names]

    return outputs, backward if keep else None


def _joined(states: list[Arrays]) -> State:
    return state_from(
        states[0] if len(states) == 1 else tuple(map(np.concatenate, zip(*states, strict=True)))
    )
