"""Writes the site: asv's own pages, and ours in front of them."""

from pathlib import Path

from ..asv_adapter.project import Project
from ..asv_adapter.publishing import drafting_site, write_stock_site
from ..site.asv_results import empty_site, read_site
from ..site.pages import write_site
from ..site.pictures import declared_pictures
from ..site.stored import add_stored
from ..terminal import say


def publish(project: Project, folder: Path, range_spec: str | None = None, *, pulls: bool = True) -> None:
    pictures = declared_pictures(
        project.settings.pictures
    )  # a mistake in them is reported before the long part
    with drafting_site(project, folder) as draft:
        if not any(path.name != "machine.json" for path in project.results_dir.glob("*/*.json")):
            say("There are no results yet. The published page says how to get some.")
            write_site(empty_site(project.conf), [], draft)
            return
        repo, benchmarks, graphs, revisions = write_stock_site(project, draft, range_spec, pulls=pulls)
        listing = project.repository.git("log", "--all", "--no-show-signature", "--format=%H %s")
        subjects = {commit: text for commit, _, text in (line.partition(" ") for line in listing.split("\n"))}
        site = read_site(project.conf, repo, benchmarks, graphs, revisions, subjects)
        add_stored(site, project.results_dir)
        write_site(site, pictures, draft)
