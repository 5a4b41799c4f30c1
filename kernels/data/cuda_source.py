"""Writes the `Stage` struct that the kernels in stage.cuh take.

No operation shrinks a shape. So a filter depends on scalars only, and one item of an output depends on one
item of each input: a thread computes it from start to end, in registers.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .blocks import Leaf
from .cuda_expressions import expression, register_type, variable
from .program import Keep, Operation, Program, Value

Shape = tuple[int, ...]

_TEMPLATE = """\
#include "data/arithmetic.cuh"
#include "data/stage.cuh"

struct Stage {{
  static constexpr int kItems = {items};
  struct Inputs {{ {input_fields} }};
  struct Outputs {{ {output_fields} }};

  Index* positions;  // where each element that passed stood in the input, or null
  const char* constants;
  {pointers}

  __device__ Inputs load(Index item) const {{
    [[maybe_unused]] const Index element = {element}, within = item % {size};
    return {{{loads}}};
  }}

  __device__ bool evaluate(const Inputs& in, Outputs& out) const {{
    {statements}
    return true;
  }}

  __device__ void store(const Outputs& out, Index item, Index destination) const {{
    {stores}
  }}
}};
"""


class Source(NamedTuple):
    text: str
    name: str  # of the kernel
    items_per_thread: int
    # `Stage` is the addresses of the positions, the constants, these inputs and then the outputs.
    inputs: list[int]
    constants: bytes


def write_stage(program: Program, outputs: Sequence[Value], shape: Shape, *, select: bool) -> Source:
    """Code for `outputs`, which all have `shape`.

    With `select`, it applies the filters and notes the positions. Without, it reads the elements there.
    """
    steps, needed = _needed(program, outputs, select)
    inputs = {index: value for index, value in enumerate(program.inputs) if value in needed}
    loads = {value: f"input{index}[{_offset(value, shape, 'element')}]" for index, value in inputs.items()}
    constants = bytearray()
    statements = []
    for step in steps:
        if isinstance(step, Keep):
            statements.append(f"if (!{variable(step.condition)}) return false;")
            continue
        operands = list(step.operands)
        for place, array in enumerate(operands):
            if isinstance(array, np.ndarray):
                value = operands[place] = Value(-len(loads) - 1, Leaf(array.dtype, array.shape))
                pointer = f"reinterpret_cast<const {_stored(value)}*>(constants + {len(constants)})"
                loads[value] = f"{pointer}[{_offset(value, shape, '0')}]"
                constants += array.tobytes() + bytes(-array.nbytes % 8)
        statements.append(_define(step.result, expression(step._replace(operands=tuple(operands)))))

    reads = [_define(value, _convert("to_float", value, f"in.{variable(value)}")) for value in loads]
    writes = [f"out.o{k} = {_convert('to_half', value, variable(value))};" for k, value in enumerate(outputs)]
    stores = [f"output{k}[destination] = out.o{k};" for k in range(len(outputs))]
    pointers = [f"const {_stored(value)}* input{index};" for index, value in inputs.items()]
    pointers += [f"{_stored(value)}* output{k};" for k, value in enumerate(outputs)]
    size = max(1, math.prod(shape))
    # Many loads in flight, as long as the items fit in registers and the unrolled code stays short.
    items = 8 if len(loads) + len(outputs) <= 4 and len(steps) <= 256 else 2
    text = _TEMPLATE.format(
        items=items,
        input_fields=" ".join(f"{_stored(value)} {variable(value)};" for value in loads),
        output_fields=" ".join(f"{_stored(value)} o{k};" for k, value in enumerate(outputs)),
        pointers="\n  ".join(pointers),
        element="item" if select else f"positions ? positions[item / {size}] : item / {size}",
        size=size,
        loads=", ".join(loads.values()),
        statements="\n    ".join(reads + statements + writes),
        stores="\n    ".join(stores + select * ["if (positions) positions[destination] = item;"]),
    )
    name = "select_items<Stage>" if select else "map_items<Stage>"
    return Source(text, name, items, list(inputs), bytes(constants))


def _needed(
    program: Program, outputs: Sequence[Value], select: bool
) -> tuple[list[Operation | Keep], set[Value]]:
    needed, steps = set(outputs), list[Operation | Keep]()
    for step in reversed(program.instructions):
        if isinstance(step, Keep):
            if select:
                needed.add(step.condition)
                steps.append(step)
        elif step.result in needed:
            needed.update(operand for operand in step.operands if isinstance(operand, Value))
            steps.append(step)
    return steps[::-1], needed


def _offset(value: Value, shape: Shape, element: str) -> str:
    """The index of the item of `value` that broadcasts to item `within` of `shape`."""
    own = value.leaf.shape
    terms = [f"{element} * {math.prod(own)}"]
    if own == shape:
        return f"{terms[0]} + within"
    for axis in range(-len(own), 0):
        if own[axis] > 1:
            stride, own_stride = (math.prod(lengths[axis:][1:]) for lengths in (shape, own))
            terms.append(f"within / {stride} % {own[axis]} * {own_stride}")
    return " + ".join(terms)


def _define(value: Value, code: str) -> str:
    return f"[[maybe_unused]] const {register_type(value.leaf.dtype)} {variable(value)} = {code};"


def _stored(value: Value) -> str:
    return "Half" if value.leaf.dtype == np.float16 else register_type(value.leaf.dtype)


def _convert(function: str, value: Value, code: str) -> str:
    return f"{function}({code})" if value.leaf.dtype == np.float16 else code
