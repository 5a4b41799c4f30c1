"""A run in which nothing works says so early, and once."""

import json

from ..scratch_project import toy

SUITE = """
import toy

def time_broken(n):
    raise KeyError("no data")

time_broken.params = range(30)
"""
WORKS = "import toy\ndef track_size(): return toy.SIZE"


def failures_of(project, *options):
    path = project.home / "result.json"
    output = project.kernelwatch(
        "compare", "HEAD~1", "HEAD", "--jobs=1", "--json", path, *options, expect=3
    ).stdout
    return [
        case["reason"] for case in json.loads(path.read_text())["cases"] if case["verdict"] == "failed"
    ], output


def test_a_module_is_given_up_only_while_no_case_has_worked(make_scratch):
    project = make_scratch(suite=SUITE)
    project.commit("Grow", {"toy.py": toy(size=101), "benchmarks/earlier.py": WORKS})

    reasons, output = failures_of(project, "-b", "broken")
    assert len(reasons) == 30 and reasons.count("KeyError: 'no data'") == 10
    assert "7 more cases failed, not listed: KeyError: 'no data'" in output
    assert output.count(" printed:") == 1

    assert failures_of(project)[0] == ["KeyError: 'no data'"] * 30
