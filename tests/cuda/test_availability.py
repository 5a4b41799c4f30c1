import ctypes
import sys
from types import SimpleNamespace

import pytest

import kernels
from kernels._runtime import cuda
from kernels._runtime.cuda import blas
from tests.python import output_of

require = cuda.require.__wrapped__  # without its cache


def raising(error):
    def call(*arguments):
        raise error

    return call


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(cuda, "ctypes", SimpleNamespace(CDLL=lambda name: None))


def cupy_with(get_device_count):
    return SimpleNamespace(cuda=SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=get_device_count)))


def test_importing_touches_no_cuda():
    output_of("""
import importlib, pkgutil, sys
import benchmarks, kernels
for package in (kernels, benchmarks):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if "torch" not in module.name and "tensorflow" not in module.name:
            importlib.import_module(module.name)
assert "kernels.lstm.cuda" in sys.modules
assert not {"cupy", "cupy_backends", "cuda.bindings"} & set(sys.modules)
""")


def test_no_driver(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", raising(OSError("libcuda.so.1: not found")))
    with pytest.raises(kernels.BackendUnavailable, match=r"NVIDIA GPU with its driver.*libcuda"):
        require()


def test_no_cupy(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(kernels.BackendUnavailable, match="needs CuPy: `pip install 'cupy-cuda12x"):
        require()


def test_no_device(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy_with(raising(RuntimeError("cudaErrorNoDevice"))))
    with pytest.raises(kernels.BackendUnavailable, match="no usable GPU: cudaErrorNoDevice"):
        require()


def test_no_nvrtc(driver, monkeypatch):
    binding = SimpleNamespace(getVersion=raising(RuntimeError("libnvrtc.so.12: not found")))
    monkeypatch.setitem(sys.modules, "cupy", cupy_with(lambda: 1))
    monkeypatch.setitem(sys.modules, "cupy_backends.cuda.libs.nvrtc", binding)
    with pytest.raises(kernels.BackendUnavailable, match=r"needs NVRTC: `pip install .*\[ctk\].*libnvrtc"):
        require()


def test_no_cublas(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy_backends.cuda.libs", None)
    with pytest.raises(kernels.BackendUnavailable, match=r"needs cuBLAS: `pip install .*\[ctk\]"):
        blas.require()
