"""Map and filter fusion, on the chains of TensorFlow's tf.data benchmarks and on varied data.

Items are elements, so the inverse of a case's rate is its time per element.
"""

import collections
import functools
import re
from typing import Any

from ._support import Work, data_batches, data_peers, require
from ._support.data import (
    CHAINS,
    DRAWN,
    VARIED_LENGTH,
    VARIED_STAGES,
    Stages,
    check_constant,
    check_every_stage_counts,
    check_varied,
    draw,
    reference_chain,
    untraceable_chain,
    varied_values,
    with_stages,
)

# "staged" traces each function just as "fused" does, so the ratio of those two is what fusion gains.
# "unfused" has no optimisation at all.
FUSION = ["fused", "staged", "unfused"]


def _pipeline(source: Any, stages: Stages, fusion: str) -> Any:
    on = fusion == "fused"
    # One fusion has to be on for anything to be traced. This is one that finds nothing to join.
    idle = "filter_fusion" if any(method == "map" for method, _ in stages) else "map_fusion"
    switches = dict.fromkeys(["map_fusion", "filter_fusion", "map_and_filter_fusion"], on)
    options = require("data.Options")(**switches | {idle: fusion != "unfused"})
    return with_stages(source, stages).with_options(options)


def _sliced(values: Any, stages: Stages, fusion: str) -> Any:
    return _pipeline(require("data.Dataset").from_tensor_slices(values), stages, fusion)


def _endless(value: int, stages: Stages, fusion: str) -> Any:
    return _pipeline(require("data.Dataset").from_tensors(value).repeat(), stages, fusion)


def _check_plan(dataset: Any, stages: Stages, fusion: str) -> None:
    """That the timed dataset has all its functions, in as many stages as its name says, and traces them."""
    lines = [line for line in dataset.explain().splitlines() if line.startswith(("Map", "Filter"))]
    functions = sum(map(int, re.findall(r"(\d+) (?:map|filter)", "\n".join(lines))))
    wanted = min(1, len(stages)) if fusion == "fused" else len(stages)
    traced = sum(": traced" in line for line in lines)
    if (functions, len(lines), traced) != (len(stages), wanted, wanted * (fusion != "unfused")):
        raise AssertionError(
            f"{functions} functions in {len(lines)} stages, {traced} traced, are not {fusion}"
        )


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
        self.dataset = _endless(*reference_chain(chain, length), fusion)
        self.elements = iter(self.dataset)
        next(self.elements)  # which traces

    def time_draw(self, chain: str, length: int, fusion: str) -> None:
        draw(self.elements, DRAWN)

    def check_answer(self, chain: str, length: int, fusion: str) -> None:
        value, stages = reference_chain(chain, length)
        check_constant(self.elements, DRAWN, value, stages)
        check_every_stage_counts(functools.partial(_sliced, fusion=fusion), stages)
        _check_plan(self.dataset, stages, fusion)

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
    """A whole pass, element by element, over random values of which the filters drop most."""

    params = (FUSION,)
    param_names = ["fusion"]
    version = "1"
    setup_once = True
    peers = {"time_pass": {"python": data_peers.python_varied, "numpy": data_peers.numpy_varied}}

    def setup(self, fusion: str) -> None:
        self.dataset = _sliced(varied_values(), VARIED_STAGES, fusion)

    def time_pass(self, fusion: str) -> None:
        collections.deque(self.dataset, maxlen=0)

    def check_answer(self, fusion: str) -> None:
        check_varied(self.dataset)
        _check_plan(self.dataset, VARIED_STAGES, fusion)

    def work(self, fusion: str) -> Work:
        return Work(flops=4 * VARIED_LENGTH, items=VARIED_LENGTH)  # the operations before the first drop


class Batches:
    """A whole pass over random data into batches, of a dataset that has made a pass before."""

    params = (list(data_batches.WORKLOADS),)
    param_names = ["workload"]
    version = "1"
    setup_once = True
    peers = {
        "time_pass": {
            "numpy": data_batches.numpy_peer,
            "polars": data_batches.polars_peer,
            "numba": data_batches.numba_peer,
        }
    }

    def setup(self, workload: str) -> None:
        make_values, stages, size = data_batches.WORKLOADS[workload]
        self.dataset = _sliced(make_values(), stages, "fused").batch(size)
        if "called" in self.dataset.explain():
            raise NotImplementedError(
                "this commit calls these functions for each element, for seconds a pass"
            )
        self.time_pass(workload)

    def time_pass(self, workload: str) -> None:
        collections.deque(self.dataset, maxlen=0)

    def check_answer(self, workload: str) -> None:
        data_batches.check_batches(self.dataset, workload)

    def work(self, workload: str) -> Work:
        return Work(items=data_batches.IMAGES if workload == "images" else data_batches.LENGTH)
