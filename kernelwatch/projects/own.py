"""A project that we build ourselves, because no asv configuration says how."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from ..building.declarations import declared_in, names_in, requirements_of
from ..building.git import git
from ..building.members import Wanted
from ..digests import digest_of
from ..errors import UsageError
from ..files import with_whole_path
from ..model import Suite
from .imports import foreign_imports
from .interpreters import choose_python
from .needs import ProjectNeeds
from .repositories import repository_of
from .settings import Choices, PyprojectSettings, pyproject_of, settings_in
from .suites import Found, is_installable, project_above

_TEST_RUNNER = ("pytest>=7", "pytest-benchmark>=4,<6")


@dataclass(frozen=True)
class OwnProject:
    name: str
    repository: Path
    root: Path  # the folder that is installed
    home: Path  # of its environments
    results: Path  # its history, or else a folder of `home`
    suite: Suite
    settings: PyprojectSettings
    python: str
    requirements: list[str]  # installed once, beneath all builds
    declared: list[str]  # likewise, but nobody has asked for them, so they may be left out
    declared_in: list[str]
    wanted: Wanted
    dependencies: list[str] | None  # of the working tree, if they can be had without a build

    @property
    def history(self) -> Path:
        return self.root / self.settings.results_dir

    @property
    def is_empty(self) -> bool:
        """Outside any project, the sides differ only in what they are given."""
        return not (self.wanted.is_built or self.wanted.members)


def for_tests(found: Found, choices: Choices) -> OwnProject:
    if not found.path.exists():
        raise UsageError(f"there is no {found.path} to find benchmarks in")
    folder = found.path if found.path.is_dir() else found.path.parent
    if not (holder := repository_of(folder)) and not choices.repo:
        raise UsageError(f"{found.path} is not in a git repository; name the project's checkout with --repo")
    repository, root = _project_of(choices.repo or folder)
    if not (repository and root):
        raise UsageError(
            f"no folder above {choices.repo or found.path} has a pyproject.toml or setup.py for pip to "
            "install. If the project lies elsewhere, name it with --repo."
        )
    top = root if folder.is_relative_to(root) else holder or folder
    arguments = *settings_in(root).pytest_args, *choices.pytest_args
    files = tuple(str(each.relative_to(top)) for each in found.tests)
    return _own(repository, root, Suite(found.path, top, "pytest", arguments, files), choices)


def lists_cases(folder: Path) -> bool:
    """Whether the settings of the project there have statements or commands."""
    _, root = _project_of(folder)
    return bool(root and ((settings := settings_in(root)).statements or settings.commands))


def for_statements(choices: Choices) -> OwnProject:
    """Those of the command line run in the current folder, and the listed ones in the project's."""
    repository, root = _project_of(choices.repo or Path.cwd())
    if not (repository and root):
        if choices.repo:
            raise UsageError(f"{choices.repo} has no pyproject.toml or setup.py in a git repository")
        repository = root = _empty_repository()
    given: Choices | PyprojectSettings = settings_in(root) if choices.is_listed else choices
    if not (given.statements or given.commands):
        raise UsageError("[tool.kernelwatch] in pyproject.toml has no `statements` or `commands`")
    for command in given.commands:
        check_command(command)
    cases = json.dumps({"setup": given.setup, "statements": given.statements, "commands": given.commands})
    suite = Suite(_empty_repository(), root if choices.is_listed else Path.cwd(), "statement", (cases,))
    return _own(repository, root, suite, choices)


def check_command(text: str) -> None:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{text!r} cannot be split into words: {error}") from None
    if not words:
        raise UsageError("a command must name a program")
    if {"|", "||", "&&", ";", "<", ">", ">>"} & set(text.split()) & set(words):
        raise UsageError(f"no shell runs {text!r}; for one, begin with `sh -c`")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernelwatch"


def home_of(root: Path) -> Path:
    """By default outside the project, which is then left exactly as it was."""
    named = settings_in(root).env_dir
    return root / named if named else cache_folder() / f"{root.name}-{digest_of(root)[:8]}"


def empty_folder() -> Path:
    return cache_folder() / "no-project"


def _project_of(folder: Path) -> tuple[Path | None, Path | None]:
    repository = repository_of(folder)
    return repository, repository and project_above(folder.resolve(), repository)


def _own(repository: Path, root: Path, suite: Suite, choices: Choices) -> OwnProject:
    settings, needs = settings_in(root), ProjectNeeds(root)
    extras, groups = [*settings.extras, *choices.extras], [*settings.dependency_groups, *choices.groups]
    for name in extras:
        needs.extra(name)
    is_said = settings.requirements or extras or groups or suite.kind != "pytest"
    lists = {} if is_said else _lists_for(suite, needs, repository)
    declared, named_extras = needs.without_itself(line for lines in lists.values() for line in lines)
    local = (with_whole_path(each, root) for each in settings.requirements)
    asked, more = needs.without_itself([*local, *(line for name in groups for line in needs.group(name))])
    asked += choices.requirements

    # Each side builds those from its own commit. An index may lack them, or have a stranger's.
    members = {
        name
        for name, place in declared_in(repository, git(repository, "ls-files", "-z").split("\0")).items()
        if place != root and not name.startswith("./")
    }
    own = [line for line in [*asked, *declared] if members & names_in([line])]
    for_uv = pyproject_of(root).get("tool", {}).get("uv", {})
    is_workspace = "workspace" in for_uv and not is_installable(root)
    is_built = not is_workspace and root != empty_folder()
    asked = [*_TEST_RUNNER * (suite.kind == "pytest"), *(line for line in asked if line not in own)]
    wanted = Wanted(
        list(dict.fromkeys([*extras, *named_extras, *more])), own + sorted(members) * is_workspace, is_built
    )
    dependencies, _ = needs.without_itself(requirements_of(root, wanted.extras))
    are_known = needs.is_static and not (wanted.members or members & names_in(dependencies))
    chosen, home = names_in(choices.requirements), choices.env_dir or home_of(root)
    if choices.is_listed:  # or it would take turns with the tests in one environment
        home /= f"with-listed-cases-{choices.as_of or 'today'}"
    elif choices.as_of:
        home /= f"with-packages-of-{choices.as_of}"
    history = root / settings.results_dir
    is_history = choices.is_for_history or (history.is_dir() and not choices.changes_the_suite)
    return OwnProject(
        needs.name or (root.name if is_built else "no-project"),
        repository,
        root,
        home,
        history if is_history else home / "results",
        suite,
        settings,
        choices.python or settings.python or choose_python(needs.pythons),
        asked,
        [line for line in dict.fromkeys(declared) if line not in own and not chosen & names_in([line])],
        list(lists),
        wanted,
        dependencies if are_known else None,
    )


def _lists_for(suite: Suite, needs: ProjectNeeds, repository: Path) -> dict[str, list[str]]:
    """A package that the tests import may be declared only for another purpose, as in an extra."""
    lists = needs.declared(suite.folder)
    provided = names_in(
        [*_TEST_RUNNER, *needs.dependencies, *(line for each in lists.values() for line in each)]
    )
    return lists | needs.listed({*map(canonicalize_name, foreign_imports(suite, repository))} - provided)


def _empty_repository() -> Path:
    folder = empty_folder()
    if not (folder / ".git" / "refs" / "heads" / "main").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "--quiet", "--initial-branch=main")
        author = "-c", "user.name=kernelwatch", "-c", "user.email="
        commit = git(
            folder, *author, "commit-tree", "--no-gpg-sign", "-m", "Nothing", git(folder, "mktree").strip()
        )
        git(folder, "update-ref", "refs/heads/main", commit.strip())
    return folder
