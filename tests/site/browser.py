"""The system's Chromium, driven by Playwright."""

import contextlib
import functools
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # blocks every outside request
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
]
_ROWS = """rows => rows.map(row => [row.dataset.case, ...[...row.querySelectorAll("td")].map(cell => {
    const copy = cell.cloneNode(true);
    copy.querySelectorAll("sup, svg").forEach(node => node.remove());
    return copy.textContent.trim();
})])"""
MISSING = "needs Chromium: install it, or name it in $CHROMIUM"


def find_chromium():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def launch(playwright):
    return contextlib.closing(playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS))


@contextlib.contextmanager
def serving(folder):
    """Yield the address of a static host for `folder`."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Visitor:
    """A browser tab that notes console messages, and requests for anything outside the site."""

    def __init__(self, browser):
        self.complaints = []
        self.page = browser.new_page()
        self.page.set_default_timeout(120_000)  # for a busy machine
        self.page.on("console", lambda message: self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("request", self._note_outside)

    def visit(self, site, address="index.html", width=1280, height=900, color_scheme="light"):
        self.root = (site.resolve().as_uri() if isinstance(site, Path) else site) + "/"
        self.allowed = [self.root]
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(color_scheme=color_scheme)
        return self.open(address)

    def _note_outside(self, request):
        if not request.url.startswith(tuple(self.allowed)):
            self.complaints.append(f"requested {request.url}")

    def open(self, address):
        self.page.goto(self.root + address)
        return self.settle()

    def settle(self):
        """Wait until the page shows the view that its URL names."""
        self.page.wait_for_load_state()
        self.page.wait_for_function(
            "!/(case|compare|pictures[-\\w]*).html$/.test(location.pathname)"
            " || document.body?.dataset.drawn === location.hash"
        )
        return self

    def click(self, name, within="body"):
        """Click the link or button called `name`."""
        area = self.page.locator(within)
        link, button = (area.get_by_role(role, name=name, exact=True) for role in ("link", "button"))
        link.or_(button).first.click()
        return self.settle()

    def machine(self, cpu):
        """Click the machine whose name begins so."""
        self.page.locator(".chip", has_text=re.compile(f"^{cpu}, ")).click()
        return self.settle()

    def choose(self, label, value):
        self.page.get_by_label(label, exact=True).select_option(value)
        return self.settle()

    def texts(self, selector):
        """The words of each visible match."""
        visible = self.page.locator(f"{selector} >> visible=true")
        found = visible.evaluate_all("nodes => nodes.map(node => node.innerText ?? node.textContent)")
        return [" ".join(text.split()) for text in found]

    def rows(self, within):
        """The cells' words, for each row that has a case. A cell's marks of runs are left out."""
        return self.page.eval_on_selector_all(f"{within} tr[data-case]", _ROWS)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def traces(self, role, chart="#chart"):
        """What Plotly was given, for the traces in one role."""
        every = self.page.eval_on_selector(chart, "chart => chart.data")
        return [trace for trace in every if trace["meta"] == role]

    def y_axis(self, chart="#chart"):
        return self.page.eval_on_selector(chart, "({layout: {yaxis}}) => [yaxis.title.text, yaxis.type]")

    def hover_over_point(self, position, chart="#chart"):
        """Move the mouse onto a plotted point, and return the lines of the label that appears."""
        self.point_at(position, chart)
        label = self.page.locator(f"{chart} .hovertext")
        label.wait_for()
        return label.locator("tspan.line").all_text_contents()

    def point_at(self, position, chart="#chart"):
        point = self.page.locator(f"{chart} .point").nth(position)
        point.scroll_into_view_if_needed()
        box = point.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
