"""Lays the working tree's edits over a checkout of HEAD, reading the tree and changing nothing in it."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..digests import digest_of, digest_of_path
from ..errors import UsageError
from .repository import Repository, edited_files, files_of


@dataclass(frozen=True)
class Edits:
    folder: Path
    names: tuple[str, ...]  # edited, new and deleted files

    @classmethod
    def of(cls, repository: Repository, besides: Iterable[Path]) -> Self:
        if not repository.has_working_tree:
            raise UsageError("only a local git repository has a working tree to compare; name two commits")
        folder = repository.folder
        return cls(
            folder, tuple(name for each in repository.edited_files(besides) for name in _files(folder, each))
        )

    def digest(self) -> str:
        return digest_of([(name, _identity(self.folder / name)) for name in self.names])

    def apply_to(self, checkout: Path) -> None:
        for name in self.names:  # all first, since a file may take the place of a folder
            target = checkout / name
            if target.is_symlink() or target.is_file():
                target.unlink()
            elif target.is_dir() and not _is_folder(self.folder / name):
                shutil.rmtree(target)
        for name in self.names:
            source = self.folder / name
            # A folder that has become a link still seems to hold its files, which git lists as deleted.
            if source.parent.resolve() == source.parent and (source.is_symlink() or source.is_file()):
                (checkout / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, checkout / name, follow_symlinks=False)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files(folder: Path, name: str) -> Iterator[str]:
    """A submodule, which git lists as one name, may also have another commit checked out."""
    path = folder / name
    if _is_folder(path) and (path / ".git").exists():
        for inner in sorted({*files_of(path), *edited_files(path)}):
            yield from _files(folder, f"{name}/{inner}")
    else:
        yield name


def _identity(path: Path) -> object:
    return os.readlink(path) if path.is_symlink() else [digest_of_path(path), os.access(path, os.X_OK)]
