"""What is traced, and that nothing else is frozen."""

import functools
import itertools
import operator
import random

import numpy as np
import pytest
from numpy import sqrt

from kernels.data import Dataset, pure

from .loops import SETTINGS, UNFUSED, observe

offset = 0
operation = np.add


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
        (lambda x: float(x), "it converts a value"),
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
