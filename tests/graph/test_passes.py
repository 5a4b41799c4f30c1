"""The passes remove work, and never change a fetched value or a side effect."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernels
from kernels import graph
from kernels.graph import Config, Session, benchmark_config
from kernels.lstm import LSTM

CONFIGS = [
    Config(pruning=a, constant_folding=b, dependency_optimization=c)
    for a, b, c in itertools.product([False, True], repeat=3)
]
X, BIAS = np.arange(6, dtype=np.float32).reshape(2, 3), np.ones(3, np.float32)


def executed(fetches, config=None, feeds=None):
    session = Session(config)
    session.run(fetches, feeds)
    assert session.executed == session.plan(fetches)
    return session.executed


@pytest.mark.parametrize("source", [graph.constant, graph.variable])
@pytest.mark.parametrize(
    ("op_type", "build"),
    [
        ("BiasAdd", lambda x: graph.bias_add(x, BIAS)),
        ("BiasAddGrad", graph.bias_add_grad),
        ("MatMul", lambda x: graph.add(graph.matmul(x, X.T), 1)),
        ("ScalarSummary", lambda x: graph.scalar_summary([["a"] * 3] * 2, x)),
        (
            "LSTMTrainingStep",
            lambda x: graph.lstm_training_step(LSTM(3, 2), graph.add(x, X[None])).gradients,
        ),
    ],
)
def test_grouped_work_is_removed_unless_the_config_is_for_benchmarks(source, op_type, build):
    work = graph.group(build(source(X)))
    assert executed(work) == []
    assert executed(work, benchmark_config()).count(op_type) == 1


def test_the_kernel_is_called_exactly_when_executed_says_so(monkeypatch):
    calls = []
    monkeypatch.setattr(kernels.bias, "bias_add", lambda x, *_, **__: calls.append(x) or x)
    work = graph.group(graph.bias_add(X, BIAS))
    for config, expected in [(None, 0), (Config(dependency_optimization=False), 1), (benchmark_config(), 3)]:
        calls.clear()
        session = Session(config)
        for _ in range(3):
            session.run(work)
        assert len(calls) == expected  # folded, it is called once and never timed
        assert session.executed == ["BiasAdd"] * (expected == 3)


def test_each_pass_has_its_own_switch():
    x = graph.placeholder(X.shape)
    fetches = [graph.identity(x), graph.add(X, X), graph.group(graph.matmul(x, X.T))]
    for config in CONFIGS:
        expected = (
            ["Identity"] * (not config.pruning)
            + ["Add"] * (not config.constant_folding)
            + ["MatMul"] * (not config.dependency_optimization)
        )
        assert executed(fetches, config, {x: X}) == expected


def test_a_set_of_fetches_is_optimised_once(monkeypatch):
    calls = []
    monkeypatch.setattr(kernels.bias, "bias_add", lambda x, *_, **__: calls.append(x) or x)
    a, b = graph.bias_add(X, BIAS), graph.constant(1)
    session = Session()
    for fetches in ([a, b], (b, a), {"a": a, "both": [b, a]}):
        session.run(fetches)
    assert len(calls) == 1


@pytest.mark.parametrize("config", CONFIGS)
def test_an_effect_behind_removed_or_folded_work_still_happens(config):
    count = graph.variable(0)
    with graph.control_dependencies(graph.assign_add(count, 1)):
        two = graph.constant(2)
    fetches = [graph.add(graph.identity(two), 1), graph.group(graph.add(graph.assign_add(count, 10), 1))]
    session = Session(config)
    assert session.run(fetches) == session.run(fetches) == [3, None]
    assert session.run(count) == 22


@pytest.mark.parametrize("config", CONFIGS)
def test_folding_leaves_warnings_and_errors_to_each_run(config):
    session = Session(config)
    overflow = graph.add(np.float32(3e38), np.float32(3e38))
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="overflow"):
            assert session.run(overflow) == np.inf
        with pytest.raises(ValueError, match="while running <MatMul 'bad'>"):
            session.run(graph.matmul(X, X, name="bad"))


@pytest.mark.parametrize("config", CONFIGS)
def test_unordered_assignments_run_as_written(config):
    v = graph.variable(0)
    first, second = graph.assign(v, 1), graph.assign(v, 2)
    assert Session(config).run([graph.group(graph.add(second, first)), v]) == [None, 2]


KINDS = "constant add matmul bias_add gradient identity assign assign_add group".split()  # noqa: SIM905
picks = st.integers(0, 99)
statements = st.tuples(st.sampled_from(KINDS), picks, picks, st.lists(picks, max_size=2))


def build_graph(program):
    """Nodes, and for each the statement that made it with its picks resolved."""
    nodes = [graph.placeholder((2, 2), "int64"), graph.variable(np.eye(2, dtype=int))]
    nodes.append(graph.variable(np.ones((2, 2), int)))
    resolved, values = [("placeholder", [], []), ("variable", [], []), ("variable", [], [])], [0, 1, 2]
    for kind, first, second, waits in program:
        a, b = values[first % len(values)], values[second % len(values)]
        waits = [wait % len(nodes) for wait in waits]
        a = 1 + first % 2 if kind.startswith("assign") else a
        operands = {"constant": [], "group": [], "identity": [a], "bias_add": [a], "gradient": [a]}.get(
            kind, [a, b]
        )
        builders = {
            "constant": lambda: graph.constant(np.full((2, 2), len(nodes))),
            "bias_add": lambda x: graph.bias_add(x, [1, 2]),
            "gradient": lambda x: graph.add(graph.bias_add_grad(x), [[0], [1]]),
        }
        with graph.control_dependencies([nodes[wait] for wait in waits]):
            nodes.append((builders.get(kind) or getattr(graph, kind))(*(nodes[index] for index in operands)))
        resolved.append((kind, operands, waits))
        values += [len(nodes) - 1] * (kind != "group")
    return nodes, resolved


def interpret(resolved, fetched, feed, state):
    """Run, in the order written, the statements that the fetches depend on."""
    needed = set(fetched)
    for index in reversed(range(len(resolved))):
        if index in needed:
            needed.update(*resolved[index][1:])
    values = {0: feed}
    for index in sorted(needed - {0, 1, 2}):
        kind, operands, _ = resolved[index]
        values[index] = {
            "constant": lambda index=index: np.full((2, 2), index),
            "add": np.add,
            "matmul": np.matmul,
            "bias_add": lambda x: x + np.array([1, 2]),
            "gradient": lambda x: x.sum(0) + np.array([[0], [1]]),
            "identity": lambda x: x,
            "assign": lambda _, new: new,
            "assign_add": np.add,
            "group": lambda: None,
        }[kind](*((values | state)[operand] for operand in operands))
        if kind.startswith("assign"):
            state[operands[0]] = values[index]
    return [(values | state)[index] for index in fetched]


@settings(max_examples=200)
@given(st.lists(statements, min_size=4, max_size=14), st.lists(picks, min_size=1, max_size=3))
def test_random_graphs_match_running_their_statements_in_order(program, fetched):
    nodes, resolved = build_graph(program)
    fetched = [len(nodes) - 1 - pick % len(nodes) for pick in fetched]
    for config in CONFIGS:
        session = Session(config)
        state = {1: np.eye(2, dtype=int), 2: np.ones((2, 2), int)}
        for feed in np.arange(8).reshape(2, 2, 2):
            results = session.run([nodes[index] for index in fetched], {nodes[0]: feed})
            np.testing.assert_equal(results, interpret(resolved, fetched, feed, state))
            np.testing.assert_equal(session.run(nodes[1:3]), [state[1], state[2]])


@pytest.mark.parametrize("config", [Config(), benchmark_config()])
def test_a_long_chain_needs_no_deep_recursion(config):
    count = graph.variable(0)
    last = graph.constant(0)
    for index in range(10_000):
        last = graph.add(last, graph.assign_add(count, 1) if index >= 5000 else 1)
    session = Session(config)
    session.run(graph.group(last))
    assert session.run(count) == 5000
    assert session.run(last) == 5000 + sum(range(5001, 10_001))


@pytest.mark.parametrize("config", [Config(), benchmark_config()])
def test_intermediate_arrays_are_freed_early(config):
    last = graph.constant(np.zeros(1 << 17))  # 1 MiB
    for _ in range(50):
        last = graph.add(last, 1)
    tracemalloc.start()
    try:
        assert Session(config).run(last)[0] == 50
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()
