"""Plain Python loops to compare pipelines with, and a record of all that a consumer can see."""

import itertools
import warnings

import numpy as np

from kernels.data import Dataset, Options

SETTINGS = [Options(*flags) for flags in itertools.product([False, True], repeat=3)]
UNFUSED = SETTINGS[0]


def build(values, stages):
    dataset = Dataset.from_tensor_slices(values)
    for method, argument in stages:
        dataset = getattr(dataset, method)(argument)
    return dataset


def call(function, element):
    return function(*element) if isinstance(element, tuple) else function(element)


def stack(elements):
    if isinstance(elements[0], tuple):
        return tuple(map(stack, zip(*elements, strict=True)))
    if isinstance(elements[0], dict):
        return {key: stack([element[key] for element in elements]) for key in elements[0]}
    return np.stack(elements)


def plain_loop(values, stages):
    """The elements, with an exception in the place of each one that failed."""
    if not stages:
        yield from values.copy()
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
                result = call(argument, element)
                yield result[()] if isinstance(result, np.ndarray) else result
            elif method == "filter":
                if call(argument, element):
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
    return isinstance(element, np.ndarray), element.dtype, element.shape, repr(element.tolist())


def observe(iterable, **errstate):
    """Each element, error and warning, in the order in which they reach the consumer."""
    seen = []
    with warnings.catch_warnings(), np.errstate(**errstate):
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: seen.append(str(message))
        iterator = iter(iterable)
        while True:
            try:
                seen.append(fingerprint(next(iterator)))
            except StopIteration:
                return seen
            except Exception as error:
                seen.append(fingerprint(error))
