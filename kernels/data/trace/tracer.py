"""Turns functions into a program, by calling them with stand-ins that record what is done to them."""

import contextvars
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..blocks import Guard
from ..conversions import as_element
from ..elements import Structure, flatten
from ..plan.stages import Step
from ..specs import Spec
from .branches import Elements, Result, element_of, explore, join
from .operations import is_traceable, sample_of
from .program import Keep, Operand, Program
from .recorder import BOOL, Recorder, Untraceable
from .sandbox import Sandbox
from .stand_ins import is_stand_in, traced_of
from .substitutes import returned


class Trace(NamedTuple):
    program: Program
    traced: int  # how many of the first steps the program stands for
    obstacle: str | None  # why the next step could not be traced
    variables: Guard  # what the traced steps read
    # What else would change the trace: their code and libraries, and all that the next step read.
    definitions: Guard
    is_trusted: bool  # whether it rests on a `@pure` mark, and so lasts for one iteration only


def trace(steps: Sequence[Step], spec: Spec, *, is_batched: bool, trust_marks: bool = True) -> Trace:
    """Trace as many of the first steps as can be, for elements of type `spec`.

    `is_batched` says that nothing sees the results before a batch has copied them.
    """
    context = contextvars.copy_context()
    context.run(np.seterr, all="raise")  # a warning about constants is owed to every element
    return context.run(_trace, steps, spec, is_batched, trust_marks)


def _trace(steps: Sequence[Step], spec: Spec, is_batched: bool, trust_marks: bool) -> Trace:
    recorder, sandbox = Recorder(), Sandbox(spec.nbytes)
    inputs = tuple(map(recorder.new_value, spec.leaves))
    elements = Elements(spec, inputs, tuple(map(sample_of, spec.leaves)))
    last = 0, elements, 0, 0  # the last place to stop: its steps, results, instructions and variables
    obstacle, is_trusted = None, False
    for kind in _named_tuples(spec.structure):
        sandbox.allow_named_tuple(kind)
    for count, step in enumerate(steps, 1):
        sandbox.trusts = sandbox.met_mark = False
        outcome = _trace_step(recorder, sandbox, step, elements)
        if isinstance(outcome, str) and sandbox.met_mark and trust_marks:
            sandbox.trusts = is_trusted = True
            outcome = _trace_step(recorder, sandbox, step, elements)
        if isinstance(outcome, str):
            obstacle = obstacle or outcome
            break
        elements = outcome
        may_have_views = elements.has_views or (
            not recorder.knows_layouts and any(map(np.ndim, elements.samples))
        )
        if may_have_views and not (spec.on_device or (is_batched and count == len(steps))):
            obstacle = "it gives views, and no batch follows to copy them"
        else:
            last, obstacle = (count, elements, len(recorder.instructions), len(sandbox.variables)), None
    traced, elements, instructions, watched = last
    program = Program(inputs, tuple(recorder.instructions[:instructions]), elements.values, elements.spec)
    variables = sandbox.variables.guard
    definitions = sandbox.definitions.guard + variables[watched:]
    return Trace(program, traced, obstacle, variables[:watched], definitions, is_trusted)


def _named_tuples(structure: Structure) -> Iterator[type]:
    if structure is not None:
        if structure.kind not in (tuple, dict):
            yield structure.kind
        for child in structure.children:
            yield from _named_tuples(child)


def _trace_step(recorder: Recorder, sandbox: Sandbox, step: Step, elements: Elements) -> Elements | str:
    """What the step gives, or why it cannot be traced."""
    if elements.spec.has_objects:
        return "its elements hold Python objects"

    def run() -> Result:
        element = element_of(recorder, elements)
        structure, leaves = flatten(element)
        function = sandbox.admit(step.function, "")
        result = as_element(function(*element) if type(element) is tuple else function(element))
        if step.is_filter:
            structure_after, leaves_after = flatten(element)
            if structure_after != structure or list(map(id, leaves_after)) != list(map(id, leaves)):
                recorder.refuse("it is a filter that changes its element")
        return _result(recorder, result, on_device=elements.spec.on_device)

    recorder.start_function()
    try:
        if not sandbox.trusts:
            sandbox.check_named_tuples()  # before their operators can run
        results = join(recorder, explore(recorder, run), elements.spec.on_device)
        if not sandbox.trusts:
            sandbox.check_named_tuples()
        if step.is_filter and (results.spec.structure, results.spec.leaves) != (None, (BOOL,)):
            recorder.refuse("it does not return a scalar bool")
    except Untraceable as refusal:
        recorder.forget_function()
        return recorder.refusal or str(refusal)
    if not step.is_filter:
        for kind in _named_tuples(results.spec.structure):
            sandbox.allow_named_tuple(kind)
        return results
    recorder.instructions.append(Keep(results.values[0]))
    return elements


def _result(recorder: Recorder, element: Any, *, on_device: bool) -> Result:
    structure, leaves = flatten(element)
    operands: list[Operand] = []
    samples = []
    floats = [id(leaf) for leaf in leaves if is_stand_in(leaf) and isinstance(leaf, np.floating)]
    if len(set(floats)) < len(floats):  # for `in` and a tuple's `==`, a NaN equals only that very object
        recorder.refuse("it returns one float twice")
    for leaf in leaves if on_device else map(returned, leaves):  # `int(x)` is a way to leave the device
        if is_stand_in(leaf):
            leaf, sample = traced_of(recorder, leaf)
        elif issubclass(type(leaf), np.generic) and is_traceable(leaf.dtype):
            sample = type(leaf)(0)
        else:
            recorder.refuse("it returns something other than a real number or a computed array")
        operands.append(leaf)
        samples.append(sample if sample.shape or isinstance(sample, np.generic) else sample[()])
    return Result(structure, operands, samples)
