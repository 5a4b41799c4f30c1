"""Runs a program on a block of device arrays, as generated kernels.

Scalar elements take one kernel, filters included. Array elements take one more for each shape of output.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .._runtime import cuda
from .._runtime.arrays import Array
from .._runtime.cuda.launch import THREADS, Kernel, ceil_div
from .blocks import Block
from .cuda_expressions import Unsupported
from .cuda_source import Shape, write_stage
from .program import Keep, Outcome, Program, Runner, Value

_OPTIONS = ("--fmad=false",)  # NumPy rounds a product before it adds to it
_STATUS_BITS = 2  # `kStatusBits` in stage.cuh


def compile_program(program: Program) -> Runner:
    computed = list(dict.fromkeys(program.outputs))
    filters = any(isinstance(step, Keep) for step in program.instructions)
    shapes = dict.fromkeys(value.leaf.shape for value in computed if math.prod(value.leaf.shape))
    try:
        selection = _Pass(program, computed, (), select=True) if filters else None
        maps = [_Pass(program, computed, shape, select=False) for shape in shapes if shape or not filters]
    except Unsupported:
        return lambda block: None

    def run(block: Block) -> Outcome:
        cupy, length = cuda.require(), block.length
        with block.columns[0].device:
            inputs = [cupy.ascontiguousarray(column) for column in block.columns]
            columns = {value: cupy.empty((length, *value.leaf.shape), value.leaf.dtype) for value in computed}
            positions = cupy.empty(length, np.int64) if selection and maps else None
            if selection and length:
                progress = cupy.zeros(1 + selection.blocks(length), np.uint64)
                selection.launch(length, positions, inputs, columns, progress)
                length = progress[-1].item() >> _STATUS_BITS  # the one wait: a block must know its length
            for each in maps if length else ():
                each.launch(length, positions, inputs, columns)
        outputs = tuple(columns[value][:length] for value in program.outputs)
        return Outcome(Block(program.structure, outputs, length))

    return run


class _Pass:
    """The kernel that computes the outputs of one shape."""

    def __init__(self, program: Program, outputs: Sequence[Value], shape: Shape, *, select: bool) -> None:
        self._outputs = [value for value in outputs if value.leaf.shape == shape]
        self._size = math.prod(shape)
        self._source = write_stage(program, self._outputs, shape, select=select)
        self._kernel = _generated_kernel(self._source.text, self._source.name)

    def blocks(self, length: int) -> int:
        return ceil_div(length * self._size, THREADS * self._source.items_per_thread)

    def launch(
        self,
        length: int,
        positions: Array,
        inputs: list[Array],
        columns: dict[Value, Array],
        *progress: Array,
    ) -> None:
        # Sent with each launch, so that they arrive in order on whichever stream is current.
        constants = np.frombuffer(self._source.constants, np.uint8)
        arrays = [positions, cuda.require().asarray(constants) if constants.size else None]
        arrays += [inputs[index] for index in self._source.inputs] + [
            columns[value] for value in self._outputs
        ]
        addresses = np.array([0 if array is None else array.data.ptr for array in arrays], np.uint64)
        stage = addresses.view([("addresses", np.uint64, (len(arrays),))])
        self._kernel(self.blocks(length), stage, length * self._size, *progress)


@lru_cache(maxsize=256)
def _generated_kernel(text: str, name: str) -> Kernel:
    return Kernel(text, name, _OPTIONS)
