"""Launches kernels on the current device and stream, compiling each on first use."""

from functools import cache
from typing import Any

import numpy as np

from .. import cuda
from . import compiler

THREADS = 256  # of every block; `kThreads` in common.cuh
WARP = 32
PACK_BYTES = 16  # the widest load or store of one thread

Grid = int | tuple[int, ...]


class Kernel:
    """A `__global__` function.

    An argument is a CuPy array or `None` for a pointer, an `int` for an `Index`, a `float` for a `double`,
    or a NumPy array of one record for a struct.
    """

    def __init__(self, source: str, name: str, options: tuple[str, ...] = ()) -> None:
        self.source, self.name, self.options = source, name, options
        self._functions: dict[int, Any] = {}

    def __call__(self, blocks: Grid, *arguments: object) -> None:
        self.load()(blocks if isinstance(blocks, tuple) else (blocks,), (THREADS,), arguments)

    def run_together(self, blocks: int, *arguments: object) -> None:
        """Launch blocks that may wait for each other. Each has a multiprocessor and all its shared memory."""
        driver, function = cuda.require().cuda, self.load()
        size = driver.Device().attributes["MaxSharedMemoryPerBlockOptin"]
        driver.driver.funcSetAttribute(
            function.ptr, driver.driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, size
        )
        function((blocks,), (THREADS,), arguments, shared_mem=size, enable_cooperative_groups=True)

    def load(self) -> Any:
        """The `cupy.cuda.Function` for the current device."""
        driver = cuda.require().cuda
        device = driver.runtime.getDevice()
        if device not in self._functions:
            architecture = int(driver.Device(device).compute_capability)
            binary = compiler.compile_kernel(self.source, self.name, architecture, self.options)
            module = driver.Module()
            module.load(binary.cubin)
            # If two threads raced, all use one module: unloading the other would pull it from under a launch.
            self._functions.setdefault(device, module.get_function(binary.symbol))
        return self._functions[device]


@cache
def kernel(path: str, template: str, *arguments: str | int) -> Kernel:
    """The instance `template<arguments...>` from a `.cu` file of this package."""
    name = f"{template}<{', '.join(map(str, arguments))}>" if arguments else template
    return Kernel(f'#include "{path}"\n', name)


def c_type(dtype: np.dtype) -> str:
    """The device type that adds as `dtype` does. Signed integers wrap, so they are the unsigned ones."""
    if dtype.kind == "f":
        return {2: "Half", 4: "float", 8: "double"}[dtype.itemsize]
    return f"uint{8 * dtype.itemsize}"


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)
