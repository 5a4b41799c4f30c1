"""Scalar summaries in TensorFlow's format, and the event files that TensorBoard reads."""

from .encode import scalar_summary
from .events import Scalar
from .reader import CorruptFileError, TruncatedFileWarning, read_scalars
from .writer import EventWriter

__all__ = [
    "CorruptFileError",
    "EventWriter",
    "Scalar",
    "TruncatedFileWarning",
    "read_scalars",
    "scalar_summary",
]
