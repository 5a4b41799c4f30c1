import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernels import bias_add, bias_add_grad

from ..golden import golden_cases
from .expected import (
    DTYPES,
    LAYOUTS,
    added,
    assert_gradient,
    assert_within_four_epsilons,
    channel_axis,
    random_array,
    random_bias,
)

pytestmark = pytest.mark.sanitize


def check_both_ops(rng, shape, dtype, layout, backend):
    x = random_array(rng, shape, dtype)
    bias = random_bias(rng, x, layout)
    expected = added(x, bias, layout)
    options = {"data_format": layout, "backend": backend}
    np.testing.assert_array_equal(bias_add(x, bias, **options), expected, strict=True)
    assert_gradient(bias_add_grad(x, **options), x, layout)
    assert bias_add(x, bias, out=x, **options) is x
    np.testing.assert_array_equal(x, expected)


def test_golden_data(backend):
    cases = golden_cases("bias")
    assert len(cases) > 32
    for name, case in cases.items():
        x, layout = case["x"], str(case["data_format"])
        y = bias_add(x, case["bias"], data_format=layout, backend=backend)
        np.testing.assert_array_equal(y, case["y"], strict=True, err_msg=name)
        gradient = bias_add_grad(x, data_format=layout, backend=backend)
        if x.dtype.kind == "f":
            others = tuple(set(range(x.ndim)) - {channel_axis(x, layout)})
            assert_within_four_epsilons(gradient, case["grad_f64"], np.abs(x).sum(others, np.float64))
        else:
            np.testing.assert_array_equal(gradient, case["grad"], strict=True, err_msg=name)


@settings(max_examples=150)
@given(
    shape=st.lists(
        st.sampled_from([0, 1, 2, 3, 7, 15, 16, 17, 33, 64, 65, 129, 300]), min_size=2, max_size=5
    ).filter(lambda shape: np.prod([max(length, 1) for length in shape]) < 100_000),
    dtype=st.sampled_from(DTYPES),
    layout=st.sampled_from(LAYOUTS),
    seed=st.integers(0, 2**32),
)
def test_any_shape(backend, shape, dtype, layout, seed):
    check_both_ops(np.random.default_rng(seed), shape, dtype, layout, backend)


# Each takes another path: joined rows, column tiles, patterns, short and long runs, several tasks.
PATHS = [
    (200_003, 3, 1),
    (5_001, 129, 1),
    (300, 4_500, 1),
    (2, 300_001, 1),
    (700, 37, 23),
    (40, 5_003, 3),
    (9, 1_300, 49),
    (5, 7, 20_011),
    (1, 1, 900_001),
    (1_100, 2, 257),
]


@pytest.mark.parametrize("shape", PATHS, ids=str)
def test_large_shapes(backend, shape):
    rng = np.random.default_rng(1)
    for dtype in ("f2", "f4", "f8", "i1"):
        check_both_ops(rng, shape, dtype, "NCHW", backend)


def test_every_float16_rounds_as_numpy_does(backend):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    bias = np.array([0.0, -0.0, 6e-8, -6.1e-5, 1, 1 / 3, -2049, 65504, np.inf, np.nan], np.float16)
    x = np.repeat(every[:, None], len(bias), axis=1)
    actual, expected = bias_add(x, bias, backend=backend), added(x, bias, "NHWC")
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(actual[numbers].view(np.uint16), expected[numbers].view(np.uint16))


@pytest.mark.parametrize("inner", [1, 1000])
def test_negative_zero_survives(backend, inner):
    x = np.full((2, 3, inner), -0.0, np.float32)
    assert np.signbit(bias_add(x, x[0, :, 0], data_format="NCHW", backend=backend)).all()


@pytest.mark.parametrize(("dtype", "rows"), [("f2", 60_000), ("f4", 2**24 + 2**20)])
def test_gradient_does_not_stall(backend, dtype, rows):
    assert bias_add_grad(np.ones((rows, 2), dtype), backend=backend).tolist() == [rows, rows]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(300_000, 2, 1), (1, 2, 300_000)])
def test_gradient_keeps_terms_below_the_last_bit(backend, dtype, shape):
    dy = np.full(shape, np.finfo(dtype).eps / 5, dtype)
    dy[0, :, 0] = 1
    assert_gradient(bias_add_grad(dy, data_format="NCHW", backend=backend), dy, "NCHW")


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("shape", [(4096, 32, 1), (1, 2, 4096)])
def test_gradient_does_not_overflow_on_the_way(backend, dtype, shape):
    dy = np.full(shape, np.finfo(dtype).max, dtype)
    dy[1::2] *= -1
    dy[..., 1::2] *= -1
    assert not bias_add_grad(dy, data_format="NCHW", backend=backend).any()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_gradient_of_non_finite_values(backend, dtype):
    dy = np.ones((100, 4), dtype)
    dy[3, :3] = np.inf, np.inf, np.nan
    dy[70, 1] = -np.inf
    np.testing.assert_array_equal(bias_add_grad(dy, backend=backend), [np.inf, np.nan, np.nan, 100])


@pytest.mark.parametrize("shape", PATHS, ids=str)
def test_gradient_has_the_same_bits_on_any_thread_count(instruction_set, set_threads, shape):
    rng = np.random.default_rng(2)
    # Terms that cancel make the last bits depend on the order of additions.
    dy = rng.standard_normal(shape, np.float32) * np.float32(2) ** rng.integers(-30, 30, shape, np.int8)
    dy = np.concatenate([dy, -dy[::-1]])
    results = set()
    for threads in (1, 2, 3, 7, 2):
        set_threads(threads)
        results.add(bias_add_grad(dy, data_format="NCHW").tobytes())
    assert len(results) == 1
