import json
import socket
import sys
import urllib.request

import pytest

from kernelwatch.asv_adapter.publishing import MANIFEST, _swap_in
from tests.measure.suites import wait_until

from .helpers import SIZE, UNPAIRED, contents


@pytest.fixture(scope="module")
def published(make_scratch):
    scratch = make_scratch()
    scratch.asv("run", "--bench", SIZE, env=UNPAIRED)
    scratch.write({"html/README.md": "About", "html/CNAME": "example.invalid"})
    scratch.asv("publish")
    return scratch


@pytest.mark.parametrize("folder", [".", "results", "results/new", "toy.py"])
def test_a_folder_that_is_not_a_site_is_refused(published, folder):
    before = contents(published.root)
    assert f"Not publishing to {folder}" in published.asv("publish", "-o", folder, expect=1).stdout
    assert contents(published.root) == before


def test_publishing_again_replaces_only_the_site(published):
    published.write({"html/notes.txt": "Mine", "html/graphs/stale.json": "[]"})
    published.asv("publish")
    found = contents(published.html)
    assert (found["README.md"], found["CNAME"], found["notes.txt"]) == (b"About", b"example.invalid", b"Mine")
    assert "graphs/stale.json" not in found
    assert SIZE in json.loads(found["index.json"])["benchmarks"]


def test_a_failed_publish_keeps_the_old_site(published):
    before = contents(published.html)
    published.asv("publish", "nothing..HEAD", expect=1)
    assert contents(published.html) == before


def test_a_swap_that_fails_halfway_is_undone(tmp_path):
    folder, workshop = tmp_path / "site", tmp_path / "workshop"
    for path in folder / "a", folder / "b", workshop / "new" / "a", workshop / "new" / "b":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.parent.name)
    (workshop / "old" / "b" / "in the way").mkdir(parents=True)
    with pytest.raises(IsADirectoryError):
        _swap_in(workshop, folder)
    assert {name: text for name, text in contents(folder).items() if name != MANIFEST} == {
        "a": b"site",
        "b": b"site",
    }


def test_preview_serves_the_site_on_loopback_only(published):
    report_binding = (
        "import sys, asv.main\n"
        "sys.addaudithook(lambda event, a: event == 'socket.bind' and print('bound', a[1], flush=True))\n"
        "asv.main.main()"
    )
    port = free_port()
    with published.start(sys.executable, "-c", report_binding, "preview", "--port", port) as process:
        try:
            assert process.stdout.readline() == f"bound ('127.0.0.1', {port})\n"
            assert wait_until(lambda: "Serving" in process.stdout.readline())
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert opener.open(f"http://127.0.0.1:{port}/CNAME").read() == b"example.invalid"
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
