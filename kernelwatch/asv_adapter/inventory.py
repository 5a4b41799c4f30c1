"""Lists what a build has installed, so that two builds can be told apart file by file."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ..digests import digest_of_bytes

CHECKOUT = "project"  # asv's name for it


class Inventory(Struct):
    files: dict[str, str]  # empty if the commands installed nothing here
    import_roots: list[str]


def files_under(home: Path, *, besides: tuple[str, ...] = ()) -> Iterator[Path]:
    for parent, folders, names in os.walk(home):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        left_out = {".git", "__pycache__", *(besides if parent == str(home) else ())}
        folders[:] = sorted(set(folders) - left_out)
        yield from (Path(parent, name) for name in sorted({*names, *links} - left_out))


def take_inventory(home: Path, there_before: set[Path], besides: tuple[str, ...]) -> Inventory:
    """An editable install, or a link, makes the checkout part of the build."""
    installed = [path for path in files_under(home, besides=(CHECKOUT, *besides)) if path not in there_before]
    roots = [str(path.relative_to(home)) for path in home.glob("lib/*/site-packages")]
    checkout = home / CHECKOUT
    if any(_leads_to(checkout, path) for path in installed):
        installed += files_under(checkout)
        roots += [CHECKOUT, f"{CHECKOUT}/src"]
    return Inventory({str(path.relative_to(home)): _digest(path, home) for path in installed}, roots)


def _leads_to(checkout: Path, path: Path) -> bool:
    if path.is_symlink():
        return path.resolve().is_relative_to(checkout.resolve())
    is_pointer = path.parent.name == "site-packages" and path.suffix in (".pth", ".py", ".egg-link")
    return is_pointer and os.fsencode(checkout) in path.read_bytes()


def _digest(path: Path, home: Path) -> str:
    """Without the build's own path, which scripts and .pth files hold."""
    content = path.read_bytes() if path.is_file() else os.fsencode(os.path.realpath(path))
    return digest_of_bytes(content.replace(os.fsencode(home), b""))
