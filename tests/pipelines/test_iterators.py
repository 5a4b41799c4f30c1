"""An iterator loses nothing to other threads, or to an exception from a signal's handler."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kernels.data import Dataset

PIPELINES = {
    "traced": lambda ds: ds.map(lambda x: x * 3).filter(lambda x: x % 2 == 0),
    "batched": lambda ds: ds.filter(lambda x: x % 3 != 0).batch(5).map(lambda x: x[0]),
    "reordered": lambda ds: ds.map(lambda x: -x).shard(2, 1).shuffle(9, 0, False).take(10**6),
    "called": lambda ds: ds.map(lambda x: x.item()).batch(2).map(lambda x: x[0]).take(10**6),
    "prefetched": lambda ds: ds.take(1500).map(lambda x: x.item()).prefetch(4),
}
each_pipeline = pytest.mark.parametrize("name", PIPELINES)


@each_pipeline
def test_threads_can_share_an_iterator(short_blocks, name):
    dataset = PIPELINES[name](Dataset.range(6000))
    elements, interval = iter(dataset), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            shares = list(pool.map(lambda _: list(elements), range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert np.array_equal(np.sort(np.concatenate(shares)), sorted(dataset))


def test_a_function_cannot_draw_from_its_own_iterator():
    elements = iter(Dataset.range(3).map(lambda x: next(elements)))
    with pytest.raises(ValueError, match="inside one of its own draws"):
        next(elements)


def drain_with_interrupts(elements, seed):
    """The elements, and how many draws were interrupted."""
    drawn, interrupts, is_drawing = [], 0, False

    def interrupt(*_):
        nonlocal is_drawing
        if is_drawing:
            is_drawing = False
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for delay in np.random.default_rng(seed).uniform(1e-5, 1e-3, 10_000):
            try:
                is_drawing = True
                signal.setitimer(signal.ITIMER_REAL, delay)
                drawn.extend(elements)
                is_drawing = False
                break
            except KeyboardInterrupt:
                interrupts += 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    return drawn, interrupts


@each_pipeline
def test_iteration_goes_on_after_an_interrupt(short_blocks, name):
    expected = list(PIPELINES[name](Dataset.range(6000)))
    drawn, interrupts = drain_with_interrupts(iter(PIPELINES[name](Dataset.range(6000))), seed=0)
    assert interrupts
    if name == "called":  # as in a plain loop, the element whose call was interrupted is lost
        assert len(drawn) >= len(expected) - interrupts and drawn == sorted(set(drawn))
    else:
        assert drawn == expected
