"""Compiles CUDA source with NVRTC.

`cupy.RawModule` is passed over because it always adds `-ftz=true`, and a GPU that flushed subnormal
numbers would not add as the CPU does.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import cuda
from ..errors import BackendUnavailable

PACKAGE = Path(__file__).parents[2]
# The sources include only this package's headers, so the toolkit's need not be installed.
OPTIONS = ("--std=c++17", "-default-device", f"--include-path={PACKAGE}", "--ptxas-options=--verbose")


class Binary(NamedTuple):
    cubin: bytes
    symbol: str
    report: str  # registers, shared memory and spills


def compile_kernel(source: str, name: str, architecture: int, options: Sequence[str] = ()) -> Binary:
    """Machine code for the kernel `name`, such as `add<float, 4>`. `architecture` is 90 for sm_90."""
    nvrtc = cuda.nvrtc()
    if architecture not in nvrtc.getSupportedArchs():
        version = ".".join(map(str, nvrtc.getVersion()))
        raise BackendUnavailable(
            f"NVRTC {version} cannot compile for this GPU (sm_{architecture}); install a toolkit that can"
        )
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.addNameExpression(program, name)
        nvrtc.compileProgram(program, [*OPTIONS, *options, f"--gpu-architecture=sm_{architecture}"])
        symbol = nvrtc.getLoweredName(program, name)
        return Binary(nvrtc.getCUBIN(program), symbol, nvrtc.getProgramLog(program))
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"{name} did not compile:\n{nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)
