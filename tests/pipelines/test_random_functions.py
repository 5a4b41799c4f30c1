"""Random functions, with branches, variables and slices, do in blocks what they do in a plain loop.

KERNELS_TEST_EXAMPLES multiplies the number of examples.
"""

import os
import random

import numpy as np
import pytest

from kernels.data import Dataset

from .loops import awkward_values, build, observe, plain_loop

EXAMPLES = int(os.environ.get("KERNELS_TEST_EXAMPLES", 1))
DTYPES = "? i1 u1 i2 u2 i4 i4 u4 i8 i8 u8 f2 f4 f4 f8 f8".split()  # noqa: SIM905
CONSTANTS = [
    *map(repr, (0, 1, 2, 3, -1, -7, 8, 100, 255, 1000, 2**31, 0.5, -0.0, 1e30, 1e-30, True)),
    *("np.int8(3)", "np.float32(0.1)", "k", "k"),
]
ARITHMETIC = [
    *(f"{{}} {sign} {{}}" for sign in "+ + - - * * / // % & | ^ >> < >= ==".split()),  # noqa: SIM905
    *(
        "-{}",
        "abs({})",
        "~{}",
        "{} << 3",
        "x << {}",
        "{} ** 2",
        "np.sqrt({})",
        "np.floor({})",
        "np.exp({})",
        "np.clip({}, 1, 9)",
    ),
    *("np.maximum({}, {})", "np.where({} > 2, {}, {})", "np.float32({})", "np.int8({})", "np.uint16({})"),
    *("({} + x).astype('i4')", "({} + x).astype('f2')", "({} + x).astype('u8')", "table[{}]"),
]
BRANCHES = [
    *("{} if {} > {} else {}", "{} if {} % 2 else {}", "{} and {}", "{} or {}", "not {}"),
    *("min({}, {})", "max({}, {})", "0 < {} < 9", "{} in (1, 2, 7)", "{} in {{3, 4}}", "helper({})"),
]
VIEWS = [
    *("a[::-1]", "a[1:]", "a[..., ::2]", "a.T", "a.reshape(-1)", "a.reshape(2, -1)", "a[None]", "a[..., :1]"),
    *("a[..., [0, -1]]", "np.roll(a, 1)", "a.copy()", "np.asarray(a, 'f4')", "a[:1] - a", "a[-1:] * a[:1]"),
    *(
        "a[::-1] if y > 3 else a",
        "a * y if y % 2 else a + y",
        "a - np.arange(a.shape[-1])",
        "a + a.ravel()[0]",
    ),
]
HELPER = """
def helper(x):
    if x == 11:
        raise KeyError
    return 12 // x if x else k
"""


def expression(rng, forms, names, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(names if rng.random() < 0.6 else CONSTANTS)
    form = rng.choice(forms)
    operands = [f"({expression(rng, forms, names, depth - 1)})" for _ in range(form.count("{}"))]
    if operands and rng.random() < 0.5:
        operands[0] = names[0]
    return form.format(*operands)


def column(rng, shape):
    numbers = np.random.default_rng(rng.getrandbits(32))
    dtype = np.dtype(rng.choice(DTYPES))
    values = (numbers.random(shape) * 16 - 4 * (dtype.kind != "u")).astype(dtype)
    count = rng.choice([0, 0, 3])
    values.flat[numbers.integers(0, values.size, count)] = numbers.choice(awkward_values(dtype), count)
    return values


def scalar_case(rng, length):
    def term(depth):
        return expression(rng, ARITHMETIC + BRANCHES * rng.randrange(3), ["x", "x", "y"], depth)

    def link():
        if rng.random() < 0.35:
            return "filter", f"lambda x, y: ({term(1)}) {rng.choice(['>', '!=', '<'])} y"
        return "map", f"lambda x, y: ({term(2)}, {rng.choice(['y', 'y', 'y', 'x', 'int(x)', 'float(y)'])})"

    return (column(rng, length), column(rng, length)), [link() for _ in range(rng.randint(1, 3))]


def array_case(rng, length, shapes=((6,), (2, 4), (4, 2, 3), (70,))):
    def link():
        if (pick := rng.random()) < 0.3:
            return "filter", f"lambda a, y: {rng.choice(['y > 1', 'y != 4', 'a.ravel()[-1] < y or y > 8'])}"
        if pick < 0.7:
            return "map", f"lambda a, y: ({rng.choice(VIEWS)}, y)"
        forms = [form.replace("x)", "a)").replace("x <<", "a <<") for form in ARITHMETIC]
        return "map", f"lambda a, y: (a + ({expression(rng, forms, ['a', 'a', 'y'], 2)}), y)"

    columns = column(rng, (length, *rng.choice(shapes))), column(rng, length)
    return columns, [link() for _ in range(rng.randint(1, 4))]


def run(make, columns, links, changes, mode):
    """What a consumer sees who rebinds `k`, and writes to `table`, after some of the draws."""
    scope = {"np": np, "k": 3, "table": np.arange(12, dtype="i2") * 5}
    exec(HELPER, scope)
    stages = [(method, eval(text, scope) if isinstance(text, str) else text) for method, text in links]

    def change(draws):
        if draws in changes:
            scope["k"] = changes[draws]
            scope["table"][draws % 12] += 1

    return observe(make(columns, stages), after_each=change, all=mode)


def check(rng, columns, links):
    for stage in rng.sample([("take", 45), ("repeat", 2), ("shard", (3, 1))], rng.randrange(3)):
        links.insert(rng.randint(0, len(links)), stage)
    links += rng.choice([[], [("batch", 4)], [("batch", 13)]])
    changes = {rng.randrange(12): rng.choice([0, 5, 2.5, np.int16(-2)]) for _ in range(rng.randrange(3))}
    case = columns, links, changes, rng.choice(["ignore", "ignore", "warn", "raise"])
    actual, expected = run(build, *case), run(plain_loop, *case)
    place = next((i for i, (a, b) in enumerate(zip(actual, expected, strict=False)) if a != b), None)
    if actual != expected:
        types = [(each.dtype.name, each.shape) for each in columns]
        pytest.fail(f"{types} {case[1:]}: at {place}, {actual[place:][:1]} is not {expected[place:][:1]}")


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
class TestRandomFunctions:
    @pytest.mark.parametrize("round_", range(EXAMPLES))
    @pytest.mark.parametrize("make_case", [scalar_case, array_case])
    def test_in_short_blocks(self, short_blocks, make_case, round_):
        rng = random.Random(round_)
        for _ in range(120):
            check(rng, *make_case(rng, 40))

    @pytest.mark.sanitize
    @pytest.mark.parametrize("round_", range(EXAMPLES))
    @pytest.mark.parametrize("make_case", [scalar_case, array_case])
    def test_in_whole_vectors(self, instruction_set, make_case, round_):
        rng = random.Random(f"{instruction_set} {round_}")
        for _ in range(25):
            check(rng, *make_case(rng, 150))

    @pytest.mark.sanitize
    @pytest.mark.parametrize("round_", range(EXAMPLES))
    def test_in_elements_larger_than_a_tile(self, round_):
        rng = random.Random(round_)
        for _ in range(12):
            check(rng, *array_case(rng, 14, shapes=[(1100,), (6, 1500), (34_000,)]))


@pytest.mark.sanitize
@pytest.mark.parametrize("size", [1000, 70_000])
def test_threads_change_nothing(set_threads, size):
    values = np.random.default_rng(0).integers(-(10**6), 10**6, 700_001)
    dataset = Dataset.from_tensor_slices(values).filter(lambda x: x % 7 != 0)
    dataset = (
        dataset.map(lambda x: x // 2 if x % 2 == 0 else 3 * x + 1).filter(lambda x: x > -999).batch(size)
    )
    kept = values[values % 7 != 0]
    stepped = np.where(kept % 2 == 0, kept // 2, 3 * kept + 1)
    for threads in (1, 2, 5):
        set_threads(threads)
        np.testing.assert_array_equal(np.concatenate(list(dataset)), stepped[stepped > -999], strict=True)
