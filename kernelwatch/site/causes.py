"""Where the time of a slower case went: its top functions, and the page of its flame graph."""

from collections.abc import Iterator
from urllib.parse import urlencode

from ..digests import digest_of_bytes
from ..model import Cause, Explanation
from ..report.wording import growth_text
from ..store.ledger import Ledger
from ..verdict.costs import Part
from .model import Site


def flame_page(ledger: Ledger, base: str, head: str, case: str) -> str:
    digest = digest_of_bytes(repr((ledger.machine, ledger.environment, base, head, case)).encode())
    return f"site/flames/{digest[:16]}.html"


def cause_texts(cause: Cause) -> dict[str, str]:
    file = f"{cause.file}:{cause.line}" if cause.line else cause.file
    parts = [
        file,
        cause.caller and f"from {cause.caller}",
        f"mostly in {cause.inner.name}" if cause.inner else "",
    ]
    place = ", ".join(filter(None, parts))
    return {"name": cause.name, "place": place, "growth": growth_text(cause.growth, "seconds")}


def part_texts(part: Part, unit: str) -> dict[str, str]:
    place = f"{part.file}:{part.line}" if part.line else part.file
    return {"name": part.name, "place": place, "growth": growth_text(part.growth, unit)}


def explanations(site: Site) -> Iterator[tuple[str, Explanation, str]]:
    """Each that a page links to, with the address of its flame graph, and of its comparison from there."""
    shown = {commit.hash: commit.short for commit in site.commits}
    for ledger in site.ledgers:
        for pair in ledger.pairs.values():
            base, head = ledger.commits[pair.base], ledger.commits[pair.head]
            if base in shown and head in shown:
                view = next(each.view for each in site.testbeds if each.ledger is ledger)
                for each in site.history.explanations(ledger, pair):
                    query = urlencode({**view, "base": shown[base], "head": shown[head], "case": each.case})
                    yield flame_page(ledger, base, head, each.case), each, f"../../compare.html#{query}"
