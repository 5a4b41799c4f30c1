import sys

import numpy as np
import pytest

from kernels import bias_add, bias_add_grad

from ..python import output_of
from .expected import LAYOUTS, added, assert_gradient, random_array, random_bias


def strided(array):
    view = np.zeros([2 * length for length in array.shape], array.dtype)[(slice(None, None, 2),) * array.ndim]
    view[...] = array
    return view


def unaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


WRITABLE_FORMS = {
    "plain": np.copy,
    "strided": strided,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "fortran": np.asfortranarray,
    "permuted": lambda array: np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0),
    "unaligned": unaligned,
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "swapped fortran": lambda array: np.asfortranarray(array, array.dtype.newbyteorder()),
}
FORMS = {**WRITABLE_FORMS, "read-only": read_only}


@pytest.mark.sanitize
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "i8"])
def test_every_form_of_every_argument(backend, layout, dtype):
    rng = np.random.default_rng(3)
    x = random_array(rng, (3, 19, 5, 21), dtype)
    bias = random_bias(rng, x, layout)
    expected = added(x, bias, layout)
    options = {"data_format": layout, "backend": backend}
    for form in FORMS.values():
        assert_gradient(bias_add_grad(form(x), **options), x, layout)
        np.testing.assert_array_equal(bias_add(form(x), bias, **options), expected, strict=True)
        np.testing.assert_array_equal(bias_add(x, form(bias), **options), expected, strict=True)
        for out_form in WRITABLE_FORMS.values():
            out = out_form(np.zeros_like(x))
            assert bias_add(form(x), bias, out=out, **options) is out
            np.testing.assert_array_equal(out, expected)
    for form in WRITABLE_FORMS.values():
        both = form(x.copy())
        bias_add(both, bias, out=both, **options)
        np.testing.assert_array_equal(both, expected)


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("shift", [-70_000, -17, -1, 1, 17, 70_000])
def test_out_shifted_against_x(backend, dtype, shift):
    memory = np.random.default_rng(4).standard_normal(540_000).astype(dtype)
    x, out = (memory[start : start + 400_000].reshape(-1, 25) for start in (70_000, 70_000 + shift))
    bias = out[3]
    expected = x + bias
    bias_add(x, bias, out=out, backend=backend)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.sanitize
@pytest.mark.parametrize("view", [np.transpose, np.flip], ids=["transposed", "reversed"])
def test_out_is_another_view_of_x(backend, view):
    x = np.arange(40.0 * 40).reshape(40, 40)
    expected = x + x[:, 2]
    np.testing.assert_array_equal(bias_add(x, x[:, 2], out=view(x), backend=backend), expected)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("shape", "dtype", "view"),
    [
        ((100_001, 67, 1), "f4", np.s_[:]),
        ((3, 5, 900_011), "f2", np.s_[:]),
        ((7_001, 1_003), "f4", np.s_[:, 2:]),
        ((7_001, 1_003), "f4", np.s_[:, ::-1]),
    ],
    ids=["rows", "planes", "columns", "reversed"],
)
def test_large_output_at_any_address_is_filled_and_no_more(instruction_set, shape, dtype, view):
    """Large enough to be streamed past an L3 cache of 32 MiB."""
    rng = np.random.default_rng(5)
    x = np.resize(random_array(rng, 10_007, dtype), shape)[view]
    bias = random_bias(rng, x, "NCHW")
    expected = added(x, bias, "NCHW").ravel().view(np.uint8)
    memory = np.empty(x.nbytes + 256, np.uint8)
    for offset in (0, 1, 4, 20, 60):
        memory.fill(0xFF)  # NaN in every float type
        start = 64 + -memory.ctypes.data % 64 + offset
        out = memory[start : start + x.nbytes]
        bias_add(x, bias, data_format="NCHW", out=out.view(dtype).reshape(x.shape))
        assert np.array_equal(out, expected)
        assert (memory[:start] == 0xFF).all() and (memory[start + x.nbytes :] == 0xFF).all()


def test_broadcast_input(backend):
    x = np.broadcast_to(np.float32([1, 2, 3]), (50, 3))
    assert bias_add_grad(x, backend=backend).tolist() == [50, 100, 150]
    assert bias_add(x, x[0], backend=backend).tolist() == [[2, 4, 6]] * 50


@pytest.mark.parametrize("shape", [(2**31 // 3 + 50, 3, 1), (1, 3, 2**31 // 3 + 50)])
def test_past_two_to_the_31_elements(shape):
    x = np.zeros(shape, np.uint8)
    x[-1, -1, -1] = 7
    bias_add(x, np.uint8([1, 2, 3]), data_format="NCHW", out=x)
    assert x[-1, :, -1].tolist() == [1, 2, 10]
    terms = x.size // 3
    expected = [terms % 256, 2 * terms % 256, (3 * terms + 7) % 256]
    assert bias_add_grad(x, data_format="NCHW").tolist() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_no_input_needs_a_temporary():
    program = """
import numpy as np, kernels
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
memory = np.ones(2**24 + 64, np.float32)
x, shifted, bias = memory[:-64].reshape(-1, 64), memory[64:].reshape(-1, 64), np.ones(64, np.float32)
before = peak()
kernels.bias_add(x, bias, out=x)
kernels.bias_add(x, bias, out=shifted)
kernels.bias_add(x[:, :32], bias[:32], out=x[:, 32:])
for dy in (x, x.T, x.reshape(256, -1), x[:, ::2], x[::-1, 5:], x.view(">f4")):
    kernels.bias_add_grad(dy)
print((peak() - before) / x.nbytes)
"""
    assert float(output_of(program)) < 0.1
