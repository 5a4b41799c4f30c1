"""Plain Python loops to compare pipelines with, and a record of all that a consumer can see."""

import itertools
import warnings

import numpy as np

from kernels.data import Dataset, Options

SETTINGS = [Options(*flags) for flags in itertools.product([False, True], repeat=3)]
UNFUSED = SETTINGS[0]


def awkward_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([True, False])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        return np.array([0, -0.0, 0.5, 2, -1, 0.1, np.inf, -np.inf, np.nan, info.max, info.tiny], dtype)
    info = np.iinfo(dtype)
    return np.array([0, 1, 2, 7, 64, info.max, info.min, *([-1, -7] if info.min else [])], dtype)


def build(values, stages):
    dataset = Dataset.from_tensor_slices(values)
    for method, argument in stages:
        dataset = call(getattr(dataset, method), argument)
    return dataset


def call(function, element):
    return function(*element) if isinstance(element, tuple) else function(element)


def as_numpy(result):
    if isinstance(result, tuple):
        return tuple(map(as_numpy, result))
    return np.asarray(result)[()] if isinstance(result, int | float | np.ndarray) else result


def stack(elements):
    if isinstance(elements[0], tuple):
        return tuple(map(stack, zip(*elements, strict=True)))
    if isinstance(elements[0], dict):
        return {key: stack([element[key] for element in elements]) for key in elements[0]}
    return np.stack(elements)


def plain_loop(values, stages):
    """The elements, with an exception in the place of each one that failed."""
    if not stages:
        yield from zip(*map(np.copy, values), strict=True) if isinstance(values, tuple) else values.copy()
        return
    *earlier, (method, argument) = stages
    if method == "repeat":
        for _ in range(argument):
            yield from plain_loop(values, earlier)
        return
    held, taken = [], 0
    if (method, argument) == ("take", 0):
        return
    for element in plain_loop(values, earlier):
        if isinstance(element, Exception):
            yield element
            continue
        try:
            if method == "map":
                yield as_numpy(call(argument, element))
            elif method == "filter":
                if np.ndim(verdict := call(argument, element)):
                    raise TypeError
                if verdict:
                    yield element
            elif method == "shard":
                if (taken := taken + 1) % argument[0] == (argument[1] + 1) % argument[0]:
                    yield element
            elif method == "take":
                yield element
                if (taken := taken + 1) == argument:
                    return
            else:
                held.append(element)
                if len(held) == argument:
                    full, held = held, []
                    yield stack(full)
        except Exception as error:
            yield error
    if held:
        try:
            yield stack(held)
        except ValueError as error:
            yield error


def fingerprint(element):
    """Equal only for the same structure, types and bits; but all NaNs are one."""
    if isinstance(element, Exception):
        return type(element)
    if isinstance(element, tuple):
        return type(element), [fingerprint(part) for part in element]
    if isinstance(element, dict):
        return [(key, fingerprint(part)) for key, part in element.items()]
    if not isinstance(element, np.ndarray | np.generic):
        return type(element), element
    if element.dtype.kind not in "biuf" or element.size <= 8:
        contents = (element.astype(str) if element.dtype == object else element).tolist()
    else:
        contents = np.where(element != element, np.nan, element) if element.dtype.kind == "f" else element
        contents = hash(contents.tobytes())
    return isinstance(element, np.ndarray), element.dtype, element.shape, repr(contents)


def observe(iterable, after_each=None, **errstate):
    """Each element, error and warning, in the order in which they reach the consumer."""
    seen = []
    with warnings.catch_warnings(), np.errstate(**errstate):
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: seen.append(str(message))
        iterator = iter(iterable)
        for draws in itertools.count():
            try:
                seen.append(fingerprint(next(iterator)))
            except StopIteration:
                return seen
            except Exception as error:
                seen.append(fingerprint(error))
            if after_each:
                after_each(draws)
