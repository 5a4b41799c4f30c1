"""The ops that kernelwatch measures."""

from ._runtime.backends import backends
from ._runtime.errors import BackendUnavailable
from ._runtime.native import (
    get_instruction_set,
    get_num_threads,
    instruction_sets,
    release_memory,
    set_instruction_set,
    set_num_threads,
)
from .bias import bias_add, bias_add_grad

__all__ = [
    "BackendUnavailable",
    "backends",
    "bias_add",
    "bias_add_grad",
    "get_instruction_set",
    "get_num_threads",
    "instruction_sets",
    "release_memory",
    "set_instruction_set",
    "set_num_threads",
]
