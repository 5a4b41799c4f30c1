"""Ops, feeds, fetches and errors."""

import numpy as np
import pytest

import kernels
from kernels import graph
from kernels.graph import Config, Session, benchmark_config
from kernels.lstm import LSTM
from kernels.summary import scalar_summary

RANDOM = np.random.default_rng(0)
X = RANDOM.random((4, 2, 3), np.float32)
both_configs = pytest.mark.parametrize("config", [Config(), benchmark_config()])


@both_configs
def test_ops_give_what_their_kernels_give(config):
    x, bias = graph.placeholder((None, 2, 3), "float32"), np.float32([1, 2])
    fetches = {
        "sum": graph.bias_add(x, graph.variable(bias), data_format="NCHW"),
        "pair": (graph.bias_add_grad(x), graph.scalar_summary(["a\0", "b"], bias)),
        "list": [graph.add(graph.matmul(x, X[0].T), 1.5), graph.group(x)],
    }
    results = Session(config).run(fetches, {x: X})
    expected = {
        "sum": kernels.bias_add(X, bias, data_format="NCHW"),
        "pair": (kernels.bias_add_grad(X), scalar_summary(["a\0", "b"], bias)),
        "list": [X @ X[0].T + 1.5, None],
    }
    np.testing.assert_equal(results, expected)
    assert (type(results["pair"]), results["list"][0].dtype) == (tuple, np.float32)


@both_configs
def test_the_lstm_step_reads_the_parameters_at_each_run(config):
    net = LSTM(3, 5, 2, seed=0)
    step, session = graph.lstm_training_step(net, X), Session(config)
    for _ in range(2):
        (y, (hn, cn)), backward = net.vjp(X)
        result = session.run(step)
        np.testing.assert_equal(result, (y, hn, cn, backward(*map(np.ones_like, (y, hn, cn)))))
        assert session.executed == ["LSTMTrainingStep"]
        net.params["weight_ih_l0"] -= result.gradients["weight_ih_l0"]


def test_the_lstm_step_takes_state_lengths_and_gradients():
    net = LSTM(3, 5, seed=0)
    h0, c0, dhn = RANDOM.random((3, 1, 2, 5), np.float32)
    step = graph.lstm_training_step(net, X, (h0, graph.variable(c0)), [4, 2], dhn=dhn)
    (y, _), backward = net.vjp(X, (h0, c0), [4, 2])
    np.testing.assert_equal(Session().run(step.gradients), backward(np.zeros_like(y), dhn))


@both_configs
def test_no_array_outside_can_change_a_graph(config):
    array = np.zeros(2)
    x, v, c = graph.placeholder([2], "float64"), graph.variable(array), graph.constant(array)
    total = graph.add(x, 0)
    fetches = [c, v, graph.add(c, c), graph.assign(graph.variable(array), x), total, graph.identity(total), x]
    array += 1
    session = Session(config)
    feed = np.zeros(2)
    for _ in range(2):
        for result in session.run(fetches, {x: feed}):
            assert not result.any()
            result += 1
    session.run(graph.assign(v, x), {x: feed})
    feed += 1
    assert not session.run(v).any()


def test_each_session_has_its_own_variables():
    v = graph.variable(1.0, "float32")
    first, second = Session(), Session()
    first.run(graph.assign_add(v, 2))
    assert (first.run(v), second.run(v), first.run(v).dtype) == (3, 1, np.float32)


@both_configs
def test_an_added_dependency_reorders_a_graph_that_has_already_run(config):
    v = graph.variable(0)
    read, write = graph.identity(v), graph.assign_add(v, 1)
    session = Session(config)
    assert session.run([read, write]) == [0, 1]
    graph.add_control_dependency(read, write)
    assert session.run([read, write]) == [2, 2]


def test_a_cycle_is_named():
    first = graph.add(1, 2, name="first")
    last = graph.add(graph.identity(first, name="middle"), 1, name="last")
    graph.add_control_dependency(first, last)
    with pytest.raises(ValueError, match=r"'last'> is in a cycle.*'middle'.*'first'.*'last'"):
        Session().run(graph.group(last))


def test_a_long_cycle_gets_a_short_message():
    first = last = graph.constant(0)
    for _ in range(5000):
        last = graph.identity(last)
    graph.add_control_dependency(first, last)
    with pytest.raises(ValueError, match="4994 more") as error:
        Session().run(last)
    assert len(str(error.value)) < 600


@both_configs
@pytest.mark.parametrize(
    ("feed", "error", "message"),
    [
        (None, ValueError, r"'input'> was not fed.*int8.*\(None, 2\)"),
        (np.zeros((2, 3), np.int8), ValueError, r"'input'> has shape \(2, 3\).*\(None, 2\)"),
        ([1, 2], ValueError, r"'input'> has shape \(2,\)"),
        ([[1, 2], [3]], ValueError, "'input'> cannot be read"),
        ([[0.5, 1]], TypeError, "'input'> has dtype float64"),
        ([[1, 300]], ValueError, "'input'> has values that do not fit int8"),
    ],
)
def test_a_bad_feed_is_named_before_anything_runs(config, feed, error, message):
    x, count = graph.placeholder((None, 2), "int8", name="input"), graph.variable(0)
    session = Session(config)
    with pytest.raises(error, match=message):
        session.run(
            graph.group(graph.assign_add(count, 1), graph.add(x, x)), {} if feed is None else {x: feed}
        )
    assert session.executed == []
    assert session.run(count) == 0


def test_feeds_are_converted_when_little_or_nothing_is_lost():
    x, n, tag = graph.placeholder(None), graph.placeholder([1], "uint8"), graph.placeholder((), "U3")
    results = Session().run([x, n, tag], {x: 0.1, n: [255], tag: "ab"})
    assert [result.dtype for result in results] == [np.float32, np.uint8, "U3"]
    with pytest.raises(ValueError, match="do not fit"):
        Session().run(tag, {tag: "long"})


def test_executed_stops_at_the_op_that_failed():
    v = graph.variable([1, 2], name="weights")
    session = Session(benchmark_config())
    with pytest.raises(ValueError, match=r"'weights'> has shape \(3,\)"):
        session.run(graph.add(graph.assign(v, graph.add([1, 2, 3], 1)), 1))
    assert session.executed == ["Add"]
    assert list(session.run(v)) == [1, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: graph.add(graph.group(name="all"), 1), "'all'> is a group"),
        (lambda: graph.assign(graph.constant(1, name="c"), 2), "only a variable.*'c'"),
        (lambda: graph.group(X), "needs nodes"),
        (lambda: graph.add([graph.constant(1)], 1), "made of nodes"),
        (lambda: Session().run("x"), "needs nodes"),
        (lambda: Session().run([], {graph.constant(1, name="c"): 2}), "only a placeholder.*'c'"),
        (lambda: Session(benchmark_config), "needs a graph.Config"),
        (lambda: Config(pruning="off"), "True or False"),
    ],
)
def test_misuse_is_named(make, message):
    with pytest.raises(TypeError, match=message):
        make()
