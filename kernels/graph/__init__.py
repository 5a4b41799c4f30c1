"""A small deferred graph over our ops, with an optimizer that a benchmark can stop from removing its work."""

from .nodes import Node, add_control_dependency, control_dependencies
from .ops import (
    LSTMStep,
    add,
    assign,
    assign_add,
    bias_add,
    bias_add_grad,
    constant,
    group,
    identity,
    lstm_training_step,
    matmul,
    placeholder,
    scalar_summary,
    variable,
)
from .passes import Config, benchmark_config
from .session import Session

__all__ = [
    "Config",
    "LSTMStep",
    "Node",
    "Session",
    "add",
    "add_control_dependency",
    "assign",
    "assign_add",
    "benchmark_config",
    "bias_add",
    "bias_add_grad",
    "constant",
    "control_dependencies",
    "group",
    "identity",
    "lstm_training_step",
    "matmul",
    "placeholder",
    "scalar_summary",
    "variable",
]
