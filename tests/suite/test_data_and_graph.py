"""The data and graph benchmarks run, and their checks catch work that is wrong or was not done."""

import itertools

import numpy as np
import pytest

import kernels.graph
from benchmarks import data, graph
from benchmarks._support import data_batches, data_peers
from kernels.data import Dataset
from tests.pipelines.loops import UNFUSED

CASES = [
    *((data.Chain, params) for params in itertools.product(data.CHAINS, [0, 2], data.FUSION)),
    (data.UntraceableChain, (1,)),
    *((data.VariedData, (fusion,)) for fusion in data.FUSION[:2]),
    *((data.Batches, (workload,)) for workload in data_batches.WORKLOADS),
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
        if name in ("python", "numpy"):
            make(*params)()


@pytest.mark.parametrize(
    ("peer", "workload"), [("polars", "integers"), ("polars", "branch"), ("numba", "branch")]
)
def test_a_compiled_peer_gives_the_right_batches(peer, workload):
    """Each checks its own answer as it is made."""
    pytest.importorskip(peer)
    data.Batches.peers["time_pass"][peer](workload)()


def test_the_staged_arm_differs_from_the_fused_one_in_fusion_alone():
    case, plans = data.VariedData(), {}
    for fusion in data.FUSION:
        case.setup(fusion)
        plans[fusion] = [line.split(": ")[1] for line in case.dataset.explain().splitlines()[1:]]
    traced = ["traced, giving int32"]
    assert plans == {"fused": traced, "staged": traced * 6, "unfused": ["called per element"] * 6}


@pytest.mark.parametrize("fusion", data.FUSION)
@pytest.mark.parametrize("chain", data.CHAINS)
@pytest.mark.parametrize("skipped", [1, 3, 4])
def test_a_chain_that_plans_a_stage_but_skips_it_fails(monkeypatch, chain, fusion, skipped):
    def harmless_once(real, harmless):
        def method(self, function):
            is_skipped = len(self.with_options(UNFUSED).explain().split("called")) == skipped + 1
            return real(self, harmless if is_skipped else function)

        return method

    monkeypatch.setattr(Dataset, "map", harmless_once(Dataset.map, lambda x: x))
    monkeypatch.setattr(Dataset, "filter", harmless_once(Dataset.filter, lambda x: True))
    case = data.Chain()
    with pytest.raises(AssertionError, match="plain loop"):
        case.setup(chain, 5, fusion)
        case.check_answer(chain, 5, fusion)


@pytest.mark.parametrize(
    ("benchmark", "params"),
    [(data.VariedData, ("fused",)), (data.Batches, ("integers",)), (data.Batches, ("images",))],
)
def test_a_pass_without_its_filters_fails(monkeypatch, benchmark, params):
    monkeypatch.setattr(Dataset, "filter", lambda self, function: self)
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
