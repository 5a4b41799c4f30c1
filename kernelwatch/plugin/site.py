"""Makes our pages the front of what `asv publish` writes."""

import functools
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
from .stock_pages import keep_stock_pages


@functools.cache
def install() -> type:
    """Returns the publisher, to keep it alive: asv finds it among `OutputPublisher`'s subclasses."""
    # Every asv command loads the plugin, and only this one needs NumPy and Jinja.
    publish = Publish.run

    def run(cls: type, conf: Config, *arguments: Any, **options: Any) -> Any:
        from ..site.asv_results import empty_site
        from ..site.pages import write_site
        from ..site.pictures import declared_pictures

        declared_pictures(Settings.of(conf).pictures)  # a mistake in them is reported before the long part
        if Path(Benchmarks.get_benchmark_file_path(conf.results_dir)).exists() or _has_results(conf):
            return publish(conf, *arguments, **options)
        log.warning("There are no results yet. The published page says how to get some.")
        return write_site(empty_site(conf), [], Path(conf.html_dir))

    class FrontPages(OutputPublisher):  # type: ignore[misc]
        name = "kernelwatch"
        button_label = "Overview"
        description = "What changed lately, and how fast each case is"
        publish = staticmethod(_publish_front_pages)

    Publish.run = classmethod(run)
    return FrontPages


def _has_results(conf: Config) -> bool:
    return any(path.name != "machine.json" for path in Path(conf.results_dir).glob("*/*.json"))


def _publish_front_pages(
    conf: Config, repo: Repo, benchmarks: Benchmarks, graphs: GraphSet, revisions: dict[str, int]
) -> None:
    from ..site.asv_results import read_site
    from ..site.pages import write_site
    from ..site.pictures import declared_pictures
    from ..site.stored import add_stored

    site = read_site(conf, repo, benchmarks, graphs, revisions, _subjects(repo))
    add_stored(site, Path(conf.results_dir))
    keep_stock_pages(Path(conf.html_dir))
    write_site(site, declared_pictures(Settings.of(conf).pictures), Path(conf.html_dir))


def _subjects(repo: Repo) -> dict[str, str]:
    if repo.dvcs != "git":
        return {}
    listing = repo._run_git(["log", "--all", "--no-show-signature", "--format=%H %s"], dots=False)
    return {commit: subject for commit, _, subject in (line.partition(" ") for line in listing.split("\n"))}
