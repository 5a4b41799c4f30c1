"""How many elements a pipeline gives, where its stages alone tell."""

import math

from .stages import Batch, Filter, Range, Repeat, Shard, Stage, Take, Tensors, Transform


def length_of(stage: Stage) -> int:
    chain = [stage]
    while isinstance(last := chain[-1], Transform):
        chain.append(last.source)
    length: float | None = None
    for each in reversed(chain):
        length = _after(each, length)
    if length is None:
        raise TypeError("the dataset's length cannot be known, since it has a filter or a generator")
    if length == math.inf:
        raise TypeError("the dataset is endless")
    return int(length)


def _after(stage: Stage, length: float | None) -> float | None:
    match stage:
        case Tensors(block):
            return block.length
        case Range(numbers):
            return (numbers[-1] - numbers[0]) // numbers.step + 1 if numbers else 0
        case Take(count=0) | Repeat(count=0):
            return 0
        case _ if not length:
            return length
        case Filter():
            return None
        case Take(count=count):
            return min(length, count)
        case Repeat(count=count):
            return length * (math.inf if count is None else count)
        case Shard(count=count, index=index) if length < math.inf:
            return max(0, -((index - length) // count))
        case Batch(size=size, drop_remainder=drops) if length < math.inf:
            return length // size if drops else -(-length // size)
    return length
