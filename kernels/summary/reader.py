"""Reads the scalars back from event files."""

import os
import struct
import warnings
from pathlib import Path

from . import native
from .events import Scalar, event_scalars
from .records import read_records


class TruncatedFileWarning(UserWarning):
    """An event file ends inside a record: its writer was killed, or is writing just now."""


class CorruptFileError(ValueError):
    """An event file has a damaged record. `scalars` holds all that was read before it."""

    scalars: list[Scalar]


def read_scalars(path: str | os.PathLike[str]) -> list[Scalar]:
    """The scalars in an event file, or in a folder's event files taken in name order, as they were written.

    Other kinds of event are passed over. A cut-off last record gives a `TruncatedFileWarning`, and a
    damaged record a `CorruptFileError`.
    """
    scalars: list[Scalar] = []
    scalar_tags: set[str] = set()
    for file_path in _event_files(Path(path)):
        with file_path.open("rb") as file:
            # What is left after that is damaged, cut off or newly written, and the definition says which.
            good_bytes = file.seek(native.read_sound_records(file, scalars, scalar_tags))
            try:
                for event in read_records(file):
                    scalars += event_scalars(event, scalar_tags)
                    good_bytes = file.tell()
            except EOFError:
                message = (
                    f"{file_path} ends inside the record at byte {good_bytes}; those before it were read"
                )
                warnings.warn(message, TruncatedFileWarning, stacklevel=2)
            except (ValueError, struct.error) as cause:
                error = CorruptFileError(f"{file_path}: the record at byte {good_bytes} is corrupt: {cause}")
                error.scalars = scalars
                raise error from None
    return scalars


def _event_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.glob("*tfevents*") if file.is_file())
    if not files:
        raise FileNotFoundError(
            f"{path} holds no event file (subfolders are separate runs, and are not read)"
        )
    return files
