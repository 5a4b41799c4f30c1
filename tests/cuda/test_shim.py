"""The shim finds the faults that it is there to find, and finds none in the kernels under ASan."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kernels._rnn.wavefront import plan
from kernels._rnn.wavefront.plan import waves_kernel
from kernels._runtime.cuda.launch import Kernel
from tests.recurrent.cases import assert_matches, expected, random_case

from .devices import DEVICES, using
from .shim import build
from .test_recurrent import FUSED

pytest.importorskip("cupy")
ROOT = Path(__file__).parents[2]


def planted(path, name, right, wrong):
    source = build.expand(f'#include "{path}"')
    assert source.count(right) == 1
    return Kernel(source.replace(right, wrong), name)


def total_of_ones(kernel, device):
    with using(device) as cupy:
        out = cupy.empty(1, np.float32)
        kernel(1, cupy.ones(100, np.float64), out, 1, 100)
        return out.item()


def test_a_missing_barrier_is_caught():
    barrier = "sums[thread] = sum;\n    __syncthreads();"
    intact = planted("bias/grad.cu", "total_partials<float>", barrier, barrier)
    broken = planted("bias/grad.cu", "total_partials<float>", barrier, "sums[thread] = sum;")
    assert [total_of_ones(intact, device) for device in DEVICES[:2]] == [100, 100]
    assert [total_of_ones(broken, device) for device in DEVICES[:2]] != [100, 100]


def test_a_barrier_that_some_threads_skip_is_caught():
    kernel = planted(
        "bias/grad.cu", "total_partials<float>", "__syncthreads();  //", "if (thread) __syncthreads(); //"
    )
    with pytest.raises(RuntimeError, match="diverged"):
        total_of_ones(kernel, DEVICES[0])


@pytest.mark.parametrize(
    ("right", "wrong", "error"),
    [
        ("if (is_inside_) await_arrivals(arrivals_, count_);", "", AssertionError),
        ("count_ += gridDim.x,", "count_ += gridDim.x + 1,", RuntimeError),
    ],
)
def test_blocks_that_do_not_wait_for_each_other_or_wait_for_ever_are_caught(
    shim, monkeypatch, right, wrong, error
):
    def broken(*arguments):
        kernel = waves_kernel(*arguments)
        source = build.expand(kernel.source)
        assert source.count(right) == 1
        return Kernel(source.replace(right, wrong), kernel.name)

    params, case = random_case()
    monkeypatch.setattr(plan, "waves_kernel", broken)
    with pytest.raises(error, match=r"Not equal to tolerance|a block waits"):
        assert_matches(FUSED.infer(FUSED.network(params), case), expected(params, case))


def read_one_too_many():
    total_of_ones(
        planted("bias/grad.cu", "total_partials<float>", "i < count; i += kWarp", "i <= count; i += kWarp"),
        DEVICES[0],
    )


def run_under_asan(*arguments):
    libraries = [
        subprocess.check_output([build.COMPILER, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=2",
    }
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)


def test_an_off_by_one_is_caught():
    result = run_under_asan("-c", f"from {__name__} import read_one_too_many; read_one_too_many()")
    assert result.returncode != 0
    assert "heap-buffer-overflow" in result.stderr and "total_partials" in result.stderr


def test_the_kernels_under_asan():
    files = ["tests/cuda/test_bias.py", "tests/cuda/test_recurrent.py", "tests/recurrent/test_golden.py"]
    files += ["tests/cuda/test_data.py::test_filters_keep_the_order"]
    result = run_under_asan(
        "-m", "pytest", "-qxs", "-p", "no:cacheprovider", "-k", "descending and not basic", *files
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
