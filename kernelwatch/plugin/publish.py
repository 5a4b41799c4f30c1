"""`asv publish` that can erase nothing but an earlier site, and `asv preview` on loopback only."""

import contextlib
import copy
import errno
import fcntl
import http.server
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from asv import util
from asv.commands import preview
from asv.commands.publish import Publish
from asv.config import Config
from asv.console import log

from ..store.records import damaged_files
from .patching import wrap

WORKSHOP = ".asv-publishing"  # inside the site's folder, so that files can be renamed into place
MANIFEST = ".asv-published"  # the top-level names that belong to the site; the others are the user's
_MAY_BE_THERE = {"README.md", "CNAME", ".nojekyll", ".git", ".gitignore", ".DS_Store", WORKSHOP}
_SIGNS_OF_A_STOCK_SITE = {"index.html", "index.json", "info.json", "asv.js"}
_LOOPBACK = "127.0.0.1"


def install() -> None:
    wrap(Publish, "run", _publish)
    preview.create_httpd = _serve_on_loopback


def _publish(publish: Callable, conf: Config, *arguments: Any, **options: Any) -> Any:
    folder = Path(conf.html_dir).resolve()
    _check_replaceable(folder, conf)
    for path in damaged_files(Path(conf.results_dir)):
        log.warning(f"{path} was set aside as damaged, and is not in the site. Mend it or remove it.")
    with _workshop(folder) as workshop:
        drafting = copy.copy(conf)
        drafting.html_dir = str(workshop / "new")
        status = publish(drafting, *arguments, **options)
        _swap_in(workshop, folder)
    return status


def _check_replaceable(folder: Path, conf: Config) -> None:
    if any(folder.is_relative_to(Path(path).resolve()) for path in (conf.results_dir, conf.benchmark_dir)):
        raise util.UserError(f"Not publishing to {conf.html_dir}: it is part of the results or the suite.")
    if folder.exists() and not folder.is_dir():
        raise util.UserError(f"Not publishing to {conf.html_dir}: it is not a folder.")
    names = set(os.listdir(folder)) if folder.exists() else set()
    if (others := names - _MAY_BE_THERE) and MANIFEST not in names and not names >= _SIGNS_OF_A_STOCK_SITE:
        raise util.UserError(
            f"Not publishing to {conf.html_dir}: it is neither empty nor an earlier site "
            f"(it holds {min(others)}). Choose another folder with --html-dir."
        )


@contextlib.contextmanager
def _workshop(folder: Path) -> Iterator[Path]:
    workshop = folder / WORKSHOP
    with contextlib.ExitStack() as stack:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)  # a second publish waits its turn
        shutil.rmtree(workshop, ignore_errors=True)  # left by one that was killed
        (workshop / "old").mkdir(parents=True)
        stack.callback(shutil.rmtree, workshop)
        yield workshop


def _swap_in(workshop: Path, folder: Path) -> None:
    """Entry by entry, so that the folder itself may be a mount point, a checkout or what is being served."""
    new, old, manifest = workshop / "new", workshop / "old", folder / MANIFEST
    names = [MANIFEST, *sorted(os.listdir(new))]
    (new / MANIFEST).write_text("\n".join(names))
    ours = {*names, *(manifest.read_text().split("\n") if manifest.exists() else [])}
    moves = [(folder / name, old / name) for name in os.listdir(folder) if name in ours - {MANIFEST}]
    (new / MANIFEST).replace(manifest)  # first, so that a half-moved site still counts as one
    moves += [(new / name, folder / name) for name in names[1:]]
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()


def _serve_on_loopback(handler: type, port: int = 0) -> tuple[http.server.HTTPServer, str]:
    for candidate in preview.random_ports(port, 5):
        try:
            return http.server.ThreadingHTTPServer(
                (_LOOPBACK, candidate), handler
            ), f"http://{_LOOPBACK}:{candidate}/"
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise util.UserError("Every port that was tried is in use; choose one with --port.")
