"""The data benchmarks' pipelines in Python's own `map` and `filter`, NumPy and tf.data."""

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import peers
from .data import (
    DRAWN,
    VARIED_STAGES,
    Stages,
    check_constant,
    check_varied,
    draw,
    python_chain,
    reference_chain,
    untraceable_chain,
    varied_values,
    with_stages,
)

Call = Callable[[], Any]


def _drawing(elements: Iterator[Any], value: int, stages: Stages) -> Call:
    check_constant(elements, 8, value, stages)
    return lambda: draw(elements, DRAWN)


def python_integers(chain: str, length: int, fusion: str) -> Call:
    """Python's fastest form: over its own integers, which never wrap."""
    value, stages = reference_chain(chain, length)
    return _drawing(python_chain(itertools.repeat(value), stages), value, stages)


def python_numpy_scalars(length: int) -> Call:
    value, stages = untraceable_chain(length)
    source = itertools.chain.from_iterable(itertools.repeat(np.full(16384, value, np.int32)))
    return _drawing(python_chain(source, stages), value, stages)


def tensorflow_chain(chain: str, length: int, fusion: str) -> Call:
    """As in TensorFlow's own benchmark: the default optimisations off, and the chain's fusion on."""
    if (length, fusion) != (50, "fused"):
        raise NotImplementedError("tf.data takes seconds a case, so it is timed only fused and at length 50")
    tf = peers.tensorflow()
    value, stages = reference_chain(chain, length)
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    setattr(options.experimental_optimization, f"{chain}_fusion", True)
    # AutoGraph has nothing to convert here, and cannot tell apart two lambdas on one line.
    plain = [(method, tf.autograph.experimental.do_not_convert(function)) for method, function in stages]
    dataset = with_stages(tf.data.Dataset.from_tensors(value).repeat(), plain).with_options(options)
    return _drawing(iter(dataset), value, stages)


def _one_pass(elements: Callable[[], Any]) -> Call:
    check_varied(elements())
    return lambda: collections.deque(elements(), maxlen=0)


def python_varied(fusion: str) -> Call:
    values = varied_values().tolist()
    return _one_pass(lambda: python_chain(values, VARIED_STAGES))


def numpy_varied(fusion: str) -> Call:
    """Whole-array code, which is neither lazy nor checked for overflow."""
    values = varied_values()

    def elements() -> np.ndarray:
        x = values
        for method, function in VARIED_STAGES:
            x = function(x) if method == "map" else x.compress(function(x))
        return x

    return _one_pass(elements)
