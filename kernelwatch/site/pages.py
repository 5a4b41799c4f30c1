"""Writes the site's files."""

import secrets
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ..formatting import UNIT_STEPS, counted, factor_text
from .changes import broken_cases, recent_changes
from .data_files import as_script, data_files
from .model import Site
from .pictures import Picture, figures
from .sparkline import sparkline
from .standings import families, standings

_STATIC = Path(__file__).with_name("static")
_CHARTS = ["plotly.min.js", "charts.js"]


def write_site(site: Site, pictures: list[Picture], folder: Path) -> None:
    """Write index.html and the other pages into `folder`, and all that they load into `folder`/site."""
    data = folder / "site" / "data"
    data.mkdir(parents=True, exist_ok=True)
    for source in _STATIC.iterdir():
        shutil.copyfile(source, folder / "site" / source.name)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=counted, factor=factor_text)
    # Data files refer to each other by position, so a browser must not mix two editions from its cache.
    templates.globals.update(
        site=site, unit_steps=UNIT_STEPS, sparkline=sparkline, edition=secrets.token_hex(4)
    )

    def write_page(name: str, page: str, scripts: list[str], **context: Any) -> None:
        text = templates.get_template(f"{page}.html").render(page=page, scripts=scripts, **context)
        (folder / name).write_text(text, encoding="utf-8", errors="replace")

    if not site.testbeds:
        write_page("index.html", "empty", [])
        return

    shutil.copyfile(
        str(files("plotly") / "package_data" / "plotly.min.js"), folder / "site" / "plotly.min.js"
    )
    now = {testbed: standings(site, testbed) for testbed in site.testbeds}
    drawn = {testbed: figures(pictures, testbed, now[testbed]) for testbed in site.testbeds}
    templates.globals["has_pictures"] = has_pictures = any(drawn.values())
    for name, content in data_files(site, now):
        (data / f"{name}.js").write_text(as_script(name, content))
    for testbed in site.testbeds:
        write_page(
            testbed.overview_page,
            "overview",
            ["overview.js"],
            testbed=testbed,
            changes=recent_changes(site, testbed),
            broken=broken_cases(testbed, now[testbed]),
            families=families(site, now[testbed]),
        )
        if has_pictures:
            script = f"pictures-{testbed.number}.js"
            (data / script).write_text(as_script("pictures", drawn[testbed]))
            scripts = [f"data/{script}", *_CHARTS, "pictures.js"]
            write_page(testbed.pictures_page, "pictures", scripts, testbed=testbed, figures=drawn[testbed])
    front = site.testbeds[0]
    write_page(
        "case.html", "case", ["data/catalog.js", *_CHARTS, "history-chart.js", "case.js"], testbed=front
    )
    write_page("compare.html", "compare", ["data/catalog.js", "compare.js"], testbed=front)
