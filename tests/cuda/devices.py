"""The places where the CUDA backend is tested: the host shim, in both thread orders, and a real GPU."""

import contextlib
import os
import sys

import pytest

import kernels
from kernels._runtime import cuda
from kernels._runtime.cuda import blas, compiler

DEVICES = ("cuda-shim-ascending", "cuda-shim-descending", "cuda-gpu")


@contextlib.contextmanager
def using(device):
    """Yields the `cupy` module that `kernels` sees until the block ends."""
    if device == "cuda-gpu":
        yield real_gpu()
        return
    pytest.importorskip("cupy", reason="the host shim checks its names against CuPy's")
    from .shim import driver

    cupy = driver.make_cupy()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy)
        patch.setattr(cuda, "require", lambda: cupy)
        patch.setattr(blas, "require", driver.Cublas)
        patch.setattr(compiler, "compile_kernel", _compile_for_host)
        patch.setattr(driver.settings, "descending", device.endswith("descending"))
        yield cupy


def real_gpu():
    """With KERNELS_REQUIRE_GPU set, a GPU that cannot be used is a failure."""
    if "cuda" not in kernels.backends() and not os.environ.get("KERNELS_REQUIRE_GPU"):
        pytest.skip("needs a GPU")
    cupy = cuda.require()
    if os.environ.get("KERNELS_TEST_WITHOUT_POOL"):
        cupy.cuda.set_allocator(None)
    return cupy


def _compile_for_host(source, name, architecture, options=()):
    from .shim import build
    from .variants import names_in

    names = names_in(source) or [name]  # generated kernels and waves are built one by one
    assert name in names, f"{name} is missing from variants.py"
    library = build.build(source, names)
    return compiler.Binary(bytes(library), build.symbol(name), "")
