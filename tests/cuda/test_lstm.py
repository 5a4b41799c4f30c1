"""What is particular to the GPU's LSTM. The tests in tests/recurrent run on it too."""

import numpy as np
import pytest

from kernels.lstm import cuda_plan
from kernels.lstm.cuda_plan import TILES, Tile, choose_tile
from tests.recurrent.cases import assert_matches, expected, random_case
from tests.recurrent.runners import DeviceRunner

FUSED = DeviceRunner("cuda", "fused", device=None)
DTYPES = {"float": "float32", "double": "float64"}


def check(params, case, **options):
    net, wanted = FUSED.network(params, **options), expected(params, case, **options)
    assert_matches(FUSED.train(net, case), wanted)
    assert_matches(FUSED.infer(net, case), wanted)


@pytest.mark.parametrize("whole_packs", [True, False])
@pytest.mark.parametrize(
    ("element", "tile"), [(name, tile) for name in TILES for tile in TILES[name]], ids=str
)
def test_every_tile_with_ragged_edges(cupy, monkeypatch, element, tile, whole_packs):
    monkeypatch.setattr(cuda_plan, "choose_tile", lambda *_: tile)
    units, batch = tile.columns + (4 if whole_packs else 1), tile.rows + 1
    params, case = random_case(steps=2, batch=batch, units=units, dtype=DTYPES[element])
    check(params, case | {"lengths": np.arange(batch) % 3})


def test_a_product_deeper_than_the_pipeline(cupy):
    check(*random_case(steps=2, batch=1, units=200))


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_stack_deeper_than_one_wavefront(cupy, steps):
    params, case = random_case(steps=steps, units=3, layers=cuda_plan.MOST_SWEEPS + 2, peephole=True)
    check(params, case | {"lengths": [steps, 0, 1]}, cell_clip=0.6)


def test_weights_that_start_off_a_pack(cupy):
    params, case = random_case(units=8)
    net = FUSED.network(params)
    for name, value in params.items():
        net.params[name] = cupy.asarray(np.append(value.dtype.type(0), value))[1:].reshape(value.shape)
    assert_matches(FUSED.train(net, case), expected(params, case))


def test_tf32_is_used_only_on_request(cupy, monkeypatch):
    monkeypatch.setenv("CUPY_TF32", "1")
    params, case = random_case(steps=4, batch=64, inputs=64, units=16, layers=1)
    wanted = expected(params, case)
    assert_matches(FUSED.train(FUSED.network(params), case), wanted)
    error = np.abs(FUSED.train(FUSED.network(params, tf32=True), case)["dx"] - wanted["dx"]).max()
    assert 1e-5 < error < 2e-2


@pytest.mark.parametrize(
    ("units", "forward", "backward"),
    [
        (128, Tile(32, 32, 4), Tile(16, 16, 4)),
        (512, Tile(64, 32, 8), Tile(32, 32, 4)),
        (1024, Tile(64, 128, 8), Tile(64, 32, 8)),
    ],
)
def test_tiles_fill_an_h100(units, forward, backward):
    assert choose_tile(TILES["float"], 64, 4 * units, sweeps=4, multiprocessors=132) == forward
    assert choose_tile(TILES["float"], 64, units, sweeps=4, multiprocessors=132) == backward
    assert choose_tile(TILES["float"], 1, 4 * units, sweeps=4, multiprocessors=132).rows == 16


@pytest.mark.parametrize("units", [128, 512, 1024])
def test_the_benchmark_sizes(gpu, units):
    check(*random_case(steps=6, batch=64, inputs=units, units=units, layers=4))
