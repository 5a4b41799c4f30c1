"""The CPU kernels: every instruction set, size and thread count, and the state of the process around them."""

import itertools
import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernels
from kernels.gru import GRU
from kernels.lstm import LSTM, native
from tests.python import output_of

from .cases import KINDS, assert_matches, clipping, expected, random_case
from .runners import BLOCK, FUSED


def check(params, case, runners=(FUSED,), **options):
    wanted = expected(params, case, **options)
    for runner in runners:
        net = runner.network(params, **options)
        assert_matches(runner.train(net, case), wanted)
        assert_matches(runner.infer(net, case), wanted)
        assert_matches(runner.infer(net.freeze(), case), wanted)


# Around the widths of a vector and of a panel.
WIDTHS = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 70])


@settings(max_examples=60)
@given(
    sizes=st.tuples(st.integers(1, 6), st.integers(1, 20), WIDTHS, WIDTHS, st.integers(1, 3)),
    dtype=st.sampled_from(["float32", "float64"]),
    architecture=st.fixed_dictionaries(dict.fromkeys(["bias", "bidirectional"], st.booleans())),
    kind=st.just({"cell": GRU})
    | st.fixed_dictionaries({"peephole": st.booleans()}, optional={"proj_size": WIDTHS}),
    cell_clip=st.sampled_from([None, 0.75]),
    threads=st.integers(1, 3),
    data=st.data(),
)
def test_odd_sizes(instruction_set, set_threads, sizes, dtype, architecture, kind, cell_clip, threads, data):
    steps, batch, *_ = sizes
    params, case = random_case(*sizes, dtype, **architecture, **kind)
    if data.draw(st.booleans()):
        case["lengths"] = data.draw(st.lists(st.integers(0, steps), min_size=batch, max_size=batch))
    set_threads(threads)
    check(params, case, (BLOCK, FUSED), **clipping(kind, cell_clip))


# steps, batch, inputs, units, layers
LARGE_ENOUGH_FOR = {
    "several-chunks": (70, 35, 17, 19, 2),
    "a-step-larger-than-a-chunk": (2, 3300, 3, 20, 1),
    "threads-that-split-the-batch": (9, 26, 70, 65, 2),
    "threads-that-split-the-units": (6, 7, 530, 270, 1),
    "threads-with-no-units": (3, 5, 2000, 17, 1),
    "gradients-that-pass-through-dx": (180, 3, 21, 19, 3),
    "one-step": (1, 2, 300, 290, 2),
}

# The sanitizers, which are slow on these, get a third of them in which any two choices still meet.
BLOCKINGS = [
    pytest.param(isa, kind, sizes, marks=[pytest.mark.sanitize] * ((i + j + k) % 3 == 0))
    for i, isa in enumerate(["baseline", "avx2", "avx512"])
    for j, kind in enumerate(KINDS)
    for k, sizes in enumerate(LARGE_ENOUGH_FOR)
]


@pytest.mark.parametrize(("instruction_set", "kind", "sizes"), BLOCKINGS, indirect=["instruction_set"])
def test_blocking_and_threads(instruction_set, set_threads, kind, sizes):
    kind, sizes = KINDS[kind], LARGE_ENOUGH_FOR[sizes]
    set_threads(3)
    check(*random_case(*sizes, **kind))
    params, case = random_case(*sizes, bidirectional=True, **kind)
    check(params, case | {"lengths": np.arange(sizes[1], 0, -1) * 3 % (sizes[0] + 1)})


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_tails(instruction_set, kind, dtype):
    params, case = random_case(3, 7, 33, 21, dtype=dtype, bidirectional=True, **kind)
    check(params, case | {"lengths": [3, 0, 1, 2, 3, 3, 1]}, (BLOCK, FUSED), **clipping(kind, 0.75))


def test_one_long_sequence_among_empty_ones(set_threads):
    params, case = random_case(20, 48, 40, 40)
    set_threads(3)
    check(params, case | {"lengths": [0] * 47 + [20]})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_activations_are_accurate_relative_to_their_value(instruction_set, dtype):
    magnitudes = np.concatenate([np.geomspace(1e-30, 80, 5000), np.linspace(0, 20, 20000)])
    z = np.concatenate([magnitudes, -magnitudes]).astype(dtype)[None]
    zeros = np.zeros(4 * z.size, dtype)
    gates, _, _ = native.cell_forward(np.tile(z, 4), zeros, np.zeros_like(z), None, 0)
    sigmoid, _, tanh, _ = np.split(gates, 4, axis=1)
    wide = z.astype(np.longdouble)
    np.testing.assert_allclose(sigmoid, 1 / (1 + np.exp(-wide)), rtol=3 * np.finfo(dtype).eps)
    np.testing.assert_allclose(tanh, np.tanh(wide), rtol=3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["weight_ih_l0", "weight_hh_l1_reverse"])
def test_any_change_of_a_matrix_before_the_backward_pass_is_noticed(instruction_set, dtype, name):
    net = LSTM(37, 21, 2, bidirectional=True, dtype=dtype, seed=0)
    (y, _), backward = net.vjp(np.ones((2, 3, 37), dtype))
    matrix, original = net.params[name], net.params[name].copy()
    last_bit = original.copy()
    last_bit[-1, -1] = np.nextafter(last_bit[-1, -1], 1)
    for changed in last_bit, -original, original[::-1], np.roll(original, 2, axis=1):
        matrix[...] = changed
        with pytest.raises(RuntimeError, match=f"layer {name[11]} were changed"):
            backward(y)
    matrix[...] = original
    assert backward(y)[name].any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_no_choice_of_flipped_signs_goes_unnoticed(instruction_set, dtype):
    net = LSTM(1, 1, dtype=dtype, seed=0)
    (y, _), backward = net.vjp(np.ones((2, 1, 1), dtype))
    for signs in list(itertools.product([1, -1], repeat=8))[1:]:
        flips = dict(zip(["weight_ih_l0", "weight_hh_l0"], np.reshape(signs, (2, 4, 1)), strict=True))
        for name, flip in flips.items():
            net.params[name] *= flip
        with pytest.raises(RuntimeError, match="were changed"):
            backward(y)
        for name, flip in flips.items():
            net.params[name] *= flip


@pytest.mark.parametrize(
    ("call", "steps"), [("net(x)", 5000), ("net.freeze()(x)", 5000), ("backward(y)", 300)]
)
def test_a_signal_handler_runs_during_a_call_and_can_end_it(call, steps):
    """The timer counts CPU time, and a handler that had to wait for the end would run only once."""
    script = f"""
import signal, numpy as np, kernels, kernels.lstm
kernels.set_instruction_set("baseline")
kernels.set_num_threads(2)
net, x = kernels.lstm.LSTM(8, 1024, dtype="float64"), np.ones(({steps}, 4, 8))
if {"backward" in call}:
    (y, _), backward = net.vjp(x)
wanted, alarms = net(x[:2])[0], []
def alarm(number, frame):
    alarms.append(frame.f_lasti)
    if alarms[-2:] == [frame.f_lasti] * 2 and "_rnn" in frame.f_code.co_filename:
        raise KeyboardInterrupt
signal.signal(signal.SIGPROF, alarm)
signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
try:
    {call}
except KeyboardInterrupt:
    signal.setitimer(signal.ITIMER_PROF, 0)
    print((net(x[:2])[0] == wanted).all())
"""
    assert output_of(script) == "True"


def test_a_pass_outlives_a_change_of_settings(instruction_set, set_threads):
    params, case = random_case(12, 40, 33, 65)
    set_threads(3)
    _, backward = FUSED.network(params).vjp(case["x"], (case["h0"], case["c0"]))
    set_threads(1)
    kernels.set_instruction_set("baseline")
    gradients = backward(case["dy"], case["dhn"], case["dcn"])
    assert_matches({f"d{name}": value for name, value in gradients.items()}, expected(params, case))


@pytest.mark.parametrize("sizes", [(12, 40, 33, 65), (6, 7, 300, 280, 1)])
def test_python_threads_sharing_a_network_get_the_same_bits(set_threads, sizes):
    params, case = random_case(*sizes)
    net = FUSED.network(params)
    set_threads(2)
    first = FUSED.train(net, case)
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(FUSED.train, itertools.repeat(net, 9), itertools.repeat(case)):
            np.testing.assert_equal(results, first)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64", "arm64"), reason="no flush to zero")
def test_subnormals_are_flushed_on_every_thread_and_only_inside(set_threads):
    params, case = random_case(12, 40, 33, 65)
    tiny = np.float32(1e-40)
    case |= {name: case[name] * tiny for name in ("dy", "dhn", "dcn")}
    set_threads(2)
    results = FUSED.train(FUSED.network(params), case)
    assert not any(value.view(np.int32).any() for name, value in results.items() if name.startswith("dw"))
    assert (tiny * np.float32(2)).view(np.int32) == 2 * tiny.view(np.int32) != 0


@pytest.mark.skipif(platform.system() != "Linux", reason="reads /proc")
def test_memory_is_linear_in_steps_and_inference_keeps_no_activations():
    script = """
import numpy as np
from benchmarks._support import peak_memory_increase
from kernels.gru import GRU
from kernels.lstm import LSTM
net = LSTM(32, 32, 6)
for steps in (256, 512):
    x = np.ones((steps, 64, 32), "float32")
    for call in (net, net.vjp):
        print(peak_memory_increase(lambda: call(x)) / x.nbytes)
"""
    short_inference, short_training, inference, training = map(float, output_of(script).split())
    assert max(short_inference, inference) < 6
    assert 6 * 5 < training < 1.1 * short_training


def test_the_default_is_native_and_fused():
    x = np.ones((3, 2, 20), "float32")
    default, named = (LSTM(20, 20, seed=0, **options)(x)[0] for options in ({}, FUSED.options))
    np.testing.assert_array_equal(default, named)
