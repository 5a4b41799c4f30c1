"""The suite's answer check passes what is right and fails what is not."""

import numpy as np
import pytest

from benchmarks import lstm as suite
from benchmarks import recurrent as recurrent_suite
from benchmarks._support import lstm, lstm_peers, recurrent
from kernels._rnn.network import Network
from kernels.gru import GRU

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


SIZES = {"Stream": "policy", "Int8Stream": "policy", "FrozenSequence": "utterance", "Training": "batch8"}


@pytest.mark.parametrize("cell", recurrent_suite.CELLS)
@pytest.mark.parametrize(("name", "size"), SIZES.items())
def test_a_recurrent_case_and_its_peers_pass_their_checks(set_threads, name, cell, size):
    set_threads(1)
    case, params = getattr(recurrent_suite, name)(), (cell, size, "native")
    case.setup(*params)
    ((method, peers),) = case.peers.items()
    getattr(case, method)(*params)
    case.check_answer(*params)
    for library, make in peers.items():
        pytest.importorskip(library.removeprefix("py").partition(",")[0])
        make(*params)()


@pytest.mark.parametrize("name", ["y", "x", "weight_hh_l1", "bias_hh_l0"])
def test_a_wrong_result_of_a_gru_fails(name):
    shape = recurrent.Shape("GRU", 5, 6, layers=2, batch=3, steps=4)
    net = GRU.from_torch(recurrent.parameters(shape))

    def spoiled(x, dy):
        (y, _), backward = net.vjp(x)
        results = {"y": y} | backward(dy)
        return lambda: results | {name: 1.01 * results[name]}

    with pytest.raises(AssertionError, match=f"{name} is off"):
        recurrent.training_contender(shape, spoiled).check()


def test_a_commit_without_freeze_is_skipped(monkeypatch):
    monkeypatch.delattr(Network, "freeze")
    with pytest.raises(NotImplementedError, match=r"no LSTM\.freeze"):
        recurrent_suite.Stream().setup("LSTM", "voice", "native")


def test_the_cases_of_lower_precision_pass_their_checks_and_show_their_error():
    training, rounding = recurrent_suite.Bfloat16Training(), recurrent_suite.Rounding()
    training.setup("GRU", "batch8", "native")
    training.check_answer("GRU", "batch8", "native")
    errors = []
    for precision in "float32", "bfloat16", "int8":
        rounding.setup("LSTM", precision, "native")
        errors.append(rounding.track_error("LSTM", precision, "native"))
    assert errors[0] <= 2 and errors[0] <= errors[1] <= errors[2] <= 2**15
