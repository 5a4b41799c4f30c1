"""Map and filter fusion, on the chains of TensorFlow's tf.data benchmarks and on varied data.

Items are elements, so the inverse of a case's rate is its time per element.
"""

import collections
from typing import Any

from ._support import Work, data_peers, require
from ._support.data import (
    CHAINS,
    DRAWN,
    VARIED_LENGTH,
    VARIED_STAGES,
    Stages,
    check_constant,
    check_varied,
    draw,
    reference_chain,
    untraceable_chain,
    varied_values,
    with_stages,
)

FUSION = ["fused", "unfused"]


def _pipeline(source: Any, stages: Stages, fusion: str) -> Any:
    on = fusion == "fused"
    options = require("data.Options")(map_fusion=on, filter_fusion=on, map_and_filter_fusion=on)
    return with_stages(source, stages).with_options(options)


def _endless(value: int, stages: Stages, fusion: str) -> Any:
    return _pipeline(require("data.Dataset").from_tensors(value).repeat(), stages, fusion)


def _drawing_work(operations: int) -> Work:
    return Work(flops=DRAWN * operations, items=DRAWN)


class Chain:
    """Draws from a running iterator. The source is constant, but each element is stored and computed."""

    params = (CHAINS, [0, 1, 2, 5, 10, 20, 50], FUSION)
    param_names = ["chain", "length", "fusion"]
    version = "1"
    setup_once = True
    peers = {"time_draw": {"python": data_peers.python_integers, "tensorflow": data_peers.tensorflow_chain}}

    def setup(self, chain: str, length: int, fusion: str) -> None:
        self.elements = iter(_endless(*reference_chain(chain, length), fusion))
        next(self.elements)  # which traces

    def time_draw(self, chain: str, length: int, fusion: str) -> None:
        draw(self.elements, DRAWN)

    def check_answer(self, chain: str, length: int, fusion: str) -> None:
        check_constant(self.elements, DRAWN, *reference_chain(chain, length))

    def work(self, chain: str, length: int, fusion: str) -> Work:
        return _drawing_work(length * {"map": 0, "filter": 2, "map_and_filter": 3}[chain])


class UntraceableChain:
    """A fused map-and-filter chain whose functions have to be called for each element."""

    params = ([1, 50],)
    param_names = ["length"]
    version = "2"
    setup_once = True
    peers = {"time_draw": {"python": data_peers.python_numpy_scalars}}

    def setup(self, length: int) -> None:
        self.dataset = _endless(*untraceable_chain(length), "fused")
        self.elements = iter(self.dataset)
        next(self.elements)

    def time_draw(self, length: int) -> None:
        draw(self.elements, DRAWN)

    def check_answer(self, length: int) -> None:
        if "traced" in self.dataset.explain():
            raise AssertionError("a function that draws from an iterator was traced")
        check_constant(self.elements, DRAWN, *untraceable_chain(length))

    def work(self, length: int) -> Work:
        return _drawing_work(3 * length)


class VariedData:
    """A whole pass, planning and tracing included, over random values of which the filters drop most."""

    params = (FUSION,)
    param_names = ["fusion"]
    version = "1"
    setup_once = True
    peers = {"time_pass": {"python": data_peers.python_varied, "numpy": data_peers.numpy_varied}}

    def setup(self, fusion: str) -> None:
        source = require("data.Dataset").from_tensor_slices(varied_values())
        self.dataset = _pipeline(source, VARIED_STAGES, fusion)

    def time_pass(self, fusion: str) -> None:
        collections.deque(self.dataset, maxlen=0)

    def check_answer(self, fusion: str) -> None:
        check_varied(self.dataset)

    def work(self, fusion: str) -> Work:
        return Work(flops=4 * VARIED_LENGTH, items=VARIED_LENGTH)  # the operations before the first drop
