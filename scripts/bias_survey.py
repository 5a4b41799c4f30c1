"""Times both bias ops beside NumPy and PyTorch, on named corners or on cases drawn at random.

python -m scripts.bias_survey [--cases 300] [--seed 0] [--only REGEX]
"""

import argparse
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import kernels
from benchmarks._support import peers

Call = Callable[[], Any]

OPS = ("add", "add into out", "add in place", "gradient", "gradient")
DTYPES = ("f2", "f2", "f4", "f4", "f4", "f4", "f8", "f8", "i1", "u1", "i2", "i4", "i8")
VIEWS = ("dense",) * 5 + ("permuted", "columns", "cropped", "stepped", "reversed", "unaligned", "swapped")
LARGEST_BYTES = 64 << 20
ROUNDS, SAMPLE_SECONDS = 3, 0.003
WARM_CALLS, LONGEST_WARM_UP_SECONDS = 8, 0.04
SPIN_SECONDS = 0.01  # for this long after a call, PyTorch's idle threads hold their cores


class Case(NamedTuple):
    op: str
    shape: tuple[int, ...]
    dtype: str = "f4"
    layout: str = "NHWC"
    view: str = "dense"
    out_view: str = "dense"
    seed: int = 0

    def __str__(self) -> str:
        views = f"{self.view} to {self.out_view}" if self.op == "add into out" else self.view
        return f"{self.op}, {'x'.join(map(str, self.shape))} {np.dtype(self.dtype)} {self.layout}, {views}"


def corners() -> Iterator[Case]:
    for op in ("add", "add into out", "gradient"):
        yield Case(op, (8, 16))
        yield Case(op, (4, 50_257))
        yield Case(op, (32, 512, 7, 7), layout="NCHW")
        yield Case(op, (512, 3072))
        yield Case(op, (4096, 512), view="columns")
    yield Case("gradient", (4096, 1024), "f2")
    yield Case("gradient", (32, 64, 28, 28), "f2", "NCHW")


def random_case(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    op, dtype, layout = (str(rng.choice(options)) for options in (OPS, DTYPES, ("NHWC", "NCHW")))
    elements = math.exp(rng.uniform(math.log(8), math.log(LARGEST_BYTES / np.dtype(dtype).itemsize)))
    lengths = elements ** rng.dirichlet(np.ones(rng.integers(2, 6)))
    shape = tuple(2 ** round(math.log2(n)) if rng.random() < 0.3 else round(n) for n in lengths.tolist())
    view = str(rng.choice(VIEWS if op == "add in place" else (*VIEWS, "broadcast")))
    return Case(op, shape, dtype, layout, view, str(rng.choice(VIEWS)), seed)


def array_of(shape: tuple[int, ...], dtype: str, view: str, rng: np.random.Generator) -> np.ndarray:
    def dense(lengths: Any, dtype: Any = dtype) -> np.ndarray:
        return np.ones(lengths, dtype)

    axis = int(rng.choice([len(shape) - 1, int(rng.integers(len(shape)))]))

    def along_axis(length: int, part: slice) -> np.ndarray:
        return dense((*shape[:axis], length, *shape[axis + 1 :]))[(slice(None),) * axis + (part,)]

    match view:
        case "permuted":
            order = rng.permutation(len(shape))
            return dense(np.array(shape)[order]).transpose(np.argsort(order))
        case "columns":
            return dense((*shape[:-1], 2 * shape[-1]))[..., shape[-1] // 2 :][..., : shape[-1]]
        case "cropped":
            cuts = [int(length > 2 and rng.random() < 0.6) for length in shape]
            whole = dense([length + 2 * cut for length, cut in zip(shape, cuts, strict=True)])
            return whole[tuple(slice(cut, cut + length) for length, cut in zip(shape, cuts, strict=True))]
        case "stepped":
            step = int(rng.choice([2, 2, 3, 5]))
            return along_axis(step * shape[axis], slice(None, None, step))
        case "reversed":
            return along_axis(shape[axis], slice(None, None, -1))
        case "broadcast":
            return np.lib.stride_tricks.as_strided(
                source := along_axis(1, slice(None)), shape, np.broadcast_to(source, shape).strides
            )
        case "unaligned":
            return dense(math.prod(shape) * np.dtype(dtype).itemsize + 1, "u1")[1:].view(dtype).reshape(shape)
        case "swapped":
            return dense(shape, np.dtype(dtype).newbyteorder())
    return dense(shape)


def contenders(case: Case) -> dict[str, Call]:
    """The calls to time. The peers get their bias reshaped and their tensors made beforehand."""
    rng = np.random.default_rng(case.seed)
    x, layout = array_of(case.shape, case.dtype, case.view, rng), case.layout
    axis = x.ndim - 1 if layout == "NHWC" else 1
    others = tuple(other for other in range(x.ndim) if other != axis)
    bias = np.ones(x.shape[axis], case.dtype)
    column = bias.reshape(-1, *[1] * (x.ndim - 1 - axis))
    out = array_of(case.shape, case.dtype, case.out_view, rng) if case.op == "add into out" else x
    torch, library = peers.torch(), kernels
    ours: Any = library.bias_add_grad if case.op == "gradient" else library.bias_add

    def calls(module: Any, x: Any, column: Any, out: Any, dtype: Any) -> Call:
        if case.op == "gradient":
            return lambda: x.sum(others, dtype=dtype)
        add = module.add
        return (lambda: x + column) if case.op == "add" else lambda: add(x, column, out=out)

    found: dict[str, Call] = {
        "ours": {
            "gradient": lambda: ours(x, data_format=layout),
            "add": lambda: ours(x, bias, data_format=layout),
        }.get(case.op, lambda: ours(x, bias, data_format=layout, out=out))
    }
    if all(a.dtype.isnative and a.flags.aligned and min(a.strides) >= 0 for a in (x, out)):  # all it can take
        tensors = [torch.from_numpy(array) for array in (x, column, out)]
        found["PyTorch"] = calls(torch, tensors[0], tensors[1], tensors[2], tensors[0].dtype)
    return found | {"NumPy": calls(np, x, column, out, bias.dtype)}


def sample(call: Call) -> float:
    """Seconds a call, after a warm-up in which the caches forget the last contender."""
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SAMPLE_SECONDS or count < WARM_CALLS:
        if elapsed > LONGEST_WARM_UP_SECONDS:
            return elapsed / count
        call()
        count += 1
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def race(calls: dict[str, Call]) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        quiet_at = 0.0
        for name, call in calls.items():
            samples[name].append(sample(call))
            if name == "PyTorch":
                quiet_at = time.perf_counter() + SPIN_SECONDS
        while time.perf_counter() < quiet_at:  # awake: a sleeping core comes back cold
            pass
    return {name: statistics.median(times) for name, times in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300, help="how many to draw; 0 times the named corners")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose description matches")
    arguments = parser.parse_args()
    drawn = [random_case(arguments.seed * 1_000_000 + index) for index in range(arguments.cases)]

    rows = []
    for case in drawn or corners():
        if re.search(arguments.only, str(case)):
            with np.errstate(all="ignore"):
                seconds = race(contenders(case))
            ours, peer = seconds.pop("ours"), min(seconds, key=seconds.__getitem__)
            rows.append((seconds[peer] / ours, f"{peer:8}{ours * 1e6:10.2f} µs  {case}"))
    for ratio, text in sorted(rows) if drawn else rows:
        print(f"{ratio:6.2f}× {text}")
    ratios = [ratio for ratio, _ in rows]
    slower, median = sum(ratio < 1 for ratio in ratios), statistics.median(ratios)
    print(f"{slower} of {len(rows)} are slower; worst {min(ratios):.2f}×, median {median:.2f}×")


if __name__ == "__main__":
    main()
