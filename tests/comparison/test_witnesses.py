"""Every verdict rests on what each side ran, and what none ran is named."""

import json
import shutil
import sys
from types import SimpleNamespace

import pytest

from ..scratch_project import REPOSITORY
from .test_commands import compare

INSTALL = (
    "import shutil, sysconfig; "
    "shutil.copytree('toy', sysconfig.get_path('purelib') + '/toy', dirs_exist_ok=True)"
)
PACKAGE = """
def ran():
    return {n}

def idle():
    return {n}

def reworded():
    "It is {n}."  # and so is {n}

def decorate(function):
    def wrapper():
        return {n}
    return wrapper

class Thing:
    @decorate
    def size(self):
        pass

def in_a_fork():
    return {n}
"""
SUITE = """
import multiprocessing, os, runpy, subprocess, sys
import toy
ROOT = os.path.dirname(os.path.dirname(__file__))
sys.path.append(ROOT)

def track_ran():
    return toy.ran()

def track_fork():
    child = multiprocessing.get_context("fork").Process(target=toy.in_a_fork)
    child.start()
    child.join()
    return child.exitcode

def track_by_path():
    return runpy.run_path(ROOT + "/toy/constants.py")["N"]

def track_in_a_child():
    return subprocess.call([sys.executable, "-c", "import toy"], cwd=ROOT)

def track_sibling():
    from libs.engine import engine
    return engine.N

class Helped:
    def setup(self):
        import tools.inputs
        self.make = tools.inputs.make
        self.size = self.make()

    def track_set_up_by_a_helper(self):
        return self.size

    def track_times_a_helper(self):
        return self.make()

def track_script():
    return subprocess.call([sys.executable, "tools/inputs.py"], cwd=ROOT)

def track_data():
    return bool(open(ROOT + "/rules.json").read())
"""


@pytest.fixture(scope="module")
def make_package(make_scratch):
    return lambda suite: make_scratch(plugin=False, suite=suite, install_command=[f'python -c "{INSTALL}"'])


def files(n):
    others = "docs/conf.py", "tests/helper.py", ".github/release.py", "README.md", "native/core.c"
    others += "requirements.txt", "rules.json", "unread.json"
    return {
        "toy/__init__.py": PACKAGE.format(n=n),
        "toy/constants.py": f"N = {n}",
        "tools/inputs.py": f"def make(): return {n}",
        "libs/engine/pyproject.toml": "[project]\nname = 'engine'",
        "libs/engine/engine.py": "N = 1",
        **dict.fromkeys(others, f"N = {n}"),
    }


@pytest.fixture(scope="module")
def compared(make_package):
    project = make_package(SUITE)
    project.git("rm", "toy.py")
    for n in "2", "1 + 1":
        project.commit("Edit", files(n))
    output, cases = compare(project, "HEAD~1", "HEAD", "--markdown", "out.md", expect=3)
    return SimpleNamespace(
        output=output,
        cases={name.partition("track_")[2]: case for name, case in cases.items()},
        markdown=(project.root / "out.md").read_text(),
        unmeasured=json.loads((project.root / "out.json").read_text())["unmeasured"],
    )


@pytest.mark.parametrize(
    ("case", "verdict", "reason"),
    [
        ("ran", "same", ""),
        ("set_up_by_a_helper", "same", ""),
        ("by_path", "failed", "toy/constants.py from the checkout"),
        ("in_a_child", "failed", "toy/__init__.py from the checkout"),
        ("sibling", "failed", "libs/engine/engine.py from the checkout"),
        ("times_a_helper", "failed", "tools/inputs.py from the checkout"),
        ("script", "failed", "tools/inputs.py from the checkout"),
    ],
)
def test_a_case_that_does_not_run_its_own_build_says_from_where(compared, case, verdict, reason):
    assert compared.cases[case]["verdict"] == verdict and reason in (compared.cases[case]["reason"] or "")


def test_what_no_case_ran_is_listed(compared):
    assert [tuple(each.values()) for each in compared.unmeasured] == [
        ("native/core.c", None, "in neither build"),
        ("requirements.txt", None, "in neither build"),
        ("rules.json", None, "in neither build"),
        ("tools/inputs.py", None, "in neither build"),
        ("toy/__init__.py", "idle", "not run"),
        ("toy/__init__.py", "decorate.wrapper", "not run"),
        ("toy/constants.py", None, "not run"),
    ]
    assert "2 of the 4 changed functions were run. Not run: idle (toy/__init__.py)," in compared.output
    assert "In neither build: `native/core.c`" in compared.markdown


def test_cases_that_the_base_cannot_import_are_measured_with_its_own_suite(make_package):
    project = make_package("")
    source = "from toy import {names}\ndef track_{case}(): return {call}()\n"
    project.commit(
        "Add",
        {
            "toy/__init__.py": "def parse(): return 1\ndef old(): return 1",
            "benchmarks/grows.py": source.format(names="parse", case="parse", call="parse"),
            "benchmarks/renames.py": source.format(names="old", case="renamed", call="old"),
            "benchmarks/moves.py": source.format(names="parse", case="moved", call="parse"),
        },
    )
    project.commit(
        "Extend",
        {
            "toy/__init__.py": "def parse(): return 10\ndef new(): return 1",
            "benchmarks/grows.py": source.format(names="parse, new", case="parse", call="parse")
            + "def track_added(): return new()",
            "benchmarks/renames.py": source.format(names="new", case="renamed", call="new"),
            "benchmarks/moves.py": "",
            "benchmarks/arrives.py": source.format(names="parse, new", case="moved", call="parse"),
        },
    )
    _, cases = compare(project, "HEAD~1", "HEAD", expect=3)
    assert {name: (case["verdict"], case["suite"]) for name, case in cases.items()} == {
        "grows.track_parse": ("slower", "base"),
        "grows.track_added": ("new", None),
        "moves.track_moved": ("slower", "base"),
        "arrives.track_moved": ("new", None),
        "renames.track_renamed": ("inconclusive", None),
    }
    assert "Nothing was compared" in compare(project, "HEAD~1", "HEAD", "-b", "added", expect=3)[0]


def test_on_identical_builds_an_edited_benchmark_runs_to_its_end(make_scratch):
    slow = "import time\ndef track_it():\n    time.sleep({})\n    return {}"
    project = make_scratch(plugin=False, suite=slow.format(30, 1))
    project.commit(
        "Add", {"benchmarks/helper.py": "N = 1", "benchmarks/quick.py": "def track_it(): return 1"}
    )
    project.commit("Add", {"benchmarks/helped.py": "from .helper import N\n" + slow.format(0.3, "1 / N")})
    project.write({"benchmarks/helper.py": "N = 0", "benchmarks/quick.py": "def track_it(): return 2"})
    hurried = "from kernelwatch import cli\nfrom kernelwatch.jobs import pairing\n"
    hurried += "pairing.LIMIT_IF_IDENTICAL /= 30\n"
    command = hurried + "raise SystemExit(cli.main())", "compare", "HEAD", "HEAD", "--json", "out.json"
    project.run(sys.executable, "-c", *command, expect=3)
    cases = json.loads((project.root / "out.json").read_text())["cases"]
    assert {case["name"].partition(".")[0]: (case["verdict"], case["ratio"]) for case in cases} == {
        "helped": ("failed", None),
        "quick": ("same", 1),
        "suite": ("same", None),
    }


def test_builds_are_not_identical_to_a_case_that_reads_their_checkouts(make_scratch):
    suite = "import sys\ndef track_it(): return int(open(sys.prefix + '/project/size.txt').read())"
    project = make_scratch(plugin=False, suite=suite)
    for size in "1", "3":
        project.commit("Size", {"size.txt": size})
    for _ in range(2):
        assert compare(project, "HEAD~1", "HEAD", expect=1)[1]["suite.track_it"]["ratio"] == pytest.approx(3)


def test_asking_again_finds_what_no_digest_covers(make_scratch, tmp_path):
    """Whether a file exists is no input that can be seen."""
    suite = f"""
    import os, toy
    IS_THERE = os.path.exists({str(tmp_path / "data")!r})

    def track_grows(): return toy.SIZE if IS_THERE else 1
    def track_each(n): return toy.SIZE if n else 1
    track_each.params = range(1 + IS_THERE)

    class Skips:
        def setup(self):
            if not IS_THERE: raise NotImplementedError
        def track_it(self): return toy.SIZE
    """
    project = make_scratch(plugin=False, suite=suite)
    project.commit("Grow", {"toy.py": "SIZE = 300"})
    compare(project, "HEAD~1", "HEAD", expect=0)
    (tmp_path / "data").touch()
    assert "3 slower, 1 same" in compare(project, "HEAD~1", "HEAD", expect=1)[0]


def test_a_table_at_a_fixed_path_is_each_sides_own_now_and_when_asked_again(make_scratch):
    source = """
    import os, pathlib
    SIZE = {}

    def table():
        folder = pathlib.Path.home() / "cache"
        if not folder.is_dir():
            folder.mkdir()
            (folder / "draft").write_text(str(SIZE))
            os.replace(folder / "draft", folder / "table")
        return int((folder / "table").read_text())
    """
    project = make_scratch(plugin=False, suite="import toy\ndef track_it(): return toy.table()")
    for size in 1, 10:
        project.commit("Size", {"toy.py": source.format(size)})
    for _ in range(2):
        assert compare(project, "HEAD~1", "HEAD", expect=1)[1]["suite.track_it"]["ratio"] == pytest.approx(10)
    assert [path.name for path in project.home.rglob("[ct]a*")] == ["cache", "table"]


def test_the_tool_may_be_run_from_the_checkout_that_it_measures(make_scratch):
    copy = "import shutil, site; shutil.copytree('kernelwatch', site.getsitepackages()[0] + '/kernelwatch')"
    project = make_scratch(suite="def track_one(): return 1", install_command=[f'python -c "{copy}"'])
    shutil.copytree(
        REPOSITORY / "kernelwatch", project.root / "kernelwatch", ignore=shutil.ignore_patterns("*.so")
    )
    project.git("add", "kernelwatch")
    project.commit()
    assert (
        "1 same"
        in project.kernelwatch("compare", "HEAD", "HEAD", env={"PYTHONPATH": str(project.root)}).stdout
    )


def test_old_commits_that_cannot_import_todays_suite_are_compared_with_their_own(make_scratch):
    suite = (
        "import toy\ndef track_size():\n    return toy.SIZE\ndef track_share():\n    return 1 / toy.PART\n"
    )
    project = make_scratch(suite=suite)
    base = project.commit("Old", {"toy.py": "SIZE, PART = 1, 1"})
    head = project.commit("Grow", {"toy.py": "SIZE, PART = 2, 0"})
    today = {
        "benchmarks/suite.py": f"from toy import NEW\n{suite}",
        "benchmarks/later.py": "from toy import NEW",
    }
    project.commit("Today", {"toy.py": "SIZE = PART = NEW = 2", **today})
    path = project.home / "result.json"
    project.kernelwatch("compare", base, head, "--json", path, expect=3)
    assert {case["name"]: case["verdict"] for case in json.loads(path.read_text())["cases"]} == {
        "suite.track_size": "slower",
        "suite.track_share": "failed",
        "suite": "skipped",
        "later": "skipped",
    }
    project.kernelwatch("compare", head, base, "-b", "size", expect=0)
    project.write({"benchmarks/later.py": "from toy import NEVER"})
    project.kernelwatch("compare", "HEAD", "HEAD", expect=3)
