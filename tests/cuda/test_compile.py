"""NVRTC needs no GPU, so every kernel is compiled here just as it would be for one."""

import re

import numpy as np
import pytest

import kernels
from kernels._rnn.wavefront.plan import waves_kernel
from kernels._rnn.wavefront.tiles import choose_multiplier
from kernels._runtime import cuda
from kernels._runtime.cuda.compiler import PACKAGE, compile_kernel

from .variants import KERNELS

pytest.importorskip("cupy")
SOURCES = sorted({kernel.source for kernel in KERNELS})


def assert_compiles_cleanly(kernel, architecture, allow_stack=False, allow_spills=False):
    """CUDA's own sine and cosine keep a table on the stack, which is no spill."""
    # With a driver present, NVRTC 12.9 and later may answer from a cache, which has no report.
    uncached = ["--no-cache"] if cuda.nvrtc().getVersion() >= (12, 9) else []
    binary = compile_kernel(kernel.source, kernel.name, architecture, [*kernel.options, *uncached])
    assert binary.cubin.startswith(b"\x7fELF") and binary.symbol.encode() in binary.cubin
    assert "warning" not in binary.report, binary.report
    local_bytes = re.findall(rf"(\d+) bytes (?:spill{'' if allow_stack else '|stack'})", binary.report)
    assert allow_spills or set(local_bytes) == {"0"}, f"{kernel.name}: {binary.report}"


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.split('"')[1])
def test_every_variant_compiles_without_spills(source, architecture):
    for kernel in KERNELS:
        if kernel.source == source:
            assert_compiles_cleanly(kernel, architecture)


@pytest.mark.parametrize(
    ("architecture", "dtype", "tf32"),
    [(75, "f4", False), (75, "f8", False), (80, "f4", False), (89, "f4", True), (90, "f4", False)],
)
def test_every_tile_fits_the_shared_memory_of_its_gpu(architecture, dtype, tf32):
    """The cells, the directions and the kinds of copy take turns: each pair would take minutes."""
    multiplier = choose_multiplier(np.dtype(dtype), tf32, architecture)
    for turn, tile in enumerate(multiplier.tiles, architecture):
        family = ("lstm", "gru")[turn // 2 % 2]
        waves = waves_kernel(family, turn % 2 == 1, multiplier, *tile, whole_packs=turn % 3 > 0)
        assert_compiles_cleanly(waves, architecture, allow_spills=tile[0] * tile[1] > 32 * 32)


def test_every_kernel_is_listed():
    text = "".join(path.read_text() for path in PACKAGE.rglob("*.cu"))
    written = set(re.findall(r"__global__ void __launch_bounds__\(.*?\)\s+(\w+)", text))
    assert len(written) == text.count("__global__")
    assert written == {kernel.name.partition("<")[0] for kernel in KERNELS} | {"run_waves"}


def test_a_compile_error_shows_the_log():
    with pytest.raises(RuntimeError, match='identifier "missing" is undefined'):
        compile_kernel("__global__ void broken() { missing(); }", "broken", 90)


def test_a_gpu_too_new_for_the_compiler_is_named():
    with pytest.raises(kernels.BackendUnavailable, match=r"cannot compile for this GPU \(sm_990\)"):
        compile_kernel("__global__ void empty() {}", "empty", 990)
