"""Times the CUDA kernels beside PyTorch on shapes drawn at random, and prints each ratio and a summary.

python -m scripts.gpu_survey {training,tf32,inference,add,gradient} ... [--count N] [--seed S]
"""

import argparse
import copy
import random
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import kernels
from benchmarks._support import peers
from benchmarks._support.gpu import require_gpu, rotating
from benchmarks._support.recurrent import Shape
from kernels.gru import GRU
from kernels.lstm import LSTM

from .recurrent_survey import draw_size, race

Call = Callable[[], list[Any]]  # gives the arrays that are checked

_MOST_FLOPS = 2e11  # of a forward pass
_BIAS_CALLS = 20  # between two waits


class Match(NamedTuple):
    name: str
    ours: Call
    peer: Call
    exact: list[Any]  # in float64
    calls: int = 1  # of the op, in one of `ours`


def _to_cupy(tensor: Any) -> Any:
    return require_gpu().from_dlpack(tensor.detach())


def recurrent_matches(cell: str, rng: random.Random, *, train: bool, tf32: bool = False) -> Iterator[Match]:
    size = partial(draw_size, rng)
    while True:
        shape = Shape(cell, size(8, 1024), size(32, 2048), rng.randint(1, 4), size(1, 512), size(10, 200))
        if shape.work().flops <= _MOST_FLOPS:
            yield _recurrent_match(shape, rng.random() < 0.25, train, tf32)


def _recurrent_match(shape: Shape, bidirectional: bool, train: bool, tf32: bool) -> Match:
    torch, (cell, inputs, units, layers, batch, steps, _) = peers.torch_on_gpu(), shape
    sizes, is_lstm = (inputs, units, layers), cell == "LSTM"
    module = getattr(torch.nn, cell)(*sizes, bidirectional=bidirectional, device="cuda").train(train)
    params = {name: _to_cupy(value).copy() for name, value in module.named_parameters()}
    net: Any = (LSTM if is_lstm else GRU)(*sizes, bidirectional=bidirectional, params=params)
    net.tf32 = tf32
    x = torch.randn(steps, batch, inputs, device="cuda")
    dy = torch.randn(steps, batch, units * (1 + bidirectional), device="cuda")
    our_x, our_dy = _to_cupy(x), _to_cupy(dy)

    def ours() -> list[Any]:
        if not train:
            return [net(our_x)[0]]
        (y, _), backward = net.vjp(our_x)
        gradients = backward(our_dy)
        return [y, *(gradients[name] for name in ("x", *params))]

    def peer(module: Any, x: Any, dy: Any) -> list[Any]:
        torch.backends.cudnn.allow_tf32 = tf32
        with torch.inference_mode(not train):
            y, _ = module(x)
        return [y, *torch.autograd.grad(y, [x, *module.parameters()], dy)] if train else [y]

    exact = peer(copy.deepcopy(module).double(), x.double().requires_grad_(train), dy.double())
    name = (
        f"{inputs} to {units} units, {layers} layers{' both ways' * bidirectional}, {steps} steps of {batch}"
    )
    return Match(name, ours, partial(peer, module, x.requires_grad_(train), dy), exact)


def bias_matches(rng: random.Random, *, gradient: bool) -> Iterator[Match]:
    size = partial(draw_size, rng)
    while True:
        batch, channels, side = size(1, 256), size(3, 4096), size(1, 224)
        if batch * side > 1 and 1 << 10 <= batch * channels * side**2 <= 1 << 27:
            layout, dtype = rng.choice(["NHWC", "NCHW"]), rng.choice(["float16", "float32"])
            shape = (batch, side, side, channels) if layout == "NHWC" else (batch, channels, side, side)
            yield _bias_match(shape, layout, dtype, gradient)


def _bias_match(shape: tuple[int, ...], layout: Any, dtype: str, gradient: bool) -> Match:
    torch, axis = peers.torch_on_gpu(), 3 if layout == "NHWC" else 1
    draw = partial(torch.randn, device="cuda", dtype=getattr(torch, dtype))
    x, bias = draw(shape), draw(shape[axis])
    others, column, our_bias = (
        [a for a in range(4) if a != axis],
        bias.view(-1, *[1] * (3 - axis)),
        _to_cupy(bias),
    )

    def ours(x: Any) -> Any:
        if gradient:
            return kernels.bias_add_grad(x, data_format=layout)
        return kernels.bias_add(x, our_bias, data_format=layout)

    def peer(x: Any) -> Any:
        return x.sum(others) if gradient else x + column

    def repeated(op: Callable[[Any], Any], x: Any) -> Call:
        call = rotating(op, "cuda", x)

        def run() -> list[Any]:
            for _ in range(_BIAS_CALLS - 1):
                call()
            return [call()]

        return run

    name = f"{'x'.join(map(str, shape))} {dtype} {layout}"
    return Match(name, repeated(ours, _to_cupy(x)), repeated(peer, x), [peer(x.double())], _BIAS_CALLS)


_CELLS = ("LSTM", "GRU")
SURVEYS: dict[str, dict[str, Callable[[random.Random], Iterator[Match]]]] = {
    "training": {f"{cell} training": partial(recurrent_matches, cell, train=True) for cell in _CELLS},
    "tf32": {"LSTM training with TF32": partial(recurrent_matches, "LSTM", train=True, tf32=True)},
    "inference": {f"{cell} inference": partial(recurrent_matches, cell, train=False) for cell in _CELLS},
    "add": {"Bias add": partial(bias_matches, gradient=False)},
    "gradient": {"Bias gradient": partial(bias_matches, gradient=True)},
}


def _error(call: Call, exact: list[Any]) -> float:
    """The largest among the arrays, relative to each one's norm."""
    torch = peers.torch_on_gpu()
    results = [each.detach() if torch.is_tensor(each) else torch.from_dlpack(each) for each in call()]
    pairs = zip(results, map(torch.detach, exact), strict=True)
    return torch.stack([(result - wanted).norm() / wanted.norm() for result, wanted in pairs]).max().item()


def _waited_for(call: Call) -> Callable[[], object]:
    wait = require_gpu().cuda.runtime.deviceSynchronize
    return lambda: (call(), wait())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("surveys", nargs="+", choices=SURVEYS)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    peers.torch_on_gpu().manual_seed(args.seed)
    for title, draw in (each for name in args.surveys for each in SURVEYS[name].items()):
        ratios, errors = [], []
        for _, match in zip(range(args.count), draw(random.Random(args.seed)), strict=False):
            errors.append(_error(match.ours, match.exact) / _error(match.peer, match.exact))
            seconds, ratio = race([_waited_for(match.ours), _waited_for(match.peer)])
            ratios.append(ratio)
            print(
                f"  {match.name:58} {seconds / match.calls * 1e6:9.1f} µs {ratio:6.2f}×, "
                f"with {errors[-1]:.2f} of the error",
                flush=True,
            )
        print(
            f"{title}: least {min(ratios):.2f}×, geometric mean {statistics.geometric_mean(ratios):.2f}×, "
            f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)} slower, "
            f"at most {max(errors):.2f} of the error"
        )


if __name__ == "__main__":
    main()
