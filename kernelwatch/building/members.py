"""Builds the repository's other distributions from the commit, where an installer would take a release."""

import importlib.metadata
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .declarations import parsed
from .installer import Installer
from .inventory import distributions_in, is_built_here


class Wanted(NamedTuple):
    """What each build of ours installs."""

    extras: Sequence[str]  # of the project
    members: Sequence[str]  # requirements that name a distribution of the repository
    is_built: bool = True  # the project itself, which a workspace's root need not be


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
