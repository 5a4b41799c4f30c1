"""Writes the site: asv's own pages, and ours in front of them."""

from pathlib import Path

from ..asv_adapter.lineage import read_lineage
from ..asv_adapter.project import Project
from ..asv_adapter.publishing import drafting_site, write_stock_site
from ..formatting import counted
from ..report.flame_graph import flame_graph
from ..site.causes import explanations
from ..site.model import Site
from ..site.pages import write_site
from ..site.pictures import declared_pictures
from ..site.testbeds import add_testbeds
from ..store.history import History
from ..terminal import say


def publish(project: Project, folder: Path, range_spec: str | None = None, tool: str = "asv") -> None:
    conf, history = project.conf, History(project.results_dir, project.threshold_for)
    # A mistake in them is reported before the long part.
    pictures = declared_pictures(project.settings.pictures)
    site = Site(history, str(conf.project), conf.project_url, conf.show_commit_url, range_spec, tool)
    with drafting_site(project, folder) as draft:
        if any(map(history.result_paths, history.machines)):
            ledgers = [ledger for machine in history.machines for ledger in history.ledgers(machine)]
            lineage = read_lineage(
                project, {commit for each in ledgers for commit in each.commits}, range_spec
            )
            add_testbeds(site, project, ledgers, lineage, write_stock_site(project, draft, lineage))
        write_site(site, pictures, project.settings.front_page.page, draft)
        for page, explanation, back in explanations(site):
            (draft / page).parent.mkdir(exist_ok=True)
            (draft / page).write_text(flame_graph(explanation, back), encoding="utf-8", errors="replace")
    _say_what_is_missing(site)


def _say_what_is_missing(site: Site) -> None:
    if site.is_cut_off:
        missing = counted(len(site.unplaced), "measured commit")
        say(f"This is a shallow clone, so the site leaves out {missing}. Run `git fetch --unshallow` first.")
    elif not site.testbeds:
        where = "yet" if site.range_spec is None else f"in {site.range_spec}"
        say(f"There are no results {where}. The published page says how to get some.")
    for name, reasons in site.left_out.items():
        if commits := reasons.get("axes"):
            say(f"{name} had other axes of parameters at {counted(commits, 'commit')}, which are left out.")
