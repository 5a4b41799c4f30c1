"""The asv configuration that a project without one is given, from `[tool.kernelwatch]` in pyproject.toml."""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from asv.config import Config
from msgspec import Meta, Struct
from packaging.utils import canonicalize_name

from ..building.git import git
from ..building.members import TestNeeds, declared_in, parsed
from ..digests import digest_of
from ..errors import UsageError
from .builds import BUILD_WHEEL
from .configuration import Seconds

_TEST_RUNNER = ["pytest>=7", "pytest-benchmark>=4,<6"]
# pytest compiles its plugins in a way of its own. Workers write no bytecode, and would each do it again.
_COMPILE_PLUGINS = (
    "in-dir={build_cache_dir} return-code=any PYTHONDONTWRITEBYTECODE= "
    f"python -m pytest --collect-only --noconftest -p no:cacheprovider -c {os.devnull} ."
)


class PytestSettings(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    requirements: list[str] = []  # what the tests need
    extras: list[str] = []  # of the project itself
    dependency_groups: list[str] = []
    pytest_args: list[str] = []
    python: Annotated[str, Meta(pattern=r"^\d+\.\d+t?$")] = (
        f"{sys.version_info.major}.{sys.version_info.minor}"
    )
    timeout: Seconds = 60.0
    threshold: Annotated[float, Meta(gt=0, lt=1)] | None = None
    budget: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    explain: Annotated[int, Meta(ge=0)] = 3
    env_dir: str | None = None


def configuration_for(tests: Path) -> tuple[Config, PytestSettings, Path]:
    """Also returns the project's folder: the nearest above `tests` that pip can install."""
    if not tests.exists():
        raise UsageError(f"there is no {tests} to find benchmarks in")
    folder = tests if tests.is_dir() else tests.parent
    top = subprocess.run(["git", "rev-parse", "--show-toplevel"], cwd=folder, capture_output=True, text=True)
    if top.returncode:
        raise UsageError(f"{tests} is not in a git repository")
    repository = Path(top.stdout.removesuffix("\n"))
    candidates = [each for each in (folder, *folder.parents) if each.is_relative_to(repository)]
    root = next((each for each in candidates if _is_installable(each)), None)
    root = root or next((each for each in candidates if (each / "pyproject.toml").is_file()), None)
    if root is None:
        raise UsageError(f"no folder above {tests} has a pyproject.toml or setup.py for pip to install")
    document = _read(root / "pyproject.toml")
    try:
        given = document.get("tool", {}).get("kernelwatch", {})
        settings = msgspec.convert({name.replace("_", "-"): given[name] for name in given}, PytestSettings)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"[tool.kernelwatch] in pyproject.toml has a wrong value: {error}") from None
    project = document.get("project", {})
    if project and "optional-dependencies" not in project.get("dynamic", []):
        known = set(map(canonicalize_name, project.get("optional-dependencies", {})))
        for name in settings.extras:
            if canonicalize_name(name) not in known:
                raise UsageError(f"[project.optional-dependencies] in pyproject.toml has no {name!r}")
    groups = document.get("dependency-groups", {})
    grouped = [line for name in settings.dependency_groups for line in _group(groups, name, ())]
    declared = declared_in(repository, git(repository, "ls-files", "-z").split("\0"))
    members = {name for name, place in declared.items() if place != root}
    needed = [*settings.requirements, *grouped]
    # Each side builds those from its own commit. An index may lack them, or have a stranger's.
    own = [line for line in needed if any(canonicalize_name(each.name) in members for each in parsed([line]))]
    home = root / settings.env_dir if settings.env_dir else _cache_folder(root)
    extras = f"[{','.join(settings.extras)}]" if settings.extras else ""
    conf = Config.from_json(
        {
            "project": root.name,
            "repo": str(repository),
            "repo_subdir": str(root.relative_to(repository)).removeprefix("."),
            "branches": ["HEAD"],
            "environment_type": "virtualenv",
            "pythons": [settings.python],
            "benchmark_dir": str(tests),
            "env_dir": str(home),
            "results_dir": str(home / "results"),
            "html_dir": str(home / "html"),
            "default_benchmark_timeout": settings.timeout,
            "install_timeout": 3600,
            "build_command": [BUILD_WHEEL],
            # A test plugin may have brought a released copy of the project with it.
            "install_command": [
                "in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}",
                "in-dir={env_dir} python -m pip install " + shlex.quote("{wheel_file}" + extras),
                _COMPILE_PLUGINS,
            ],
            "uninstall_command": [],
            "kernelwatch": {
                "requirements": [*_TEST_RUNNER, *(line for line in needed if line not in own)],
                "explain": settings.explain,
            },
        }
    )
    conf.test_needs = TestNeeds(settings.extras, own)
    return conf, settings, root


def _is_installable(folder: Path) -> bool:
    """A pyproject.toml may hold only some tool's settings."""
    return (folder / "setup.py").is_file() or bool(
        {"project", "build-system"} & set(_read(folder / "pyproject.toml"))
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def _group(groups: dict[str, list[Any]], name: str, within: tuple[str, ...]) -> list[str]:
    if name not in groups or name in within:
        raise UsageError(f"[dependency-groups] in pyproject.toml has no {name!r}, or it includes itself")
    lines = []
    for entry in groups[name]:
        lines += (
            [entry] if isinstance(entry, str) else _group(groups, entry["include-group"], (*within, name))
        )
    return lines


def _cache_folder(root: Path) -> Path:
    """Outside the project, which is then left exactly as it was."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "kernelwatch" / f"{root.name}-{digest_of(root)[:8]}"
