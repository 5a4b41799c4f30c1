"""With the first GPU current, inputs on the second give the same results, on the second."""

import threading

import numpy as np
import pytest

from kernels import bias_add, bias_add_grad, graph
from kernels.data import Dataset, Options
from kernels.data.elements import flatten
from kernels.gru import GRU
from kernels.lstm import LSTM, VARIANTS
from kernels.summary import scalar_summary

from .devices import DEVICES, using


@pytest.fixture(params=[DEVICES[0], "cuda-gpu"])
def cupy(request):
    with using(request.param) as module:
        if module.cuda.runtime.getDeviceCount() < 2:
            pytest.skip("needs two GPUs")
        yield module


@pytest.fixture
def check(cupy):
    """Runs `compute(put)` on the host, then on each GPU in turn, so that a stale cache would show."""

    def check(compute):
        _, expected = flatten(compute(np.asarray))
        assert expected
        for device in map(cupy.cuda.Device, (0, 1, 0)):

            def put(array, device=device):
                with device:
                    return cupy.asarray(array)

            _, results = flatten(compute(put))
            assert cupy.cuda.Device().id == 0
            for result, wanted in zip(results, expected, strict=True):
                assert result.device == device
                np.testing.assert_allclose(result.get(), wanted, rtol=1e-4, atol=1e-5)

    return check


def values(*shape, dtype=np.float32):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(dtype)


class Exporter:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_bias(check):
    def compute(put):
        x, bias = put(values(6, 5, 6)), put(values(12))[::2]
        results = bias_add(Exporter(x), bias), bias_add_grad(x.T), bias_add_grad(x[:0])
        assert scalar_summary("a", x[0, 0, 0]) == scalar_summary("a", values(6, 5, 6)[0, 0, 0])
        return *results, bias_add(x, bias, out=x.swapaxes(0, 2))

    check(compute)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("cell", "options"),
    [
        (LSTM, {"peephole": True}),
        (LSTM, {"bidirectional": True, "batch_first": True}),
        (LSTM, {"proj_size": 2}),
        (GRU, {"bidirectional": True}),
    ],
)
def test_recurrent_networks(check, cell, options, variant):
    host = cell(3, 4, 2, seed=0, **options)
    x, lengths = values(5, 5, 6), [5, 1, 0, 3, 5]
    _, state = host(x[..., ::2])

    def compute(put):
        def put_strided(array):
            return tuple(map(put_strided, array)) if type(array) is tuple else put(array.T.copy()).T

        params = {name: put_strided(array) for name, array in host.params.items()}
        net, sequence = cell(3, 4, 2, variant=variant, params=params, **options), put(x)[..., ::2]
        (y, final), backward = net.vjp(sequence, put_strided(state), lengths)
        gradients = backward(y[::-1]), backward(None, *(final if cell is LSTM else [final]))
        return y, final, gradients, net(sequence), net.freeze()(sequence), net.freeze().thaw().params

    check(compute)


def test_imported_weights_stay_where_they_are(check):
    def compute(put):
        keras = {"kernel": put(values(3, 8)), "recurrent_kernel": put(values(2, 8)), "bias": put(values(8))}
        backend = None if put is np.asarray else "cuda"
        nets = [
            LSTM.from_keras([keras], backend=backend),
            LSTM.from_tensorflow([{"w": put(values(5, 8)), "b": put(values(8))}]),
        ]
        return tuple((net.params, net.freeze().step(put(values(2, 3)))) for net in nets)

    check(compute)


def untraceable(x, label):
    return x * 2 + len(str(label.dtype)), label


PIPELINES = {
    "traced": lambda rows: rows.map(lambda x, n: (x * 2, n + 1)).filter(lambda x, n: n % 3 != 0).batch(4),
    "branches": lambda rows: rows.map(lambda x, n: max(n - 4, 0.5)),
    "batched branches": lambda rows: rows.map(lambda x, n: max(n - 4, 0.5)).batch(3),
    "called": lambda rows: rows.map(untraceable).filter(lambda x, n: n > 2).shuffle(3, seed=0).batch(2),
    "no device code": lambda rows: rows.map(lambda x, n: np.gcd(n, 6)),
    "threads": lambda rows: rows.map(untraceable, num_parallel_calls=2).prefetch(2).batch(3),
    "reordered": lambda rows: rows.repeat(3).shuffle(5, seed=0).shard(2, 1).take(9).batch(2).shard(2, 0),
    "unfused": lambda rows: rows.map(lambda x, n: x + 1).with_options(
        Options(map_fusion=False, filter_fusion=False, map_and_filter_fusion=False)
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines(check, name):
    def compute(put):
        return tuple(PIPELINES[name](Dataset.from_tensor_slices((put(values(9, 3)), put(np.arange(9))))))

    check(compute)


def test_a_pipeline_on_a_gpu_starts_no_thread(cupy):
    dataset = PIPELINES["threads"](Dataset.from_tensor_slices((cupy.ones(9), cupy.ones(9))))
    elements, plan = iter(dataset), dataset.explain()
    next(elements)
    assert "kernels.data" not in [thread.name for thread in threading.enumerate()]
    assert "threads" not in plan and "Prefetch(2): with no thread" in plan


def test_graphs(check):
    def compute(put):
        x, total = graph.placeholder((2, 3)), graph.variable(put(values(2, 3)))
        y = graph.assign_add(total, graph.add(graph.matmul(x, put(values(3, 3))), 1))
        host = LSTM(3, 4, seed=0)
        net = LSTM(3, 4, params={name: put(array) for name, array in host.params.items()})
        step = graph.lstm_training_step(net, put(values(2, 2, 3)))
        return graph.Session().run((y, step.gradients), {x: put(values(2, 3, dtype=np.float64))})

    check(compute)


def test_two_devices_in_one_call_are_refused(cupy):
    with cupy.cuda.Device(1):
        x = cupy.ones((2, 2, 3), np.float32)
    with pytest.raises(ValueError, match="bias is on GPU 0, but x is on GPU 1"):
        bias_add(x, cupy.ones(3, np.float32))
    with pytest.raises(ValueError, match="is on GPU 0, but x is on GPU 1"):
        LSTM(3, 4, backend="cuda")(x)
    with pytest.raises(ValueError, match="is on GPU 0, but array 0 is on GPU 1"):
        Dataset.from_tensor_slices((x, cupy.ones(2)))


def test_work_is_queued_on_the_stream_of_the_inputs_device(shim):
    with shim.cuda.Device(1):
        x, bias, stream = shim.zeros((2, 3), np.float32), shim.ones(3, np.float32), shim.cuda.Stream()
        with stream, shim.cuda.Device(0):
            stream.begin_capture()
            bias_add(x, bias, out=x)
        recorded = stream.end_capture()
        assert not x.get().any()
        recorded.launch()
    assert x.get().all()


def test_the_shim_refuses_another_devices_memory(shim):
    from kernels._runtime.cuda.launch import kernel

    with shim.cuda.Device(1):
        x = shim.ones(4)
    total, out = kernel("bias/grad.cu", "total_partials", "float"), shim.empty(1, np.float32)
    for use in (x.copy, lambda: x + 1, lambda: x.fill(0), lambda: total(1, x, out, 1, 4)):
        with pytest.raises(ValueError, match="belongs to device 1"):
            use()
