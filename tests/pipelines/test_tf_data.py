"""tf.data's spellings, `skip` and `len`."""

import random

import numpy as np
import pytest

from kernels.data import Dataset


def test_its_keywords_and_its_meaning_of_none():
    numbers = Dataset.from_tensor_slices(tensors=np.arange(50), name="numbers")
    picked = numbers.shard(num_shards=2, index=1).skip(count=1).take(count=2).repeat(count=2)
    batches = (
        picked.map(map_func=lambda x: -x, deterministic=False).batch(batch_size=4).prefetch(buffer_size=None)
    )
    assert [each.tolist() for each in batches] == [[-3, -5, -3, -5]]
    shuffled = numbers.shuffle(50, seed=1, reshuffle_each_iteration=None)
    assert list(shuffled) != list(shuffled)
    with pytest.raises(TypeError, match="both n and count"):
        numbers.take(n=1, count=1)


@pytest.mark.parametrize("seed", range(40))
def test_skip_and_len_agree_with_a_list(seed):
    chance = random.Random(seed)
    expected = list(range(chance.choice([0, 7, 40_000])))
    dataset = chance.choice([Dataset.range, lambda n: Dataset.from_tensor_slices(np.arange(n))])(
        len(expected)
    )
    for _ in range(4):
        n = chance.choice([0, 3, 20_000])
        dataset, expected = chance.choice(
            [
                (dataset.skip(n), expected[n:]),
                (dataset.take(n + 5), expected[: n + 5]),
                (dataset.shard(3, 1), expected[1::3]),
                (dataset.repeat(2), expected * 2),
                (dataset.map(lambda x: x + 1), [x + 1 for x in expected]),
                (dataset.map(lambda x: int(str(x))), expected),
            ]
        )
    assert (list(dataset), len(dataset)) == (expected, len(expected))
    assert (len(dataset.batch(4)), len(dataset.batch(4, True))) == (
        -(-len(expected) // 4),
        len(expected) // 4,
    )


def test_a_length_that_cannot_be_known_is_a_type_error():
    numbers = Dataset.range(5)
    for dataset in numbers.repeat(), numbers.filter(lambda x: x > 1), Dataset.from_generator(list):
        with pytest.raises(TypeError):
            len(dataset)
        assert dataset
    assert (len(numbers.repeat().batch(2).take(9)), list(numbers.skip(-1))) == (9, [])
