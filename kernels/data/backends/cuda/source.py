"""Writes the `Stage` struct that the kernels in stage.cuh take.

No operation reduces an array. So one item of an output depends on a few items of the inputs, and a thread
computes it from start to end, in registers. Slicing and broadcasting only change which items those are.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...trace.program import Keep, Operand, Operation, Program, Value
from .. import Unsupported
from .expressions import expression, literal, register_type

Place: TypeAlias = int | str  # a flat index within an element: a number, or a variable of `load`
_MOST_ITEMS_READ = 64  # of one value, by one thread

_TEMPLATE = """\
#include "data/backends/cuda/arithmetic.cuh"
#include "data/backends/cuda/stage.cuh"

struct Stage {{
  static constexpr int kItems = {items};
  struct Inputs {{ {input_fields} }};
  struct Outputs {{ {output_fields} }};

  Index* positions;  // where each element that passed stood in the input, or null
  uint64* has_failed;
  const char* constants;
  {pointers}

  __device__ Inputs load(Index item) const {{
    [[maybe_unused]] const Index element = {element}, within = item % {size};
    {places}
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
    # `Stage` is the addresses of the positions, the failure, the constants, these inputs and the outputs.
    inputs: list[int]
    constants: bytes


def write_stage(program: Program, outputs: Sequence[Value], size: int, *, select: bool) -> Source:
    """Code for `outputs`, which all have `size` items.

    With `select`, it applies the filters and notes the positions. Without, it reads the elements there.
    """
    body = _Body()
    results = [body.need(value, "within") for value in outputs]
    for step in reversed(program.instructions):
        body.add(step, select)
    inputs = {index: value for index, value in enumerate(program.inputs) if body.needed[value]}
    for index, value in inputs.items():
        for place, name in body.needed[value].items():
            body.loads[name] = value.leaf.dtype, f"input{index}[element * {value.leaf.size} + {place}]"

    dtypes = [value.leaf.dtype for value in outputs]
    loaded = {name: dtype for name, (dtype, _) in body.loads.items()}
    reads = [_define(name, dtype, _half("to_float", dtype, f"in.{name}")) for name, dtype in loaded.items()]
    writes = [f"out.o{k} = {_half('to_half', dtype, results[k])};" for k, dtype in enumerate(dtypes)]
    stores = [f"output{k}[destination] = out.o{k};" for k in range(len(outputs))]
    pointers = [f"const {_stored(value.leaf.dtype)}* input{index};" for index, value in inputs.items()]
    pointers += [f"{_stored(dtype)}* output{k};" for k, dtype in enumerate(dtypes)]
    # Many loads in flight, as long as the items fit in registers and the unrolled code stays short.
    items = 8 if len(loaded) + len(outputs) <= 4 and len(body.statements) <= 256 else 2
    text = _TEMPLATE.format(
        items=items,
        input_fields=" ".join(f"{_stored(dtype)} {name};" for name, dtype in loaded.items()),
        output_fields=" ".join(f"{_stored(dtype)} o{k};" for k, dtype in enumerate(dtypes)),
        pointers="\n  ".join(pointers),
        element="item" if select else f"positions ? positions[item / {size}] : item / {size}",
        size=size,
        places=" ".join(f"const Index {name} = {code};" for code, name in body.places.items()),
        loads=", ".join(code for _, code in body.loads.values()),
        statements="\n    ".join(reads + body.statements[::-1] + writes),
        stores="\n    ".join(stores + select * ["if (positions) positions[destination] = item;"]),
    )
    name = "select_items<Stage>" if select else "map_items<Stage>"
    return Source(text, name, items, list(inputs), bytes(body.constants))


class _Body:
    """Is given the instructions last to first, and computes just the items that later ones need."""

    def __init__(self) -> None:
        self.needed: defaultdict[Value, dict[Place, str]] = defaultdict(dict)  # each item's variable
        self.statements: list[str] = []  # last to first
        self.places: dict[str, str] = {}  # the variable for each piece of code
        self.loads: dict[str, tuple[np.dtype, str]] = {}
        self.constants = bytearray()
        self._offsets: dict[int, int] = {}  # in `constants`, by an array's id

    def need(self, operand: Operand, place: Place) -> str:
        """Code for one item."""
        if isinstance(operand, Value):
            items = self.needed[operand]
            if len(items) > _MOST_ITEMS_READ:
                raise Unsupported("a result that depends on so many items of an array")
            return items.setdefault(place if operand.leaf.size > 1 else 0, f"v{operand.number}_{len(items)}")
        if isinstance(place, int):
            return literal(operand.flat[place])
        name = f"constant{len(self.loads)}"
        self.loads[name] = operand.dtype, self._look_up(operand, place)
        return name

    def add(self, step: Operation | Keep, select: bool) -> None:
        if isinstance(step, Keep):
            if select:
                self.statements.append(f"if (!{self.need(step.condition, 0)}) return false;")
        elif step.name == "fail":
            if step.result.leaf.size != 1:
                raise Unsupported("checking the range of each item of an array")
            if select:
                terms = [self.need(each, 0) for each in (*step.operands, step.when) if each is not None]
                self.statements.append(f"if ({' && '.join(terms)}) *has_failed = 1;")
        else:
            for place, name in self.needed[step.result].items():
                self.statements.append(_define(name, step.result.leaf.dtype, self._item(step, place)))

    def _item(self, operation: Operation, place: Place) -> str:
        first = operation.operands[0]
        if operation.name == "reshape":
            return self.need(first, place)
        if operation.name == "view":
            indices = np.asarray(operation.operands[1])
            if isinstance(place, int):
                return self.need(first, int(indices.flat[place]))
            return self.need(first, self._named(self._look_up(indices, place)) if indices.any() else 0)
        if operation.name == "look_up":
            return self._table_item(first, np.asarray(operation.operands[1]), place)
        shape = operation.result.leaf.shape
        items = [self.need(each, self._broadcast(each, shape, place)) for each in operation.operands]
        return expression(operation, items)

    def _table_item(self, rows: Operand, table: np.ndarray, place: Place) -> str:
        """Which item that is depends on a computed value, so `load` cannot read it."""
        width = table[0].size
        row, column = self.need(rows, 0), f"column{len(self.loads)}"  # `add` refuses an array of rows
        self.loads[column] = np.dtype(np.int32), f"int32({place})"
        return _half("to_float", table.dtype, self._look_up(table, f"{row} * {width} + {column}"))

    def _broadcast(self, operand: Operand, shape: tuple[int, ...], place: Place) -> Place:
        """The place in `operand` of the item that broadcasts to this place in `shape`."""
        own = operand.leaf.shape if isinstance(operand, Value) else operand.shape
        axes = [
            (math.prod(shape[axis:][1:]), own[axis], math.prod(own[axis:][1:]))
            for axis in range(-len(own), 0)
            if own[axis] > 1
        ]
        if not axes:
            return 0
        if math.prod(own) == math.prod(shape):
            return place
        if isinstance(place, int):
            return sum(place // stride % length * own_stride for stride, length, own_stride in axes)
        return self._named(" + ".join("{} / {} % {} * {}".format(place, *axis) for axis in axes))

    def _named(self, code: str) -> str:
        return self.places.setdefault(code, f"place{len(self.places)}")

    def _look_up(self, array: np.ndarray | np.generic, place: str) -> str:
        if id(array) not in self._offsets:
            self._offsets[id(array)] = len(self.constants)
            self.constants += array.tobytes() + bytes(-array.nbytes % 8)
        pointer = f"reinterpret_cast<const {_stored(array.dtype)}*>(constants + {self._offsets[id(array)]})"
        return f"{pointer}[{place}]"


def _define(name: str, dtype: np.dtype, code: str) -> str:
    return f"[[maybe_unused]] const {register_type(dtype)} {name} = {code};"


def _stored(dtype: np.dtype) -> str:
    return "Half" if dtype == np.float16 else register_type(dtype)


def _half(conversion: str, dtype: np.dtype, code: str) -> str:
    return f"{conversion}({code})" if dtype == np.float16 else code
