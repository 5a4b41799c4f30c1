"""What the ops must give, worked out without them."""

import math

import numpy as np

DTYPES = [np.dtype(code) for code in ("f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")]
LAYOUTS = ["NHWC", "NCHW"]


def random_array(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return (rng.standard_normal(shape) + 0.25).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def channel_axis(x, layout):
    return x.ndim - 1 if layout == "NHWC" else 1


def random_bias(rng, x, layout):
    return random_array(rng, x.shape[channel_axis(x, layout)], x.dtype.newbyteorder("="))


def added(x, bias, layout):
    axis = channel_axis(x, layout)
    with np.errstate(all="ignore"):
        return np.moveaxis(np.moveaxis(x, axis, -1) + bias, -1, axis)


def assert_gradient(actual, dy, layout):
    by_channel = np.moveaxis(dy, channel_axis(dy, layout), 0)
    by_channel = by_channel.reshape(len(by_channel), math.prod(by_channel.shape[1:]))
    dtype = dy.dtype.newbyteorder("=")
    assert (actual.shape, actual.dtype) == ((len(by_channel),), dtype)
    if dtype.kind != "f":
        np.testing.assert_array_equal(actual, by_channel.sum(axis=1, dtype=dtype))
        return
    wide = by_channel.astype(np.float64)
    exact = np.array([math.fsum(row) for row in wide.tolist()]) if dtype == np.float64 else wide.sum(axis=1)
    assert_within_four_epsilons(actual, exact, np.abs(wide).sum(axis=1))


def assert_within_four_epsilons(actual, exact, scale):
    with np.errstate(over="ignore"):
        rounded = exact.astype(actual.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    error = np.abs(actual[finite].astype(np.float64) - exact[finite])
    assert np.all(error <= 4 * float(np.finfo(actual.dtype).eps) * scale[finite])
