"""A project's commits, through asv's git or Mercurial support."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from asv import util
from asv.config import Config
from asv.console import log
from asv.repo import NoSuchNameError, Repo, get_repo

from ..building.git import edited_files, git
from ..errors import UsageError
from ..terminal import say
from .seams import as_usage_error

# Git sets these for a hook. With them, checking out a build would overwrite the user's own index.
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


class Repository:
    """Make it from the configuration's folder. The mirror of a `repo` URL is brought up to date first."""

    def __init__(self, conf: Config, *, pulls: bool = True) -> None:
        for name in _SET_FOR_HOOKS:
            os.environ.pop(name, None)
        with as_usage_error():
            try:
                self.asv: Repo = get_repo(conf)
            except ImportError as error:
                raise UsageError(f"this kind of repository needs the package {error}") from None
            if pulls:
                self.asv.pull()
        self.folder = Path(self.asv._path).resolve()
        self.branches: list[str | None] = conf.branches
        self.has_working_tree = self.asv.dvcs == "git" and (self.folder / ".git").exists()

    def resolve(self, revision: str | None) -> str:
        """The full hash of a branch, tag, `HEAD~1` or the like. None is the default branch."""
        is_option_or_range = revision and (revision.startswith(("-", "^")) or ".." in revision)
        if not is_option_or_range:
            with contextlib.suppress(NoSuchNameError, util.ProcessError, IndexError):
                return self.asv.get_hash_from_name(revision)
        name = self.asv.get_branch_name(revision)
        raise UsageError(f"there is no commit {name!r} in this repository{self.shallow_hint()}")

    def tips(self) -> list[str]:
        """Of the configured branches that exist."""
        found = []
        for branch in self.branches:
            with contextlib.suppress(UsageError):
                found.append(self.resolve(branch))
        return found

    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository").strip() == "true"

    def shallow_hint(self) -> str:
        hint = ". This is a shallow clone: get the earlier commits with `git fetch --unshallow`."
        return hint if self.is_shallow() else ""

    def commits_in(self, range_spec: str) -> list[str]:
        """Newest first."""
        try:
            with log.set_level(logging.CRITICAL):
                return self.asv.get_hashes_from_range(range_spec)
        except util.ProcessError:
            raise UsageError(
                f"{range_spec!r} is not a range of this repository{self.shallow_hint()}"
            ) from None

    def commits_between(self, older: str, newer: str) -> list[str]:
        """The first-parent line after `older` up to `newer`, oldest first."""
        if self.asv.dvcs == "hg":
            return self.commits_in(f"_firstancestors({newer}) - ancestors({older})")[::-1]
        return self.commits_in(self.asv.get_range_spec(older, newer))[::-1]

    def ancestors(self, commit: str) -> list[str]:
        """The first-parent line before `commit`, nearest first."""
        return self.commits_in(f"_firstancestors({commit})" if self.asv.dvcs == "hg" else commit)[1:]

    def subject(self, commit: str) -> str:
        return self.git("log", "-1", "--format=%s", commit, "--").strip()

    def edited_files(self, besides: Iterable[Path] = ()) -> list[str]:
        if not self.has_working_tree:
            return []
        left_out = [path.resolve() for path in besides]
        names = edited_files(self.folder)
        return [name for name in names if not any((self.folder / name).is_relative_to(p) for p in left_out)]

    def choose(
        self, spec: str | None, measured: Sequence[str], period: float | None, steps: int | None
    ) -> list[str]:
        """The commits that `asv run SPEC` means. `measured` are those that have results."""
        if spec is None:
            commits = list(dict.fromkeys(map(self.resolve, self.branches)))
        elif spec in ("NEW", "ALL"):
            with as_usage_error():
                commits = self.asv.get_new_branch_commits(self.branches, measured if spec == "NEW" else [])
        elif spec == "EXISTING":
            commits = self._resolve_known(measured)
        elif spec == "TAGS":
            commits = list(dict.fromkeys(reversed(self.asv.get_tags().values())))
        elif spec.startswith("HASHFILE:"):
            commits = self._resolve_known(_read_hashes(spec.removeprefix("HASHFILE:")))
        else:
            commits = [self.resolve(spec)] if spec == "HEAD" else self.commits_in(spec)
        if period is not None:
            commits = self.asv.filter_date_period(commits, period, measured if spec == "NEW" else None)
        return commits if steps is None else util.pick_n(commits, steps)

    def git(self, *arguments: str) -> str:
        """Git's output; nothing where the repository is Mercurial."""
        return git(self.folder, *arguments) if self.asv.dvcs == "git" else ""

    def _resolve_known(self, revisions: Iterable[str]) -> list[str]:
        commits = []
        for revision in revisions:
            try:
                commits.append(self.resolve(revision))
            except UsageError as error:
                say(f"Leaving one out: {error}")
        return commits


def _read_hashes(name: str) -> list[str]:
    try:
        return (sys.stdin.read() if name == "-" else Path(name).read_text(encoding="utf-8-sig")).split()
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the commits in {name}: {error}") from None
