import shutil

from kernelwatch.asv_adapter.repository import edited_files
from kernelwatch.asv_adapter.working_tree import Edits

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
    checkout = shutil.copytree(scratch.root, tmp_path / "checkout")
    for name in "folder", "linked":
        shutil.rmtree(scratch.root / name)
    (scratch.root / "file").unlink()
    (scratch.root / "linked").symlink_to(scratch.root / "target")
    scratch.write({"folder": "new", "file/é\n.txt": "new"})

    Edits(scratch.root.resolve(), tuple(edited_files(scratch.root))).apply_to(checkout)
    assert [(checkout / name).read_text() for name in ("folder", "file/é\n.txt", "linked/a")] == [
        "new",
        "new",
        "kept",
    ]
