"""The site of results that real runs have stored."""

import json
import re

import pytest

from ..anything.test_history import WORK, make_history
from ..explain.builds import compile_library
from ..scratch_project import REPOSITORY, ScratchProject, toy

TRACKED = """
import time, toy

def track_size():
    time.sleep(getattr(toy, "SLEEP", 0))
    return toy.SIZE
"""
LOST = """
from asv_runner.benchmarks.mark import SkipNotImplemented

def track_lost():
    if not hasattr(toy, "spin"):
        raise SkipNotImplemented("gone")
    return 1
"""
POOLED = """
import ctypes
library = ctypes.CDLL({library!r})

def spin():
    library.with_pool(ctypes.c_long(0), ctypes.c_long({size}))
"""


def test_a_crash_on_import_has_its_reason_and_the_slowdown_of_its_mending_is_placed(visit, scratch):
    crashed = scratch.commit("Crash", {"toy.py": "raise ImportError('no luck')"})
    scratch.commit("Mend", {"toy.py": toy(size=200)})
    scratch.commit("Change nothing")
    scratch.asv("run", "--bench", "track_size", "ALL", expect=2)
    scratch.asv("publish")

    tab = visit(scratch.html)
    assert tab.texts("#changes .subject") == ["Somewhere in 2 commits", "Crash"]
    mended, failed = tab.texts("#changes [data-finding]")
    assert re.fullmatch("worse 2.00× higher .* 100 B → 200 B", mended)
    assert re.fullmatch("failed suite track_size .*ImportError: no luck.*", failed)
    assert tab.texts("#broken") == []
    assert "no luck" in tab.open(f"compare.html#head={crashed}").text("#cases .reason")
    assert tab.open(f"compare.html#base={scratch.first}").text("#counts") == "1 slower"


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    """Eight commits of stock asv, of which the fifth doubles the value, and then two with the plugin."""
    # Stock asv installs into the environment itself, so this one is not shared.
    project = ScratchProject(*map(tmp_path_factory.mktemp, ["adopted", "env"]), suite=TRACKED, plugin=False)
    project.commits = [project.first]
    for number in range(2, 9):
        source = toy(size=100 if number < 5 else 200) + f"NUMBER = {10**number}"  # or stale bytecode would do
        project.commits.append(project.commit(f"Commit {number}", {"toy.py": source}))
    project.asv("machine", "--yes")
    project.asv("run", "ALL")
    conf = json.loads((project.root / "asv.conf.json").read_text())
    project.commit(
        "Add the plugin", {"asv.conf.json": json.dumps(conf | {"plugins": [".kernelwatch.plugin"]})}
    )
    project.commit("Something else", {"toy.py": toy(size=200)})
    return project


def test_a_step_in_a_stock_history_stays_with_its_commit(visit, adopted):
    output = adopted.asv("run", env={"KERNELWATCH_PAIR_BUDGET": "0.001"}).stdout
    assert "The budget is spent" in output
    adopted.asv("publish")
    tab = visit(adopted.html)
    assert tab.texts("#changes .subject") == ["Commit 5"]
    assert tab.text("#changes .reason").endswith("and placed by the values as measured")
    lines = [trace["x"] for trace in tab.click("History").traces("drift-free")]
    assert lines[0] == [adopted.first[:8]] and lines[1][0] == adopted.commits[-1][:8]


def test_a_run_narrows_a_range_to_its_commit(visit, adopted):
    adopted.asv("run")
    adopted.asv("publish")
    tab = visit(adopted.html)
    assert (tab.texts("#changes .subject"), tab.text("#changes .reason")) == (["Commit 5"], "100 → 200")
    assert tab.texts("#changes code") == []  # `explain` is not for a tracked value


def test_a_failure_is_blamed_on_its_first_commit_and_a_lost_case_is_shown(visit, make_scratch):
    project = make_scratch(suite=TRACKED + LOST)
    broken = (
        "def __getattr__(name):\n    raise (ValueError if name == 'SIZE' else AttributeError)(object(), {})"
    )
    project.commit("Break", {"toy.py": broken.format("'line 2'")})
    project.commit("Move the line", {"toy.py": "\n\n" + broken.format("'line 4'")})
    project.asv("run", "ALL", expect=2)
    project.asv("publish")
    tab = visit(project.html)
    assert tab.texts("#broken .subject") == tab.texts("#changes .subject") == ["Break"]
    assert tab.texts("#broken .badge") == ["failed", "lost"]


def test_a_base_that_timed_out_fails_a_case_without_a_pair_as_with_one(visit, make_scratch):
    project = make_scratch(suite=TRACKED + "track_size.timeout = 3")
    stuck = project.commit("Hang", {"toy.py": toy() + "SLEEP = 60"})
    project.commit("Mend", {"toy.py": toy()})
    project.asv("run", "HEAD~2..HEAD", env={"KERNELWATCH_PAIR_BUDGET": "0"}, expect=2)
    project.asv("publish")
    tab = visit(project.html, f"compare.html#base={stuck}")
    assert tab.text("#counts") == "1 failed" and "base failed: " in tab.text("#cases .reason")


def test_a_history_of_tests_and_statements_with_their_memory_and_import(visit, tmp_path):
    made = make_history(tmp_path)
    tab = visit(made.site)
    tab.page.eval_on_selector_all("#changes details", "all => all.forEach(each => each.open = true)")
    assert tab.texts("#changes .subject") == ["Dawdle"]
    timed, weighed = tab.texts(f'[data-finding="{WORK}"] .size')
    assert re.match(r"[\d.]+× slower", timed) and re.fullmatch("memory .*higher", weighed)
    assert "slower" in tab.text('[data-finding="import toy"] .size')
    assert tab.texts("#courses .course > b") == ["Time", "Memory", "import toy"]
    assert tab.texts(".family h3") == ["statements", "tests/test_toy.py"]
    assert tab.page.locator("h1 a").get_attribute("href").startswith("https://github.com/owner/toy/commit/")
    command = tab.texts(f'[data-finding="{WORK}"] details code')[0]
    assert "in work" in made.project.run("sh", "-c", f"{command} --budget 2").stdout.replace("under", "in")
    assert len(tab.click("test_work", "#cases").traces("drift-free")[0]["y"]) == 3


def test_a_flame_graph_of_native_threads_links_back(visit, scratch):
    library = scratch.home / "libplanted.so"
    compile_library(REPOSITORY / "tests" / "explain" / "planted.cpp", library)
    for size in 500_000, 50_000_000:
        scratch.commit("Count", {"toy.py": POOLED.format(library=str(library), size=size)})
    scratch.asv("run", "--bench", "time_spin")
    scratch.asv("publish")
    tab = visit(scratch.html).click("Flame graph")
    assert "pooled_part" in tab.text("#graph")
    assert tab.click("Back to the comparison").text("#counts") == "1 slower"
