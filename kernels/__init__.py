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

__all__ = [
    "BackendUnavailable",
    "backends",
    "get_instruction_set",
    "get_num_threads",
    "instruction_sets",
    "release_memory",
    "set_instruction_set",
    "set_num_threads",
]
