import re

import numpy as np
import pytest

import kernels
from kernels import bias_add, bias_add_grad

X = np.ones((2, 3, 4), np.float32)
BIAS = np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": BIAS}, ValueError, "x has shape (4,) (rank 1), but it needs rank 2"),
        ({"bias": BIAS[:1]}, ValueError, "bias has shape (1,), but x of shape (2, 3, 4) in NHWC needs (4,)"),
        ({"bias": BIAS[None]}, ValueError, "bias has shape (1, 4)"),
        ({"data_format": "NCHW"}, ValueError, "in NCHW needs (3,)"),
        ({"data_format": "nhwc"}, ValueError, "data_format is 'nhwc', but it must be 'NHWC' or 'NCHW'"),
        ({"bias": BIAS.astype("f8")}, TypeError, "bias has dtype float64, but x has dtype float32"),
        ({"x": X.astype(bool)}, TypeError, "x has dtype bool, but it must be float16"),
        ({"x": X.astype("c8")}, TypeError, "x has dtype complex64"),
        ({"x": np.ma.masked_array(X)}, TypeError, "x is a masked array"),
        ({"x": [[1, 2], [3]]}, ValueError, "x cannot be read as an array"),
        ({"out": X[0].copy()}, ValueError, "out has shape (3, 4), but x has shape (2, 3, 4)"),
        ({"out": X.astype("i4")}, TypeError, "out has dtype int32, but x has dtype float32"),
        ({"out": X.tolist()}, TypeError, "out is a list"),
        ({"out": np.frombuffer(X.tobytes(), "f4").reshape(X.shape)}, ValueError, "out is read-only"),
        ({"out": np.broadcast_to(BIAS, X.shape)}, ValueError, "out has strides (0, 0, 4)"),
        ({"backend": "fast"}, ValueError, "backend is 'fast', but it must be one of 'reference'"),
        ({"backend": "cuda"}, kernels.BackendUnavailable, "cuda"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=re.escape(message)):
        bias_add(**{"x": X, "bias": BIAS, **arguments})


def test_gradient_names_its_own_argument():
    with pytest.raises(ValueError, match=re.escape("dy has shape (4,)")):
        bias_add_grad(BIAS)


def test_dlpack_arguments_share_their_memory():
    torch = pytest.importorskip("torch")
    x = torch.arange(6.0).reshape(2, 3)
    bias_add(x, torch.tensor([10.0, 20.0, 30.0]), out=x)
    assert x.tolist() == [[10, 21, 32], [13, 24, 35]]
    assert bias_add_grad(x.T).tolist() == [63, 72]
