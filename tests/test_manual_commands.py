"""The commands of the tutorial and the how-tos, as they are written, on the project that they speak of."""

import shlex

import pytest

from .anything.packaged import BACKEND, PYPROJECT, packaged_project
from .manual import commands_in, examples_in

# The tutorial comes last, since it ends by removing the builds.
PAGES = [
    "check-an-edit",
    "gate-pull-requests",
    "chase-a-bug-report",
    "large-suites",
    "keep-a-history",
    "getting-started",
]

SLOWER = 1, "The changed function was run."
# By the end of a command: its exit status, and some of what it prints.
EXPECTED = {
    "kernelwatch compare": SLOWER,
    """compare -s 'from calc import parse' -c 'parse("1 + 2")'""": SLOWER,
    "--command 'calc big.txt'": (1, "1 slower"),
    "--html why.html": (0, "in tokens (calc/__init__.py:4)"),
    "selfcheck -b test_parse": (0, "Resolves"),
    "--json report.json": SLOWER,
    """bisect v1.0 HEAD -s 'from calc import parse' -c 'parse("1 + 2")'""": (0, "Split more often\nAgainst"),
    "--json 1.json": (1, "shard 1/2"),
    "--json 2.json": (0, "shard 2/2"),
    "2.json --markdown report.md": (1, "1 slower"),
    "run v1.0..HEAD": (0, "1 slower"),
    "publish": (0, "benchmark-site/index.html"),
    "clean": (0, "Removed 1 environment"),
}
# By test_manual.py.
ONLY_PARSED = (
    # These need other packages or Pythons.
    "--head-with 'numpy==2.4.*'",
    "--head-python 3.13",
    "--as-of 2025-06-30",
    # These take seconds, and differ little from one above.
    "kernelwatch compare HEAD",
    """-c 'tokens("1 + 2")'""",
    "--budget 120",
    """compare v1.0 HEAD -s 'from calc import parse' -c 'parse("1 + 2")'""",
    "--head-env OMP_NUM_THREADS=1",
    "--only-changed",
)

CALC = """\
import sys


def tokens(text):
    for _ in range({splits}):
        words = text.split()
    return words


def parse(text):
    return tokens(text)


def main():
    with open(sys.argv[1]) as lines:
        for line in lines:
            parse(line)
"""
CALC_BACKEND = BACKEND.replace("toy", "calc").replace(
    "    return name",
    """        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\ncalc = calc:main")
    return name""",
)
# A wide threshold settles a case in a few pairs, even on a busy machine.
SETTINGS = """
[tool.kernelwatch]
threshold = 0.25
explain = 0
"""


def calc(splits):
    return {"calc/__init__.py": CALC.format(splits=splits)}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """On a branch that has slowed `calc` since v1.0, with an edit that slows it again."""
    (test,) = examples_in("docs/getting-started")
    files = {"backend.py": CALC_BACKEND, "pyproject.toml": PYPROJECT + SETTINGS, "tests/test_parse.py": test}
    project = packaged_project(
        tmp_path_factory.mktemp("calc"), {**files, **calc(20), "big.txt": "1 + 2\n" * 1000}
    )
    project.git("tag", "v1.0")
    project.git("switch", "--quiet", "--create", "topic")
    project.commit("Split more often", calc(100))
    project.write(calc(500))
    return project


def commands_to_run():
    """One that is in neither table fails its test."""
    lines = dict.fromkeys(line for page in PAGES for line in commands_in(f"docs/{page}"))
    return [line for line in lines if not line.endswith(ONLY_PARSED)]


@pytest.mark.parametrize("line", commands_to_run())
def test_a_command_does_what_the_manual_says(project, line):
    ((status, text),) = (each for end, each in EXPECTED.items() if line.endswith(end))
    assert text in project.kernelwatch(*shlex.split(line)[1:], expect=status).stdout


@pytest.mark.parametrize("line", commands_in("docs/export"))
def test_the_history_that_those_commands_made_is_exported(project, line):
    *arguments, output = shlex.split(line)[1:]
    project.kernelwatch(*arguments, output)
    assert b"test_parse" in (project.root / output).read_bytes()
