"""Views drawn at random: every mix of order, step, direction, gap, byte order and overlap."""

import math

import numpy as np
import pytest

from kernels import bias_add, bias_add_grad

from .expected import DTYPES, LAYOUTS, added, assert_gradient, random_array, random_bias

pytestmark = pytest.mark.sanitize


def random_shape(rng, most):
    lengths = math.exp(rng.uniform(0, math.log(most))) ** rng.dirichlet(np.full(rng.integers(2, 6), 0.7))
    return tuple(2 ** round(math.log2(n)) if rng.random() < 0.2 else round(n) for n in lengths.tolist())


def random_view(rng, shape, dtype, broadcasts=False):
    """A view of random values, and all the memory around it. A sanitizer guards both ends of that."""
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    odd = rng.random(len(shape)) < rng.choice([0, 0.3, 0.7])
    steps = np.where(odd, rng.choice([1, 1, 1, -1, 2, -2, 3, 4, 5, 0 if broadcasts else 1], len(shape)), 1)
    lengths = (np.array(shape)[order] - 1) * abs(steps) + 1
    whole = lengths + odd * rng.integers(0, 3, len(shape))
    memory = np.resize(random_array(rng, 1009, dtype), whole)
    if rng.random() < 0.1:
        memory = memory.astype(memory.dtype.newbyteorder())
    if rng.random() < 0.1:
        memory = np.frombuffer(bytearray(b"\0" + memory.tobytes()), memory.dtype, offset=1).reshape(whole)
    view = memory[tuple(map(slice, lengths))][tuple(slice(None, None, step or 1) for step in steps)]
    if not steps.all():
        view = np.broadcast_to(view, np.array(shape)[order])
    return view.transpose(np.argsort(order)), memory


def random_cases(seed, count, most):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        yield rng, random_shape(rng, most), DTYPES[rng.choice([0, 1, 1, 2, 3, 5, 7, 9])], rng.choice(LAYOUTS)


@pytest.mark.parametrize(("count", "most"), [(200, 3_000), (60, 600_000)])
def test_any_view(instruction_set, set_threads, count, most):
    for rng, shape, dtype, layout in random_cases(len(instruction_set), count, most):
        x, _ = random_view(rng, shape, dtype, broadcasts=True)
        bias, _ = random_view(rng, random_bias(rng, x, layout).shape, dtype, broadcasts=True)
        expected = added(x, bias, layout)
        set_threads(1)
        gradient = bias_add_grad(x, data_format=layout)
        assert_gradient(gradient, x, layout)
        set_threads(3)
        assert bias_add_grad(x, data_format=layout).tobytes() == gradient.tobytes()
        assert np.array_equal(bias_add(x, bias, data_format=layout), expected)

        out, memory = random_view(rng, shape, dtype)
        before, untouched = out.copy(), memory.tobytes()
        assert np.array_equal(bias_add(out, bias, data_format=layout, out=out), added(before, bias, layout))
        assert np.array_equal(bias_add(x, bias, data_format=layout, out=out), expected)
        out[...] = before
        assert memory.tobytes() == untouched


def test_any_two_views_of_one_array():
    rng = np.random.default_rng(0)
    for _ in range(1500):
        memory = random_array(rng, (9, 9, 9), "i2")
        shape, steps = rng.integers(1, 5, 3), rng.choice([1, 1, 2, -1], 3)

        def view(steps, memory=memory, shape=shape):
            parts = [slice(rng.integers(2 if step == 2 else 6), None) for step in steps]
            stepped = memory[tuple(parts)][tuple(slice(None, None, step) for step in steps)]
            return stepped[tuple(map(slice, shape))]

        x, out = view(steps), view(steps if rng.random() < 0.8 else rng.permutation(steps))
        bias = memory[rng.integers(9), : shape[2], rng.integers(9)]
        expected = x + bias
        assert np.array_equal(bias_add(x, bias, out=out), expected)


def test_a_result_has_the_axis_order_of_x():
    x = np.ones((4, 5, 6, 14), np.float32).transpose(2, 0, 3, 1)[:, ::-1, ::2]
    assert bias_add(x, np.ones(5, np.float32)).transpose(1, 3, 0, 2).flags.c_contiguous
