"""What is traced, and that nothing else is frozen."""

import collections.abc
import dataclasses
import functools
import itertools
import operator
import random
import types
from typing import NamedTuple

import numpy as np
import pytest
from numpy import sqrt

from kernels.data import Dataset, pure

from .loops import SETTINGS, UNFUSED, observe

offset = 0
operation = np.add
ONE_HOT = np.eye(4, dtype=np.float32)


@pure
def double(x):
    return x * 2


def with_locals(x):
    y = x + 1
    y *= 2
    return [y, {"x": x}]


def swallows(x):
    try:
        return x if x > 5 else -x
    except Exception:
        return x


def piecewise(x):
    if x > 99:
        raise ValueError(f"{x} is too large")
    if x < 5:
        return 0.5
    for _ in range(3):
        x = x * 2 + 1
    return min(x, 200) or -1


@dataclasses.dataclass
class Scaler:
    factor: int = 2

    @property
    def twice(self):
        return 2 * self.factor

    def __call__(self, x):
        return x * self.twice


def in_place(x):
    x += 1
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: +x * 2 - 1,
        lambda x, k=3: x + k,
        lambda x: np.sin(x) * np.pi + np.float32(2),
        lambda x: sqrt(abs(x)),
        lambda x: double(x).astype(float),
        lambda x: np.where(x > 3, x, -1),
        lambda x: operation(x, offset),
        lambda x, box=[1]: x + box[0],
        lambda x: x if x > 5 else -x,
        pure(swallows),
        lambda x: 3 < x < 9 and x not in {5, 6},
        lambda x: (int(x / 3), float(x)),
        lambda x: ONE_HOT[x % 4 - 2],
        piecewise,
        Scaler(),
        with_locals,
        in_place,
        np.negative,
        functools.partial(operator.add, 5),
        pure(lambda x: x + offset),
        pure(lambda x: x + 1 if isinstance(x, np.integer) else x),
    ],
)
def test_a_pure_function_is_traced(function):
    dataset = Dataset.range(40).map(function)
    assert "traced," in dataset.explain()
    assert observe(dataset) == observe(dataset.with_options(UNFUSED))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x + np.random.randint(1), "np.random"),
        (lambda x: x + random.randrange(1), "it has a `try`"),
        (lambda x: x + np.datetime64("now").astype(bool), "it calls np.datetime64"),
        (lambda x: x is x, "it compares identities"),
        (swallows, "it has a `try`"),
        (lambda x: x.item(), "it uses .item"),
        (lambda x: float(x) + 1, "it computes with int() or float()"),
        (lambda x: x * 1j, "complex"),
        (lambda x: np.float64(1.1) ** x, "power"),
        (functools.wraps(double)(lambda x: print(end="") or x), "it calls print"),
        (np.frompyfunc(abs, 1, 1), "not a plain Python function"),
    ],
)
def test_anything_else_is_called_and_explain_says_why(function, reason):
    dataset = Dataset.range(40).map(function)
    assert "called per element from step 1" in dataset.explain()
    assert reason in dataset.explain()
    assert observe(dataset) == observe(dataset.with_options(UNFUSED))


def test_a_traced_function_is_called_a_few_times_and_an_unfused_one_for_each_element():
    calls = []
    dataset = Dataset.range(50_000).map(pure(lambda x: calls.append(None) or x + 1))
    assert sum(dataset) == 50_000 * 50_001 // 2
    assert len(calls) < 10
    calls.clear()
    list(dataset.take(100).with_options(UNFUSED))
    assert len(calls) == 100


def test_wrapping_that_is_ignored_or_only_looks_possible_stays_in_blocks():
    calls = []
    step = pure(lambda x: calls.append(None) or (x + 1) - x)
    assert set(Dataset.from_tensor_slices(np.arange(255, dtype=np.uint8)).map(step)) == {1}
    with np.errstate(over="ignore"):
        assert set(Dataset.from_tensor_slices(np.arange(256, dtype=np.uint8)).map(step)) == {1}
    assert len(calls) < 20


@pytest.mark.parametrize("options", SETTINGS)
def test_rebinding_takes_effect_at_the_next_element(options, monkeypatch):
    scale = 1
    dataset = Dataset.range(100).map(lambda x: x * scale).map(lambda x: operation(x, offset))
    elements = iter(dataset.with_options(options))
    assert next(elements) == 0
    scale = 10
    assert next(elements) == 10
    monkeypatch.setitem(globals(), "offset", 3)
    assert next(elements) == 23
    monkeypatch.setitem(globals(), "operation", np.multiply)
    assert next(elements) == 90


@pytest.mark.parametrize("options", SETTINGS)
def test_impure_functions_run_no_further_than_the_consumer(options):
    seen = []
    dataset = (
        Dataset.range(1000)
        .filter(lambda x: x % 2 == 0)
        .map(lambda x: seen.append(x) or x)
        .map(lambda x: x + 1)
        .batch(2)
        .take(3)
    )
    elements = iter(dataset.with_options(options))
    assert dataset.explain() and not seen
    next(elements)
    assert seen == [0, 2]
    list(elements)
    assert seen == [0, 2, 4, 6, 8, 10]


def test_a_constant_source_does_not_freeze_a_counter():
    counter = itertools.count()
    dataset = Dataset.from_tensors(0).repeat().map(lambda x: x + next(counter))
    assert list(dataset.take(100)) == list(range(100))


def test_an_array_updated_in_place_keeps_its_aliases():
    def update(x):
        y = x
        y += 1
        return x

    dataset = Dataset.from_tensors(np.zeros(2)).repeat(40).map(update)
    assert np.array_equal(list(dataset), np.ones((40, 2)))


@pytest.mark.parametrize(
    ("make", "read", "change"),
    [
        (lambda: [1], lambda box: box[0], lambda box: box.insert(0, 7)),
        (lambda: {"a": 1}, lambda box: box.get("b", 1), lambda box: box.update(b=0.5)),
        (lambda: {1}, lambda box: 2 in box, lambda box: box.add(2)),
        (lambda: np.ones(3), lambda box: box.sum(), lambda box: box.fill(2)),
        (lambda: types.SimpleNamespace(a=[1]), lambda box: box.a[0], lambda box: setattr(box, "a", (3,))),
        (Scaler, lambda box: box(1), lambda box: setattr(box, "factor", 9)),
    ],
)
@pytest.mark.parametrize("batch", [None, 3])
def test_a_change_inside_an_object_takes_effect_at_the_next_element(make, read, change, batch):
    def draw(options):
        box = make()
        dataset = Dataset.range(9000).filter(lambda x: x % 2 == 0).map(lambda x: x * read(box))
        assert "traced," in dataset.explain()
        dataset = (dataset.batch(batch) if batch else dataset).with_options(options).take(30)
        return observe(dataset, after_each=lambda draws: draws == 9 and change(box)) + observe(dataset)

    assert draw(SETTINGS[-1]) == draw(UNFUSED)


@pytest.mark.parametrize(
    "question",
    [
        lambda x: hasattr(x, "__len__"),
        lambda x: hasattr(x, "__array_ufunc__"),
        lambda x: isinstance(x, collections.abc.Iterable),
        lambda x: isinstance(x, collections.abc.Hashable),
        lambda x: isinstance(x, np.ndarray),
        lambda x: isinstance(x, float),
        lambda x: type(x) in (np.float64, np.ndarray),
        lambda x: np.isscalar(x),
        lambda x: np.iterable(x),
        lambda x: np.ndim(x) == 0,
        lambda x: callable(x),
        lambda x: "." in str(x),
        lambda x: getattr(x, "base", 0) is None,
    ],
)
@pytest.mark.parametrize("shape", [(40,), (40, 2)])
def test_a_marked_function_that_inspects_its_argument_is_told_the_truth(question, shape):
    dataset = Dataset.from_tensor_slices(np.full(shape, 1.5)).map(pure(lambda x: -x if question(x) else x))
    assert observe(dataset) == observe(dataset.with_options(UNFUSED))


@pytest.mark.parametrize(
    "function",
    [
        lambda image: image.reshape(4, 5, 3).astype(np.float32) / 255,
        lambda image: np.asarray(image, np.float32).reshape(4, 5, 3)[1:3, ::-1].transpose(2, 0, 1),
        lambda image: (image[:-1], image[1:], image[7]),
        lambda image: image[::-1] if image[0] > 128 else image,
        lambda image: ONE_HOT[image % 4],
    ],
)
def test_reshaping_slicing_and_indexing_are_traced(function):
    images = np.random.default_rng(0).integers(0, 256, (200, 60), np.uint8)
    dataset = Dataset.from_tensor_slices(images).filter(lambda image: image[3] > 50).map(function).batch(16)
    assert "traced," in dataset.explain()
    assert observe(dataset) == observe(dataset.with_options(UNFUSED))


def test_views_that_the_consumer_gets_are_real_views():
    for inputs, targets in Dataset.from_tensor_slices(np.zeros((40, 5))).map(lambda x: (x[:-1], x[1:])):
        assert np.shares_memory(inputs, targets)


def test_a_named_tuples_own_operators_run_once_for_each_element():
    draws = iter(range(1000))

    class Point(NamedTuple):
        x: int

        def __add__(self, other):
            return Point(self.x + next(draws))

    points = Dataset.range(100).map(lambda x: Point(x)).map(lambda point: point + 1)
    assert [point.x for point in points] == list(range(0, 200, 2))


def test_a_change_to_a_partial_a_default_or_an_objects_class_applies_at_once():
    def times(x, k=1):
        return x * k

    kinds = [type("Times", (), {"__call__": lambda self, x, k=k: x * k}) for k in (1, 3)]
    bound, instance = functools.partial(times), kinds[0]()
    for function, change in (
        (bound, lambda: bound.keywords.update(k=3)),
        (instance, lambda: setattr(instance, "__class__", kinds[1])),
        (times, lambda: setattr(times, "__defaults__", (3,))),
    ):
        elements = iter(Dataset.range(100).map(function))
        next(elements)
        change()
        assert next(elements) == 3


def test_a_nan_is_in_a_tuple_of_itself():
    pairs = Dataset.from_tensor_slices(np.full(40, np.nan)).map(lambda x: (x, x))
    assert all(pairs.map(lambda a, b: a in (b,)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.astype(np.int8, order="F"),
        lambda x: x.reshape(4, copy=False),
        lambda x: np.copy(x, subok=True),
    ],
)
def test_a_keyword_that_is_not_modelled_is_not_traced(function):
    assert (
        "called per element"
        in Dataset.from_tensor_slices(np.ones((40, 2, 2))).map(function).batch(2).explain()
    )
