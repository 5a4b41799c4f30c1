import pytest
from playwright.sync_api import sync_playwright

from . import example
from .browser import MISSING, Visitor, find_chromium, launch


@pytest.fixture(scope="package")
def shared_visitor():
    """One tab serves all tests, so that Plotly is compiled once."""
    if not find_chromium():
        pytest.skip(MISSING)
    with sync_playwright() as playwright, launch(playwright) as browser:
        yield Visitor(browser)


@pytest.fixture
def visit(shared_visitor):
    """`visit(folder or URL, page)` opens a page. A console message or an outside request fails the test."""
    shared_visitor.complaints.clear()
    yield shared_visitor.visit
    shared_visitor.page.unroute_all()
    shared_visitor.page.goto("about:blank")
    assert shared_visitor.complaints == []


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    made = example.make(tmp_path_factory.mktemp("site"))
    made.publish()
    return made
