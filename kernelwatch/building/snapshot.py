"""The working tree as the commit that `git add -A && git commit` would make, with nothing in it changed.

The index is a copy, and new objects go to a temporary folder.
"""

import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .git import git, leaving_out

_SUBMODULE_MODE = "160000"
# A split index would write beside the user's own, and the objects do not live long enough to be compressed.
_SETTINGS = "'core.splitIndex=false' 'core.looseCompression=0' 'core.safecrlf=false'"


@dataclass(frozen=True, eq=False)
class Snapshot:
    folder: Path
    commit: str  # the one that is checked out, if there are no edits
    new_objects: Path
    submodules: Mapping[str, "Snapshot | None"]  # by path; None for one that is not checked out
    new_files: frozenset[str]  # those that git does not track yet

    @classmethod
    def of(cls, folder: Path, besides: Sequence[Path] = ()) -> Self:
        places = git(folder, "rev-parse", "--git-path", "index", "--git-path", "objects").splitlines()
        index, store = (folder / each for each in places)
        untracked = git(folder, "ls-files", "-z", "--others", "--exclude-standard")
        scratch = Path(tempfile.mkdtemp(prefix="kernelwatch-"))
        try:
            (scratch / "objects" / "info").mkdir(parents=True)
            (scratch / "objects" / "info" / "alternates").write_bytes(bytes(store))
            if index.exists():
                shutil.copy2(index, scratch / "index")  # with its date, which git's shortcuts rest on
            commit, submodules = _commit_everything(folder, besides, scratch)
        except BaseException:
            shutil.rmtree(scratch)
            raise
        snapshot = cls(folder, commit, scratch / "objects", submodules, frozenset(untracked.split("\0")))
        weakref.finalize(snapshot, shutil.rmtree, scratch, ignore_errors=True)
        return snapshot

    def check_out(self, target: Path) -> None:
        git(self.folder, "clone", "--quiet", "--shared", "--no-checkout", ".", target)
        shutil.copytree(self.new_objects, target / ".git" / "objects", dirs_exist_ok=True)
        git(target, "checkout", "--quiet", "--force", self.commit)
        for path, submodule in self.submodules.items():
            if submodule:
                submodule.check_out(target / path)
            else:
                allowed = {"GIT_CONFIG_PARAMETERS": "'protocol.file.allow=always'"}  # as in asv's checkouts
                git(target, "submodule", "update", "--init", "--recursive", "--", path, variables=allowed)


def _commit_everything(
    folder: Path, besides: Sequence[Path], scratch: Path
) -> tuple[str, dict[str, Snapshot | None]]:
    variables = {
        "GIT_INDEX_FILE": str(scratch / "index"),
        "GIT_OBJECT_DIRECTORY": str(scratch / "objects"),
        "GIT_CONFIG_PARAMETERS": _SETTINGS,
    }

    def run(*arguments: str) -> str:
        return git(folder, *arguments, variables=variables)

    # Git refuses a pathspec that names an ignored folder, even to leave it out.
    unignored = [each for each in besides if folder in each.parents and _holds_news(folder, each)]
    run("add", "--all", "--", ".", *leaving_out(folder, unignored))
    submodules: dict[str, Snapshot | None] = {}
    for entry in run("ls-files", "--stage", "-z").split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            path = entry.partition("\t")[2]
            is_checked_out = (folder / path / ".git").exists()
            submodules[path] = inner = Snapshot.of(folder / path, besides) if is_checked_out else None
            if inner:
                run("update-index", "--cacheinfo", _SUBMODULE_MODE, inner.commit, path)
    tree = run("write-tree").strip()
    head, its_tree, date = run("log", "-1", "--no-show-signature", "--format=%H %T %ct").split()
    if tree == its_tree:
        return head, submodules
    # The same edits always give the same commit, and so are built only once.
    author = {"NAME": "kernelwatch", "EMAIL": "", "DATE": f"@{date} +0000"}
    variables |= {f"GIT_{role}_{key}": author[key] for role in ("AUTHOR", "COMMITTER") for key in author}
    return run("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Working tree", tree).strip(), submodules


def _holds_news(folder: Path, path: Path) -> bool:
    wanted = f":(literal){path.relative_to(folder)}"
    return bool(git(folder, "ls-files", "--modified", "--others", "--exclude-standard", "--", wanted))
