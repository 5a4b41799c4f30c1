"""Each pass over a shuffle has its own order, whoever makes it."""

import itertools
import time

import pytest

from kernels.data import Dataset

torch = pytest.importorskip("torch")


class Shares(torch.utils.data.IterableDataset):
    def __init__(self):
        self.shuffled = Dataset.range(20).shuffle(20, seed=1)

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        return map(int, self.shuffled.shard(worker.num_workers, worker.id))


def epochs(count, **options):
    loader = torch.utils.data.DataLoader(Shares(), batch_size=None, num_workers=2, **options)
    return [tuple(loader) for _ in range(count)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_loaders_workers_agree_on_another_order_in_each_epoch(start):
    orders = epochs(2, multiprocessing_context=start)
    assert orders[0] != orders[1] and [sorted(each) for each in orders] == [list(range(20))] * 2
    if start == "fork":
        assert epochs(2, multiprocessing_context=start) == orders


def test_a_seeded_order_does_not_depend_on_how_far_a_prefetch_has_read():
    def second(pause):
        dataset = Dataset.from_generator(lambda: range(10)).shuffle(4, seed=1).repeat().prefetch(100)
        first = iter(dataset)
        next(first)
        time.sleep(pause)
        return list(itertools.islice(dataset, 30))

    unread = Dataset.from_generator(lambda: range(10)).shuffle(4, seed=1).repeat()
    iter(unread)
    assert second(0.1) == list(itertools.islice(unread, 30))


def train(rank, shuffled, results):
    torch.manual_seed(rank)
    data = Shares()
    data.shuffled = shuffled.shard(2, rank)
    loader = torch.utils.data.DataLoader(data, batch_size=None, num_workers=2, multiprocessing_context="fork")
    if rank == 0:
        epochs(1)  # as for validation
    results.put([list(loader) for _ in range(3)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_the_ranks_of_a_job_lose_no_element(start):
    results = torch.multiprocessing.get_context(start).SimpleQueue()
    torch.multiprocessing.start_processes(train, (Shares().shuffled, results), nprocs=2, start_method=start)
    joined = [tuple(first + second) for first, second in zip(results.get(), results.get(), strict=True)]
    assert len(set(joined)) == 3 and [sorted(each) for each in joined] == [list(range(20))] * 3


@pytest.mark.filterwarnings("ignore")
def test_two_loaders_of_one_dataset_can_run_side_by_side():
    loader = torch.utils.data.DataLoader(
        Shares(), batch_size=None, num_workers=2, multiprocessing_context="fork"
    )
    for _ in range(5):
        first, second = zip(*zip(loader, loader, strict=True), strict=True)
        assert first != second and sorted(first) == sorted(second) == list(range(20))
