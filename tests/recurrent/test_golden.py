"""Against the recorded results of PyTorch, TensorFlow and Keras."""

import numpy as np
import pytest

from kernels.gru import GRU
from kernels.lstm import LSTM
from tests.golden import golden_cases

from .cases import assert_matches

PEEPHOLES = {"wci": "weight_ci", "wcf": "weight_cf", "wco": "weight_co"}


def each_case(*archives):
    cases = {
        f"{archive}-{name}": case for archive in archives for name, case in golden_cases(archive).items()
    }
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def swap_middle_gates(array):
    first, second, third, fourth = np.split(array, 4, axis=-1)
    return np.concatenate([first, third, second, fourth], axis=-1)


def take_tensorflow_gradients(results, layer):
    """Removes a layer's gradients from `results`, and returns them in TensorFlow's layout."""
    matrix = np.concatenate([results.pop(f"dweight_{part}_l{layer}").T for part in ("ih", "hh")])
    np.testing.assert_array_equal(results.pop(f"dbias_hh_l{layer}"), results[f"dbias_ih_l{layer}"])
    taken = {"dw": swap_middle_gates(matrix), "db": swap_middle_gates(results.pop(f"dbias_ih_l{layer}"))}
    for theirs, ours in PEEPHOLES.items():
        if f"d{ours}_l{layer}" in results:
            taken[f"d{theirs}"] = results.pop(f"d{ours}_l{layer}")
    return taken


def clip_of(case):
    return float(case["cell_clip"]) if case["cell_clip"] > 0 else None


@each_case("lstm_torch", "gru_torch")
def test_torch(runner, case):
    net = runner.network({name: case[name] for name in case if name.startswith(("weight_", "bias_"))})
    assert (net.num_layers, net.bidirectional) == (case["num_layers"], case["bidirectional"])
    results = runner.train(net, case)
    assert {f"d{name}" for name in net.params} <= set(results)
    assert {result.dtype for result in results.values()} == {case["x"].dtype}
    assert_matches(results, case)
    assert_matches(runner.infer(net, case), case)


@each_case("lstm_dynamic")
def test_dynamic_rnn(runner, case):
    names = ["w", "b", *(PEEPHOLES if case["use_peephole"] else ())]
    layers = [{name: case[f"{name}_l{k}"] for name in names} for k in range(case["num_layers"])]
    net = LSTM.from_tensorflow(
        layers, float(case["forget_bias"]), cell_clip=clip_of(case), batch_first=True, **runner.options
    )
    results = runner.train(net, case)
    for k in range(len(layers)):
        results |= {f"{name}_l{k}": value for name, value in take_tensorflow_gradients(results, k).items()}
    assert_matches(results, case)
    assert_matches(runner.infer(net, case), case)


@each_case("lstm_block")
def test_block_lstm(runner, case):
    """Outputs only: the op takes a gradient for every step's cell state, which `LSTM` does not return."""
    layer = {name: case[name] for name in ["w", "b", *(PEEPHOLES if case["use_peephole"] else ())]}
    if case["gate_order"] == "ifgo":
        layer |= {name: swap_middle_gates(layer[name]) for name in ("w", "b")}
    net = LSTM.from_tensorflow([layer], float(case["forget_bias"]), cell_clip=clip_of(case), **runner.options)
    length = int(case["seq_len_max"])
    inputs = {"x": case["x"], "h0": case["h0"][None], "c0": case["c0"][None]}
    results = runner.infer(net, inputs | {"lengths": [length] * len(case["h0"])})
    last = slice(length - 1, length)
    assert_matches(results, {"y": case["h"], "hn": case["h"][last], "cn": case["cs"][last]})


@each_case("lstm_keras")
def test_keras(runner, case):
    layer = {name: case[name] for name in ("kernel", "recurrent_kernel", "bias")}
    net = LSTM.from_keras([layer], batch_first=True, **runner.options)
    states = ["h0", "c0", "hn", "cn", "dh0", "dc0", "dhn", "dcn"]
    wanted = case | {name: case[name][None] for name in states}
    wanted |= {"dweight_ih_l0": case["dkernel"].T, "dweight_hh_l0": case["drecurrent_kernel"].T}
    wanted |= {"dbias_ih_l0": case["dbias"], "dbias_hh_l0": case["dbias"]}
    assert_matches(runner.train(net, wanted), wanted)


def test_a_keras_gru():
    """Against Keras's equations, with its blocks z, r, n and its two rows of biases."""
    rng = np.random.default_rng(0)
    shapes = {"kernel": (2, 9), "recurrent_kernel": (3, 9), "bias": (2, 9)}
    layer = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
    x, h = rng.standard_normal((4, 2)), rng.standard_normal((4, 3))
    a = np.hsplit(x @ layer["kernel"] + layer["bias"][0], 3)
    u = np.hsplit(h @ layer["recurrent_kernel"] + layer["bias"][1], 3)
    z, r = (1 / (1 + np.exp(-a[k] - u[k])) for k in (0, 1))
    y, _ = GRU.from_keras([layer])(x[None], h[None])
    np.testing.assert_allclose(y[0], z * h + (1 - z) * np.tanh(a[2] + r * u[2]), rtol=1e-12)
