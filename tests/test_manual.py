"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from .manual import examples_in
from .python import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize(
    "name", ["README", "docs/bias", "docs/lstm", "docs/data", "docs/summary", "docs/graph"]
)
def test_examples_run(name, tmp_path, monkeypatch):
    examples = examples_in(name)
    assert examples
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples:
        if "import torch" in example:
            pytest.importorskip("torch")
        exec(example, names)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
