"""Looks through a repository for asv configurations and pytest benchmarks."""

import ast
import os
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ..building.git import git
from ..file_kinds import is_vendored
from .settings import pyproject_of

CONFIGURATIONS = ("asv.conf.json", "asv.conf.jsonc")
_FIXTURES = ("benchmark", "codspeed_benchmark")
_MARK = re.compile(r"\bmark\.(codspeed_)?benchmark\b")
_NEVER_OURS = re.compile(r"(.*/)?(site-packages|node_modules)/.*")


@dataclass(frozen=True)
class Found:
    path: Path  # asv's configuration, or the folder that holds all the tests
    tests: tuple[Path, ...] = ()  # the files that have benchmarks


def suites_in(repository: Path, here: Path) -> list[Found]:
    """The likeliest first: those near `here`, asv's before pytest's, and the outer before the inner."""
    patterns = "*.py", *(f"*{name}" for name in CONFIGURATIONS)
    listing = git(repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
    names = {each for each in listing.split("\0") if not (is_vendored(each) or _NEVER_OURS.fullmatch(each))}
    files = sorted(path for name in names if (path := repository / name).is_file())
    found = [Found(path) for path in files if path.name in CONFIGURATIONS]
    by_project = defaultdict(list)
    for path in _with_benchmarks([path for path in files if path.suffix == ".py"]):
        by_project[project_above(path.parent, repository)].append(path)
    for project, tests in by_project.items():
        if project:
            found.append(Found(Path(os.path.commonpath([each.parent for each in tests])), tuple(tests)))

    def rank(suite: Found) -> tuple[int, bool, int]:
        shared = Path(os.path.commonpath([suite.path, here]))
        return -len(shared.parts), bool(suite.tests), len(suite.path.parts)

    return sorted(found, key=rank)


def project_above(folder: Path, repository: Path) -> Path | None:
    """The nearest folder that an installer takes. A pyproject.toml may hold only some tool's settings."""
    above = [each for each in (folder, *folder.parents) if each.is_relative_to(repository)]
    configured = (each for each in above if (each / "pyproject.toml").is_file())
    return next(filter(is_installable, above), None) or next(configured, None)


def is_installable(folder: Path) -> bool:
    return (folder / "setup.py").is_file() or bool({"project", "build-system"} & pyproject_of(folder).keys())


def _with_benchmarks(files: list[Path]) -> list[Path]:
    """A test may come by the fixture through one of the project's own."""
    sources = {path: path.read_text(errors="replace") for path in files}
    tests: set[Path] = set()
    fixtures, news = set(_FIXTURES), set(_FIXTURES)
    while news:
        words, news = news, set()
        for path in (each for each in files if any(word in sources[each] for word in words)):
            for function in _functions_in(sources[path]):
                takes_one = any(
                    each.arg in fixtures for each in [*function.args.args, *function.args.kwonlyargs]
                )
                if any("fixture" in ast.unparse(each) for each in function.decorator_list):
                    news |= {function.name} - fixtures if takes_one else set()
                elif function.name.startswith(("test", "bench")) and (
                    takes_one or _MARK.search(sources[path])
                ):
                    tests.add(path)
        fixtures |= news
    tests = {path for path in tests if path.name != "conftest.py"}
    # A module may inherit or import another's tests.
    more, others = tests, {path for path in files if path.name != "conftest.py" and _may_be_collected(path)}
    while more:
        names = "|".join(
            re.escape(each.parent.name if each.stem == "__init__" else each.stem) for each in more
        )
        imports = re.compile(rf"^(from|import) .*\b({names})\b", re.MULTILINE)
        more = {path for path in others - tests if imports.search(sources[path])}
        tests |= more
    return sorted(tests & others)


def _may_be_collected(path: Path) -> bool:
    """The project's own code may have a parameter of that name."""
    return any(word in part for part in path.parts[-2:] for word in ("test", "bench", "perf"))


def _functions_in(source: str) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):  # it may be for a newer Python than ours
        signatures = re.findall(r"def \w+\([\w\s,:.]*\)", source)
        return [
            each for line in signatures if line + ": ..." != source for each in _functions_in(line + ": ...")
        ]
    return [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
