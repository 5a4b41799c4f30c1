"""Writes the site's files."""

import secrets
import shutil
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from ..formatting import UNIT_STEPS, counted
from ..store.ledger import SUITE_EDITED
from .changes import Change, Changes
from .courses import suite_courses, time_course
from .data_files import as_script, data_files, left_out_text
from .families import families
from .model import PlacedRun, Site, Testbed
from .names import case_title, family_of
from .pictures import Picture, figure
from .roofline import rooflines
from .standings import Standing, standings

_STATIC = Path(__file__).with_name("static")
_SCRIPTS = {
    "empty": [],
    "overview": ["standings.js", "overview.js"],
    "pictures": ["plotly.min.js", "charts.js", "pictures.js"],
    "case": ["data/catalog.js", "standings.js", "plotly.min.js", "charts.js", "history-chart.js", "case.js"],
    "compare": ["data/catalog.js", "data/cases.js", "between.js", "compare.js"],
}


def write_site(site: Site, pictures: list[Picture], front_page: str, folder: Path) -> None:
    """Write index.html and the other pages into `folder`, and all that they load into `folder`/site."""
    writer = _Writer(site, folder)
    if not site.testbeds:
        writer.page("empty", ["index.html"])
        return
    shutil.copyfile(
        str(files("plotly") / "package_data" / "plotly.min.js"), folder / "site" / "plotly.min.js"
    )
    changes = {testbed: Changes(testbed) for testbed in site.testbeds}
    now = {testbed: _standings(testbed, changes[testbed]) for testbed in site.testbeds}
    drawn = {
        each: [*(figure(picture, rows) for picture in pictures), *rooflines(rows)]
        for each, rows in now.items()
    }
    has_pictures = any(each["series"] or each["empty"] for figures in drawn.values() for each in figures)
    news = {testbed: changes[testbed].confirmed() for testbed in site.testbeds}
    links = {testbed: _history_link(testbed, news[testbed]) for testbed in site.testbeds}
    for name, content in data_files(site, now, links):
        writer.data(name, name, content)

    for testbed, rows in now.items():
        found = families(rows)
        shared = {"testbed": testbed, "history_link": links[testbed], "has_pictures": has_pictures}
        names = {kind: [testbed.page(kind)] for kind in ("overview", "pictures")}
        if testbed is site.testbeds[0]:
            names["pictures"].append("pictures.html")
            names[front_page if has_pictures else "overview"].append("index.html")
            writer.page("case", ["case.html"], **shared)  # these two serve every testbed
            writer.page("compare", ["compare.html"], **shared)
        tables = [family.table() for family in found]
        writer.page(
            "overview",
            names["overview"],
            writer.data(f"overview-{testbed.slug}", "overview", tables),
            confirmed=news[testbed],
            unconfirmed=changes[testbed].unconfirmed(),
            broken=changes[testbed].broken(rows),
            families=[(each, time_course(testbed, each.timed_columns)) for each in found],
            courses=suite_courses(testbed),
            measured=sum(len(each.rows) for each in found),
            runs=_runs_used(testbed, rows),
            other_axes=_other_axes(site),
            **shared,
        )
        if has_pictures:
            script = writer.data(f"pictures-{testbed.slug}", "pictures", drawn[testbed])
            writer.page("pictures", names["pictures"], script, figures=drawn[testbed], **shared)


def _standings(testbed: Testbed, changes: Changes) -> list[Standing]:
    found = standings(testbed)
    for row in found:
        row.changed = changes.last_change(row.column)
    return found


def _history_link(testbed: Testbed, news: list[Change]) -> str:
    """To the case with the latest news."""
    cases = (finding.case for change in news for finding in change.findings if finding.case)
    return next(map(testbed.case_link, cases), f"case.html#{urlencode(testbed.view)}")


def _runs_used(testbed: Testbed, rows: list[Standing]) -> list[PlacedRun]:
    races = [
        race
        for row in rows
        for race in (row.bounded, row.best_rival and row.best_rival.race, row.stand_in)
        if race
    ]
    used = {id(race.run) for race in races}
    return [placed for placed in testbed.runs if id(placed.run) in used]


def _other_axes(site: Site) -> dict[str, list[tuple[str, str]]]:
    """By family. A new version is meant to start a history anew, but a new axis does so by surprise."""
    found = defaultdict(list)
    for name, reasons in site.left_out.items():
        if "axes" in reasons:
            benchmark = site.history.benchmarks[name]
            found[family_of(benchmark)].append((name, left_out_text(site, benchmark)))
    return found


class _Writer:
    def __init__(self, site: Site, folder: Path) -> None:
        self._folder = folder
        (folder / "site" / "data").mkdir(parents=True, exist_ok=True)
        for source in _STATIC.iterdir():
            shutil.copyfile(source, folder / "site" / source.name)
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters.update(counted=counted, case_title=case_title, family=family_of)
        runs = [placed.run for testbed in site.testbeds for placed in testbed.runs]
        self._templates.globals.update(
            site=site,
            suite_edited=SUITE_EDITED,
            unit_steps=UNIT_STEPS,
            peer_names=sorted({name for run in runs for case in run.cases for name in case.peers}),
            # Data files refer to each other by position, so a browser's cache must not mix two editions.
            edition=secrets.token_hex(4),
        )

    def data(self, file: str, name: str, content: Any) -> str:
        (self._folder / "site" / "data" / f"{file}.js").write_text(as_script(name, content))
        return f"data/{file}.js"

    def page(self, kind: str, names: list[str], *data: str, **context: Any) -> None:
        text = self._templates.get_template(f"{kind}.html").render(
            page=kind, scripts=[*data, *_SCRIPTS[kind]], **context
        )
        for name in names:
            (self._folder / name).write_text(text, encoding="utf-8", errors="replace")
