"""`freeze()` and streams."""

import importlib.util
import pickle
import re
import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernels
from kernels.gru import GRU
from kernels.lstm import LSTM
from tests.python import ROOT

from .cases import assert_matches, clipping, expected, random_case
from .runners import FUSED


def streamed(runner, frozen, case):
    state, ys = runner.state(case), []
    for x in case["x"]:
        y, state = frozen.step(runner.put(x), state)
        ys.append(runner.get(y))
    return runner.named((y, state)) | {"y": np.stack(ys)}


@pytest.mark.parametrize("batch_first", [False, True])
def test_steps_give_the_sequence_of_the_weights_as_they_were(runner, kind, batch_first):
    params, case = random_case(**kind)
    net = runner.network(params, batch_first=batch_first, **clipping(kind, 0.5))
    frozen = net.freeze()
    for array in net.params.values():
        array.fill(3)
    assert_matches(streamed(runner, frozen, case), expected(params, case, **clipping(kind, 0.5)))


@pytest.mark.sanitize
@pytest.mark.parametrize("batch", [1, 2, 9, 50])
@pytest.mark.parametrize("units", [21, 290])
def test_steps_on_any_number_of_threads_give_the_same_bits(instruction_set, set_threads, kind, batch, units):
    params, case = random_case(3, batch, 70, units, **kind)
    frozen = FUSED.network(params).freeze()
    set_threads(1)
    alone = streamed(FUSED, frozen, case)
    assert_matches(alone, FUSED.infer(FUSED.network(params), case))
    set_threads(3)
    np.testing.assert_equal(streamed(FUSED, frozen, case), alone)


def test_one_network_serves_streams_in_many_threads(kind):
    params, _ = random_case(units=130, **kind)
    frozen = FUSED.network(params).freeze()
    cases = [random_case(40, 1 + seed % 3, units=130, seed=seed, **kind)[1] for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda case: streamed(FUSED, frozen, case), cases))
    np.testing.assert_equal(together, [streamed(FUSED, frozen, case) for case in cases])


def test_a_state_is_zero_if_left_out_and_is_never_changed(kind):
    params, case = random_case(**kind)
    net = FUSED.network(params)
    y, state = net.freeze().step(case["x"][0])
    assert_matches(FUSED.named((y[None], state)), FUSED.named(net(case["x"][:1])))
    before = FUSED.named((y, state))
    net.freeze().step(case["x"][1], state)
    np.testing.assert_equal(FUSED.named((y, state)), before)


@pytest.mark.sanitize
def test_a_pickle_runs_on_another_instruction_set(instruction_set, kind):
    params, case = random_case(units=19, bidirectional=True, **kind)
    frozen = FUSED.network(params, **clipping(kind, 0.5)).freeze()
    pickled = pickle.dumps(frozen)
    kernels.set_instruction_set("baseline")
    for each in (frozen, pickle.loads(pickled)):
        np.testing.assert_equal(each.thaw().params, params)
        assert_matches(FUSED.infer(each, case), expected(params, case, **clipping(kind, 0.5)))


def test_no_streams_give_no_outputs():
    y, state = GRU(2, 3).freeze().step(np.ones((0, 2), "float32"))
    assert (y.shape, state.shape) == ((0, 3), (1, 0, 3))


X, H = np.ones((5, 2), "float32"), np.ones((1, 5, 3), "float32")


@pytest.mark.parametrize(
    ("net", "arguments", "error", "text"),
    [
        (LSTM(2, 3), [X[None]], ValueError, "x has shape (1, 5, 2), but one step of it must be (batch, 2)"),
        (LSTM(2, 3), [X.astype(float)], TypeError, "x has dtype float64"),
        (LSTM(2, 3), [X, H], TypeError, "state must be the pair"),
        (LSTM(2, 3), [X[:4], (H, H)], ValueError, "h0 has shape (1, 5, 3), but it must be (1, 4, 3)"),
        (GRU(2, 3), [X, (H, H)], ValueError, "h0 has shape (2, 1, 5, 3)"),
        (GRU(2, 3, bidirectional=True), [X], ValueError, "a bidirectional network cannot take one step"),
    ],
)
def test_bad_steps(net, arguments, error, text):
    with pytest.raises(error, match=re.escape(text)):
        net.freeze().step(*arguments)


def test_the_example_streams_a_pretrained_model_as_its_own_runtime_does():
    if not all(map(importlib.util.find_spec, ["silero_vad", "onnx", "onnxruntime"])):
        pytest.skip("needs silero-vad, onnx and onnxruntime")
    example = runpy.run_path(str(ROOT / "examples" / "voice_activity.py"))
    frames = example["frames_of"](example["vowels"]())
    ours, published = (list(example[name](frames)) for name in ("ours", "published"))
    np.testing.assert_allclose(ours, published, atol=1e-4)
    assert max(ours[:30]) < 0.5 < max(ours)
