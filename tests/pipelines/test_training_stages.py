"""from_generator, shuffle, shard, prefetch and num_parallel_calls."""

import collections
import itertools
import pickle
import re
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from kernels.data import AUTOTUNE, Dataset, Options

from .loops import UNFUSED, fingerprint, observe

both_arms = pytest.mark.parametrize("options", [Options(), UNFUSED], ids=["fused", "unfused"])
reading_ahead = pytest.mark.parametrize(
    "ahead",
    [
        lambda dataset, function: dataset.map(function).prefetch(3),
        lambda dataset, function: dataset.map(function, num_parallel_calls=3),
        lambda dataset, function: dataset.map(function, 2).prefetch(AUTOTUNE).map(int, AUTOTUNE).prefetch(1),
    ],
    ids=["prefetch", "parallel", "both"],
)


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name == "kernels.data"]


def untraced(x):
    time.sleep(0)
    return x


def test_a_generator_starts_over_for_each_pass_and_is_never_ahead():
    made = []

    def numbers():
        for number in range(3):
            made.append(number)
            yield number

    dataset = Dataset.from_generator(numbers).map(lambda x: x * 2).repeat(2)
    elements = iter(dataset)
    assert dataset.explain() and not made
    assert (next(elements), made) == (0, [0])
    assert list(elements) == [2, 4, 0, 2, 4]


def test_a_generators_values_are_converted_and_copied_as_a_sources_are():
    def values():
        reused = np.zeros(2)
        for number in range(2):
            reused += 1
            yield {"a": (number, 0.5), "b": [1, 2], "c": reused}

    expected = [
        {"a": (np.int32(n), np.float32(0.5)), "b": np.array([1, 2], "i4"), "c": np.full(2, n + 1.0)}
        for n in range(2)
    ]
    assert list(map(fingerprint, list(Dataset.from_generator(values)))) == list(map(fingerprint, expected))


def test_a_generators_error_arrives_after_its_elements():
    def values():
        yield 1
        raise KeyError

    assert observe(Dataset.from_generator(values).prefetch(4)) == [fingerprint(np.int32(1)), KeyError]


@pytest.mark.sanitize
@pytest.mark.parametrize("size", [1, 2, 50, 299, 300, 10**12])
def test_shuffle_draws_from_a_window_in_one_order_however_elements_arrive(short_blocks, size):
    sources = [
        Dataset.range(300),
        Dataset.from_tensor_slices(np.arange(300)),
        Dataset.range(600).filter(lambda x: x % 2 == 0).map(lambda x: x // 2),
        Dataset.from_generator(lambda: range(300)),
    ]
    order, *others = (list(source.shuffle(size, seed=7)) for source in sources)
    assert others == [order] * 3
    assert sorted(order) == list(range(300))
    assert all(value < place + size for place, value in enumerate(order))
    assert (order == sorted(order)) == (size == 1)


def test_shuffle_is_uniform():
    passes = Dataset.range(4).shuffle(4, seed=0).repeat(2400).batch(4)
    counts = collections.Counter(tuple(each) for each in passes)
    assert len(counts) == 24 and 60 < min(counts.values()) <= max(counts.values()) < 140


def test_a_seed_fixes_the_orders_of_all_passes():
    def passes(**options):
        dataset = Dataset.range(50).shuffle(50, **options)
        return list(dataset), list(dataset)

    first, second = passes(seed=1)
    assert first != second and passes(seed=1) == (first, second)
    assert passes(seed=1, reshuffle_each_iteration=False) == (first, first)
    assert passes(seed=2) != passes(seed=1) and passes() != passes()
    copy = pickle.loads(pickle.dumps(Dataset.range(50).shuffle(50, seed=1)))
    assert list(copy) == first


def test_a_change_reaches_what_enters_the_shuffle_buffer_afterwards():
    def draw(options):
        offset = 0
        elements = iter(
            Dataset.range(500).map(lambda x: x + offset).shuffle(20, seed=3).with_options(options)
        )
        before = list(itertools.islice(elements, 100))
        offset = 1000
        return before + list(elements)

    assert draw(Options()) == draw(UNFUSED)
    assert sum(value < 1000 for value in draw(Options())) == 119


@both_arms
@pytest.mark.parametrize("count", [1, 3, 40, 1000])
def test_shards_share_out_the_elements(short_blocks, options, count):
    rows = Dataset.from_tensor_slices((np.arange(100), np.arange(200).reshape(100, 2))).with_options(options)
    for source in (rows, rows.filter(lambda x, _: x % 5 != 0), rows.map(lambda *row: untraced(row))):
        for index in {0, count // 2, count - 1}:
            assert observe(source.shard(count, index)) == observe(source)[index::count]


@reading_ahead
def test_order_is_kept_and_errors_arrive_at_their_element(ahead):
    def slow(x):
        time.sleep(0.001 * (x % 3 == 0))
        if x % 10 == 7:
            raise KeyError
        return 12 // (x % 10)

    source = Dataset.range(30)
    assert observe(ahead(source, slow), all="raise") == observe(source.map(slow), all="raise")
    assert not our_threads()


def test_calls_overlap():
    meeting = threading.Barrier(4, timeout=20)
    dataset = Dataset.range(8).map(lambda x: x + 0 * meeting.wait(), num_parallel_calls=4)
    assert "on up to 4 threads" in dataset.explain()
    assert list(dataset) == list(range(8))


ROWS = np.zeros((64, 2))


@pytest.mark.parametrize(
    ("dataset", "has_threads"),
    [
        (Dataset.range(64).map(lambda x: x + 1, 2).shuffle(9).batch(2).prefetch(1), False),
        (Dataset.range(64).map(untraced).prefetch(1), True),
        (Dataset.range(64).map(lambda x: x + 1, 2).map(untraced), False),
        (Dataset.range(64).map(lambda x: x + 1).map(untraced, 2).map(untraced), True),
        (Dataset.range(64).map(lambda x: x + 1, 2).with_options(UNFUSED), True),
        (Dataset.from_tensors(np.zeros(1 << 16)).repeat().prefetch(1), False),
        (Dataset.from_tensors(np.zeros(1 << 16)).repeat().batch(2).prefetch(1), True),
        (Dataset.from_tensors(np.zeros(1 << 17)).repeat().shard(2, 0).prefetch(1), True),
        (Dataset.from_tensor_slices(ROWS.astype(str)).batch(2).prefetch(1), True),
        (Dataset.from_tensor_slices(ROWS.astype(object)).shuffle(9).prefetch(1), False),
        (Dataset.from_tensor_slices(ROWS.astype(object)).prefetch(1).shuffle(9).prefetch(1), True),
    ],
)
def test_threads_start_only_where_they_pay_and_explain_says_so(dataset, has_threads):
    elements = iter(dataset)
    next(elements)
    assert bool(our_threads()) == has_threads
    assert bool(re.search(r"on a thread|on up to \d+ threads", dataset.explain())) == has_threads


def test_explaining_a_shuffle_does_not_use_up_an_order():
    explained, other = (Dataset.range(50).shuffle(50, seed=1) for _ in range(2))
    explained.explain()
    assert list(explained) == list(other)


def test_prefetch_reads_as_far_ahead_as_it_is_told():
    seen = threading.Semaphore(0)
    elements = iter(Dataset.range(99).map(lambda x: seen.release() or x).prefetch(3))
    assert next(elements) == 0
    assert all(seen.acquire(timeout=20) for _ in range(4))
    assert not seen.acquire(timeout=0.05)


@reading_ahead
def test_an_abandoned_iterator_leaves_no_thread(ahead):
    dataset = ahead(Dataset.range(10**9), untraced)
    for element in dataset:
        assert our_threads()
        if element == 5:
            break
    assert not our_threads()
    kept = iter(dataset.take(3))
    assert list(kept) == [0, 1, 2] and not our_threads()


def test_an_abandoned_generator_is_closed():
    closed = threading.Event()

    def endless():
        try:
            yield from itertools.count()
        finally:
            closed.set()

    assert next(iter(Dataset.from_generator(endless).prefetch(2))) == 0
    assert closed.wait(20)


def test_a_program_can_end_in_mid_pass():
    program = """if True:
        import time
        from kernels.data import Dataset
        elements = iter(Dataset.range(10**9).map(lambda x: time.sleep(0.001) or x, 4).batch(2).prefetch(99))
        print(next(elements))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[0 1]\n", "")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda ds: ds.from_generator(iter([1])), TypeError, "a function that makes an iterator"),
        (lambda ds: ds.shuffle(0), ValueError, "at least 1"),
        (lambda ds: ds.shuffle(2, seed="a"), TypeError, "seed needs an integer"),
        (lambda ds: ds.shard(2, 2), ValueError, "index is 2 and count is 2"),
        (lambda ds: ds.shard(0, 0), ValueError, "count is 0"),
        (lambda ds: ds.prefetch(-2), ValueError, "AUTOTUNE"),
        (lambda ds: ds.map(abs, num_parallel_calls=0), ValueError, "num_parallel_calls"),
    ],
)
def test_bad_input_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make(Dataset.range(3))
