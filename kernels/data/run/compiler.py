"""Traces a stage's functions and hands the program to a backend. What it made is kept for later passes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime import backends
from ..._runtime.imports import import_late
from ..backends import Runner, Unsupported, native
from ..blocks import Block, Guard
from ..elements import Element, flatten
from ..plan.stages import Step
from ..specs import Spec
from ..trace.guards import holds
from ..trace.program import Program
from ..trace.tracer import Trace, trace
from .calls import Caller, caller

_MOST_KEPT = 16  # types of element, for each stage
_TRIAL_VALUES = (3, 0, -7, 100)


class Compiled(NamedTuple):
    runner: Runner | None  # None if nothing is traced
    program: Program
    traced: int  # how many of the first steps it runs
    obstacle: str | None  # why the next step is called
    variables: Guard  # must hold for each draw
    everything: Guard  # must hold for each block
    is_trusted: bool


class Compiler:
    def __init__(self, steps: Sequence[Step], *, is_batched: bool) -> None:
        self.steps = steps
        self.pass_rate = 1.0  # the share of the inputs that passed the filters when they last ran
        self._is_batched = is_batched
        self._kept: dict[Spec, Compiled] = {}
        self._callers: dict[int, Caller] = {}

    def caller(self, first_step: int) -> Caller:
        if first_step not in self._callers:
            self._callers[first_step] = caller(self.steps[first_step:])
        return self._callers[first_step]

    def compile(self, spec: Spec) -> Compiled:
        """For things as they are now."""
        earlier = self._kept.get(spec)
        if earlier and not earlier.is_trusted and holds(earlier.everything):
            return earlier
        traced = trace(self.steps, spec, is_batched=self._is_batched)
        if earlier and earlier.runner and _identity(earlier) == _identity(traced):
            compiled = _compiled(traced, earlier.runner)
        elif traced.is_trusted and traced.traced and not self._agrees_with_calls(traced, spec):
            traced = trace(self.steps, spec, is_batched=self._is_batched, trust_marks=False)
            reason = "a @pure function treats stand-ins and real values differently"
            compiled = _compile(traced._replace(obstacle=reason, is_trusted=True))
        else:
            compiled = _compile(traced)
        if len(self._kept) >= _MOST_KEPT:
            self._kept.clear()
        self._kept[spec] = compiled
        return compiled

    def _agrees_with_calls(self, traced: Trace, spec: Spec) -> bool:
        """Code that is taken on trust may have seen through the stand-ins. So try it on a few real values."""
        try:
            runner = native.Runner(traced.program)
        except Unsupported:
            return True
        call = caller(self.steps[: traced.traced])
        for number, value in enumerate(_TRIAL_VALUES):
            columns = [np.zeros((1, *shape), dtype) for dtype, shape in spec.leaves]
            for column in columns:
                if column.dtype.kind in "biuf":
                    column.ravel()[:] = np.arange(value, value + column.size).astype(column.dtype)
            if spec.variants:
                columns[-1][:] = 1 << number % len(spec.variants)
            block = Block(Spec(spec.structure, spec.leaves, False, spec.variants), tuple(columns), 1)
            results, _, signals = runner.run(block, 0, 1, 1, 1)
            try:
                if not signals and list(map(_contents, call(block))) != list(map(_contents, results)):
                    return False
            except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError):
                return False
        return True


def _identity(made: Trace | Compiled) -> object:
    return made.traced, made.program.key, made.program.spec


def _contents(element: Element) -> object:
    structure, leaves = flatten(element)
    arrays = [np.asarray(leaf) for leaf in leaves]
    return structure, [
        (each.dtype, each.shape, np.where(each != each, each.dtype.type(), each).tobytes()) for each in arrays
    ]


def _compile(traced: Trace) -> Compiled:
    if not traced.traced:
        return _compiled(traced, None)
    backend = "cuda" if traced.program.spec.on_device else "native"
    backends.require(backend)
    try:
        module = import_late("kernels.data.backends.cuda") if backend == "cuda" else native
        return _compiled(traced, module.Runner(traced.program))
    except Unsupported as error:
        place = "the GPU" if backend == "cuda" else "the CPU"
        return _compiled(traced._replace(traced=0, obstacle=f"{place} has no code for {error}"), None)


def _compiled(traced: Trace, runner: Runner | None) -> Compiled:
    program, count, obstacle, variables, definitions, is_trusted = traced
    return Compiled(runner, program, count, obstacle, variables, variables + definitions, is_trusted)
