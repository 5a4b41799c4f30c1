"""Keeps one comment on a pull request up to date."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

_PAGE = 100
_MOST_CHARACTERS = 65_536


def keep_comment(pull: int, name: str, text: str, token: str) -> None:
    """A token that may not write, as for a pull request from a fork, fails nothing."""
    issues = f"repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    marker = f"<!-- {name} -->\n"
    if len(marker + text) > _MOST_CHARACTERS:
        text = "The benchmarks' table is too long for a comment. It is in the job's summary."
    try:
        marked = (each for each in _comments(f"{issues}/{pull}", token) if each["body"].startswith(marker))
        if ours := next((each for each in marked if _is_ours(each["user"], token)), None):
            _request("PATCH", f"{issues}/comments/{ours['id']}", token, marker + text)
        else:
            _request("POST", f"{issues}/{pull}/comments", token, marker + text)
    except (OSError, ValueError) as error:
        print(f"::notice::No comment was written ({error}). It needs `pull-requests: write`.")


def _comments(issue: str, token: str) -> Iterator[dict[str, Any]]:
    for page in itertools.count(1):
        found = _request("GET", f"{issue}/comments?per_page={_PAGE}&page={page}", token)
        yield from found
        if len(found) < _PAGE:
            return


def _is_ours(author: dict[str, str], token: str) -> bool:
    """Anyone can write the marker. A workflow's own token is a bot's, and may not ask who it is."""
    with contextlib.suppress(urllib.error.HTTPError):
        return author["login"] == _request("GET", "user", token)["login"]
    return author["type"] == "Bot"


def _request(method: str, path: str, token: str, body: str = "") -> Any:
    request = urllib.request.Request(
        f"{os.environ['GITHUB_API_URL']}/{path}",
        json.dumps({"body": body}).encode() if body else None,
        {"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
        method=method,
    )
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    with urllib.request.urlopen(request, timeout=30) as reply:
        return json.load(reply)
