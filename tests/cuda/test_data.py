"""A fused stage gives the same elements on the device as on the host."""

import itertools
import operator
import os

import numpy as np
import pytest

from kernels._runtime.cuda.launch import THREADS, Kernel
from kernels.data import Dataset, Options, pure
from kernels.data.backends import cuda
from kernels.data.backends.cuda.expressions import _TEMPLATES
from kernels.data.elements import flatten
from kernels.data.run import compiler, driver
from tests.golden import golden_cases
from tests.pipelines.loops import awkward_values

from .test_compile import assert_compiles_cleanly

GOLDEN = golden_cases("data")
EVERYTHING = 10**9  # as a batch size
APPROXIMATE = {
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "hypot", "power", "float_power"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "deg2rad", "radians", "rad2deg", "degrees"),
    *("arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh", "arctan2"),
}
ANY_ZERO = {"maximum", "minimum", "fmax", "fmin"}  # NumPy's own choice between 0 and -0 varies


@pytest.fixture
def cupy(cupy, monkeypatch, request):
    """Also compiles each kernel with NVRTC."""
    generate = cuda._generated_kernel
    monkeypatch.setattr(cuda, "_generated_kernel", lambda *key: used.setdefault(key, generate(*key)))
    used = {}
    yield cupy
    if "libasan" in os.environ.get("LD_PRELOAD", ""):
        return  # ASan's `dlopen` hides NVRTC's own folder from it
    is_huge = request.function is test_every_operation_on_awkward_values  # dozens of results for each thread
    for key in used.keys() - COMPILED:
        for architecture in (80, 90):
            assert_compiles_cleanly(used[key], architecture, allow_stack=True, allow_spills=is_huge)
        COMPILED.add(key)


COMPILED = set()


def both_results(cupy, columns, build):
    """All the elements as one batch: its leaves from the device, and from the host."""
    results = []
    for place in (cupy.asarray, np.asarray):
        dataset = build(Dataset.from_tensor_slices(tuple(map(place, columns))))
        assert "traced," in dataset.explain()
        with np.errstate(all="ignore"):
            results.append([flatten(batch) for batch in dataset.batch(EVERYTHING)])
    ((structure, leaves),), ((host_structure, host_leaves),) = results
    assert structure == host_structure
    return [leaf.get() for leaf in leaves], host_leaves


def assert_same(actual, wanted, name=""):
    np.testing.assert_array_equal(actual, wanted, strict=True, err_msg=name)
    if wanted.dtype.kind == "f" and name not in ANY_ZERO:
        np.testing.assert_array_equal(np.signbit(actual[wanted == 0]), np.signbit(wanted[wanted == 0]), name)


def check(cupy, columns, build):
    for actual, wanted in zip(*both_results(cupy, columns, build), strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize("name", GOLDEN)
def test_gives_what_tensorflow_gave(cupy, monkeypatch, name):
    monkeypatch.setattr(driver, "DEVICE_BLOCK_BYTES", 1 << 12)
    case = GOLDEN[name]
    dataset = getattr(Dataset, str(case["source"]))(cupy.asarray(case["input"])).repeat(case["repeat"])
    for kind, text in zip(case["kinds"], case["functions"], strict=True):
        dataset = getattr(dataset, str(kind))(eval(str(text)))
    elements = [element.get() for element in dataset.take(case["take"])]
    assert len(elements) == len(case["output"])
    for actual, wanted in zip(elements, case["output"], strict=True):
        assert_same(actual, np.asarray(wanted))


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int64", "uint64", "float16", "float32", "float64"]
)
def test_every_operation_on_awkward_values(cupy, dtype):
    pairs = np.array(list(itertools.product(awkward_values(dtype), repeat=2)) * 4)
    ufuncs = [
        ufunc
        for ufunc in map(vars(np).get, _TEMPLATES[np.dtype(dtype).kind])
        if isinstance(ufunc, np.ufunc)
        and any(loop.startswith(np.dtype(dtype).char * ufunc.nin) for loop in ufunc.types)
    ]

    @pure
    def apply_all(x, y):
        # NumPy refuses a negative integer, and its own loops disagree about -inf ** 0.5.
        exponent = {"i": lambda: y & 7, "f": lambda: y * 3}.get(x.dtype.kind, lambda: y)()
        return {f.__name__: f(*(x, exponent if f == np.power else y)[: f.nin]) for f in ufuncs}

    results = both_results(cupy, pairs.T, lambda source: source.map(apply_all))
    assert len(ufuncs) > 20
    for ufunc, actual, wanted in zip(ufuncs, *results, strict=True):
        if ufunc.__name__ in APPROXIMATE and wanted.dtype.kind == "f":
            limits = np.finfo(wanted.dtype)
            np.testing.assert_allclose(actual, wanted, 8 * limits.eps, limits.tiny, err_msg=ufunc.__name__)
        else:
            assert_same(actual, wanted, ufunc.__name__)


def test_promotion_and_constants(cupy):
    @pure
    def mix(small, big, signed, half, single):
        return (
            *(
                small + 100,
                3 - small,
                small / 300,
                small * 0.1,
                small + big,
                np.int16(300) * small,
                small & True,
            ),
            *(
                small < 300,
                small == -129,
                signed < 2**70,
                big >= -1,
                big < signed,
                signed == big,
                big > 2**63,
            ),
            *(half * 0.1, half + small, half * single, single * 0.1, single * np.float64(0.1), single**2),
            *(single * single + single, single + np.inf, single * -0.0, signed * single, half > 0.1),
            *(
                np.where(small, half, 2),
                np.where(single > 1, small, 0.5),
                np.logical_and(single, 7),
                np.int8(1),
            ),
            *(signed.astype("f2"), (single * 0.1).astype("f8").astype("f2"), (small * 1.5).astype("u1")),
            *(single.astype(bool), signed.astype("i1"), small.astype("u8"), small // -1, signed % -7, small),
        )

    rng = np.random.default_rng(0)
    columns = [rng.choice(awkward_values(dtype), 300) for dtype in ("i1", "u8", "i8", "f2")]
    check(cupy, [*columns, rng.standard_normal(300, np.float32)], lambda source: source.map(mix))


def test_a_negative_integer_power_drops_its_fraction(cupy):
    source = Dataset.from_tensor_slices((cupy.asarray([1, -1, -1, 5]), cupy.asarray([-3, -3, -4, -1])))
    assert [int(x) for x in source.map(operator.pow)] == [1, -1, 1, 0]


def sieve(source):
    return source.map(lambda x: x * 3 + 1).filter(lambda x: x % 5 != 0).filter(lambda x: x < 60_000)


@pytest.mark.parametrize("length", [1, 31, 33, 2047, 2048, 2049, 70_001])
def test_filters_keep_the_order(cupy, length):
    check(cupy, [np.arange(length, dtype=np.int32)], sieve)  # the last tiles keep nothing


def test_blocks_join_up_into_batches(cupy, monkeypatch):
    monkeypatch.setattr(driver, "DEVICE_BLOCK_BYTES", 4000)
    values = np.arange(25_000, dtype=np.int32)
    batches = sieve(Dataset.from_tensor_slices(cupy.asarray(values))).batch(3000)
    for actual, wanted in zip(batches, sieve(Dataset.from_tensor_slices(values)).batch(3000), strict=True):
        assert_same(actual.get(), wanted)


def test_arrays_broadcast_and_follow_their_labels(cupy):
    rng = np.random.default_rng(1)
    scale, offset = rng.standard_normal((3, 1, 1)).astype("f2"), np.arange(5, dtype="i1")
    columns = [rng.integers(0, 4, 700), rng.standard_normal((700, 4, 1)), np.zeros((700, 0))]
    normalise = pure(lambda label, row, empty: (label + 1, (row - offset) * scale + label, row, empty))
    check(cupy, columns, lambda source: source.map(normalise))
    check(cupy, columns, lambda source: source.map(normalise).filter(lambda label, *_: label != 2))


def test_branches_slices_and_variables_are_kernels(cupy):
    rng = np.random.default_rng(3)
    mean, limit, one_hot = np.arange(3, dtype="f4"), 5, np.eye(9, dtype="f2")

    def augment(image, label):
        image = image.reshape(4, 5, 3)
        image = image[:, ::-1] if label % 2 and label < limit else image
        centred = (image[1:3] - mean).transpose(2, 0, 1)
        return (
            centred[:, 1:] - centred[:, :-1],
            np.clip(image, 9, 99)[0, 1],
            max(label, 2),
            image[3, 4, 2],
            one_hot[label],
            mean[label % 3],
        )

    columns = [rng.integers(0, 256, (300, 60), "u1"), rng.integers(0, 9, 300, "i4")]
    check(cupy, columns, lambda source: source.filter(lambda image, _: image[7] > 50).map(augment))


def test_each_element_has_the_dtype_of_its_own_branch(shim):
    values = np.arange(-20, 20, dtype=np.int32)
    for size in (None, 8):
        datasets = [
            Dataset.from_tensor_slices(place(values)).map(lambda x: max(x, 0))
            for place in (shim.asarray, np.asarray)
        ]
        for actual, wanted in zip(*(each.batch(size) if size else each for each in datasets), strict=True):
            assert_same(actual.get(), np.asarray(wanted))


def test_a_branch_that_raises_does_so_at_its_element(cupy):
    def checked(x):
        if x == 150:
            raise KeyError
        return x + 1

    dataset = Dataset.from_tensor_slices(cupy.arange(300)).map(checked)
    assert "traced," in dataset.explain()
    elements = iter(dataset)
    assert [int(next(elements)) for _ in range(150)] == list(range(1, 151))
    with pytest.raises(KeyError):
        next(elements)
    assert list(map(int, elements)) == list(range(152, 301))


def test_a_change_applies_from_the_next_element(shim):
    scale = 1
    elements = iter(
        Dataset.from_tensor_slices(shim.arange(30)).filter(lambda x: x % 3 == 0).map(lambda x: x * scale)
    )
    assert [int(next(elements)) for _ in range(3)] == [0, 3, 6]
    scale = 10
    assert list(map(int, elements)) == list(range(90, 300, 30))


def test_later_passes_neither_trace_nor_write_source(shim, monkeypatch):
    dataset = sieve(Dataset.from_tensor_slices(shim.arange(99, dtype=np.int32))).batch(EVERYTHING)
    (first,) = dataset
    monkeypatch.setattr(compiler, "trace", None)
    monkeypatch.setattr(cuda, "write_stage", None)
    (second,) = dataset
    assert first.tolist() == second.tolist() and first.data.ptr != second.data.ptr


def test_explain_names_what_has_no_device_code(shim):
    dataset = Dataset.from_tensor_slices(shim.arange(9)).map(lambda x: np.gcd(x, 6))
    assert "called per element: the GPU has no code for gcd" in dataset.explain()


def test_shuffle_and_shard_give_the_order_that_they_give_on_the_host(shim):
    def build(source):
        return (
            source.shard(2, 1)
            .shuffle(9, seed=1)
            .map(lambda x: x + 1)
            .shard(3, 0)
            .shuffle(5, seed=2)
            .prefetch(2)
        )

    check(shim, [np.arange(200)], build)


def test_fifty_links_are_one_launch_and_one_wait(shim):
    from .shim.arrays import counters

    dataset = Dataset.from_tensor_slices(shim.arange(-50, 5000, dtype=np.int32))
    for _ in range(50):
        dataset = dataset.map(lambda x: x + 5).filter(lambda x: x - 5 >= 0)
    launches, host_reads = counters.launches, counters.host_reads
    (batch,) = dataset.batch(EVERYTHING)
    assert (counters.launches - launches, counters.host_reads - host_reads) == (1, 1)
    assert batch.tolist() == list(range(250, 5250))


@pytest.mark.parametrize("function", [lambda x: np.gcd(x, 6), lambda x: x.sum()])
@pytest.mark.parametrize("fused", [True, False])
def test_what_has_no_device_code_is_called_for_each_element(shim, function, fused):
    dataset = Dataset.from_tensor_slices(shim.arange(9)).map(function).filter(lambda x: x != 3)
    elements = [x.item() for x in dataset.with_options(Options(fused, fused, fused))]
    assert elements == [y for y in map(function, np.arange(9)) if y != 3]


LOOK_BACK = Kernel(
    """#include "data/backends/cuda/stage.cuh"
    __global__ void look_back(uint64* statuses, Index tile, uint64* out) {
      if (threadIdx.x < kWarp) out[threadIdx.x] = count_before(statuses, tile, 7);
    }""",
    "look_back",
)


@pytest.mark.parametrize("finished", [[], [0], [5, 67], [68], [99], [3, 80, 90]])
def test_looking_back_past_tiles_that_are_still_running(cupy, finished):
    """The shim runs one block at a time, so this state never arises there by itself."""
    counts = np.random.default_rng(2).integers(0, THREADS, 100).astype(np.uint64)
    statuses = np.append(counts << 2 | 1, np.uint64(0))
    statuses[finished] = counts.cumsum()[finished] << 2 | 2
    statuses, out = cupy.asarray(statuses), cupy.empty(32, np.uint64)
    LOOK_BACK(1, statuses, 100, out)
    assert out.tolist() == [counts.sum()] * 32
    assert statuses[100].item() == (counts.sum() + 7) << 2 | 2
