"""The GPU's benchmark cases, peers and probes. On the shim they run for their answers, not their times."""

import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import bias, data_gpu, lstm
from benchmarks._support import gpu as support
from benchmarks._support import lstm_peers, peers
from kernels._runtime.cuda.launch import Kernel
from kernelwatch.errors import UsageError
from kernelwatch.measure.probes import gpu as gpu_probes

from . import spin
from .devices import using
from .test_compile import assert_compiles_cleanly


@pytest.fixture(params=["cuda-shim-ascending", "cuda-gpu"])
def cupy(request, monkeypatch):
    monkeypatch.setattr(support, "_DEVICE_FILES", (__file__,))
    monkeypatch.setattr(support, "_device_in_use", None)
    if "shim" in request.param:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(data_gpu, "LENGTH", 5000)
    monkeypatch.setitem(lstm.UNITS, "small", 4)
    with using(request.param) as module:
        yield module


@pytest.mark.parametrize(
    ("benchmark_class", "params"),
    [
        (bias.BiasAdd, ("4x8x8x64", "cuda")),
        (bias.BiasAddGrad, ("4x8x8x64", "cuda")),
        (lstm.LSTMTraining, ("small", "fused", "cuda")),
        (lstm.LSTMTrainingTF32, ("small", "cuda")),
        (lstm.LSTMInference, ("small", 1, "cuda")),
        (data_gpu.DeviceChain, ("dropping", 10)),
    ],
)
def test_a_case_and_its_cupy_peer_give_the_right_answer(cupy, benchmark_class, params):
    case = benchmark_class()
    assert case.work(*params).device == "gpu"
    case.setup(*params)
    case.check_answer(*params)
    for method in (name for name in dir(case) if name.startswith("time_")):
        getattr(case, method)(*params)
        for name, make in case.peers[method].items():
            if name == "cupy":
                make(*params)()
            elif name != "pytorch" and not name.startswith("cudnn"):
                with pytest.raises(NotImplementedError):
                    make(*params)


def test_a_wrong_pipeline_fails_its_check(cupy):
    case = data_gpu.DeviceChain()
    case.setup("dropping", 10)
    with pytest.raises(AssertionError, match="array by array"):
        case.check_answer("dropping", 9)


def test_inputs_and_results_rotate_past_the_cache(cupy):
    cache_bytes = cupy.cuda.Device().attributes["L2CacheSize"]
    inputs, results = [], []

    def double(x):
        inputs.append(x.data.ptr)
        y = x + x
        results.append(y.data.ptr)
        return y

    call = support.rotating(double, "cuda", cupy.ones(cache_bytes // 2, np.uint8))
    assert all(call().get().min() == 2 for _ in range(8))
    assert len(set(inputs[-8:])) == len(set(results[-8:])) == 8


def test_the_clock_is_read_after_the_wait(monkeypatch):
    finished = []
    device = SimpleNamespace(synchronize=lambda: finished.append(time.perf_counter()))
    monkeypatch.setattr(support, "_device_in_use", device)
    assert bias.BiasAdd().timer() >= finished[0]


def test_a_pytorch_without_cuda_is_a_missing_peer(cupy):
    torch = pytest.importorskip("torch")
    if torch.backends.cuda.is_built():
        assert not peers.torch_on_gpu().backends.cudnn.allow_tf32
    else:
        with pytest.raises(ModuleNotFoundError, match="no CUDA"):
            peers.torch_on_gpu()


@pytest.mark.parametrize("tf32", [False, True])
def test_the_cudnn_peer_sets_its_own_precision_at_each_call(monkeypatch, tf32):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", not tf32)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(peers, "torch_on_gpu", lambda: torch)
    reporter = lstm_peers.Peer(lambda given: lambda: torch.backends.cudnn.allow_tf32, None)
    monkeypatch.setattr(lstm_peers, "pytorch", lambda *_: reporter)
    assert lstm_peers.cudnn({}, True, tf32).bind({})() is tf32


def test_peak_memory_is_the_devices(gpu):
    case, params = bias.BiasAdd(), ("32x32x32x128", "cuda")
    case.setup(*params)
    assert case.track_peak_memory(*params) == case.x.nbytes


SPINNING_SUITE = """
import cupy
from .spin import spin

class Spin:
    setup_once = True

    def setup(self):
        self.side = cupy.cuda.Stream(non_blocking=True)

    def time_side_stream(self):
        with self.side:
            spin(0.02)
"""


def test_work_on_a_side_stream_is_timed(gpu, tmp_path):
    from tests.measure.suites import build, measure_once, write_suite

    suite = write_suite(tmp_path, spinning=SPINNING_SUITE)
    shutil.copy(spin.__file__, suite.folder)
    (state,) = measure_once(suite, build(tmp_path, "only", "")).values()
    assert min(state.measurement.values_of("only")) >= 0.02


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_probes_and_the_spinning_kernel_compile(architecture):
    assert_compiles_cleanly(Kernel(gpu_probes.SOURCE.read_text(), "multiply_add"), architecture)
    assert_compiles_cleanly(Kernel(spin.SOURCE, "spin"), architecture)


def test_the_probes_cover_their_buffers(cupy, monkeypatch):
    sizes = {
        "_BUFFER_BYTES": 1 << 16,
        "_ROUNDS": 4,
        "_BLOCKS_PER_MULTIPROCESSOR": 1,
        "_TRIALS": 1,
        "_LAUNCHES": 1,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(gpu_probes, name, size)
    buffers = []
    monkeypatch.setattr(
        cupy, "empty", lambda *a: buffers.append(cupy.zeros(*a)) or buffers[-1], raising=False
    )
    monkeypatch.setattr(cupy, "copyto", lambda *_: None, raising=False)
    assert gpu_probes.probe().sizes == [1 << 16]
    chunks, sums = buffers[0].get().view(np.uint32), buffers[1].get()
    assert chunks.all() and np.array_equal(*chunks)
    assert sums[0] == pytest.approx(120 * 0.999**4 + 16 * sum(0.999**n for n in range(4))) and sums.all()


def test_limits_without_a_gpu_are_a_clear_error(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(UsageError, match="the GPU's limits cannot be measured: cuda"):
        gpu_probes.measure_gpu_limits()
