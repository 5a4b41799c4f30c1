"""Which two commits a workflow's event is about, fetched if the checkout lacks them."""

from __future__ import annotations

import base64
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

_WHOLE_HISTORY = "Check out with `fetch-depth: 0`."


def is_about_a_commit(event: dict[str, Any]) -> bool:
    return bool(event.keys() & {"pull_request", "merge_group", "before"})


def is_of_another_commit(folder: Path, event: dict[str, Any]) -> bool:
    """Whether a checkout is there that is not what the run is for, as one that another job has left.

    Commits that the workflow has added on top, and which no remote has, are meant to be judged.
    """
    if not (folder / ".git").exists():
        return False
    proposed = event.get("pull_request", {}).get("head", {}).get("sha")
    listing = ("-C", str(folder), "rev-list", "--first-parent", "HEAD")
    added = int(_git(*listing, "--count", "--not", "--remotes") or 0)
    for line in _git(*listing, "--parents", f"--max-count={added + 1}").splitlines():
        commit, *parents = line.split()
        if commit == os.environ["GITHUB_SHA"] or proposed in (commit, *parents[1:]):
            return False
    return True


def trust_any_owner(settings: Path) -> None:
    """In a container the steps run as root, and the workspace is the runner's."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    own = os.environ.get("GIT_CONFIG_GLOBAL")
    settings.write_text("[safe]\n\tdirectory = *\n")
    for path in [own] if own else [config / "git" / "config", Path.home() / ".gitconfig"]:
        _git("config", "--file", str(settings), "--add", "include.path", str(path))
    os.environ["GIT_CONFIG_GLOBAL"] = str(settings)


def to_compare(base: str, head: str, event: dict[str, Any]) -> list[str]:
    """Full hashes. Without a `base`, the event says what `head` is measured against."""
    _deepen()
    head = _resolve(head)
    return [_resolve(base or _base_of(head, event)), head]


def tip_of_history(head: str) -> str:
    if (checked_out := _deepen()) != _resolve(head):
        sys.exit(f"a history ends at the commit that is checked out, and that is not {head!r}")
    return checked_out


def _deepen() -> str:
    """Returns the commit that is checked out. A build may take its version from the tags."""
    checked_out = _git("rev-parse", "--verify", "--quiet", "HEAD")
    if not checked_out:
        sys.exit("the working directory is not in a git checkout")
    if _git("rev-parse", "--is-shallow-repository") == "true":
        _fetch(checked_out, "--unshallow", "--tags")
    return checked_out


def _base_of(head: str, event: dict[str, Any]) -> str:
    if pull := event.get("pull_request"):
        # The usual checkout is the pull request merged into its target as it is now.
        if _git("rev-parse", "--verify", "--quiet", f"{head}^2") == pull["head"]["sha"]:
            return f"{head}~1"
        target, proposed = (_resolve(pull[side]["sha"]) for side in ("base", "head"))
        if _git("merge-base", proposed, head) != proposed:
            sys.exit("the checkout is not the pull request: check that out, or set `base` and `head`")
        return _git("merge-base", target, head)
    if group := event.get("merge_group"):
        return group["base_sha"]
    if (before := event.get("before", "")).strip("0"):
        return before
    # All of a new branch's commits are new.
    default = event.get("repository", {}).get("default_branch")
    fork = before and default and _fetch(default) and _git("merge-base", "FETCH_HEAD", head)
    return fork if fork and fork != head else f"{head}~1"


def _resolve(revision: str) -> str:
    """A runner's checkout has only one branch of its own."""
    found = _find(revision) or _find(f"origin/{revision}")
    if not found and _fetch(revision):
        found = _find("FETCH_HEAD")
    return found or sys.exit(
        f"there is no commit {revision!r} here, and it cannot be fetched. {_WHOLE_HISTORY}"
    )


def _fetch(revision: str, *options: str) -> bool:
    return with_remote("fetch", "--quiet", *options, "--", "origin", revision).returncode == 0


def with_remote(*arguments: str) -> subprocess.CompletedProcess[str]:
    """A checkout need not have kept its credentials. The token goes to GitHub alone, and into no file."""
    attempts = [{"GIT_TERMINAL_PROMPT": "0"}]
    if token := os.environ.get("FETCH_TOKEN"):
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        attempts.append(
            {
                **attempts[0],
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader",
                "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}",
            }
        )
    for each in attempts:
        done = subprocess.run(["git", *arguments], env=os.environ | each, stdout=subprocess.PIPE, text=True)
        if not done.returncode:
            break
    return done


def _find(revision: str) -> str:
    return _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], stdout=subprocess.PIPE, text=True).stdout.strip()
