import importlib.metadata

import pytest

from kernelwatch.asv_adapter import seams, versions
from kernelwatch.asv_adapter.project import Project
from kernelwatch.errors import UsageError


def test_commits_are_resolved_and_listed(make_scratch, load):
    scratch = make_scratch(plugin=False)
    second, third = scratch.commit("Second"), scratch.commit("Third")
    repository = load(scratch).repository
    assert repository.resolve("HEAD~1") == second
    assert repository.commits_between(scratch.first, third) == [second, third]
    assert repository.ancestors(third) == [second, scratch.first]
    assert repository.subject(third) == "Third"
    for revision in ("HEAD~3", "nothing", "--all", "", "HEAD~1..HEAD"):
        with pytest.raises(UsageError, match="there is no commit"):
            repository.resolve(revision)


def test_only_edits_that_a_build_would_miss_count_as_uncommitted(make_scratch, load):
    scratch = make_scratch(plugin=False)
    scratch.write(
        dict.fromkeys(["toy.py", "new file.c", "README.md", "benchmarks/suite.py", "results/x"], "")
    )
    assert sorted(load(scratch).uncommitted_files()) == ["new file.c", "toy.py"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No `asv.conf` file"),
        ("{", "not valid JSON"),
        ('{"version": 1, "repo": ".", "kernelwatch": {"budget": 1}}', "unknown field `budget`"),
        ('{"version": 1, "repo": ".", "kernelwatch": {"pair_budget": -1}}', ">= 0.*pair_budget"),
        (
            '{"version": 1, "repo": ".", "kernelwatch": {"requirements": "six"}}',
            "Expected `array`.*requirements",
        ),
        ('{"version": 1, "repo": ".", "project": null}', "Expected `str`.*project"),
        ('{"version": 1, "repo": ".", "branches": "main"}', "Expected `array`.*branches"),
        ('{"version": "1", "repo": "."}', "version"),
    ],
)
def test_a_bad_configuration_is_named(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KERNELWATCH_PAIR_BUDGET", raising=False)
    if text:
        (tmp_path / "asv.conf.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        Project.load()


def test_an_unknown_asv_is_refused(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "9.9")
    with pytest.raises(UsageError, match=r"asv 9\.9 is installed.*pip install asv==0\.6\.6"):
        versions.require_known_asv()


def test_a_seam_that_has_moved_is_noticed(monkeypatch):
    seams.check_seams()
    monkeypatch.setattr(seams.WRITE_JSON.owner, "write_json", lambda other: None)
    with pytest.raises(UsageError, match="write_json is not as expected"):
        seams.check_seams()
