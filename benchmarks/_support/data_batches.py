"""Passes over random data into batches: as pipelines, and as NumPy, Polars and Numba do them fastest.

No peer checks for overflow, as a pipeline must. Each gives the same batches, as NumPy arrays.
"""

import collections
import importlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import peers
from .data import VARIED_STAGES, python_chain

LENGTH, IMAGES = 1 << 21, 10_000
IMAGE_SHAPE, LABELS_KEPT = (28, 28, 1), 7
SCALE, OFFSET = 0.25, 3.0
_CHECKED_BY_LOOP = 4096  # inputs; the rest are checked against whole-array NumPy
_NUMBA_CHUNK = 1 << 14

Call = Callable[[], Any]


class Workload(NamedTuple):
    make_values: Callable[[], Any]
    stages: list[tuple[str, Callable[..., Any]]]
    batch_size: int


def _integers() -> np.ndarray:
    return np.random.default_rng(5).integers(0, 1_000_000, LENGTH)


def _floats() -> np.ndarray:
    return np.random.default_rng(6).standard_normal(LENGTH)


def _images() -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(7)
    return random.integers(0, 256, (IMAGES, 784), np.uint8), random.integers(0, 10, IMAGES)


WORKLOADS = {
    "integers": Workload(_integers, list(VARIED_STAGES), 1024),
    "globals": Workload(_floats, [("map", lambda x: x * SCALE + OFFSET)], 1024),
    "branch": Workload(_integers, [("map", lambda x: x // 2 if x % 2 == 0 else 3 * x + 1)], 1024),
    "images": Workload(
        _images,
        [
            ("filter", lambda image, label: label < LABELS_KEPT),
            ("map", lambda image, label: (image.reshape(IMAGE_SHAPE).astype(np.float32) / 255, label)),
        ],
        128,
    ),
}


def check_batches(batches: Iterable[Any], workload: str) -> None:
    make_values, stages, size = WORKLOADS[workload]
    values = make_values()
    actual, expected = (list(map(_leaves, each)) for each in (batches, _numpy_batches(workload, values)))
    rows = zip(*(column[:_CHECKED_BY_LOOP] for column in _leaves(values)), strict=True)
    on_rows = [(method, lambda row, f=f: f(*_leaves(row))) for method, f in stages]
    first = list(map(_leaves, itertools.islice(python_chain(rows, on_rows), size)))  # type: ignore[arg-type]
    expected.append(tuple(map(np.array, zip(*first, strict=True))))
    if len(actual) + 1 != len(expected) or not all(map(_same, actual + actual[:1], expected)):
        raise AssertionError("the batches are not those that a plain loop gives")


def _leaves(element: Any) -> tuple[Any, ...]:
    return element if isinstance(element, tuple) else (element,)


def _same(actual: tuple[Any, ...], expected: tuple[Any, ...]) -> bool:
    return all(a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(actual, expected, strict=True))


def _split(array: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Iterating over a reshaped array is quicker than slicing it."""
    whole = len(array) - len(array) % size
    return itertools.chain(array[:whole].reshape(-1, size), [array[whole:]] * (whole < len(array)))


def _checked_pass(batches: Callable[[], Iterable[Any]], workload: str) -> Call:
    check_batches(batches(), workload)
    return lambda: collections.deque(batches(), maxlen=0)


def _numpy_batches(workload: str, values: Any) -> Iterator[Any]:
    _, stages, size = WORKLOADS[workload]
    if workload == "images":
        return _numpy_images(values[0], values[1], size)
    if workload == "branch":
        return _split(np.where(values & 1, 3 * values + 1, values >> 1), size)
    for method, function in stages:
        values = function(values) if method == "map" else values.compress(function(values))
    return _split(values, size)


def _numpy_images(images: np.ndarray, labels: np.ndarray, size: int) -> Iterator[Any]:
    """A batch at a time, which stays in the cache."""
    for rows in _split(np.flatnonzero(labels < LABELS_KEPT), size):
        batch = images.take(rows, axis=0).reshape(-1, *IMAGE_SHAPE).astype(np.float32)
        batch /= 255
        yield batch, labels.take(rows)


def numpy_peer(workload: str) -> Call:
    values = WORKLOADS[workload].make_values()
    return _checked_pass(lambda: _numpy_batches(workload, values), workload)


def polars_peer(workload: str) -> Call:
    """A lazy query, built beforehand."""
    if workload == "images":
        raise NotImplementedError("Polars is not meant for images")
    os.environ.setdefault("POLARS_MAX_THREADS", str(peers.thread_count()))
    pl = importlib.import_module("polars")
    make_values, stages, size = WORKLOADS[workload]
    query, x = pl.LazyFrame({"x": make_values()}), pl.col("x")
    if workload == "branch":
        query = query.select(x=pl.when((x & 1) == 0).then(x // 2).otherwise(3 * x + 1))
    else:
        for method, function in stages:
            query = query.select(x=function(x)) if method == "map" else query.filter(function(x))
    return _checked_pass(lambda: _split(query.collect().to_series().to_numpy(), size), workload)


def numba_peer(workload: str) -> Call:
    """A parallel loop written for this one workload, and compiled beforehand."""
    numba = importlib.import_module("numba")
    numba.set_num_threads(min(peers.thread_count(), numba.config.NUMBA_NUM_THREADS))
    make_values, stages, size = WORKLOADS[workload]
    values, compile_loop = make_values(), numba.njit(parallel=True)
    if workload == "images":
        return _checked_pass(_numba_images(numba, values[0], values[1], size), workload)
    if workload == "integers":
        loop = compile_loop(_sieve_loop(numba.prange))
    else:
        loop = compile_loop(_map_loop(numba.prange, numba.njit(stages[0][1])))
    # NumPy allocates the result, since it asks for huge pages and Numba does not.
    return _checked_pass(lambda: _split(loop(values, np.empty_like(values)), size), workload)


def _map_loop(prange: Any, function: Any) -> Any:
    def loop(values: Any, out: Any) -> Any:
        for i in prange(len(values)):
            out[i] = function(values[i])
        return out

    return loop


def _sieve_loop(prange: Any) -> Any:
    """`VARIED_STAGES`, with no branch to mispredict."""

    def loop(values: Any, out: Any) -> Any:
        counts = np.zeros(len(values) // _NUMBA_CHUNK, np.int64)
        for chunk in prange(len(counts)):
            part, kept, count = values[chunk * _NUMBA_CHUNK :], out[chunk * _NUMBA_CHUNK :], 0
            for i in range(_NUMBA_CHUNK):
                a = part[i] * 3 + 1
                b = a ^ 21845
                c = kept[count] = b // 5 - 1000
                count += (a % 7 != 0) & ((b & 12) != 4) & (c > 300_000)
            counts[chunk] = count
        total = 0
        for chunk in range(len(counts)):
            kept, packed = out[chunk * _NUMBA_CHUNK :], out[total:]
            for i in range(counts[chunk]):
                packed[i] = kept[i]
            total += counts[chunk]
        return out[:total]

    return loop


def _numba_images(numba: Any, images: np.ndarray, labels: np.ndarray, size: int) -> Call:
    prange = numba.prange

    def scale(images: Any, rows: Any, out: Any) -> Any:
        for i in prange(len(rows)):
            image, scaled = images[rows[i]], out[i]
            for pixel in range(len(image)):
                scaled[pixel] = np.float32(image[pixel]) / np.float32(255)
        return out

    loop = numba.njit(parallel=True, error_model="numpy")(scale)

    def batches() -> Iterator[Any]:
        for rows in _split(np.flatnonzero(labels < LABELS_KEPT), size):
            batch = loop(images, rows, np.empty((len(rows), images.shape[1]), np.float32))
            yield batch.reshape(-1, *IMAGE_SHAPE), labels.take(rows)

    return batches
