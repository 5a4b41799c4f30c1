"""Runs git. A command that fails is an error: no answer must ever be taken for a clean tree."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import UsageError

_STATUS = "status", "--porcelain", "--ignore-submodules=none"


def git(folder: Path, *arguments: str | Path, variables: Mapping[str, str] = {}) -> str:
    """Without the optional locks, under which `git status` would rewrite the index."""
    environ = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", **variables}
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=environ, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        raise UsageError(f"`git {arguments[0]}` failed in {folder}:\n{os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


def leaving_out(folder: Path, paths: Iterable[Path]) -> list[str]:
    """Pathspecs for those of `paths` that lie inside `folder`."""
    return [f":(exclude,literal){each.relative_to(folder)}" for each in paths if folder in each.parents]


def edited_files(folder: Path) -> list[str]:
    """Staged, unstaged and new files that git does not ignore, and edited submodules."""
    status = git(folder, *_STATUS, "-z", "--no-renames", "--untracked-files=all")
    return sorted({entry[3:].rstrip("/") for entry in status.split("\0") if entry})


def has_edits(path: Path, besides: Iterable[Path]) -> bool:
    """Whether anything at or under `path` differs from its last commit, in whichever repository holds it."""
    folder = path if path.is_dir() else path.parent
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return False
    wanted = f":(literal){path.relative_to(folder)}"
    return bool(git(folder, *_STATUS, "-uall", "--", wanted, ":!*.pyc", *leaving_out(folder, besides)))


def state_of(folder: Path) -> tuple[str, bool]:
    """The commit that is checked out there, if git knows of one, and whether files differ from it."""
    try:
        commit = git(folder, "rev-parse", "--verify", "HEAD").strip()
    except (UsageError, OSError):
        return "", False
    return commit, bool(git(folder, *_STATUS, "--untracked-files=no", "--", ":!results"))
