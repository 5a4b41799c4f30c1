"""Writes files so that a kill or a full disk leaves the old content whole."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from .errors import UsageError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes the place of `path` if the block succeeds."""
    path = path.resolve()  # a symbolic link stays one
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def write_output(path: Path, content: str | bytes) -> None:
    """Write a file that the user named. A pipe or a device is written to, not replaced."""
    content = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
        else:
            write_atomically(path, content)
    except BrokenPipeError:
        pass  # the reader, such as `head`, has all that it wants
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def with_whole_path(requirement: str, folder: Path) -> str:
    """If it names a path from `folder`. As for pip, a folder's bare name is a package's."""
    may_be_one = "/" in requirement or requirement.endswith((".whl", ".tar.gz", ".zip"))
    is_path = requirement.startswith(".") or (may_be_one and os.path.exists(folder / requirement))
    return str(folder / requirement) if is_path else requirement
