"""Where the time of a slower case went: its top functions, and the page of its flame graph."""

from collections.abc import Iterator

from ..digests import digest_of_bytes
from ..formatting import value_text
from ..model import Explanation, Function
from ..store.ledger import Ledger
from .model import Site


def flame_page(ledger: Ledger, base: str, head: str, case: str) -> str:
    digest = digest_of_bytes(repr((ledger.machine, ledger.environment, base, head, case)).encode())
    return f"site/flames/{digest[:16]}.html"


def cause_texts(function: Function) -> dict[str, str]:
    place = ", ".join(filter(None, [function.file, function.caller and f"from {function.caller}"]))
    return {"name": function.name, "place": place, "growth": f"+{value_text(function.growth, 'seconds')}"}


def explanations(site: Site) -> Iterator[tuple[str, Explanation]]:
    """Each that a page links to, with the address of its flame graph."""
    shown = {commit.hash for commit in site.commits}
    for ledger in site.ledgers:
        for pair in ledger.pairs.values():
            base, head = ledger.commits[pair.base], ledger.commits[pair.head]
            if base in shown and head in shown:
                for each in site.history.explanations(ledger, pair):
                    yield flame_page(ledger, base, head, each.case), each
