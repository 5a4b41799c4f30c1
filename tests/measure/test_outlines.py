"""Which edits outside the bodies of functions touch every case that imports the module."""

import pytest

from kernelwatch.errors import UsageError
from kernelwatch.measure.changes.differences import Differences
from kernelwatch.model import SIDES
from kernelwatch.projects.interpreters import find_interpreter

from .suites import build

CLASS = "class A:\n    def f(self): pass\n"


def differences(folder, base, head, name="library.py"):
    sides = (build(folder, side, {name: text}) for side, text in zip(SIDES, (base, head), strict=True))
    return Differences(*(each.installation for each in sides))


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ("'Old.'\nN = 1\n'Of N.'", "'New.'\nN = 1\n'N.'"),
        ("def f():\n    'Old.'", "def f():\n    'New.'"),
        ("", "def added(n=1): pass"),
        (CLASS, CLASS + "    @property\n    def added(self): pass"),
        (CLASS, "class A: pass"),
        ("def f(n=1): pass", "def f(n: int = 2): pass"),
        ("__all__ = ['a']\n__version__ = '1'", "__all__ = ['a', 'b']\n__version__ = '2'"),
        ("from math import sin", "import re\nfrom math import cos, sin"),
        ("if TYPE_CHECKING:\n    import a", "if TYPE_CHECKING:\n    import b"),
    ],
)
def test_edits_that_matter_only_to_a_case_that_runs_them(tmp_path, base, head):
    assert not differences(tmp_path, base, head).files


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ("version = 1", "version = 2"),
        (CLASS, CLASS + "    def __getattr__(self, name): pass"),
        (CLASS, CLASS + "    size = 1"),
        ("", "@register\ndef added(): pass"),
        ("", "def added(n=patch()): pass"),
        ("def f(): pass\nf = fast", "f = fast\ndef f(): pass"),
        ("", "import patches"),
        ("", "from __future__ import annotations"),
        ("def f(): return pow(2, 3)", "from math import pow\ndef f(): return pow(2, 3)"),
        ("from json import loads", "from pickle import loads"),
        ("__all__ = []", "__all__ = scan()"),
    ],
)
def test_edits_that_may_steer_code_that_has_not_changed(tmp_path, base, head):
    assert differences(tmp_path, base, head).files == {"site/library.py"}


def test_a_version_that_the_build_has_written(tmp_path):
    base, head = (f"version = '1.{n}'\nversion_tuple = (1, {n})\ncommit_id = 'g{n}'" for n in (1, 2))
    assert not differences(tmp_path, base, head, "_version.py").files


def test_syntax_that_only_the_builds_python_knows(tmp_path):
    try:
        python = find_interpreter("3.12")
    except UsageError:
        pytest.skip("needs Python 3.12")
    source = "type Pair[T] = tuple[T, T]\nclass A[T]:\n    def f[U](self): return {}\n    def g(self): ...\n"
    sides = [build(tmp_path, side, {"library.py": source.format(at)}) for at, side in enumerate(SIDES)]
    for side in sides:
        (side.installation.home / "bin").mkdir()
        (side.installation.home / "bin" / "python").symlink_to(python)
    found = Differences(*(each.installation for each in sides))
    assert (list(found.functions.values()), found.files) == ([["A.f"]], set())


def test_exports_count_where_another_module_takes_them_all(tmp_path):
    files = ({"fast.py": f"__all__ = {names}", "api.py": "from fast import *"} for names in (["put"], []))
    sides = (build(tmp_path, *each) for each in zip(SIDES, files, strict=True))
    assert Differences(*(each.installation for each in sides)).files


def test_a_function_that_names_a_removed_one_leads_to_the_change(tmp_path):
    reader = "def read(a):\n    return hasattr(a, 'f')\n"
    found = differences(tmp_path, CLASS + reader, "class A: pass\n" + reader)
    assert [label.rpartition("::")[2] for label in found.leads_to] == ["read"]
