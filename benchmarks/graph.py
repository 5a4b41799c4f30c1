"""Grouped ops that really run, the cost of a cached run, and the optimizer itself."""

import math
from typing import Any

import numpy as np

from ._support import Work, random_values, require
from ._support.bias import activations, bias_vector, check_gradient, check_sum, dimensions
from ._support.graph import (
    BIAS_SHAPE,
    chain_of_adds,
    check_executed,
    tensorflow_cached_run,
    tensorflow_grouped_bias,
)

ELEMENT_BYTES = 4


class GroupedBias:
    params = (["BiasAdd", "BiasAddGrad"],)
    param_names = ["op"]
    version = "1"
    setup_once = True
    peers = {"time_run": {"tensorflow": tensorflow_grouped_bias}}

    def setup(self, op: str) -> None:
        graph = require("graph")
        x = graph.constant(activations(BIAS_SHAPE))
        self.result = (
            graph.bias_add(x, bias_vector(BIAS_SHAPE)) if op == "BiasAdd" else graph.bias_add_grad(x)
        )
        self.group = graph.group(self.result)
        self.session = graph.Session(graph.benchmark_config())
        self.time_run(op)
        check_executed(self.session.executed, op)  # here, because plain asv never calls `check_answer`

    def time_run(self, op: str) -> None:
        self.session.run(self.group)

    def check_answer(self, op: str) -> None:
        if op == "BiasAdd":
            check_sum(self.session.run(self.result), activations(BIAS_SHAPE), bias_vector(BIAS_SHAPE))
        else:
            check_gradient(self.session.run(self.result), activations(BIAS_SHAPE))

    def work(self, op: str) -> Work:
        size, channels = math.prod(dimensions(BIAS_SHAPE)), dimensions(BIAS_SHAPE)[-1]
        read, written = (size + channels, size) if op == "BiasAdd" else (size, channels)
        return Work((read + written) * ELEMENT_BYTES, written * ELEMENT_BYTES, flops=size, items=size)


class GroupedLSTM:
    """The small training step of TensorFlow's benchmark."""

    LAYERS, STEPS, BATCH, UNITS = 4, 50, 64, 128
    version = "1"
    setup_once = True

    def setup(self) -> None:
        graph = require("graph")
        self.net = require("lstm.LSTM", "native")(self.UNITS, self.UNITS, self.LAYERS, seed=0)
        self.x = random_values((self.STEPS, self.BATCH, self.UNITS), seed=1) - 1
        self.step = graph.lstm_training_step(self.net, self.x)
        self.group = graph.group(self.step.gradients)
        self.session = graph.Session(graph.benchmark_config())
        self.time_run()
        check_executed(self.session.executed, "LSTMTrainingStep")

    def time_run(self) -> None:
        self.session.run(self.group)

    def check_answer(self) -> None:
        """That the graph does the network's whole step. The LSTM's own benchmarks check its numbers."""
        (y, state), backward = self.net.vjp(self.x)
        expected = backward(*map(np.ones_like, (y, *state)))
        actual = self.session.run(self.step.gradients)
        for name, gradient in expected.items():
            np.testing.assert_allclose(actual[name], gradient, atol=1e-5 * abs(gradient).max(), err_msg=name)

    def work(self) -> Work:
        tokens = self.STEPS * self.BATCH
        forward = self.LAYERS * tokens * 2 * (2 * self.UNITS) * (4 * self.UNITS)
        return Work(flops=3 * forward, items=tokens)


class CachedRun:
    """A chain of tiny adds, so nearly all of the time is the session's. Items are nodes."""

    params = ([1, 100],)
    param_names = ["nodes"]
    version = "1"
    setup_once = True
    peers = {"time_run": {"tensorflow": tensorflow_cached_run}}

    def setup(self, nodes: int) -> None:
        graph = require("graph")
        x = graph.placeholder([4], "float32")
        self.total, self.feeds = chain_of_adds(graph.add, x, nodes), {x: np.ones(4, np.float32)}
        self.session = graph.Session(graph.benchmark_config())
        self.time_run(nodes)
        check_executed(self.session.executed, "Add", nodes)

    def time_run(self, nodes: int) -> None:
        self.session.run(self.total, self.feeds)

    def check_answer(self, nodes: int) -> None:
        np.testing.assert_array_equal(self.session.run(self.total, self.feeds), np.full(4, nodes + 1))

    def work(self, nodes: int) -> Work:
        return Work(flops=4 * nodes, items=nodes)


class Optimizer:
    """Passes and schedule, on a graph of which each pass removes a quarter. Items are nodes."""

    params = ([100, 1000, 10_000],)
    param_names = ["nodes"]
    version = "1"
    setup_once = True

    def setup(self, nodes: int) -> None:
        graph = self.graph = require("graph")
        self.x = graph.placeholder([4], "float32")
        one = graph.constant(np.ones(4, np.float32))
        folded, kept, unread = one, self.x, self.x
        for _ in range(nodes // 4):
            folded = graph.add(folded, one)
            kept = graph.add(graph.identity(kept), folded)
            unread = graph.add(unread, kept)
        self.fetches: list[Any] = [kept, graph.group(unread)]

    def time_optimize(self, nodes: int) -> None:
        self.graph.Session().plan(self.fetches)

    def check_answer(self, nodes: int) -> None:
        session, links = self.graph.Session(), nodes // 4
        kept, _ = session.run(self.fetches, {self.x: np.zeros(4, np.float32)})
        np.testing.assert_array_equal(kept, np.full(4, sum(range(2, links + 2))))
        if session.executed != ["Add"] * links:
            raise AssertionError(f"{len(session.executed)} ops ran, where only {links} adds should be left")

    def work(self, nodes: int) -> Work:
        return Work(items=nodes)
