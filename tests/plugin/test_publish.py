import json
import socket
import sys
import urllib.request
from pathlib import Path

import pytest

from kernelwatch.asv_adapter.project import Project
from kernelwatch.asv_adapter.publishing import drafting_site
from tests.measure.suites import wait_until, write_files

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


def test_a_swap_that_fails_halfway_is_undone(scratch, monkeypatch):
    def rename(source, target, original=Path.rename):
        if source.name == "b" and source.read_text() == "new":
            raise OSError("no room")
        return original(source, target)

    project = Project.load(scratch.root / "asv.conf.json")
    with drafting_site(project, scratch.html) as draft:
        write_files(draft, dict.fromkeys("ab", "old"))
    before = contents(scratch.html)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(OSError, match="no room"), drafting_site(project, scratch.html) as draft:
        write_files(draft, dict.fromkeys("ab", "new"))
    assert contents(scratch.html) == before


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
