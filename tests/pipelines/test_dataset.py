"""Sources, stages, plans and bad input."""

import collections
import gc
import inspect
import itertools
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

from kernels.data import Dataset, Options

from .loops import SETTINGS, UNFUSED, fingerprint, observe

both_arms = pytest.mark.parametrize("options", [Options(), UNFUSED], ids=["fused", "unfused"])
Point = collections.namedtuple("Point", "x y")


def stage_names(dataset):
    return [line.split("(")[0] for line in dataset.explain().splitlines()[1:]]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (5, np.int32(5)),
        (2**40, np.int64(2**40)),
        (0.5, np.float32(0.5)),
        (True, np.True_),
        ("tag", np.str_("tag")),
        (np.float64(0.1), np.float64(0.1)),
        (np.array(3, ">i2"), np.int16(3)),
        ([1, 2], np.array([1, 2], np.int32)),
        ([np.float64(0.1)], np.array([0.1])),
        ((1, {"a": [0.5]}), (np.int32(1), {"a": np.array([0.5], np.float32)})),
        (Point(1, 2), Point(np.int32(1), np.int32(2))),
        ((), ()),
    ],
)
def test_from_tensors_yields_its_value_once(value, expected):
    assert observe(Dataset.from_tensors(value)) == [fingerprint(expected)]


@pytest.mark.parametrize("arguments", [(0,), (5,), (40_000,), (9, -9, -4), (-(2**63), 2**63 - 1, 2**63 + 5)])
def test_range_is_pythons(arguments):
    elements = list(Dataset.range(*arguments).repeat(2))
    assert elements == list(range(*arguments)) * 2
    assert all(type(element) is np.int64 for element in elements)


@both_arms
def test_results_become_elements_without_loss(options):
    dataset = Dataset.range(20).map(lambda x: [0.1, 7, True]).map(lambda a, b, c: {"a": a, "rest": [b, c]})
    expected = {"a": np.float64(0.1), "rest": (np.int64(7), np.True_)}
    assert observe(dataset.with_options(options)) == [fingerprint(expected)] * 20


@both_arms
@pytest.mark.parametrize("width", [2, 2000], ids=["under a block", "over a block"])
def test_a_dataset_cannot_be_changed_through_its_input_or_its_elements(options, width):
    rows = np.zeros((20, width))
    dataset = Dataset.from_tensor_slices(rows).repeat(2).map(lambda x: x).with_options(options)
    rows += 1
    for _ in range(2):
        for row in dataset:
            assert not row.any()
            row += 1


@both_arms
def test_the_parts_of_a_batch_share_no_memory(options):
    for a, b in Dataset.range(40).map(lambda x: (x, x)).batch(16).with_options(options):
        assert not np.shares_memory(a, b)


@both_arms
@pytest.mark.parametrize("size", [7, 20_000, 70_000])
def test_batches_span_blocks(options, size):
    dataset = Dataset.range(50_000).filter(lambda x: x % 5 != 0).with_options(options)
    kept = np.flatnonzero(np.arange(50_000) % 5)
    batches = list(dataset.batch(size))
    assert {len(batch) for batch in batches[:-1]} <= {size}
    assert np.array_equal(np.concatenate(batches), kept)
    assert len(list(dataset.batch(size, drop_remainder=True))) == len(kept) // size


@pytest.mark.parametrize("kind", [str, bytes])
@pytest.mark.parametrize(
    "stage",
    [
        lambda dataset: dataset.filter(lambda s, i: i % 2 == 0),
        lambda dataset: dataset.map(lambda s, i: (s, i + 1)),
        lambda dataset: dataset.map(lambda s, i: (s, i if i % 3 else 0.5)).map(lambda s, i: (i, s)),
        lambda dataset: dataset.map(lambda s, i: i + s.itemsize),
    ],
)
def test_strings_pass_through_alike(kind, stage):
    strings = stage(Dataset.from_tensor_slices((np.array(["a", "long"] * 20, kind), np.arange(40))))
    for dataset in (strings, strings.batch(1), strings.batch(3)):
        assert observe(dataset) == observe(dataset.with_options(UNFUSED))


@both_arms
def test_repeat_ends_when_a_pass_yields_nothing(options):
    for empty in (Dataset.range(0), Dataset.range(3).repeat(0), Dataset.range(40).filter(lambda x: x < 0)):
        assert list(empty.repeat().with_options(options)) == []
    calls = itertools.count()
    assert list(Dataset.range(2).filter(lambda x: next(calls) < 3).repeat().with_options(options)) == [
        0,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (UNFUSED, "Map Map Take Filter Filter Take Map Filter Filter Map"),
        (Options(True, False, False), "Map Take Filter Filter Take Map Filter Filter Map"),
        (Options(False, True, False), "Map Map Take Filter Take Map Filter Map"),
        (Options(False, False, True), "Map Map Take Filter Filter Take MapAndFilter"),
        (Options(), "Map Take Filter Take MapAndFilter"),
    ],
)
def test_each_fusion_has_its_own_switch(options, expected):
    f, p = np.negative, np.isfinite
    dataset = Dataset.range(9).map(f).map(f).take(9).filter(p).filter(p).take(9)
    assert stage_names(dataset.map(f).filter(p).filter(p).map(f).with_options(options)) == expected.split()


def test_any_chain_becomes_one_stage():
    for methods in itertools.product(["map", "filter"], repeat=5):
        dataset = Dataset.range(9)
        for method in methods:
            dataset = getattr(dataset, method)(np.isfinite)
        assert len(stage_names(dataset)) == 1


def test_explain():
    dataset = Dataset.from_tensors(0).repeat().map(lambda x: (x, x / 2)).filter(lambda x, y: y > 1).batch(4)
    assert dataset.map(np.add).map(np.sum).take(2).explain().splitlines() == [
        "FromTensors: int32",
        "Repeat(forever)",
        "MapAndFilter(1 map, 1 filter): traced, giving (int32, float64)",
        "Batch(4)",
        "Map(2 maps): 1 traced, then called per element from step 2, sum: it is not a plain Python function",
        "Take(2)",
    ]


def test_each_option_keeps_the_last_value_given():
    first = Dataset.range(1).with_options(Options(map_fusion=False, filter_fusion=False))
    assert first.map(abs).with_options(Options(filter_fusion=True)).options == Options(False, True, True)
    assert first.options == Options(False, False, True)


@pytest.fixture
def shallow_stack():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 80)
    yield
    sys.setrecursionlimit(before)


@both_arms
@pytest.mark.parametrize(
    "link",
    [
        lambda dataset: dataset.map(lambda x: x + 1).filter(lambda x: x > 0),
        lambda dataset: dataset.map(lambda x: x + 1 if x >= 0 else x),
        lambda dataset: dataset.map(lambda x: x + 1).take(50).repeat(),
        lambda dataset: dataset.batch(1).map(lambda x: x[0] + 1),
    ],
)
def test_long_chains_need_no_deep_recursion(shallow_stack, options, link):
    dataset = Dataset.range(10**18).with_options(options)
    for _ in range(1000):
        dataset = link(dataset)
    assert list(dataset.take(3)) == [1000, 1001, 1002]


@both_arms
def test_iteration_goes_on_after_an_error_deep_in_a_long_chain(options):
    dataset = Dataset.range(4).map(lambda x: 6 // x).with_options(options)
    for _ in range(300):
        dataset = dataset.take(3).map(abs)
    assert observe(dataset, all="raise") == [FloatingPointError, *map(fingerprint, np.array([6, 3, 2]))]


def test_an_endless_source_needs_bounded_memory():
    rows = Dataset.from_tensors(np.zeros(1000)).repeat().map(lambda x: x + 1)
    tracemalloc.start()
    try:
        collections.deque(itertools.islice(rows, 20_000), maxlen=0)  # 160 MB in all
        collections.deque(Dataset.range(10**18).filter(lambda x: x % 1000 == 0).take(5000), maxlen=0)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.sanitize
@both_arms
def test_calls_keep_no_reference_to_elements_or_to_a_cycle(options):
    class Transform:
        def __call__(self, x):
            if x % 4 == 3:
                raise KeyError
            return (result, np.array(1), 2)[x % 4]

    transform, result = Transform(), np.zeros(2)
    dataset = Dataset.range(400).map(transform).filter(lambda x: np.array(x.ndim == 0))
    transform.elements = iter(dataset.with_options(options))
    assert [next(transform.elements), next(transform.elements)] == [1, 2]
    gc.collect()
    references = sys.getrefcount(result)  # with those of the guard
    for _ in range(50):
        with pytest.raises(KeyError):
            next(transform.elements)
        assert [next(transform.elements), next(transform.elements)] == [1, 2]
    assert sys.getrefcount(result) == references
    alive = weakref.ref(transform)
    del transform, dataset
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("options", SETTINGS)
def test_stop_iteration_from_a_function_is_an_error_not_the_end(options):
    empty = iter(())
    for dataset in (
        Dataset.range(2).map(lambda x: next(empty)),
        Dataset.range(2).filter(lambda x: next(empty)),
    ):
        assert observe(dataset.with_options(options)) == [RuntimeError] * 2


@both_arms
@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Dataset.range(40).filter(lambda x: x % 2), TypeError, "must return a scalar bool"),
        (lambda: Dataset.range(40).batch(1).filter(lambda x: x > 2), TypeError, r"array of bool \(1,\)"),
        (lambda: Dataset.range(5).batch(2).batch(3), ValueError, r"different shapes: \[\(1,\), \(2,\)\]"),
        (lambda: Dataset.range(2).map(lambda x: (x,) if x else x).batch(2), ValueError, "another structure"),
        (lambda: Dataset.from_tensor_slices(5), ValueError, "first axis"),
        (lambda: Dataset.from_tensor_slices(([1], [1, 2])), ValueError, r"shapes \[\(1,\), \(2,\)\]"),
        (lambda: Dataset.from_tensor_slices([[1], [1, 2]]), ValueError, "cannot be read as an array"),
        (lambda: Dataset.from_tensors(2**70), TypeError, "64-bit"),
        (lambda: Dataset.from_tensors([-1, 2**63]), TypeError, "64-bit"),
        (lambda: Dataset.range(2**64), OverflowError, "int64"),
        (lambda: Dataset.range(3).batch(0), ValueError, "at least 1"),
        (lambda: Dataset.range(3).take(1.5), TypeError, "take needs an integer"),
        (lambda: Dataset.range(3).map(5), TypeError, "map needs a function"),
        (lambda: Options(map_fusion="no"), TypeError, "True or False"),
        (lambda: Dataset([1, 2]), TypeError, "from_tensors"),
    ],
)
def test_bad_input_is_named(options, make, error, message):
    with pytest.raises(error, match=message):
        list(make().with_options(options))


def test_a_generator_takes_arguments():
    assert list(Dataset.from_generator(range, args=(2, 5))) == [2, 3, 4]
