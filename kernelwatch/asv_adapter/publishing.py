"""`asv publish` that can erase nothing but an earlier site, and `asv preview` on loopback only."""

import contextlib
import copy
import errno
import fcntl
import http.server
import math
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
from asv.publishing import OutputPublisher
from asv.results import Results

from ..digests import digest_of
from ..model import case_names
from ..terminal import say
from .commands import Invocation
from .lineage import Lineage, Plateau, Plateaus
from .project import Project
from .seams import FILE_NAME, LOAD_RESULTS, PREVIEW_SERVER, as_usage_error, replaced
from .stock_pages import keep_stock_pages

WORKSHOP = ".asv-publishing"  # inside the site's folder, so that files can be renamed into place
MANIFEST = ".asv-published"  # the top-level names that belong to the site; the others are the user's
_MAY_BE_THERE = {"README.md", "CNAME", ".nojekyll", ".git", ".gitignore", ".DS_Store", WORKSHOP}
_SIGNS_OF_A_STOCK_SITE = {"index.html", "index.json", "info.json", "asv.js"}
_LONGEST_FILE_NAME = 250
_LOOPBACK = "127.0.0.1"


@contextlib.contextmanager
def drafting_site(project: Project, folder: Path) -> Iterator[Path]:
    """Yields a folder to write a site to. It takes the place of the one in `folder` if the block succeeds."""
    with as_usage_error():
        _check_replaceable(folder, project)
        with _workshop(folder.resolve()) as workshop:
            yield workshop / "new"
            _swap_in(workshop, folder.resolve())


class _Receiver(OutputPublisher):  # type: ignore[misc]
    """asv finds its publishers by subclass, and calls this one last."""

    name = "kernelwatch"
    button_label = "Overview"
    description = "What changed lately, and how fast each case is"

    @classmethod
    def publish(cls, conf: Config, repo: Any, benchmarks: Any, graphs: Any, revisions: Any) -> None:
        conf.plateaus = {}
        for _, graph in graphs:
            key = frozenset(
                (name, str(value)) for name, value in graph.params.items() if value not in (None, "")
            )
            by_case = [graph.get_steps()] if graph.scalar_series else graph.get_steps()
            cases = case_names(graph.benchmark_name, benchmarks[graph.benchmark_name]["params"])
            for case, found in zip(cases, by_case, strict=False):
                if len(found) > 1:
                    conf.plateaus.setdefault(key, {})[case] = [Plateau(*each[:3]) for each in found]


def write_stock_site(project: Project, folder: Path, lineage: Lineage) -> Plateaus:
    conf = copy.copy(project.conf)
    conf.html_dir, conf.regressions_first_commits = str(folder), lineage.first_commits
    if project.own:  # asv's feed would take what follows a bracket for parameters, and fail
        conf.regressions_first_commits = {r"(?s).*\(": None}
    with contextlib.chdir(project.root), replaced(LOAD_RESULTS, _load_readable), replaced(FILE_NAME, _short):
        Publish.run(conf, None if lineage.within is None else list(lineage.within), pull=False)
    log.flush()
    keep_stock_pages(folder)
    return conf.plateaus


def _short(sanitize: Callable[[str], str], name: str) -> str:
    """A statement or a test's id may be too long for the name of its graph's file."""
    name = sanitize(name)
    return name if len(name.encode()) <= _LONGEST_FILE_NAME else digest_of(name)


def _load_readable(load: Callable, path: str, machine_name: str | None = None) -> Results:
    try:
        results = load(path, machine_name)
    except (util.UserError, UnicodeDecodeError) as error:
        cause = error.__context__ if isinstance(error, util.UserError) else error
        if not isinstance(cause, ValueError):
            raise
        raise util.UserError(
            f"{path} is truncated or conflicted ({cause}), and is not in the site."
        ) from None
    for name, values in results._results.items():
        if values and (math.inf in values or -math.inf in values):  # step detection would never end
            say(f"{path}: {name} has an infinite value, which counts as a failure.")
            results._results[name] = [None if value in (math.inf, -math.inf) else value for value in values]
    return results


def preview_on_loopback(invocation: Invocation) -> int:
    with replaced(PREVIEW_SERVER, lambda original, *given, **named: _serve_on_loopback(*given, **named)):
        return invocation.run_stock()


def _check_replaceable(named: Path, project: Project) -> None:
    folder = named.resolve()
    taken = [project.results_dir] if project.own else [project.results_dir, project.benchmark_dir]
    if any(folder.is_relative_to(path.resolve()) for path in taken):
        raise util.UserError(f"Not publishing to {named}: it is part of the results or the suite.")
    if folder.exists() and not folder.is_dir():
        raise util.UserError(f"Not publishing to {named}: it is not a folder.")
    names = set(os.listdir(folder)) if folder.exists() else set()
    if (others := names - _MAY_BE_THERE) and MANIFEST not in names and not names >= _SIGNS_OF_A_STOCK_SITE:
        raise util.UserError(
            f"Not publishing to {named}: it is neither empty nor an earlier site "
            f"(it holds {min(others)}). Choose another folder with -o."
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
            server = http.server.ThreadingHTTPServer((_LOOPBACK, candidate), handler)
            return server, f"http://{_LOOPBACK}:{candidate}/"
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise util.UserError("Every port that was tried is in use; choose one with --port.")
