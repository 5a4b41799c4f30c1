"""The differential flame graph: one HTML file that needs nothing else."""

import base64
import hashlib
import re
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

import jinja2
import msgspec

from ..digests import digest_of
from ..files import write_atomically
from ..formatting import UNIT_STEPS
from ..model import Explanation
from .explanation import HEADINGS, footnote, rows, summary

_MOST_NAME_LENGTH = 100


def flame_graph(explanation: Explanation, back: str = "") -> str:
    """`back` is the address of the comparison, on a site."""
    assets = resources.files(__package__) / "assets"
    page, style, script = (
        (assets / f"flame_graph.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    return jinja2.Template(page, autoescape=True, undefined=jinja2.StrictUndefined).render(
        case=explanation.case,
        back=back,
        summary=summary(explanation),
        headings=HEADINGS,
        rows=rows(explanation),
        footnote=footnote(explanation),
        data={"stacks": msgspec.to_builtins(explanation.stacks), "units": UNIT_STEPS["seconds"]},
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def file_name(case: str) -> str:
    """Fit for any file system and for an artifact. The digest tells apart cases that read alike."""
    words = re.sub(r"[^A-Za-z0-9_.]+", "-", case)[:_MOST_NAME_LENGTH].strip("-.")
    return f"{words or 'case'}-{digest_of(case)[:8]}.html"


def write_flame_graphs(folder: Path, explanations: Iterable[Explanation]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for explanation in explanations:
        write_atomically(folder / file_name(explanation.case), flame_graph(explanation))
