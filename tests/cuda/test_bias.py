import numpy as np
import pytest

import kernels
from kernels import bias_add, bias_add_grad
from tests.bias import test_values as shared
from tests.bias.expected import DTYPES, LAYOUTS, added, assert_gradient, random_array, random_bias


@pytest.fixture
def backend(cupy, monkeypatch):
    """Lets the host backends' tests run here, by carrying their arrays to the device and back."""

    def add(x, bias, *, out=None, **options):
        x_there = cupy.asarray(x)
        y = bias_add(x_there, cupy.asarray(bias), out=x_there if out is x else None, **options).get()
        if out is None:
            return y
        out[...] = y
        return out

    monkeypatch.setattr(shared, "bias_add", add)
    monkeypatch.setattr(shared, "bias_add_grad", lambda dy, **kw: bias_add_grad(cupy.asarray(dy), **kw).get())
    return "cuda"


test_golden_data = shared.test_golden_data
test_every_float16_rounds_as_numpy_does = shared.test_every_float16_rounds_as_numpy_does
test_negative_zero_survives = shared.test_negative_zero_survives
test_gradient_keeps_terms_below_the_last_bit = shared.test_gradient_keeps_terms_below_the_last_bit
test_gradient_does_not_overflow_on_the_way = shared.test_gradient_does_not_overflow_on_the_way
test_gradient_of_non_finite_values = shared.test_gradient_of_non_finite_values

# [outer, channels, inner]: tails, whole packs, a ragged last tile, several shares, short and long planes.
SHAPES = [
    (1, 1, 1),
    (7, 15, 1),
    (300, 16, 1),
    (5, 17, 1),
    (9_001, 3, 1),
    (150, 528, 1),
    (70, 5, 7),
    (64, 4, 4),
    (3, 9, 49),
    (2, 3, 64),
    (5, 2, 1_031),
    (3, 1, 24_000),
]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_shapes_around_every_boundary(backend, dtype):
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        shared.check_both_ops(rng, shape, dtype, "NCHW", backend)


def test_subnormals_are_not_flushed(cupy):
    tiny = np.full((40, 4), 1e-42, np.float32)
    x = cupy.asarray(tiny)
    assert bias_add(x, x[0]).get().tobytes() == (tiny + tiny).tobytes()
    assert bias_add_grad(x).get().tobytes() == tiny.sum(axis=0).tobytes()


def forms(cupy, array):
    """The same values on the device: plain, off a pack's boundary, strided, reversed and transposed."""
    yield cupy.asarray(array)
    yield cupy.asarray(np.concatenate([array.ravel()[:1], array.ravel()]))[1:].reshape(array.shape)
    yield cupy.asarray(np.repeat(array, 2, axis=-1))[..., ::2]
    yield cupy.asarray(array[::-1].copy())[::-1]
    yield cupy.asarray(array.T.copy()).T


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "i8"])
def test_every_form_of_every_argument(cupy, layout, dtype):
    rng = np.random.default_rng(1)
    x = random_array(rng, (3, 8, 1, 5, 16), dtype)
    bias = random_bias(rng, x, layout)
    expected = added(x, bias, layout)
    for x_form in forms(cupy, x):
        assert_gradient(bias_add_grad(x_form, data_format=layout).get(), x, layout)
        for bias_form in forms(cupy, bias):
            np.testing.assert_array_equal(bias_add(x_form, bias_form, data_format=layout).get(), expected)
        for out in [*forms(cupy, np.zeros_like(x)), x_form]:
            assert bias_add(x_form, cupy.asarray(bias), data_format=layout, out=out) is out
            np.testing.assert_array_equal(out.get(), expected)


class Foreign:
    """Another library's array, known only through DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize("passed", [lambda array: array, Foreign], ids=["cupy", "dlpack"])
@pytest.mark.parametrize("shift", [-5000, -1, 1, 5000])
def test_out_overlaps_both_inputs(cupy, shift, passed):
    memory = cupy.asarray(np.random.default_rng(2).standard_normal(30_000, np.float32))
    x, out = (memory[start : start + 20_000].reshape(-1, 25) for start in (5000, 5000 + shift))
    expected = x.get() + out[3].get()
    np.testing.assert_array_equal(bias_add(passed(x), passed(out[3]), out=passed(out)).get(), expected)


def test_out_is_x_backwards_through_dlpack(cupy):
    x = cupy.asarray(np.arange(20_000, dtype=np.float32).reshape(-1, 25))
    expected = x.get()[:500] + 1
    out = Foreign(x[::-1][:500])  # starts past the end of the input, and runs back into it
    np.testing.assert_array_equal(bias_add(x[:500], cupy.ones(25, np.float32), out=out).get(), expected)


def test_the_shim_misses_overlap_across_imports_as_cupy_does(shim):
    from .shim.arrays import real_cupy

    def imported(address):  # as `from_dlpack` wraps memory; nothing reads it, so no GPU is needed
        memory = real_cupy.cuda.UnownedMemory(address, 32, None, 0)
        return real_cupy.ndarray(8, np.float32, real_cupy.cuda.MemoryPointer(memory, 0))

    x = shim.zeros(9, np.float32)
    for module, a, b in [
        (real_cupy, imported(4096), imported(4100)),
        (shim, shim.from_dlpack(x[:8]), shim.from_dlpack(x[1:])),
    ]:
        assert b.data.ptr - a.data.ptr == 4
        assert module.may_share_memory(a, a[1:]) and not module.may_share_memory(a, b)


def test_gradient_has_the_same_bits_in_any_order_of_threads_and_blocks(shim, monkeypatch):
    from .shim.driver import settings

    rng = np.random.default_rng(3)
    dy = rng.standard_normal((2000, 32), np.float32) * np.float32(2) ** rng.integers(
        -30, 30, (2000, 32), np.int8
    )
    dy = shim.asarray(np.concatenate([dy, -dy[::-1]]))
    ascending = bias_add_grad(dy).get()
    monkeypatch.setattr(settings, "descending", True)
    assert ascending.any()  # all that is left is rounding, which any change of order would change
    assert bias_add_grad(dy).get().tobytes() == ascending.tobytes()


def test_host_and_device_do_not_mix(cupy):
    x, bias = np.ones((2, 3), np.float32), np.ones(3, np.float32)
    with pytest.raises(ValueError, match="bias is on the host, but x is on GPU 0"):
        bias_add(cupy.asarray(x), bias)
    with pytest.raises(ValueError, match="out is on GPU 0, but x is on the host"):
        bias_add(x, bias, out=cupy.asarray(x))
    with pytest.raises(kernels.BackendUnavailable, match=r"cupy\.asarray"):
        bias_add(x, bias, backend="cuda")
    with pytest.raises(kernels.BackendUnavailable, match=r"cupy\.asnumpy"):
        bias_add_grad(cupy.asarray(x), backend="reference")


def test_misaligned_elements_are_refused(cupy):
    x = cupy.zeros(25, np.uint8)[1:].view(np.float32).reshape(2, 3)
    with pytest.raises(ValueError, match="dy is not aligned to its 4-byte elements"):
        bias_add_grad(x)


def test_dlpack_arguments_share_their_memory(cupy):
    x = cupy.asarray(np.float32([[1, 2], [3, 4]]))
    y = bias_add(Foreign(x), Foreign(x[0]), out=Foreign(x))
    assert isinstance(y, cupy.ndarray)
    assert x.get().tolist() == [[2, 4], [4, 6]]


@pytest.mark.parametrize("shape", [(2**32 // 3 + 50, 3, 1), (1, 3, 2**32 // 3 + 50)])
def test_past_two_to_the_32_elements(gpu, shape):
    x = gpu.zeros(shape, np.uint8)
    x[-1, -1, -1] = 7
    bias_add(x, gpu.asarray(np.uint8([1, 2, 3])), data_format="NCHW", out=x)
    assert x[-1, :, -1].tolist() == [1, 2, 10]
    terms = x.size // 3
    expected = [terms % 256, 2 * terms % 256, (3 * terms + 7) % 256]
    assert bias_add_grad(x, data_format="NCHW").tolist() == expected
