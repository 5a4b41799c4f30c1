"""What the user has chosen, on the command line and in `[tool.kernelwatch]` of pyproject.toml."""

import tomllib
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ..building.git import git
from ..errors import UsageError
from ..model import PYTHON_VERSION


@dataclass(frozen=True)
class Choices:
    """The command line's. Whatever is left out is found."""

    config: Path | None = None
    pytest: Path | None = None
    statements: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    repo: Path | None = None
    environment: str | None = None
    machine: str | None = None
    python: str | None = None
    requirements: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    env_dir: Path | None = None
    explain: int | None = None
    as_of: date | None = None  # no package that was released later is installed
    is_listed: bool = False  # the cases are the settings' statements and commands
    is_for_history: bool = False
    pair_budget: float | None = None

    @property
    def changes_the_suite(self) -> bool:
        """Or its packages, so that the results are not those of the project as it declares itself."""
        cases = self.statements or self.commands or self.pytest_args
        return bool(cases or self.requirements or self.groups or self.extras or self.as_of)


class PyprojectSettings(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    requirements: list[str] = []  # what the tests need
    extras: list[str] = []  # of the project itself
    dependency_groups: list[str] = []
    pytest_args: list[str] = []
    python: Annotated[str, Meta(pattern=f"^{PYTHON_VERSION}$")] | None = None
    timeout: Annotated[float, Meta(ge=0, le=1e9)] = 60.0
    threshold: Annotated[float, Meta(gt=0, lt=1)] | None = None
    budget: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    explain: Annotated[int, Meta(ge=0)] = 3
    env_dir: str | None = None
    statements: list[str] = []
    setup: list[str] = []
    commands: list[str] = []
    results_dir: str = "benchmark-results"  # with a dash, so that no build takes it for a package
    commit_url: str | None = None


def settings_in(root: Path) -> PyprojectSettings:
    try:
        given = pyproject_of(root).get("tool", {}).get("kernelwatch", {})
        return msgspec.convert({name.replace("_", "-"): given[name] for name in given}, PyprojectSettings)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"[tool.kernelwatch] in pyproject.toml has a wrong value: {error}") from None


def pyproject_of(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def differs_only_in_settings(root: Path) -> bool:
    """Whether the working tree's pyproject.toml would build as that of the last commit does."""
    documents = _committed_pyproject(root), pyproject_of(root)
    for document in documents:
        document.setdefault("tool", {}).pop("kernelwatch", None)
    return documents[0] == documents[1]


def has_other_listed_cases(root: Path) -> bool:
    """Than the last commit has."""
    old, new = (
        each.get("tool", {}).get("kernelwatch", {})
        for each in (_committed_pyproject(root), pyproject_of(root))
    )
    return any(old.get(name) != new.get(name) for name in ("statements", "setup", "commands"))


def _committed_pyproject(root: Path) -> dict[str, Any]:
    if not git(root, "ls-tree", "HEAD", "pyproject.toml"):
        return {}
    try:
        return tomllib.loads(git(root, "show", "HEAD:./pyproject.toml"))
    except ValueError as error:
        return {"invalid": str(error)}
