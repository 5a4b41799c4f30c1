"""Writes the site's files."""

import secrets
import shutil
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ..formatting import UNIT_STEPS, counted, factor_text
from .changes import broken_cases, recent_changes
from .data_files import as_script, data_files
from .model import Site
from .pictures import Picture, figures
from .sparkline import case_sparkline, family_sparkline
from .standings import families, standings

_STATIC = Path(__file__).with_name("static")
_CHARTS = ["plotly.min.js", "charts.js"]


def write_site(site: Site, pictures: list[Picture], folder: Path) -> None:
    """Write index.html and the other pages into `folder`, and all that they load into `folder`/site."""
    assets, data = folder / "site", folder / "site" / "data"
    data.mkdir(parents=True, exist_ok=True)
    for source in _STATIC.iterdir():
        shutil.copyfile(source, assets / source.name)
    templates = _templates(site)

    def write_page(name: str, page: str, scripts: list[str], **context: Any) -> None:
        text = templates.get_template(f"{page}.html").render(page=page, scripts=scripts, **context)
        (folder / name).write_text(text, encoding="utf-8", errors="replace")

    if not site.testbeds:
        write_page("index.html", "empty", [])
        return

    shutil.copyfile(str(files("plotly") / "package_data" / "plotly.min.js"), assets / "plotly.min.js")
    now = {testbed: standings(site, testbed) for testbed in site.testbeds}
    drawn = {testbed: figures(pictures, testbed, now[testbed]) for testbed in site.testbeds}
    templates.globals["has_pictures"] = has_pictures = any(drawn.values())
    for name, content in data_files(site, now):
        (data / f"{name}.js").write_text(as_script(name, content))

    for testbed in site.testbeds:
        changes = recent_changes(site, testbed)
        latest_news = testbed.case_link(changes[0].findings[0].case) if changes else "case.html"
        write = partial(write_page, testbed=testbed, history_link=latest_news)
        broken, tables = broken_cases(testbed, now[testbed]), families(site, now[testbed])
        write(
            testbed.overview_page,
            "overview",
            ["overview.js"],
            changes=changes,
            broken=broken,
            families=tables,
        )
        if has_pictures:
            script = f"data/pictures-{testbed.number}.js"
            (assets / script).write_text(as_script("pictures", drawn[testbed]))
            write(
                testbed.pictures_page, "pictures", [script, *_CHARTS, "pictures.js"], figures=drawn[testbed]
            )
        if testbed is site.testbeds[0]:  # these two serve every testbed
            write("case.html", "case", ["data/catalog.js", *_CHARTS, "history-chart.js", "case.js"])
            write("compare.html", "compare", ["data/catalog.js", "compare.js"])


def _templates(site: Site) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=counted, factor=factor_text)
    templates.globals.update(
        site=site,
        unit_steps=UNIT_STEPS,
        peer_names=sorted(
            {name for each in site.testbeds for peers in each.peers.values() for name in peers}
        ),
        case_sparkline=case_sparkline,
        family_sparkline=family_sparkline,
        # Data files refer to each other by position, so a browser must not mix two editions from its cache.
        edition=secrets.token_hex(4),
    )
    return templates
