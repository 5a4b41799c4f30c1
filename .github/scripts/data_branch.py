"""Keeps results on a branch of their own, without touching the checkout's HEAD or index."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from commits import with_remote

_PUSH_ATTEMPTS = 5
_AUTHOR = (
    "-c",
    "user.name=github-actions[bot]",
    "-c",
    "user.email=41898282+github-actions[bot]@users.noreply.github.com",
)


def git(*arguments: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    environ = {**os.environ, **(env or {})}
    return subprocess.check_output(["git", *arguments], cwd=cwd, env=environ, text=True).strip()


def fetch(branch: str) -> str:
    """The branch's newest commit, or nothing if the remote has no such branch yet."""
    if not _remote("ls-remote", "origin", f"refs/heads/{branch}"):
        return ""
    _remote("fetch", "--quiet", "origin", f"refs/heads/{branch}")
    return git("rev-parse", "FETCH_HEAD")


def _remote(*arguments: str) -> str:
    done = with_remote(*arguments)
    done.check_returncode()
    return done.stdout


def files(commit: str) -> list[str]:
    return git("ls-tree", "--full-tree", "-r", "-z", "--name-only", commit).split("\0")[:-1] if commit else []


def extract(commit: str, folder: Path) -> None:
    """Lay the commit's files over whatever `folder` holds."""
    folder.mkdir(parents=True, exist_ok=True)
    if commit:
        with tempfile.TemporaryDirectory() as scratch:
            env = _separate_index(folder, Path(scratch))
            git("read-tree", commit, cwd=folder, env=env)
            git("checkout-index", "--all", "--force", cwd=folder, env=env)


def update(branch: str, change: Callable[[Path], None], message: str) -> None:
    """Push what `change` does to the branch's files. If another job pushes first, do it again on top."""
    tip = fetch(branch)
    if tip and "benchmarks.json" not in files(tip):
        sys.exit(f"the branch {branch} holds something other than results, which need one of their own")
    for attempts_left in reversed(range(_PUSH_ATTEMPTS)):
        tree = _changed_tree(tip, change)
        if tip and tree == git("rev-parse", f"{tip}^{{tree}}"):
            return
        commit = git(*_AUTHOR, "commit-tree", tree, "-m", message, *(["-p", tip] if tip else []))
        try:
            _remote("push", "--quiet", "origin", f"{commit}:refs/heads/{branch}")
            return
        except subprocess.CalledProcessError:
            parent, tip = tip, fetch(branch)
            if tip == parent or not attempts_left:
                raise


def _changed_tree(commit: str, change: Callable[[Path], None]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "files")
        extract(commit, folder)
        change(folder)
        env = _separate_index(folder, Path(scratch))
        git("add", "--all", "--force", cwd=folder, env=env)
        return git("write-tree", cwd=folder, env=env)


def _separate_index(folder: Path, scratch: Path) -> dict[str, str]:
    return {
        "GIT_DIR": git("rev-parse", "--absolute-git-dir"),
        "GIT_WORK_TREE": str(folder.absolute()),
        "GIT_INDEX_FILE": str(scratch / "index"),
    }
