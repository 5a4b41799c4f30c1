"""The public op: checks its arguments once and hands over to a backend."""

from typing import Any

from .._runtime.backends import Backends
from .._runtime.native import extension
from . import wire
from .inputs import as_tags, as_values

_BACKENDS = Backends(__package__)
_SHORTEST_ELEMENT = len(wire.value_prefix(b"")) + 4


def scalar_summary(tags: Any, values: Any, *, backend: str | None = None) -> bytes:
    """Serialise `tags` and `values`, of one shape, as TensorFlow's `Summary` message.

    Tags are `str` or UTF-8 `bytes`: one alone, nested lists, or an array of any NumPy string or object
    dtype. Values are real numbers and are rounded to float32; those on a GPU are copied to the host.
    """
    if backend is None or backend == "native":  # what needs no conversion skips the checks below
        summary = extension("summary").scalar_summary(tags, values, wire.MAX_MESSAGE_BYTES)
        if type(summary) is bytes:
            return summary
    tags, values = as_tags(tags), as_values(values)
    if tags.shape != values.shape:
        raise ValueError(f"tags have shape {tags.shape}, but values have shape {values.shape}")
    wire.check_summary_size(values.size * _SHORTEST_ELEMENT)
    return _BACKENDS.select(backend, like=values).scalar_summary(tags, values)
