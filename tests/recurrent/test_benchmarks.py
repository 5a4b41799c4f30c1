"""The suite's answer check passes what is right and fails what is not."""

import numpy as np
import pytest

from benchmarks import lstm as suite
from benchmarks._support import lstm, lstm_peers

CASE = ("small", "fused", "native")


@pytest.fixture(scope="module")
def training():
    benchmark = suite.LSTMTraining()
    benchmark.setup(*CASE)
    return benchmark


def test_our_answers_pass(training):
    training.check_answer(*CASE)
    inference = suite.LSTMInference()
    inference.setup("small", 1, "native")
    inference.check_answer("small", 1, "native")
    assert training.work(*CASE).flops == 3 * 64 * inference.work("small", 1, "native").flops == 10_066_329_600


@pytest.mark.parametrize("name", ["y", "cn", "x", "c0", "weight_hh_l2", "bias_ih_l0"])
@pytest.mark.parametrize("fault", [1e-3, np.nan])
def test_one_wrong_number_fails(training, name, fault):
    def spoiled(given):
        results = training.network.answer(given)
        results[name].flat[-1] += fault * np.abs(results[name]).max()
        return results

    with pytest.raises(AssertionError, match=f"^{name} is off"):
        lstm.check(spoiled, training.network.params, "small", 5, train=True)


def test_pytorch_passes_the_same_check(set_threads):
    pytest.importorskip("torch")
    set_threads(1)  # PyTorch's threads spin while they wait, which is very slow on a loaded machine
    outputs = lstm_peers.training(lstm_peers.pytorch)(*CASE)()
    assert len(outputs) == 6 + 4 * lstm.LAYERS
