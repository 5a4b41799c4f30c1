"""Makes our pages the front of what `asv publish` writes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.commands.publish import Publish
from asv.config import Config
from asv.console import log
from asv.graph import GraphSet
from asv.publishing import OutputPublisher
from asv.repo import Repo

from ..project.settings import Settings
from ..site.asv_results import empty_site, read_site
from ..site.pages import write_site
from ..site.pictures import declared_pictures
from .patching import wrap
from .stock_pages import keep_stock_pages


def install() -> None:
    wrap(Publish, "run", _publish)


def _publish(publish: Callable, conf: Config, *arguments: Any, **options: Any) -> Any:
    declared_pictures(Settings.of(conf).pictures)  # a mistake in them is reported before the long part
    results = Path(conf.results_dir)
    if any(path.name != "machine.json" for path in results.glob("*/*.json")):
        return publish(conf, *arguments, **options)
    log.warning("There are no results yet. The published page says how to get some.")
    return write_site(empty_site(conf), [], Path(conf.html_dir))


class FrontPages(OutputPublisher):  # type: ignore[misc]
    """asv finds its publishers by subclass, and calls this one last."""

    name = "kernelwatch"
    button_label = "Overview"
    description = "What changed lately, and how fast each case is"

    @classmethod
    def publish(
        cls, conf: Config, repo: Repo, benchmarks: Benchmarks, graphs: GraphSet, revisions: dict[str, int]
    ) -> None:
        from ..site.stored import add_stored  # its SciPy imports would slow every other asv command

        site = read_site(conf, repo, benchmarks, graphs, revisions, _subjects(repo))
        add_stored(site, Path(conf.results_dir))
        keep_stock_pages(Path(conf.html_dir))
        write_site(site, declared_pictures(Settings.of(conf).pictures), Path(conf.html_dir))


def _subjects(repo: Repo) -> dict[str, str]:
    if repo.dvcs != "git":
        return {}
    listing = repo._run_git(["log", "--all", "--no-show-signature", "--format=%H %s"], dots=False)
    return {commit: subject for commit, _, subject in (line.partition(" ") for line in listing.split("\n"))}
