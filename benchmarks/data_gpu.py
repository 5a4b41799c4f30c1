"""A fused pipeline over a device array, beside the same chain as one CuPy operation after another."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._support import Work, on_backend, require, synchronizer, to_host
from ._support.data import Stages, reference_chain, with_stages
from ._support.gpu import require_gpu

LENGTH = 1 << 24  # 64 MiB, which is more than an H100's L2
ELEMENT_BYTES = 4
LINKS: dict[str, Stages] = {
    "map_and_filter": reference_chain("map_and_filter", 1)[1],  # only the first link drops anything
    "dropping": [("map", lambda x: x * 5 + 1), ("filter", lambda x: x % 101 != 0)],  # each drops about 1%
}


def _dataset_class() -> Any:
    try:
        require("data.backends.cuda")
    except NotImplementedError:
        return require("data.Dataset", "cuda")  # where older commits have that backend
    require_gpu()
    return require("data.Dataset")


def _values() -> np.ndarray:
    return np.random.default_rng(4).integers(-(10**8), 10**9, LENGTH, np.int32)


def _array_by_array(values: Any, stages: Stages) -> Any:
    for method, function in stages:
        values = function(values) if method == "map" else values[function(values)]
    return values


def _check(result: Any, stages: Stages) -> None:
    """The ends against NumPy, which would take many seconds over the whole, and the whole against CuPy."""
    values, actual = _values(), to_host(result)
    head, tail = (_array_by_array(part, stages) for part in (values[:100_000], values[-100_000:]))
    whole = to_host(_array_by_array(on_backend(values, "cuda"), stages))
    for found, wanted in ((actual[: len(head)], head), (actual[-len(tail) :], tail), (actual, whole)):
        if found.dtype != wanted.dtype or not np.array_equal(found, wanted):
            raise AssertionError("the elements are not those that the chain gives array by array")


def _cupy_chain(chain: str, length: int) -> Callable[[], Any]:
    values, stages, wait = on_backend(_values(), "cuda"), LINKS[chain] * length, synchronizer("cuda")
    _check(_array_by_array(values, stages), stages)
    return lambda: wait(_array_by_array(values, stages))


class DeviceChain:
    """A whole pass into one device batch, with its planning and tracing, but compiled beforehand."""

    params = (list(LINKS), [1, 10, 50])
    param_names = ["chain", "length"]
    version = "1"
    setup_once = True
    peers = {"time_pass": {"cupy": _cupy_chain}}

    def setup(self, chain: str, length: int) -> None:
        source = _dataset_class().from_tensor_slices(on_backend(_values(), "cuda"))
        self.dataset = with_stages(source, LINKS[chain] * length).batch(LENGTH)
        self.wait = synchronizer("cuda")
        self.time_pass(chain, length)

    def time_pass(self, chain: str, length: int) -> None:
        self.wait(list(self.dataset))

    def check_answer(self, chain: str, length: int) -> None:
        (batch,) = self.dataset
        _check(batch, LINKS[chain] * length)

    def work(self, chain: str, length: int) -> Work:
        return Work(bytes_moved=LENGTH * ELEMENT_BYTES, items=LENGTH, device="gpu")
