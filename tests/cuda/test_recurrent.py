"""What is particular to the GPU's LSTM and GRU. The tests in tests/recurrent run on them too."""

import numpy as np
import pytest

from kernels import BackendUnavailable
from kernels._rnn.wavefront import plan, tiles
from kernels._rnn.wavefront.plan import waves_kernel
from kernels._rnn.wavefront.tiles import Products, Tiling, choose_multiplier, choose_tiling
from kernels._runtime.cuda.launch import Kernel
from kernels.gru import GRU
from kernels.lstm import LSTM
from tests.recurrent.cases import assert_matches, expected, random_case
from tests.recurrent.runners import DeviceRunner

FUSED = DeviceRunner("cuda", "fused", device=None)
EXACT = {"double": tiles.DOUBLE, "float": tiles.FLOAT, "tensor": tiles.THREE_TF32}


def check(params, case, **options):
    net, wanted = FUSED.network(params, **options), expected(params, case, **options)
    assert_matches(FUSED.train(net, case), wanted)
    assert_matches(FUSED.infer(net, case), wanted)


def worst_error(params, case, **options):
    wanted, results = expected(params, case), FUSED.train(FUSED.network(params, **options), case)
    return max(np.abs(results[name] - wanted[name]).max() / np.abs(wanted[name]).max() for name in wanted)


@pytest.mark.parametrize("whole_packs", [True, False])
@pytest.mark.parametrize(
    ("name", "tile"), [(name, tile) for name in EXACT for tile in EXACT[name].tiles], ids=str
)
def test_every_tile_with_ragged_edges(cupy, monkeypatch, name, tile, whole_packs):
    monkeypatch.setattr(plan, "choose_multiplier", lambda *_: EXACT[name])
    monkeypatch.setattr(plan, "choose_tiling", lambda *_: Tiling(*tile, splits=1))
    units, batch = tile[1] + (4 if whole_packs else 1), tile[0] + 1
    dtype = "float64" if name == "double" else "float32"
    params, case = random_case(steps=2, batch=batch, units=units, dtype=dtype)
    check(params, case | {"lengths": np.arange(batch) % 3})


@pytest.mark.parametrize("cell", [LSTM, GRU])
@pytest.mark.parametrize(("layers", "bidirectional", "splits"), [(2, False, 2), (1, True, 2), (1, False, 4)])
def test_blocks_that_split_the_depth(cupy, monkeypatch, cell, layers, bidirectional, splits):
    monkeypatch.setattr(plan, "choose_tiling", lambda *_: Tiling(16, 128, splits))
    params, case = random_case(3, 11, units=70, layers=layers, bidirectional=bidirectional, cell=cell)
    check(params, case | {"lengths": np.arange(11) % 4})


@pytest.mark.parametrize(("name", "kibibytes"), [("float", 64), ("tensor", 99)])
def test_gpus_with_less_shared_memory(shim, monkeypatch, name, kibibytes):
    def with_less(*arguments):
        kernel = waves_kernel(*arguments)
        return Kernel(f"#define SHARED_KIB {kibibytes}\n{kernel.source}", kernel.name)

    monkeypatch.setattr(plan, "waves_kernel", with_less)
    monkeypatch.setattr(plan, "choose_multiplier", lambda *_: EXACT[name])
    monkeypatch.setattr(plan, "choose_tiling", lambda *_: Tiling(64, 128, splits=1))
    check(*random_case(steps=2, units=68))


def test_a_product_deeper_than_the_pipeline(cupy, monkeypatch):
    monkeypatch.setattr(plan, "choose_tiling", lambda *_: Tiling(16, 128, splits=1))
    check(*random_case(steps=2, batch=1, units=200))


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_stack_deeper_than_one_wavefront(cupy, steps):
    params, case = random_case(steps=steps, units=3, layers=plan.MOST_SWEEPS + 2, peephole=True)
    check(params, case | {"lengths": [steps, 0, 1]}, cell_clip=0.6)


@pytest.mark.parametrize("cell", [LSTM, GRU])
def test_a_network_without_biases(cupy, cell):
    check(*random_case(cell=cell, bias=False))


def test_weights_that_start_off_a_pack(cupy):
    params, case = random_case(units=8)
    net = FUSED.network(params)
    for name, value in params.items():
        net.params[name] = cupy.asarray(np.append(value.dtype.type(0), value))[1:].reshape(value.shape)
    assert_matches(FUSED.train(net, case), expected(params, case))


def test_tf32_is_used_only_on_request(cupy, monkeypatch):
    monkeypatch.setenv("CUPY_TF32", "1")
    params, case = random_case(steps=4, batch=16, inputs=64, units=16, layers=1)
    assert worst_error(params, case) < 2e-6
    assert 1e-5 < worst_error(params, case, tf32=True) < 5e-3


@pytest.mark.parametrize(
    ("architecture", "plain", "with_tf32"),
    [(75, tiles.FLOAT, tiles.FLOAT), (89, tiles.FLOAT, tiles.TF32), (90, tiles.THREE_TF32, tiles.TF32)],
)
def test_tensor_cores_are_used_where_they_pay(architecture, plain, with_tf32):
    single = np.dtype(np.float32)
    assert [choose_multiplier(single, tf32, architecture) for tf32 in (False, True)] == [plain, with_tf32]
    assert choose_multiplier(np.dtype(np.float64), True, architecture) is tiles.DOUBLE


def test_a_gpu_whose_blocks_cannot_wait_for_each_other_is_named():
    with pytest.raises(BackendUnavailable, match="sm_61; use 'block'"):
        choose_multiplier(np.dtype(np.float32), False, 61)


def test_jobs_that_wait_for_each_other_all_have_a_multiprocessor():
    rng, splits = np.random.default_rng(0), set()
    for sizes in (2 ** rng.uniform(0, (3, 10, 14, 14, 8), (500, 5))).astype(int).tolist():
        products, multiprocessors = Products(*sizes[:4]), sizes[4]
        tiling = choose_tiling(tiles.THREE_TF32, products, multiprocessors)
        assert tiling.splits == 1 or tiling.jobs(products) <= multiprocessors
        splits.add(tiling.splits)
    assert len(splits) > 2


@pytest.mark.parametrize("cell", [LSTM, GRU])
@pytest.mark.parametrize(
    ("batch", "units", "layers"), [(64, 128, 4), (64, 512, 4), (64, 1024, 4), (1, 650, 2), (300, 333, 3)]
)
def test_sizes_that_fill_a_gpu(gpu, cell, batch, units, layers):
    params, case = random_case(steps=4, batch=batch, inputs=units, units=units, layers=layers, cell=cell)
    check(params, case)


def test_every_run_gives_the_same_bits(gpu):
    params, case = random_case(steps=40, batch=64, inputs=32, units=384, layers=3)
    net = FUSED.network(params)
    first = FUSED.train(net, case)
    for _ in range(10):
        np.testing.assert_equal(FUSED.train(net, case), first)


def test_tensor_cores_are_as_accurate_as_float32(gpu, monkeypatch):
    params, case = random_case(steps=8, batch=16, inputs=16, units=1024)
    error = worst_error(params, case)
    monkeypatch.setattr(plan, "choose_multiplier", lambda *_: tiles.FLOAT)
    assert error < 1.5 * worst_error(params, case)
