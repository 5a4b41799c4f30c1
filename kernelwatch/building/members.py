"""Builds the repository's other distributions from the commit, where an installer would take a release."""

import contextlib
import importlib.metadata
import os
import re
import tomllib
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..file_kinds import is_beside_the_product, is_vendored
from .installer import Installer
from .inventory import distributions_in, is_built_here

_DECLARATIONS = ("pyproject.toml", "setup.cfg", "setup.py")
_NAME = {
    "setup.cfg": re.compile(r"^\[metadata][^[]*?^name *[=:] *([\w.-]+)", re.MULTILINE),
    "setup.py": re.compile(r"""\bsetup\s*\(.*?\bname\s*=\s*["']([\w.-]+)["']""", re.DOTALL),
}


class Wanted(NamedTuple):
    """What each build of ours installs."""

    extras: Sequence[str]  # of the project
    members: Sequence[str]  # requirements that name a distribution of the repository
    is_built: bool = True  # the project itself, which a workspace's root need not be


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


class Members:
    """`folders` are those to build. `settled` names the distributions that are installed some other way."""

    def __init__(
        self,
        folders: Mapping[str, Path],
        settled: Collection[str],
        home: Path,
        python: str,
        installer: Installer,
        wheel_of: Callable[[Path], Path],
    ) -> None:
        self.folders = {name: folder for name, folder in folders.items() if name not in settled}
        self._settled, self._home, self._installer, self._wheel_of = settled, home, installer, wheel_of
        self._markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}

    def install_those_among(self, requirements: Iterable[str]) -> None:
        """Before an installer looks for them in an index, which may never have heard of them."""
        self._install([each for each in self._applying(requirements) if _key(each) in self.folders])

    def replace_releases(self) -> None:
        for key in [each for each in self.folders if each.startswith("./")]:
            for name, distribution in distributions_in(self._home).items():
                if name not in self._settled and _is_source_of(self.folders[key], distribution):
                    self.folders[name] = self.folders[key]
        self._install(list(map(Requirement, self._releases())))
        for name in self._releases():  # a dependency of one has asked for another
            self._force(name)

    def _releases(self) -> list[str]:
        installed = distributions_in(self._home) if self.folders else {}
        return [
            name
            for name, each in installed.items()
            if name in self.folders and each.read_text("INSTALLER") and not is_built_here(each, self._home)
        ]

    def _install(self, waiting: list[Requirement]) -> None:
        """Their pins on each other give way, as in a workspace."""
        seen, others = set(), []
        while waiting:
            wanted = waiting.pop()
            if _key(wanted) in self.folders and (key := (_key(wanted), *sorted(wanted.extras))) not in seen:
                seen.add(key)
                with zipfile.ZipFile(self._force(_key(wanted))) as wheel:
                    (info,) = (each for each in zipfile.Path(wheel).iterdir() if ".dist-info" in each.name)
                    lines = importlib.metadata.PathDistribution(info).requires or []
                waiting += self._applying(lines, wanted.extras)
            elif _key(wanted) not in self.folders and _key(wanted) not in self._settled:
                wanted.marker = None
                others.append(str(wanted))
        if others:
            self._installer.install(*others)

    def _force(self, name: str) -> Path:
        wheel = self._wheel_of(self.folders[name])
        self._installer.replace(str(wheel))
        return wheel

    def _applying(self, lines: Iterable[str], extras: Iterable[str] = ()) -> list[Requirement]:
        settings = [self._markers | {"extra": extra} for extra in ["", *extras]]
        return [each for each in parsed(lines) if not each.marker or any(map(each.marker.evaluate, settings))]


def _is_source_of(folder: Path, distribution: importlib.metadata.Distribution) -> bool:
    """Whether it holds most of the modules. A release may have some that have gone since."""
    modules = [each for each in distribution.files or () if each.suffix == ".py"]
    held = [each for each in modules if any((folder / top / each).is_file() for top in ("", "src", "lib"))]
    return 2 * len(held) > len(modules)


def _key(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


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
