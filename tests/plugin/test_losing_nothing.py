import json
import sys

import pytest

from tests.measure.suites import is_running, wait_until
from tests.scratch_project import toy

from .helpers import SIZE, UNPAIRED, contents, result_file, values

HANGING_SUITE = """
import os, time

def time_forever():
    with open(os.environ["PID_FILE"], "w") as file:
        file.write(str(os.getpid()))
    time.sleep(600)
"""

FULL_DISK = """
import json, asv.main, asv.util

def dump_until_full(data, file, **options):
    text = json.dumps(data, **options)
    if "result_columns" in data:
        file.write(text[:20])
        raise OSError("No space left on device")
    file.write(text)

json.dump = dump_until_full
asv.main.main()
"""


@pytest.fixture
def measured(scratch):
    scratch.asv("run", "--bench", SIZE, env=UNPAIRED)
    return scratch


def test_quick_stores_nothing_and_a_full_disk_leaves_the_old_file(measured):
    before = contents(measured.results)
    assert "100" in measured.asv("run", "--quick", "--machine", "hasty").stdout
    assert contents(measured.results) == before
    assert "No space left" in measured.run(sys.executable, "-c", FULL_DISK, "run", expect=1).stdout
    assert contents(measured.results) == before


def test_a_failed_build_keeps_good_numbers(make_scratch):
    scratch = make_scratch(
        build_command=["""python -c "import os; assert os.environ.get('CFLAGS') != '{commit}'" """]
    )
    scratch.asv("run", "--bench", SIZE, env=UNPAIRED)
    scratch.commit("Let discovery succeed", {"toy.py": toy(size=1)})
    scratch.asv("run", "HEAD~1^!", expect=2, env={**UNPAIRED, "CFLAGS": scratch.first})
    assert values(scratch, scratch.first) == {SIZE: [100], "suite.Spin.time_spin": None}


def test_a_truncated_file_is_set_aside_by_the_next_run(measured):
    path = result_file(measured, measured.first)
    path.write_text(truncated := path.read_text()[:50])
    assert f"{path.name} is truncated" in measured.asv("run", "--bench", SIZE, env=UNPAIRED).stdout
    assert path.with_name(f"{path.name}.damaged").read_text() == truncated
    assert values(measured, measured.first) == {SIZE: [100]}


def test_publish_names_damaged_infinite_and_rewritten_results(make_scratch):
    scratch = make_scratch()
    conflicted, infinite, amended = (scratch.commit(subject) for subject in "abc")
    scratch.asv("run", "ALL", "--bench", SIZE, env=UNPAIRED)
    scratch.git("commit", "--amend", "--allow-empty", "--message", "Reworded")
    path = result_file(scratch, conflicted)
    path.write_text(f"<<<<<<< HEAD\n{path.read_text()}\n=======\n")
    result_file(scratch, infinite).write_text(
        result_file(scratch, infinite).read_text().replace("[100.0]", "[Infinity]")
    )

    output = scratch.asv("publish").stdout
    assert f"{path.name} is truncated or conflicted" in output
    assert "infinite value" in output
    assert amended[:8] in output and result_file(scratch, amended).exists()
    (graph,) = scratch.html.glob(f"graphs/arch-*/**/{SIZE}.json")
    assert [value for _, value in json.loads(graph.read_text()) if value] == [100]

    assert path.read_text().startswith("<<<<<<< HEAD")
    assert SIZE in scratch.asv("compare", scratch.first, amended, expect=0).stdout


def test_a_second_run_is_refused_and_a_killed_one_leaves_nothing_behind(make_scratch):
    scratch = make_scratch(suite=HANGING_SUITE)
    pid_file = scratch.home / "pid"
    pid_file.touch()
    with scratch.start(sys.executable, "-m", "asv", "run", env={"PID_FILE": str(pid_file)}) as first:
        try:
            benchmark = wait_until(pid_file.read_text)
            assert f"another run (process {first.pid})" in scratch.asv("run", expect=1).stdout
            assert is_running(benchmark)
        finally:
            first.kill()
    wait_until(lambda: not is_running(benchmark), seconds=20)
    scratch.asv("run", "--bench", "just-discover")
