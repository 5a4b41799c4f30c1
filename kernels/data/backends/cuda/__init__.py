"""Runs a program on a block of device arrays, as generated kernels.

Scalar elements take one kernel, filters included. Array elements take one more for each size of output.
"""

from functools import lru_cache

import numpy as np

from ...._runtime import cuda
from ...._runtime.arrays import Array
from ...._runtime.cuda.launch import THREADS, Kernel, ceil_div
from ...blocks import Block
from ...trace.program import FAILURE, Keep, Program
from .. import Outcome
from .source import write_stage

_OPTIONS = ("--fmad=false",)  # NumPy rounds a product before it adds to it
_STATUS_BITS = 2  # `kStatusBits` in stage.cuh


class Runner:
    """Holds nothing on a device, so it serves blocks on any of them."""

    def __init__(self, program: Program) -> None:
        self._spec = program.spec
        self.filters = any(isinstance(step, Keep) or step.name == "fail" for step in program.instructions)
        self.held_bytes = program.spec.nbytes or 1
        sizes = dict.fromkeys(value.leaf.size for value in program.outputs)
        self._selection = _Pass(program, 1, select=True) if self.filters else None
        self._maps = [_Pass(program, size, select=False) for size in sizes if size > self.filters]

    def run(self, block: Block, start: int, stop: int, most: int, multiple: int) -> Outcome:
        outputs, count, _, has_failed = self._run(block.slice(start, stop), notes_positions=bool(self._maps))
        results = Block(self._spec, tuple(column[:count] for column in outputs), count)
        return Outcome(results, stop - start, FAILURE * has_failed)

    def inputs_for(self, block: Block, start: int, stop: int, count: int) -> int:
        if not self.filters:
            return count
        with block.columns[0].device:
            _, _, positions, _ = self._run(block.slice(start, stop), notes_positions=True)
            return positions[count - 1].item() + 1

    def _run(self, block: Block, *, notes_positions: bool) -> tuple[list[Array], int, Array, bool]:
        """The results, how many there are, where each stood in the block, and whether an element failed."""
        cupy, count, positions, has_failed = cuda.require(), block.length, None, False
        with block.columns[0].device:
            inputs = [cupy.ascontiguousarray(column) for column in block.columns]
            outputs = [cupy.empty((count, *shape), dtype) for dtype, shape in self._spec.leaves]
            if self._selection:
                positions = cupy.empty(count, np.int64) if notes_positions else None
                progress = cupy.zeros(2 + self._selection.blocks(count), np.uint64)  # and the failure
                self._selection.launch(count, positions, inputs, outputs, progress)
                status, has_failed = progress[-2:].tolist()  # the one wait: a block must know its length
                count = status >> _STATUS_BITS
            for each in self._maps if count and not has_failed else ():
                each.launch(count, positions, inputs, outputs)
        return outputs, count, positions, bool(has_failed)


class _Pass:
    """The kernel that computes the outputs that have one number of items."""

    def __init__(self, program: Program, size: int, *, select: bool) -> None:
        self._size = size
        self._places = [place for place, value in enumerate(program.outputs) if value.leaf.size == size]
        outputs = [program.outputs[place] for place in self._places]
        self._source = write_stage(program, outputs, size, select=select)
        self._kernel = _generated_kernel(self._source.text, self._source.name)

    def blocks(self, length: int) -> int:
        return ceil_div(length * self._size, THREADS * self._source.items_per_thread)

    def launch(
        self, length: int, positions: Array, inputs: list[Array], outputs: list[Array], *progress: Array
    ) -> None:
        # Sent with each launch, so that they arrive in order on whichever stream is current.
        constants = np.frombuffer(self._source.constants, np.uint8)
        arrays = [positions, progress[0][-1:] if progress else None]
        arrays += [cuda.require().asarray(constants) if constants.size else None]
        arrays += [inputs[index] for index in self._source.inputs] + [outputs[each] for each in self._places]
        addresses = np.array([0 if array is None else array.data.ptr for array in arrays], np.uint64)
        stage = addresses.view([("addresses", np.uint64, (len(arrays),))])
        self._kernel(self.blocks(length), stage, length * self._size, *progress)


@lru_cache(maxsize=256)
def _generated_kernel(text: str, name: str) -> Kernel:
    return Kernel(text, name, _OPTIONS)
