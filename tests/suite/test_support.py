import sys

import numpy as np
import pytest

import kernels
from benchmarks import bias
from benchmarks._support import gpu, peak_memory_increase, require

SMALLEST = (bias.SHAPES[0], "native")


def test_what_a_commit_lacks_is_skipped_with_a_reason(monkeypatch):
    assert require("bias_add", "native") is kernels.bias_add
    monkeypatch.delattr(kernels, "bias_add")
    monkeypatch.delattr(kernels, "__getattr__")
    for name in ("bias_add", "bias.softmax", "softmax.Softmax"):
        with pytest.raises(NotImplementedError, match=f"this commit has no kernels.{name}"):
            require(name, "native")


def test_a_missing_dependency_is_a_failure(monkeypatch, tmp_path):
    (tmp_path / "needy.py").write_text("import a_library_that_is_not_installed")
    monkeypatch.setattr(kernels, "__path__", [*kernels.__path__, str(tmp_path)])
    with pytest.raises(ModuleNotFoundError):
        require("needy.op")


def test_no_gpu_is_a_skip_and_a_broken_one_is_a_failure(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpu, "_DEVICE_FILES", ())
    with pytest.raises(NotImplementedError, match="no NVIDIA GPU"):
        require("bias_add", "cuda")
    monkeypatch.setattr(gpu, "_DEVICE_FILES", (__file__,))
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError):
        require("bias_add", "cuda")


def skips_a_row(x, bias, out=None, backend=None):
    out = np.zeros_like(x) if out is None else out
    np.add(x[:, 1:], bias, out=out[:, 1:])
    return out


def misses_a_row(dy, backend=None):
    return dy.reshape(-1, dy.shape[-1])[1:].sum(axis=0, dtype=np.float64).astype(dy.dtype)


@pytest.mark.parametrize(
    ("benchmark", "op", "wrong"),
    [(bias.BiasAdd, "bias_add", skips_a_row), (bias.BiasAddGrad, "bias_add_grad", misses_a_row)],
)
def test_a_wrong_kernel_fails_its_check(monkeypatch, benchmark, op, wrong):
    case = benchmark()
    case.setup(*SMALLEST)
    case.check_answer(*SMALLEST)
    monkeypatch.setattr(wrong, "__module__", "kernels.bias")
    monkeypatch.setattr(kernels, op, wrong)
    case.setup(*SMALLEST)
    with pytest.raises(AssertionError):
        case.check_answer(*SMALLEST)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_is_the_calls_own():
    np.ones(100 << 20, np.uint8)
    assert peak_memory_increase(lambda: np.ones(30 << 20, np.uint8).sum()) == pytest.approx(30 << 20, rel=0.1)
