"""Short digests that tell whether two things are the same."""

import hashlib
import json
from pathlib import Path

_LARGEST_READ = 1 << 24


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:20]


def digest_of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def digest_of_path(path: Path, *, whole: bool = False) -> str:
    """A folder is known by the names in it, and a large file by its size and date unless read `whole`."""
    try:
        if path.is_dir():
            return digest_of(sorted(each.name for each in path.iterdir() if each.name != "__pycache__"))
        status = path.stat()
        if not path.is_file() or (status.st_size > _LARGEST_READ and not whole):
            return digest_of(status.st_size, status.st_mtime_ns)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError as error:
        return f"errno {error.errno}"
