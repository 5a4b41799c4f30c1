"""What a project's files say of its name and requirements, without a build."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..file_kinds import is_beside_the_product, is_vendored

_DECLARATIONS = ("pyproject.toml", "setup.cfg", "setup.py")
_NAME = {
    "setup.cfg": re.compile(r"^\[metadata][^[]*?^name *[=:] *([\w.-]+)", re.MULTILINE),
    "setup.py": re.compile(r"""\bsetup\s*\(.*?\bname\s*=\s*["']([\w.-]+)["']""", re.DOTALL),
}


def declared_in(checkout: Path, sources: Iterable[str]) -> dict[str, Path]:
    """The folder of each distribution, by its name. Of two with one name, the outer counts.

    A setup.py may compute its name. That folder goes by its own path, until its release is seen installed.
    """
    found: dict[str, Path] = {}
    declarations = (name for name in sources if os.path.basename(name) in _DECLARATIONS)
    for source in sorted(declarations, key=lambda name: (name.count("/"), name)):
        folder = os.path.join(os.path.dirname(source), "")
        if is_beside_the_product(folder) or is_vendored(folder):
            continue
        if name := _name(checkout / source):
            found.setdefault(canonicalize_name(name), checkout / folder)
        elif source.endswith("setup.py") and checkout / folder not in found.values():
            found[f"./{folder}"] = checkout / folder
    return found


def name_in(folder: Path) -> str:
    """Of the distribution there, or "" if only a build can tell."""
    return canonicalize_name(next(filter(None, (_name(folder / each) for each in _DECLARATIONS)), ""))


def requirements_of(folder: Path, extras: Iterable[str]) -> list[str]:
    """As far as its pyproject.toml states them."""
    project = _document(folder / "pyproject.toml").get("project", {})
    optional = {canonicalize_name(k): v for k, v in project.get("optional-dependencies", {}).items()}
    chosen = (line for extra in extras for line in optional.get(canonicalize_name(extra), []))
    return [*project.get("dependencies", []), *chosen]


def parsed(lines: Iterable[str]) -> list[Requirement]:
    """Those that have a name. A path or a bare URL has none."""
    found = []
    for line in lines:
        with contextlib.suppress(InvalidRequirement):
            found.append(Requirement(line))
    return found


def names_in(lines: Iterable[str]) -> set[str]:
    return {canonicalize_name(each.name) for each in parsed(lines)}


def _name(path: Path) -> str | None:
    if path.name in _NAME:
        found = path.is_file() and _NAME[path.name].search(path.read_text(errors="replace"))
        return found[1] if found else None
    document = _document(path)
    return document.get("project", {}).get("name") or document.get("tool", {}).get("poetry", {}).get("name")


def _document(path: Path) -> dict[str, Any]:
    """A template for new projects is not valid TOML, and declares nothing."""
    with contextlib.suppress(OSError, ValueError):
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return {}
