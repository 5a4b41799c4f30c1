"""Removes environments and builds. Results may lie beside them, so each is known by its own files."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..asv_adapter.environment import STAMP
from ..asv_adapter.locks import refusing_runs
from ..asv_adapter.project import Project
from ..projects.own import cache_folder, empty_folder, home_of
from ..projects.repositories import repository_of
from ..projects.suites import project_above
from .opening import suites_here


def env_dirs_here(config: Path | None, *, everywhere: bool) -> set[Path]:
    if config:
        return {Project.load(config).env_dir}
    suites, repository = suites_here(), repository_of(Path.cwd())
    folders = [Path.cwd(), *(each.path for each in suites if each.tests)]
    roots = filter(None, (project_above(each, repository) for each in folders if repository))
    found = {*map(home_of, [*roots, empty_folder()]), *(cache_folder().glob("*/") if everywhere else ())}
    return found | {Project.load(each.path).env_dir for each in suites if not each.tests}


def clean(env_dirs: Iterable[Path], *, removes: bool) -> Iterator[tuple[Path, int]]:
    """Yields each environment, with the bytes that it and its builds take."""
    for env_dir in sorted(each for folder in env_dirs for each in [folder, *folder.glob("with-*")]):
        with refusing_runs(env_dir) if removes else contextlib.nullcontext():
            marks = (path for name in (STAMP, "asv-env-info.json") for path in env_dir.glob(f"*/{name}"))
            for folder in sorted({path.parent for path in marks if not path.parent.is_symlink()}):
                size = _size_of(folder)
                if removes:
                    shutil.rmtree(folder)
                yield folder, size


def _size_of(folder: Path) -> int:
    """Builds share most files."""
    files = (os.lstat(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names)
    return sum({each.st_ino: each.st_size for each in files}.values())
