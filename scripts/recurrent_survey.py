"""Times recurrent nets of random shapes beside their peers, and prints each ratio and a summary.

python -m scripts.recurrent_survey step [--precision int8] [--cell GRU] [--count N] [--seed S]
"""

import os

# NumPy only checks answers here, and its BLAS's threads would spin beside the contenders.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import functools
import logging
import math
import random
import statistics
import time
import timeit
from collections.abc import Callable
from typing import NamedTuple

from benchmarks._support import peers, recurrent, recurrent_peers
from benchmarks._support.recurrent import Call, Contender, Shape

Make = Callable[[Shape], Contender]

_ROUNDS = 5
_SAMPLE_SECONDS = 0.01
_MOST_FLOPS = 1e10  # of a forward pass, which keeps a survey to minutes


class Survey(NamedTuple):
    ours: Make
    peers: list[Make]
    most_units: int
    most_batch: int
    steps: tuple[int, int]
    least_units: int = 32


def _through_module(make: Callable[[Shape, str], Contender]) -> Make:
    return lambda shape: make(shape, f"kernels.{shape.cell.lower()}.torch")


def _on_each_count(make: Callable[..., Contender]) -> list[Make]:
    """Of threads: ONNX Runtime is often quicker on one."""
    return [functools.partial(make, threads=count) for count in {1, peers.thread_count()}]


_INFER, _TRAIN = recurrent_peers.pytorch_sequence, recurrent_peers.pytorch_training
SURVEYS = {
    "step": Survey(recurrent.frozen_step, _on_each_count(recurrent_peers.onnxruntime_step), 1024, 64, (1, 1)),
    "frozen": Survey(
        recurrent.frozen_sequence,
        [*_on_each_count(recurrent_peers.onnxruntime_sequence), _INFER],
        1024,
        64,
        (10, 200),
    ),
    "training": Survey(_through_module(_TRAIN), [_TRAIN], 512, 512, (10, 200)),
    "inference": Survey(_through_module(_INFER), [_INFER], 512, 512, (10, 200)),
    "module-step": Survey(_through_module(_INFER), [_INFER], 512, 64, (1, 1)),
}
_LOWER = {"int8": ["step", "frozen"], "bfloat16": ["training"]}


def draw_size(rng: random.Random, least: int, most: int) -> int:
    """Sizes are log-uniform, and half of them are rounded to a power of two, as people choose them."""
    exponent = rng.uniform(math.log2(least), math.log2(most))
    return max(least, round(2 ** rng.choice([exponent, round(exponent)])))


def draw(survey: Survey, cell: str, rng: random.Random) -> Shape:
    size = functools.partial(draw_size, rng)
    while True:
        widths = size(8, survey.most_units), size(survey.least_units, survey.most_units)
        shape = Shape(cell, *widths, rng.choice([1, 2]), size(1, survey.most_batch), size(*survey.steps))
        if shape.work().flops <= _MOST_FLOPS:
            return shape


def race(calls: list[Call]) -> tuple[float, float]:
    """The first call's median time, and the median over the rounds of the fastest other's time over it."""
    counts = [math.ceil(_SAMPLE_SECONDS / min(timeit.repeat(call, number=1, repeat=2))) for call in calls]
    rounds = [list(map(_sample, calls, counts)) for _ in range(_ROUNDS)]
    ratios = [min(others) / ours for ours, *others in rounds]
    return statistics.median(ours for ours, *_ in rounds), statistics.median(ratios)


def _sample(call: Call, count: int) -> float:
    # Waits until the last contender's threads have stopped spinning.
    while timeit.timeit(lambda: time.sleep(0.005), number=1, timer=time.process_time) > 0.0005:
        pass
    timeit.timeit(call, number=math.ceil(count / 2))
    return timeit.timeit(call, number=count) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", choices=SURVEYS)
    parser.add_argument("--cell", choices=["LSTM", "GRU"], action="append")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--shape", action="append", help="INPUTS,UNITS,LAYERS,BATCH,STEPS, in place of a draw"
    )
    parser.add_argument("--precision", choices=["int8", "bfloat16"], default="float32")
    args = parser.parse_args()
    survey = SURVEYS[args.survey]
    if args.precision != "float32":
        if args.survey not in _LOWER[args.precision]:
            parser.error(f"a peer has {args.precision} only for: {', '.join(_LOWER[args.precision])}")
        peers_with_it = [make for make in survey.peers if make is not _INFER]
        survey = survey._replace(peers=peers_with_it, least_units=128, most_units=1024)
    logging.disable(logging.WARNING)  # the quantizer's advice
    for cell in args.cell or ["LSTM", "GRU"]:
        rng, ratios = random.Random(args.seed), []
        named = [Shape._make([cell, *map(int, text.split(",")), args.precision]) for text in args.shape or ()]
        for shape in named or [draw(survey, cell, rng) for _ in range(args.count)]:
            shape = shape._replace(precision=args.precision)
            contenders = [make(shape) for make in (survey.ours, *survey.peers)]
            our_error, *errors = (each.check() for each in contenders)
            seconds, ratio = race([each.call for each in contenders])
            ratios.append(ratio)
            flops, weights = shape.work(train=args.survey == "training").flops, 4 * shape.weights
            print(
                f"{cell} {','.join(map(str, shape[1:-1])):20} {weights / 2**20:6.2f} MiB "
                f"{seconds * 1e6:10.1f} µs {flops / seconds / 1e9:4.0f} GFLOP/s {ratio:6.2f}×, "
                f"with {our_error / min(errors):.2f} of the error",
                flush=True,
            )
        print(f"{cell}: least {min(ratios):.2f}×, geometric mean {statistics.geometric_mean(ratios):.2f}×")


if __name__ == "__main__":
    main()
