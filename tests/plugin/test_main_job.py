"""`asv run`, `asv compare` and `asv publish`, with an empty home and no stdin."""

import json
import platform
import re
import shutil
from types import SimpleNamespace

import pytest

from tests.scratch_project import toy

from .helpers import SIZE, SPIN, contents, result_file, summaries, values


@pytest.fixture(scope="module")
def ran(make_scratch):
    """A bare `asv run` of a commit that doubles the size, with an edit that is not committed."""
    scratch = make_scratch()
    head = scratch.commit("Grow", {"toy.py": toy(size=200)})
    scratch.write({"toy.py": toy(size=999)})
    output = scratch.asv("run", env={"KERNELWATCH_PAIR_BUDGET": "3"}).stdout
    (machine,) = set(json.loads((scratch.home / ".asv-machine.json").read_text())) - {"version"}
    return SimpleNamespace(scratch=scratch, head=head, output=output, machine=machine)


def test_the_commit_is_measured_and_not_the_working_tree(ran):
    assert values(ran.scratch, ran.head)[SIZE] == [200]
    assert values(ran.scratch, ran.head)[SPIN][0] > 0.0005
    assert "uncommitted edits are ignored: toy.py" in ran.output


def test_the_parent_is_paired_and_gets_results_of_its_own(ran):
    (pair,) = summaries(ran.scratch, "pairs")
    assert (pair["base"], pair["head"]) == (ran.scratch.first, ran.head)
    assert values(ran.scratch, ran.scratch.first)[SIZE] == [100]
    assert values(ran.scratch, ran.scratch.first)[SPIN][0] > 0.0005


def test_records_name_the_hardware_but_not_the_host_or_any_folder(ran):
    assert re.fullmatch(r"[a-z0-9-]+-\d+c(-.+)?-[0-9a-f]{6}", ran.machine)
    assert result_file(ran.scratch, ran.head).parent.name == ran.machine
    (pair,) = summaries(ran.scratch, "pairs")
    assert pair["machine"]["cpu"] and pair["libraries"]["compiler"] and pair["libraries"]["python"]
    for content in contents(ran.scratch.results).values():
        assert f'"{platform.node()}"'.encode() not in content
        assert not re.search(rb"[\"' ]/\w+/", content)


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--factor", "2.5", "--split", "--sort=name"], 0)])
def test_compare_answers_from_the_stored_pairs(ran, flags, status):
    before = contents(ran.scratch.results)
    output = ran.scratch.asv("compare", "HEAD~1", "HEAD", *flags, expect=status).stdout
    assert bool(re.search(rf"slower .*{SIZE}", output)) == (status == 1)
    assert contents(ran.scratch.results) == before


def test_compare_without_statistics_is_asvs_own_table(ran):
    output = ran.scratch.asv("compare", "HEAD~1", "HEAD", "--no-stats").stdout
    assert re.search(rf"\| \+ .* 2 +\| {SIZE}", output)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["HEAD~5", "HEAD"], "no commit 'HEAD~5'"), (["HEAD", "HEAD", "-f0"], "above 1")],
)
def test_a_usage_error_exits_2(ran, arguments, message):
    assert message in ran.scratch.asv("compare", *arguments, expect=2).stdout


def test_a_clone_elsewhere_measures_for_itself_and_its_results_merge(ran, make_scratch):
    other = make_scratch()
    other.git("fetch", "--quiet", ran.scratch.root)
    other.git("reset", "--quiet", "--hard", "FETCH_HEAD")
    shutil.copytree(ran.scratch.results, other.results)
    theirs = contents(other.results)

    output = other.asv("compare", "HEAD~1", "HEAD", "--machine", ran.machine, expect=1).stdout
    assert ran.machine in output
    assert contents(other.results) == theirs

    other.asv("run", "--bench", SIZE)
    output = other.asv("compare", "HEAD~1", "HEAD", "--only-changed", expect=1).stdout
    assert ran.machine not in output and "the 1 case with results" in output
    both = contents(other.results)
    assert theirs.items() < both.items()  # only additions, so git has nothing to reconcile

    other.asv("publish")
    assert len(json.loads((other.html / "index.json").read_text())["machines"]) == 2


def test_compare_measures_commits_that_have_no_results(make_scratch):
    scratch = make_scratch(suite="import toy\ndef track_size(): return toy.SIZE")
    head = scratch.commit("Shrink", {"toy.py": toy(size=50)})
    assert "faster" in scratch.asv("compare", "HEAD~1", "HEAD", "--machine", "ci").stdout
    assert (values(scratch, scratch.first), values(scratch, head)) == ({SIZE: [100]}, {SIZE: [50]})
    assert {path.name for path in scratch.results.iterdir()} == {"ci", "benchmarks.json"}


def test_a_range_is_built_once_and_paired_with_anchors_around_a_broken_commit(make_scratch, tmp_path):
    built = tmp_path / "built"
    scratch = make_scratch(
        suite="import toy\ndef track_size(): return toy.SIZE",
        build_command=[f"""python -c "print('{{commit}}', file=open('{built}', 'a'))" """],
    )
    broken = scratch.commit("Break", {"toy.py": "def ("})
    mended, tip = (
        scratch.commit("Mend", {"toy.py": toy(size=99)}),
        scratch.commit("Grow", {"toy.py": toy(size=101)}),
    )
    scratch.asv("run", "ALL", expect=2)
    assert sorted(built.read_text().split()) == sorted([scratch.first, broken, mended, tip])
    paired = {(pair["base"], pair["head"]) for pair in summaries(scratch, "pairs")}
    assert paired == {(scratch.first, mended), (mended, tip), (scratch.first, tip)}
    assert values(scratch, broken) == {SIZE: None}


def test_a_shallow_clone_is_told_what_to_fetch(scratch):
    head = scratch.commit()
    (scratch.root / ".git" / "shallow").write_text(f"{head}\n")
    assert "git fetch --unshallow" in scratch.asv("compare", "HEAD~1", "HEAD", expect=2).stdout
    assert "git fetch --unshallow" in scratch.asv("run", "HEAD~1..HEAD", expect=1).stdout
    assert "git fetch --unshallow" in scratch.asv("run", "--bench", SIZE).stdout


def test_asv_machine_offers_our_name_and_keeps_a_chosen_one(scratch):
    scratch.asv("machine", "--yes")
    assert platform.node() not in json.loads((scratch.home / ".asv-machine.json").read_text())
    scratch.asv("machine", "--machine", "desk")
    scratch.asv("run", "--bench", "just-discover")
    assert (scratch.results / "desk" / "machine.json").exists()
