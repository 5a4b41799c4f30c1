import pytest

from kernelwatch.errors import UsageError
from kernelwatch.project import Project


def test_commits_are_resolved_and_listed(make_scratch, load):
    scratch = make_scratch(plugin=False)
    second, third = scratch.commit("Second"), scratch.commit("Third")
    project = load(scratch)
    assert project.resolve("HEAD~1") == second
    assert project.commits_between(scratch.first, third) == [second, third]
    assert project.ancestors(third) == [second, scratch.first]
    assert project.subject(third) == "Third"
    for revision in ("HEAD~3", "nothing", "--all", "", "HEAD~1..HEAD"):
        with pytest.raises(UsageError, match="there is no commit"):
            project.resolve(revision)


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
        ('{"version": 1, "repo": ".", "kernelwatch": {"budget": 1}}', "may hold only"),
        ('{"version": 1, "repo": ".", "kernelwatch": {"pair_budget": -1}}', "number of seconds"),
        ('{"version": 1, "repo": ".", "kernelwatch": {"requirements": "six"}}', "list of strings"),
    ],
)
def test_a_bad_configuration_is_named(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KERNELWATCH_PAIR_BUDGET", raising=False)
    if text:
        (tmp_path / "asv.conf.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        Project.load()
