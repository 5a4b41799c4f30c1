"""The repository that a folder lies in, and the commit that its work is to be judged against."""

import contextlib
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

from ..building.declarations import name_in
from ..building.git import git
from ..errors import UsageError

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_AROUND_A_URL = re.compile(r"^\w+://|[^@/]*@|(\.git)?/*$")


def repository_of(folder: Path) -> Path | None:
    top = subprocess.run(["git", "rev-parse", "--show-toplevel"], cwd=folder, capture_output=True, text=True)
    if top.returncode and any((each / ".git").exists() for each in (folder, *folder.parents)):
        raise UsageError(f"`git rev-parse` failed in {folder}:\n{top.stderr.strip()}")
    return None if top.returncode else Path(top.stdout.removesuffix("\n"))


def is_checkout_of(repository: Path, url: str) -> bool:
    """A fork or a mirror counts too, if the project in it has that name."""
    remotes = (line.split()[1:2] for line in git(repository, "remote", "--verbose").splitlines())
    places = [each for remote in remotes for each in remote]
    wanted, project = canonicalize_name(_last_part(url)), name_in(repository)
    if project and project in wanted:
        return wanted in {
            project,
            *(canonicalize_name(_last_part(each)) for each in [*places, repository.name]),
        }
    return _place_of(url) in map(_place_of, places)


def commit_url_of(repository: Path) -> str | None:
    """What goes before a hash, if the origin is on GitHub."""
    origins = re.findall(r"^origin\s+(\S+)", git(repository, "remote", "--verbose"), re.MULTILINE)
    place = _place_of(origins[0]) if origins else ""
    return f"https://{place}/commit/" if re.fullmatch(r"github\.com/[\w.-]+/[\w.-]+", place) else None


def _last_part(url: str) -> str:
    return _place_of(url).rpartition("/")[2]


def _place_of(url: str) -> str:
    """The same for SSH and HTTPS."""
    return _AROUND_A_URL.sub("", url).replace(":", "/").lower()


def fork_point(repository: Path, configured: Iterable[str | None] = ()) -> tuple[str, str]:
    """The default branch's name, and the newest commit that HEAD shares with it, here or on a remote."""
    listing = git(repository, "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
    targets = dict(line.partition(" ")[::2] for line in listing.splitlines())
    remotes = git(repository, "remote").split()
    defaults = (targets.get(f"refs/remotes/{each}/HEAD", "") for each in ("upstream", "origin", *remotes))
    names = [*(each.split("/", 3)[-1] for each in defaults if each), *_USUAL_BRANCHES, *configured]
    for name in filter(None, names):
        places = [f"refs/heads/{name}", *(f"refs/remotes/{each}/{name}" for each in remotes)]
        if tips := [each for each in places if each in targets]:
            with contextlib.suppress(UsageError):  # they share no commit
                return name, git(repository, "merge-base", "HEAD", *tips).strip()
    raise UsageError("there is no default branch that HEAD comes from: name the base, as in `compare HEAD`")
