import shutil

import pytest

from kernelwatch.building.git import git
from kernelwatch.building.snapshot import Snapshot
from kernelwatch.errors import UsageError

from ..scratch_project import toy
from .packaged import cases_of, files_of

INSTALL = (
    "import glob, shutil, sysconfig; "
    "[shutil.copy(name, sysconfig.get_path('purelib')) for name in glob.glob('*.py')]"
)
SUITE = """
import importlib, importlib.util

def track_value(name):
    return importlib.import_module(name).VALUE if importlib.util.find_spec(name) else 1

track_value.params = ["staged", "unstaged", "new", "ignored", "deleted", "stashed"]
"""


def test_every_edit_is_measured_even_from_a_hook_and_nothing_is_changed_or_stored(make_scratch):
    project = make_scratch(suite=SUITE, install_command=[f'python -c "{INSTALL}"'])
    committed = dict.fromkeys(["staged.py", "unstaged.py", "deleted.py", "stashed.py"], "VALUE = 2")
    project.commit("Add", {**committed, ".gitignore": "ignored.py"})
    project.write({"stashed.py": "VALUE = 9"})
    project.git("stash")
    project.write(
        {
            "staged.py": "VALUE = 3",
            "unstaged.py": "VALUE = 4",
            "new.py": "VALUE = 5",
            "ignored.py": "VALUE = 6",
        }
    )
    project.git("add", "staged.py")
    (project.root / "deleted.py").unlink()
    before = files_of(project)

    project.environ["GIT_INDEX_FILE"] = str(project.root / ".git" / "index")
    cases, output = cases_of(project, "HEAD", expect=1)
    assert "→ working tree" in output
    assert {name.split("'")[1]: (case["base_value"], case["head_value"]) for name, case in cases.items()} == {
        "staged": (2, 3),
        "unstaged": (2, 4),
        "new": (1, 5),
        "ignored": (1, 1),
        "deleted": (2, 1),
        "stashed": (2, 2),
    }
    assert files_of(project) == before

    project.write({"unstaged.py": "VALUE = 7"})
    cases, _ = cases_of(project, "HEAD", "-b", "unstaged", expect=1)
    assert [case["head_value"] for case in cases.values()] == [7]


def test_a_tree_that_does_not_build_is_named(scratch):
    scratch.write({"toy.py": toy(size="(")})
    assert "the working tree does not build" in scratch.kernelwatch("compare", "HEAD", expect=2).stdout


def test_files_folders_and_links_may_take_each_others_places(scratch, tmp_path):
    scratch.commit("Add", {"folder/a": "old", "file": "old", "linked/a": "old", "target/a": "kept"})
    checkout = tmp_path / "checkout"
    for name in "folder", "linked":
        shutil.rmtree(scratch.root / name)
    (scratch.root / "file").unlink()
    (scratch.root / "linked").symlink_to(scratch.root / "target")
    scratch.write({"folder": "new", "file/é\n.txt": "new"})

    Snapshot.of(scratch.root).check_out(checkout)
    assert [(checkout / name).read_text() for name in ("folder", "file/é\n.txt", "linked/a")] == [
        "new",
        "new",
        "kept",
    ]


@pytest.mark.parametrize("is_shallow", [False, True])
def test_the_checkout_is_the_commit_that_git_would_make(scratch, tmp_path, is_shallow):
    head = scratch.commit("Add", {"results/old": "kept"})
    assert Snapshot.of(scratch.root).commit == head
    if is_shallow:
        (scratch.root / ".git" / "shallow").write_text(f"{head}\n")
    scratch.write(dict.fromkeys(["staged.txt", "new.txt", "results/new", "html/page"], "new"))
    scratch.write({"staged.txt": "only in the index"})
    scratch.git("add", "staged.txt")
    besides = [scratch.results, scratch.html, scratch.home]
    snapshot = Snapshot.of(scratch.root, besides)
    assert snapshot.commit == Snapshot.of(scratch.root, besides).commit
    snapshot.check_out(checkout := tmp_path / "checkout")

    scratch.git("add", "--all", ":!results")
    assert git(checkout, "rev-parse", "HEAD^{tree}", "HEAD~1").split() == [scratch.git("write-tree"), head]
    assert git(checkout, "status", "--porcelain") == ""


def test_a_submodule_has_its_edits_and_its_own_commits_whatever_git_is_told_to_ignore(make_scratch, tmp_path):
    project, inner = make_scratch(), make_scratch()
    for name in "edited", "absent":
        project.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, name)
    project.git("config", "--file", ".gitmodules", "submodule.edited.ignore", "all")
    project.git("commit", "--all", "--message", "Add")
    project.git("submodule", "deinit", "absent")
    project.write({"edited/local.txt": "committed"})
    project.git("-C", "edited", "add", ".")
    project.git("-C", "edited", "commit", "--message", "Not pushed")
    project.write({"edited/toy.py": "edited"})
    before = files_of(project)

    Snapshot.of(project.root).check_out(tmp_path)
    names = "edited/local.txt", "edited/toy.py", "absent/toy.py"
    assert [(tmp_path / name).read_text() for name in names] == ["committed", "edited", toy()]
    assert files_of(project) == before


def test_a_git_command_that_fails_is_no_clean_tree(scratch):
    scratch.write({".gitattributes": "*.py filter=big", "toy.py": toy(size=200)})
    scratch.git("config", "filter.big.clean", "no-such-filter")
    scratch.git("config", "filter.big.required", "true")
    with pytest.raises(UsageError, match="no-such-filter"):
        Snapshot.of(scratch.root)
