"""Under every setting, a pipeline does what a plain loop over NumPy scalars does."""

import itertools
import operator
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernels.data import Dataset, pure
from tests.golden import golden_cases

from .loops import SETTINGS, UNFUSED, awkward_values, build, fingerprint, observe, plain_loop

GOLDEN = golden_cases("data")
DTYPES = "bool int8 uint8 int16 int32 uint32 int64 uint64 float16 float32 float64".split()  # noqa: SIM905


@pytest.mark.parametrize("name", GOLDEN)
def test_gives_what_tensorflow_gave(name):
    case = GOLDEN[name]
    dataset = getattr(Dataset, str(case["source"]))(case["input"]).repeat(case["repeat"])
    for kind, text in zip(case["kinds"], case["functions"], strict=True):
        dataset = getattr(dataset, str(kind))(eval(str(text)))
    for options in SETTINGS:
        with np.errstate(over="ignore"):
            elements = list(dataset.take(case["take"]).with_options(options))
        assert list(map(fingerprint, elements)) == list(map(fingerprint, case["output"]))


def links(log):
    """Short chains from one value to one value. The impure ones write to `log`."""
    counter = itertools.count()

    def counted(x):
        log.append(fingerprint(x))
        return x + np.int8(next(counter) % 3)

    def every_other(x):
        log.append(fingerprint(x))
        return next(counter) % 2 == 0

    def fails_on_two(x):
        if np.any(x == 2):
            raise KeyError
        return x

    maps = [
        lambda x: x,
        lambda x: x + 5,
        lambda x: 3 - x,
        lambda x: x * 100,
        lambda x: x * x - x,
        lambda x: -x,
        lambda x: abs(x),
        lambda x: 12 // x,
        lambda x: x % 5,
        lambda x: x / 8,
        lambda x: x * 1e-30,
        lambda x: 2**x,
        lambda x: x**2,
        lambda x: x << 3 ^ x,
        lambda x: np.int16(300) * x,
        lambda x: np.multiply(x, 77),
        lambda x: np.sqrt(x),
        lambda x: np.exp(x),
        lambda x: np.where(x > 1, x, 0) + 100,
        lambda x: x.astype(np.int32),
        lambda x: x.astype(np.float32),
        lambda x: np.int8(1),
        lambda x: x if np.all(x > 0) else x + x,
        counted,
        fails_on_two,
    ]
    filters = [
        lambda x: np.all(x != 0),
        every_other,
    ]
    scalar_filters = [
        lambda x: x != 0,
        lambda x: x - 5 >= 0,
        lambda x: x + 5 > x,
        lambda x: 12 // x > 1,
        lambda x: x % 3 != 1,
        lambda x: True,
    ]
    return [
        *([("map", function)] for function in maps),
        *([("filter", function)] for function in filters + 2 * scalar_filters),
        [("map", lambda x: (x, x % 3)), ("filter", lambda x, y: y != 1), ("map", lambda x, y: x * y)],
        [("map", lambda x: {"a": x, "b": (x + 1, x)}), ("map", lambda d: d["b"][0] - d["a"])],
        [("map", lambda x: (x, x)), ("batch", 2), ("map", operator.sub)],
        *([("take", count)] for count in (0, 9, 25)),
        *([("batch", size)] for size in (1, 3, 10)),
        [("repeat", 2)],
    ]


def chain_of(picks, log):
    choices = links(log)
    stages, batched = [], False
    for pick in picks:
        link = choices[pick]
        if not (batched and any(method == "filter" for method, _ in link)):  # it would not give a scalar
            stages += link
            batched |= any(method == "batch" for method, _ in link)
    return stages


@settings(max_examples=150)
@given(
    picks=st.lists(st.sampled_from(range(len(links([])))), min_size=1, max_size=6),
    dtype=st.sampled_from(DTYPES),
    seed=st.integers(0, 999),
    mode=st.sampled_from(["ignore", "warn", "raise"]),
)
def test_random_chains_match_a_plain_loop(short_blocks, picks, dtype, seed, mode):
    random = np.random.default_rng(seed)
    values = random.integers(1, 12, 30).astype(dtype)
    values[random.integers(0, 30, 3)] = random.choice(awkward_values(dtype), 3)
    expected_calls = []
    expected = observe(plain_loop(values, chain_of(picks, expected_calls)), all=mode)
    for options in SETTINGS:
        calls = []
        assert observe(build(values, chain_of(picks, calls)).with_options(options), all=mode) == expected
        assert calls == expected_calls


OPERATORS = "abs add and_ eq floordiv ge invert lshift lt mod mul neg pos pow rshift sub truediv xor".split()  # noqa: SIM905
UFUNCS = {
    ufunc.__name__: ufunc
    for ufunc in vars(np).values()
    if isinstance(ufunc, np.ufunc) and ufunc.nout == 1 and not ufunc.signature
}


def assert_blocks_match_scalars(function, columns):
    dataset = Dataset.from_tensor_slices(tuple(columns)).map(function)
    if "traced," in dataset.explain():
        assert observe(dataset, all="ignore") == observe(dataset.with_options(UNFUSED), all="ignore")
        assert observe(dataset, all="raise") == observe(dataset.with_options(UNFUSED), all="raise")


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "float64"])
def test_each_operation_gives_the_bits_of_its_scalar_form(dtype):
    awkward = awkward_values(dtype)
    pairs = np.array(list(itertools.product(awkward, awkward)) * (4 if dtype == "bool" else 1))
    for function in (*(getattr(operator, name) for name in OPERATORS), *UFUNCS.values()):
        unary = function in (operator.abs, operator.invert, operator.neg, operator.pos)
        if unary or getattr(function, "nin", 2) == 1:
            assert_blocks_match_scalars(function, [np.tile(awkward, 32 // len(awkward))])
        else:
            assert_blocks_match_scalars(function, pairs.T)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x**2,
        lambda x: x**0.5,
        lambda x: x**1.7,
        lambda x: 1.3**x,
        lambda x: np.power(x, 1.7),
        lambda x: np.cbrt(x) + np.tanh(x) * np.log(x),
    ],
)
def test_rounding_is_that_of_scalars(function, dtype):
    values = (np.random.default_rng(0).random(400) * 9 + 1).astype(dtype)
    assert "traced," in Dataset.from_tensor_slices(values).map(function).explain()
    assert_blocks_match_scalars(function, [values])
    assert_blocks_match_scalars(function, [values.reshape(-1, 5)])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "floordiv", "mod"])
def test_a_lone_integer_overflow_is_found(short_blocks, name, dtype):
    pairs = np.array(list(itertools.product(awkward_values(dtype), repeat=2)))
    among_harmless = np.ones((len(pairs), 7, 2), dtype)
    among_harmless[:, 3] = pairs
    assert_blocks_match_scalars(getattr(operator, name), among_harmless.reshape(-1, 2).T)


@pytest.mark.parametrize("options", SETTINGS)
def test_errstate_counts_when_the_element_is_drawn(options):
    dataset = Dataset.from_tensor_slices(np.arange(100) % 10).filter(lambda x: x != 1)
    elements = iter(dataset.filter(lambda x: 12 // x < 5).with_options(options))
    with np.errstate(divide="ignore"):
        assert [next(elements) for _ in range(8)] == [0, 3, 4, 5, 6, 7, 8, 9]
    with np.errstate(divide="raise"):
        with pytest.raises(FloatingPointError):
            next(elements)
        assert next(elements) == 3


def test_a_warning_about_constants_is_given_for_each_element():
    dataset = Dataset.range(40).map(lambda x: x + np.log(0.0))
    assert observe(dataset, all="raise") == [FloatingPointError] * 40


def test_an_element_broadcasts_against_arrays_not_against_its_block():
    weights = np.arange(20.0)
    function = pure(lambda x, row: x * weights + row)
    columns = np.arange(20), np.arange(60).reshape(20, 3, 1)
    assert "traced, giving float64[3, 20]" in Dataset.from_tensor_slices(columns).map(function).explain()
    assert_blocks_match_scalars(function, columns)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integer_operations_with_a_constant_are_exact_over_the_whole_range(instruction_set, dtype):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    values = np.append(random.integers(limits.min, limits.max, 300, dtype), awkward_values(dtype))
    constants = [0, 1, -1, 3, 7, -7, 64, 641, 2**31 - 1, 2**32 - 1, 2**32 + 1, limits.min, limits.max]
    for constant in (each for each in constants if limits.min <= each <= limits.max):

        def apply_all(x, c=constant):
            return x // c, x % c, x * c + c, c - x, x >> c, x << c, x | c, x < c, x >= c, x != c

        dataset = Dataset.from_tensor_slices(values).map(apply_all).batch(len(values))
        assert "traced," in dataset.explain()
        with np.errstate(all="ignore"):
            assert observe(dataset) == [fingerprint(apply_all(values))]


@pytest.mark.parametrize("size", [2, 4, 8])
@pytest.mark.parametrize(
    "function",
    [operator.mod, np.logical_xor, lambda x, y: x.astype("f8"), lambda x, y: x if y > 0 else 0.0],
)
def test_any_bits_at_all_are_treated_as_in_a_loop(function, size):
    bits = np.random.default_rng(0).integers(0, 256, (2, 200 * size), np.uint8).view(f"u{size}")
    bits[0, 150] = np.array(np.inf, f"f{size}").view(bits.dtype) + 1  # a signalling NaN
    dataset = Dataset.from_tensor_slices(tuple(bits.view(f"f{size}"))).map(function)
    unfused = dataset.with_options(UNFUSED)
    assert observe(dataset, all="warn") == observe(unfused, all="warn")
    with warnings.catch_warnings(action="ignore"):
        assert [x.tobytes() for x in dataset] == [x.tobytes() for x in unfused]
