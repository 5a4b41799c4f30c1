"""Calls run on the caller's stream, and never wait for it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kernels import bias_add, bias_add_grad
from kernels.gru import GRU
from kernels.lstm import LSTM, VARIANTS
from tests.recurrent.cases import assert_matches, expected, random_case

from .spin import spin
from .test_recurrent import FUSED


def use_every_op(net, x):
    (y, _), backward = net.vjp(x, lengths=[len(x), 1])
    return bias_add(x, bias_add_grad(backward(y)["x"]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_nothing_is_read_back(shim, variant):
    from .shim.arrays import counters

    net = LSTM(3, 4, 2, peephole=True, variant=variant, backend="cuda")
    before = counters.host_reads
    assert isinstance(use_every_op(net, shim.ones((5, 2, 3), np.float32)), shim.ndarray)
    assert counters.host_reads == before


def test_bias_ops_can_be_captured_from_the_current_stream(cupy):
    x, bias = cupy.zeros((5, 3), np.float32), cupy.ones(3, np.float32)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        bias_add_grad(bias_add(x, bias))  # compiles
        stream.begin_capture()
        bias_add(x, bias, out=x)
        graph = stream.end_capture()
        assert not x.get().any()
        graph.launch()
        graph.launch()
        assert bias_add_grad(x).get().tolist() == [10, 10, 10]


@pytest.mark.parametrize("cell", [LSTM, GRU])
def test_a_fused_pass_takes_as_many_launches_however_long_it_is(shim, cell):
    from .shim.arrays import counters

    for steps in (1, 11):
        params, case = random_case(steps=steps, cell=cell)
        before = counters.launches
        assert_matches(FUSED.train(FUSED.network(params), case), expected(params, case))
        assert counters.launches - before == 3  # forward, the weights' copy, and backward


def test_threads_share_a_stream(cupy):
    def train(seed):
        params, case = random_case(seed=seed)
        for _ in range(3):
            assert_matches(FUSED.train(FUSED.network(params), case), expected(params, case))

    train(0)  # compiles
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(train, range(3)))


@pytest.mark.parametrize("variant", VARIANTS)
def test_calls_return_while_their_stream_is_busy(gpu, variant):
    net, x = LSTM(3, 4, 2, variant=variant, backend="cuda"), gpu.ones((2, 2, 3), np.float32)
    gpu.cuda.Device().synchronize()
    with gpu.cuda.Stream(non_blocking=True) as stream:
        wanted = use_every_op(net, x).get()  # compiles, and fills the memory pool
        late = gpu.zeros_like(x)
        spin(seconds=1)
        late[...] = x
        result = use_every_op(net, late)
        assert not stream.done
        np.testing.assert_array_equal(result.get(), wanted)
