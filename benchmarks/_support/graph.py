"""The graph benchmarks' inputs and checks, and the same graphs in a TensorFlow session."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import peers
from .bias import activations, bias_vector, check_gradient, check_sum

BIAS_SHAPE = "32x32x32x128"


def check_executed(executed: list[str], op_type: str, count: int = 1) -> None:
    if executed.count(op_type) != count:
        raise AssertionError(
            f"{op_type} ran {executed.count(op_type)} times, not {count}: this timed no work"
        )


def chain_of_adds(add: Callable[[Any, Any], Any], x: Any, length: int) -> Any:
    """`x` times `length + 1`."""
    total = x
    for _ in range(length):
        total = add(total, x)
    return total


def _tensorflow_session() -> tuple[Any, Any]:
    """A session with no graph optimiser at all, since `benchmark_config()` leaves constant folding on."""
    v1 = peers.tensorflow().compat.v1
    v1.disable_eager_execution()
    config = v1.ConfigProto(
        intra_op_parallelism_threads=peers.thread_count(), inter_op_parallelism_threads=-1
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1, v1.Session(config=config)


def tensorflow_grouped_bias(op_type: str) -> Callable[[], Any]:
    v1, session = _tensorflow_session()
    x, bias = activations(BIAS_SHAPE), bias_vector(BIAS_SHAPE)
    held = v1.Variable(x)
    session.run(held.initializer)
    if op_type == "BiasAdd":
        result = v1.raw_ops.BiasAdd(value=held, bias=bias)
        check_sum(session.run(result), x, bias)
    else:
        result = v1.raw_ops.BiasAddGrad(out_backprop=held)
        check_gradient(session.run(result), x, epsilons=1000)  # it adds up in float32
    return session.make_callable(v1.group(result))


def tensorflow_cached_run(nodes: int) -> Callable[[], Any]:
    v1, session = _tensorflow_session()
    x, ones = v1.placeholder("float32", [4]), np.ones(4, np.float32)
    run = session.make_callable(chain_of_adds(v1.add, x, nodes), [x])
    np.testing.assert_array_equal(run(ones), ones * (nodes + 1))
    return lambda: run(ones)
