"""The ops that kernelwatch measures. Each family is imported when it is first used."""

from typing import TYPE_CHECKING

from ._runtime.backends import backends
from ._runtime.errors import BackendUnavailable
from ._runtime.imports import import_late
from ._runtime.native import (
    get_instruction_set,
    get_num_threads,
    instruction_sets,
    release_memory,
    set_instruction_set,
    set_num_threads,
)

if TYPE_CHECKING:
    from .bias import bias_add, bias_add_grad
else:

    def __getattr__(name: str) -> object:
        if name not in ("bias_add", "bias_add_grad"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_late("kernels.bias"), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
