"""Products in int8 and bfloat16, with each set of instructions that this CPU has for them."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernels._runtime.native import runtime
from kernels.gru import GRU
from kernels.lstm import LSTM

from .cases import assert_matches, expected, random_case
from .runners import FUSED, RUNNERS
from .test_native import LARGE_ENOUGH_FOR, WIDTHS

# Of a result's norm. Rounding gives about a third of this, and one misplaced term far more.
TOLERANCE = {"bfloat16": 0.015, "int8": 0.04}


@pytest.fixture(params=["dot-products", "plain"])
def instructions(instruction_set, request):
    """The precisions that are really used."""
    runtime().allow_dot_products(request.param == "dot-products")
    has_int8, has_bfloat16 = runtime().dot_products()
    if request.param == "dot-products" and not has_int8:
        pytest.skip(f"this CPU has none for {instruction_set}")
    return {"int8": instruction_set != "baseline", "bfloat16": has_bfloat16}


def assert_near(results, wanted, precision):
    for name, result in results.items():
        size = max(np.linalg.norm(wanted[name]), 0.3 * result.size**0.5 if result.size < 100 else 0)
        assert np.linalg.norm(result - wanted[name]) <= TOLERANCE[precision] * size, (name, precision)


def check(params, case):
    wanted, net = expected(params, case), FUSED.network(params, precision="bfloat16")
    assert_near(FUSED.train(net, case), wanted, "bfloat16")
    assert_near(FUSED.infer(net, case), wanted, "bfloat16")
    for precision in TOLERANCE:
        assert_near(FUSED.infer(net.freeze(precision), case), wanted, precision)


@settings(max_examples=40)
@given(
    sizes=st.tuples(st.integers(1, 6), st.integers(1, 20), WIDTHS, WIDTHS, st.integers(1, 3)),
    architecture=st.fixed_dictionaries(dict.fromkeys(["bias", "bidirectional"], st.booleans())),
    kind=st.just({"cell": GRU})
    | st.fixed_dictionaries({"peephole": st.booleans()}, optional={"proj_size": WIDTHS}),
    threads=st.integers(1, 3),
    data=st.data(),
)
def test_odd_sizes(instructions, set_threads, sizes, architecture, kind, threads, data):
    steps, batch, inputs, units, layers = sizes
    params, case = random_case(steps, batch, inputs, units + 7, layers, **architecture, **kind)
    if data.draw(st.booleans()):
        case["lengths"] = data.draw(st.lists(st.integers(0, steps), min_size=batch, max_size=batch))
    set_threads(threads)
    check(params, case)


DEEP = {"several-stretches-of-depth": (2, 3, 4201, 47, 1), "one-deep-row": (1, 1, 4201, 47, 1)}


@pytest.mark.sanitize
@pytest.mark.parametrize("sizes", (LARGE_ENOUGH_FOR | DEEP).values(), ids=LARGE_ENOUGH_FOR | DEEP)
def test_large_sizes(set_threads, kind, sizes):
    set_threads(3)
    params, case = random_case(*sizes, **kind)
    params["weight_ih_l0"] *= min(1, (sizes[3] / sizes[2]) ** 0.5)  # so that the gates are not saturated
    check(params, case)


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize("inputs", [37, 2101])
def test_values_that_the_precision_holds_give_the_exact_answer(instructions, precision, batch, inputs):
    """The largest bytes on both sides too, whose sums a 16-bit instruction would cut off."""
    params, case = random_case(1, batch, inputs, 40, 1)
    rng = np.random.default_rng(0)
    weights = rng.integers(-64, 65, (160, inputs))
    weights[:, :4], weights[:80, 4:6] = [127, 1, -64, -64], 64
    params["weight_ih_l0"][:] = weights / 2**11
    case["x"][:] = rng.integers(-100, 156, case["x"].shape) / 2**8
    case["x"][..., :7] = np.array([155] * 6 + [-100]) / 2**8
    case["h0"][:] = 0
    frozen = FUSED.network(params).freeze(precision)
    assert_matches(FUSED.infer(frozen, case), expected(params, case))


def test_the_largest_weights_side_by_side_do_not_overflow(instructions):
    params, case = random_case(1, 3, 64, 16, 1)
    params["weight_ih_l0"][:] = np.resize([1 / 64, -1 / 64], (64, 1))
    case["x"][:] = 1
    assert_near(FUSED.infer(FUSED.network(params).freeze("int8"), case), expected(params, case), "int8")


@pytest.mark.parametrize("precision", TOLERANCE)
def test_weights_are_rounded_once_and_survive_pickling(instructions, precision, kind):
    params, case = random_case(3, 2, 21, 70, **kind)
    frozen = FUSED.network(params).freeze(precision)
    thawed, copy = frozen.thaw().params, pickle.loads(pickle.dumps(frozen))
    assert_near(thawed, params, precision)
    assert np.array_equal(thawed["weight_hh_l0"], params["weight_hh_l0"]) != instructions[precision]
    assert np.array_equal(thawed["bias_ih_l0"], params["bias_ih_l0"])
    assert copy.precision == precision and repr(copy).endswith(f".freeze(precision={precision!r})")
    np.testing.assert_equal(FUSED.infer(copy, case), FUSED.infer(frozen, case))


@pytest.mark.parametrize("precision", TOLERANCE)
def test_a_stream_owes_nothing_to_the_others_in_its_batch(instructions, precision):
    frozen = LSTM(20, 33, 2, seed=0).freeze(precision)
    x = np.random.default_rng(0).standard_normal((4, 6, 20), np.float32)
    x[:, 1] *= 1e30
    x[:, 2] = 0
    x[1, 3, 7], x[2, 4, 19] = np.nan, np.inf
    y, state = frozen(x)[0], None
    assert np.isfinite(y[:, :3]).all() and np.isfinite(y[0]).all() and np.isnan(y[1:, 3]).all()
    for frame, wanted in zip(x, y, strict=True):
        alone, state = frozen.step(frame[5:], state)
        np.testing.assert_array_equal(alone, wanted[5:])


def test_a_weight_that_is_not_a_number_is_not_rounded_away(instructions):
    net = GRU(5, 7, seed=0)
    net.params["weight_ih_l0"][3, 4] = np.nan
    assert np.isnan(net.freeze("int8").step(np.ones((1, 5), np.float32))[0][0, 3])


def test_training_rounds_where_the_cpu_has_the_instructions(instructions):
    params, case = random_case(5, 4, 20, 20)
    lower, whole = (FUSED.train(FUSED.network(params, precision=p), case) for p in ("bfloat16", "float32"))
    assert {np.array_equal(lower[name], whole[name]) for name in whole} == {not instructions["bfloat16"]}


def test_a_frozen_network_has_the_networks_precision_unless_told_otherwise():
    net = LSTM(5, 7, precision="bfloat16")
    assert [net.freeze(p).precision for p in (None, "float32", "int8")] == ["bfloat16", "float32", "int8"]
    assert pickle.loads(pickle.dumps(net.freeze("float32"))).precision == "float32"
    assert LSTM(5, 7, backend="reference").freeze("int8").precision == "int8"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LSTM(5, 7, precision="int8"), r"int8 is for freeze\(\)"),
        (lambda: GRU(5, 7).freeze("float16"), "one of .'float32', 'bfloat16', 'int8'."),
        (lambda: GRU(5, 7, dtype="float64").freeze("int8"), "has 'float64'"),
        (lambda: GRU(5, 7, variant="block", precision="bfloat16"), "'block'"),
    ],
)
def test_a_precision_that_cannot_be_had_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "runner", [each for each in RUNNERS if each.backend == "cuda"], ids=str, indirect=True
)
def test_a_gpu_refuses_a_lower_precision(runner):
    params, _ = random_case()
    with pytest.raises(NotImplementedError, match="is for the CPU"):
        runner.network(params, precision="bfloat16")
    with pytest.raises(NotImplementedError, match="is for the CPU"):
        runner.network(params).freeze("int8")
