"""The data and graph benchmarks run, and their checks catch work that is wrong or was not done."""

import itertools

import numpy as np
import pytest

import kernels.graph
from benchmarks import data, graph
from benchmarks._support import data_peers
from kernels.data import Dataset

CASES = [
    *((data.Chain, params) for params in itertools.product(data.CHAINS, [0, 2], data.FUSION)),
    (data.UntraceableChain, (1,)),
    (data.VariedData, ("fused",)),
    (graph.GroupedBias, ("BiasAdd",)),
    (graph.GroupedBias, ("BiasAddGrad",)),
    (graph.GroupedLSTM, ()),
    (graph.CachedRun, (100,)),
    (graph.Optimizer, (100,)),
]


@pytest.mark.parametrize(("benchmark", "params"), CASES)
def test_a_case_and_its_python_peers_give_the_right_answer(benchmark, params):
    case = benchmark()
    assert case.work(*params).items > 0
    case.setup(*params)
    (method,) = (name for name in dir(case) if name.startswith("time_"))
    getattr(case, method)(*params)
    case.check_answer(*params)
    for name, make in getattr(case, "peers", {}).get(method, {}).items():
        if name != "tensorflow":
            make(*params)()


def test_the_fused_arm_is_one_traced_stage_and_the_other_is_not_optimised():
    case = data.VariedData()
    case.setup("fused")
    assert case.dataset.explain().splitlines()[1:] == [
        "MapAndFilter(3 maps, 3 filters): traced, giving int32"
    ]
    case.setup("unfused")
    assert case.dataset.explain().count("called per element") == 6


@pytest.mark.parametrize(
    ("method", "benchmark", "params"),
    [("map", data.Chain, ("map_and_filter", 2, "fused")), ("filter", data.VariedData, ("fused",))],
)
def test_a_pipeline_that_skips_a_stage_fails(monkeypatch, method, benchmark, params):
    real, count = getattr(Dataset, method), itertools.count()
    monkeypatch.setattr(
        Dataset, method, lambda self, function: self if next(count) == 1 else real(self, function)
    )
    case = benchmark()
    case.setup(*params)
    with pytest.raises(AssertionError, match="plain loop"):
        case.check_answer(*params)


def test_a_peer_with_another_dtype_fails(monkeypatch):
    values = data_peers.varied_values().astype(np.int64)
    monkeypatch.setattr(data_peers, "varied_values", lambda: values)
    with pytest.raises(AssertionError, match="int32"):
        data_peers.numpy_varied("fused")


@pytest.mark.parametrize("kept_on", ["constant_folding", "dependency_optimization"])
def test_a_grouped_op_that_was_optimised_away_fails(monkeypatch, kept_on):
    switches = {"constant_folding": False, "dependency_optimization": False} | {kept_on: True}
    monkeypatch.setattr(kernels.graph, "benchmark_config", lambda: kernels.graph.Config(**switches))
    with pytest.raises(AssertionError, match="BiasAdd ran 0 times"):
        graph.GroupedBias().setup("BiasAdd")
