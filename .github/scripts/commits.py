"""Which two commits a workflow's event is about, fetched if the checkout lacks them."""

from __future__ import annotations

import subprocess
import sys
from typing import Any

_WHOLE_HISTORY = "Check out with `fetch-depth: 0`."


def to_compare(base: str, head: str, event: dict[str, Any]) -> list[str]:
    """Full hashes. Without a `base`, the event says what `head` is measured against."""
    checked_out = _git("rev-parse", "--verify", "--quiet", "HEAD")
    if not checked_out:
        sys.exit("the working directory is not in a git checkout")
    # A build may take its version from the tags.
    if _git("rev-parse", "--is-shallow-repository") == "true":
        _git("fetch", "--quiet", "--unshallow", "--tags", "origin", checked_out)
    head = _resolve(head)
    return [_resolve(base or _base_of(head, event)), head]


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
    before = event.get("before", "")
    return before if before.strip("0") else f"{head}~1"


def _resolve(revision: str) -> str:
    """A runner's checkout has only one branch of its own."""
    found = _find(revision) or _find(f"origin/{revision}")
    if not found and subprocess.run(["git", "fetch", "--quiet", "--", "origin", revision]).returncode == 0:
        found = _find("FETCH_HEAD")
    return found or sys.exit(
        f"there is no commit {revision!r} here, and it cannot be fetched. {_WHOLE_HISTORY}"
    )


def _find(revision: str) -> str:
    return _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], stdout=subprocess.PIPE, text=True).stdout.strip()
