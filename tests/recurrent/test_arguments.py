"""The checks and importers, which all backends share."""

import copy
import pickle
import re

import numpy as np
import pytest

import kernels
from kernels.gru import GRU
from kernels.lstm import LSTM

from .cases import assert_matches, expected, random_case


def raises(error, text):
    return pytest.raises(error, match=re.escape(text))


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"hidden_size": 0}, ValueError, "hidden_size is 0"),
        ({"num_layers": 1.5}, TypeError, "num_layers is 1.5"),
        ({"dtype": "float16"}, TypeError, "dtype is float16"),
        ({"cell_clip": 0}, ValueError, "cell_clip is 0"),
        ({"cell_clip": float("nan")}, ValueError, "cell_clip is nan"),
        ({"proj_size": -1}, ValueError, "proj_size is -1"),
        ({"variant": "cudnn"}, ValueError, "variant is 'cudnn'"),
        ({"backend": "mkl"}, ValueError, "backend is 'mkl'"),
        ({"params": {}}, ValueError, "missing=['weight_ih_l0'"),
    ],
)
def test_bad_options(options, error, text):
    with raises(error, text):
        LSTM(**{"input_size": 2, "hidden_size": 3} | options)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"x": ones(4, 2)}, ValueError, "x has shape (4, 2), but it must be (steps, batch, 2)"),
        ({"x": ones(4, 5, 3)}, ValueError, "x has shape (4, 5, 3)"),
        (
            {"x": ones(4, 5, 2, dtype="float64")},
            TypeError,
            "x has dtype float64, but the network's is float32",
        ),
        ({"state": ones(2, 1, 5, 3)}, TypeError, "state must be the pair"),
        ({"state": (ones(5, 3), None)}, ValueError, "h0 has shape (5, 3), but it must be (1, 5, 3)"),
        ({"state": (None, ones(1, 5, 3, dtype=int))}, TypeError, "c0 has dtype int64"),
        ({"lengths": [1, 2]}, ValueError, "lengths has shape (2,), but the batch needs (5,)"),
        ({"lengths": [1, 2, 5, 1, 1]}, ValueError, "lengths[2] is 5, but x has room for 0 to 4 steps"),
        ({"lengths": [1, -1, 1, 1, 1]}, ValueError, "lengths[1] is -1"),
        ({"lengths": [1.5] * 5}, TypeError, "lengths has dtype float64"),
    ],
)
def test_bad_calls(arguments, error, text):
    with raises(error, text):
        LSTM(2, 3)(**{"x": ones(4, 5, 2)} | arguments)


def test_bad_upstream_gradients():
    _, backward = LSTM(2, 3, batch_first=True, backend="reference").vjp(ones(4, 5, 2))
    with raises(ValueError, "dy has shape (5, 4, 3), but it must be (4, 5, 3)"):
        backward(ones(5, 4, 3))
    with raises(ValueError, "dcn has shape (4, 3)"):
        backward(None, None, ones(4, 3))


def test_a_replaced_parameter_is_checked():
    net = LSTM(2, 3)
    net.params["weight_hh_l0"] = ones(3, 12)
    with raises(ValueError, "weight_hh_l0 has shape (3, 12), but it must be (12, 3)"):
        net(ones(4, 5, 2))


@pytest.mark.skipif("cuda" in kernels.backends(), reason="this machine has a GPU")
def test_a_named_backend_never_hands_over():
    with pytest.raises(kernels.BackendUnavailable):
        LSTM(2, 3, backend="cuda")


KERAS_GRU = {"kernel": ones(2, 9), "recurrent_kernel": ones(3, 9)}


@pytest.mark.parametrize(
    ("load", "text"),
    [
        (lambda: LSTM.from_torch({"rnn.weight_ih_l0": ones(12, 2)}), "lack weight_ih_l0"),
        (lambda: LSTM.from_torch(LSTM(2, 3).params | {"weight_hr_l0": ones(2, 3)}), "must be (12, 2)"),
        (lambda: GRU.from_torch(LSTM(2, 3).params), "must be (9, 2)"),
        (lambda: GRU.from_keras([KERAS_GRU | {"bias": ones(9)}]), "reset_after=True"),
        (lambda: LSTM.from_torch(LSTM(2, 3).params | {"scale": ones(3)}), "unexpected=['scale']"),
        (lambda: LSTM.from_torch(LSTM(2, 3).params, bidirectional=True), "weight_ih_l0_reverse"),
        (lambda: LSTM.from_torch({"weight_ih_l0": ones(9, 2), "weight_hh_l0": ones(9, 3)}), "(12, 2)"),
        (lambda: LSTM.from_tensorflow([{"w": ones(5, 12), "b": ones(8)}]), "b of shape (8,)"),
        (lambda: LSTM.from_tensorflow([{"w": ones(5, 12), "b": ones(12), "wci": ones(3)}]), "'wco'"),
        (lambda: LSTM.from_keras([KERAS_GRU]), "(3, 9)"),
    ],
)
def test_bad_imports(load, text):
    with raises(ValueError, text):
        load()


def test_imports_copy_and_add_no_biases():
    kernel = ones(2, 12)
    net = LSTM.from_keras([{"kernel": kernel, "recurrent_kernel": ones(3, 12)}])
    assert list(net.params) == ["weight_ih_l0", "weight_hh_l0"]
    assert not np.shares_memory(net.params["weight_ih_l0"], kernel)


def test_a_seed_fixes_the_parameters():
    first, again, other = (LSTM(2, 3, seed=seed).params["weight_hh_l0"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "disguise",
    [np.asfortranarray, unaligned, lambda a: a.astype(">f4"), lambda a: a[::-1].copy()[::-1]],
    ids=["fortran", "unaligned-and-read-only", "byte-swapped", "reversed"],
)
@pytest.mark.parametrize("backend", ["reference", "native"])
def test_any_layout_in_memory(disguise, backend):
    params, case = random_case()
    net = LSTM(5, 6, 2, backend=backend, params={name: disguise(a) for name, a in params.items()})
    x, h0, c0, dy, dhn, dcn = (disguise(case[name]) for name in ("x", "h0", "c0", "dy", "dhn", "dcn"))
    (y, _), backward = net.vjp(x, (h0, c0))
    gradients = {f"d{name}": value for name, value in backward(dy, dhn, dcn).items()}
    assert_matches({"y": y} | gradients, expected(params, case))
    assert_matches({"y": net.freeze()(x, (h0, c0))[0]}, {"y": y})
    assert_matches({"y": net.freeze().step(disguise(x[0]), [h0, c0])[0]}, {"y": y[0]})


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_used_network_can_be_copied(duplicate):
    net, x = LSTM(2, 3), ones(4, 5, 2)
    y, _ = net(x)
    np.testing.assert_array_equal(duplicate(net)(x)[0], y)
