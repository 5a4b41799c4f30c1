"""What a build needs of pip or uv, and a store that spares it building a wheel twice."""

import json
import shutil
import time
from pathlib import Path
from typing import Protocol

from ..digests import digest_of
from ..files import write_atomically

LINES_SHOWN = 20  # of what a failed command printed
_NOTE = "note.json"


class InstallerFailed(Exception):
    """The message is the end of what it printed."""


class Installer(Protocol):
    def install(self, *arguments: str) -> None: ...

    def replace(self, wheel: str) -> None:
        """Without its dependencies, and even if that version is there already."""

    def build_wheel(self, project: Path, folder: Path) -> list[str]:
        """Returns the tools that it fetched for that, such as "cython==3.1.4"."""


class Wheels:
    """Those of one commit, which is checked out in `checkout`. They outlast the environment in `store`."""

    def __init__(self, installer: Installer, checkout: Path, store: Path, copies: Path) -> None:
        self._installer, self._checkout, self._store, self._copies = installer, checkout, store, copies
        self.tools: set[str] = set()
        self.oldest = time.time()

    def of(self, project: Path) -> Path:
        """A copy in the build's own home, by which an installed distribution is known as built there."""
        kept = self._store / digest_of(project.relative_to(self._checkout))
        if not (kept / _NOTE).exists():
            shutil.rmtree(kept, ignore_errors=True)
            tools = self._installer.build_wheel(project, kept)
            write_atomically(kept / _NOTE, json.dumps([tools, time.time()]))
        tools, date = json.loads((kept / _NOTE).read_text())
        self.tools, self.oldest = self.tools.union(tools), min(self.oldest, date)
        (wheel,) = kept.glob("*.whl")
        self._copies.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy2(wheel, self._copies))
