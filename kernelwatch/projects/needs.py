"""The packages that a project declares for its tests and benchmarks. No other is ever installed unasked."""

import configparser
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from ..building.declarations import name_in, names_in, parsed
from ..errors import UsageError
from .settings import pyproject_of

_FOR_TESTS = re.compile(r"tests?|testing|bench(es|marks?|marking)?|codspeed|perf(ormance)?")
_ANY = re.compile(".*")
_FOR_DEVELOPERS = re.compile(r"dev(elop(ment)?)?")
_FILES = ("*requirements*.*", "*requirements*/*.*", "*deps/*.*", "ci/*requirements*.*", "ci/requirements/*.*")
_AROUND_A_NAME = re.compile(r"[-_.]?requirements[-_.]?")
_IN_TOX = re.compile(r"[^:{]*")  # a line with no condition or substitution
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
_AFTER_A_REQUIREMENT = re.compile(r"(^|\s)(#|--hash).*")


class ProjectNeeds:
    """`root` is the project's folder."""

    def __init__(self, root: Path) -> None:
        self._root, self._document = root, pyproject_of(root)
        self._setup_cfg = _settings_in(root / "setup.cfg")
        self._groups = _by_name(self._table("dependency-groups"))
        self._extras = _by_name(self._table("project.optional-dependencies"))
        if self._setup_cfg.has_section("options.extras_require"):
            listed = self._setup_cfg["options.extras_require"]
            self._extras |= _by_name({name: lines.splitlines() for name, lines in listed.items()})
        self.name = name_in(root)
        self.pythons: str = self._table("project").get("requires-python") or self._setup_cfg.get(
            "options", "python_requires", fallback=""
        )

    @property
    def is_static(self) -> bool:
        """Whether pyproject.toml states all that the project depends on."""
        project = self._table("project")
        return bool(project) and not any("dependencies" in each for each in project.get("dynamic", []))

    def group(self, name: str, within: tuple[str, ...] = ()) -> list[str]:
        if (key := canonicalize_name(name)) in within:
            raise UsageError(f"the group {name!r} in pyproject.toml includes itself")
        if key not in self._groups:
            others = f"; it has {', '.join(self._groups)}" * bool(self._groups)
            raise UsageError(f"[dependency-groups] in pyproject.toml has no {name!r}{others}")
        parts = (
            [each] if isinstance(each, str) else self.group(each["include-group"], (*within, key))
            for each in self._groups[key]
        )
        return [line for part in parts for line in part]

    def extra(self, name: str) -> list[str]:
        """Nothing, for one that only a build can tell."""
        project = self._table("project")
        are_stated = project and "optional-dependencies" not in project.get("dynamic", [])
        if are_stated and canonicalize_name(name) not in self._extras:
            raise UsageError(f"[project.optional-dependencies] in pyproject.toml has no {name!r}")
        return self._extras.get(canonicalize_name(name), [])

    def declared(self, suite: Path) -> dict[str, list[str]]:
        """By where they are listed. The developers' list counts only where the tests have none."""
        own = {self._name_of(path): list(_lines_of(path)) for path in self._files_beside(suite)}
        return {**self._named(_FOR_TESTS), **own} or self._of_tox() or self._named(_FOR_DEVELOPERS)

    def listed(self, names: Collection[str]) -> dict[str, list[str]]:
        """By place: the first line for each of these packages, and all of an extra that has such a name."""
        found: dict[str, list[str]] = defaultdict(list)
        wanted = set(map(canonicalize_name, names))
        for name in sorted(wanted & self._extras.keys()):
            found[f"the extra {name}"] += self.of_the_index(self._extras[name])
        for place, lines in self._named(_ANY).items():
            for each in parsed(lines):
                if (name := canonicalize_name(each.name)) in wanted - self._extras.keys():
                    wanted.remove(name)
                    found[f"{name} from {place}"].append(str(each))
        return found

    def of_the_index(self, lines: Iterable[str]) -> list[str]:
        """Without those that uv is to take from another repository or index: pip's may have a stranger's."""
        sources = _by_name(self._table("tool.uv.sources"))
        elsewhere = {
            name for name, each in sources.items() if not {"workspace", "path"} & set(map(str, each))
        }
        return [str(each) for each in parsed(lines) if canonicalize_name(each.name) not in elsewhere]

    @property
    def names(self) -> set[str]:
        """Of all the packages that it lists."""
        lists = [self.dependencies, self.for_building, *self._named(_ANY).values()]
        return names_in(line for lines in lists for line in lines)

    @property
    def with_a_source(self) -> Collection[str]:
        return _by_name(self._table("tool.uv.sources")).keys()

    @property
    def dependencies(self) -> list[str]:
        stated = self._setup_cfg.get("options", "install_requires", fallback="").splitlines()
        return list(map(str, parsed(self._table("project").get("dependencies", stated))))

    @property
    def for_building(self) -> list[str]:
        return self._table("build-system").get("requires", [])

    def without_itself(self, lines: Iterable[str]) -> tuple[list[str], list[str]]:
        """A list may name the project, to take in its extras. Those are returned apart."""
        others, extras = [], []
        for line in lines:
            if itself := [each for each in parsed([line]) if canonicalize_name(each.name) == self.name]:
                extras += sorted(itself[0].extras)
            else:
                others.append(line)
        return others, extras

    def _named(self, wanted: re.Pattern[str]) -> dict[str, list[str]]:
        found = {  # among all groups, those that one includes are met anyway
            f"the group {name}": list(map(str, lines)) if wanted is _ANY else self.group(name)
            for name, lines in self._groups.items()
            if wanted.fullmatch(name)
        }
        found |= {
            f"the extra {name}": lines for name, lines in self._extras.items() if wanted.fullmatch(name)
        }
        poetry = {
            name: each.get("dependencies", {}) for name, each in self._table("tool.poetry.group").items()
        }
        poetry.setdefault("dev", self._table("tool.poetry.dev-dependencies"))
        hatch = {name: each.get("dependencies", []) for name, each in self._table("tool.hatch.envs").items()}
        uv = {"dev": self._table("tool.uv").get("dev-dependencies", [])}
        for tool, lists in (
            ("Poetry", {k: _of_poetry(v) for k, v in poetry.items()}),
            ("Hatch", hatch),
            ("uv", uv),
        ):
            found |= {f"{tool}'s {name}": lines for name, lines in lists.items() if wanted.fullmatch(name)}
        for path in sorted(path for pattern in _FILES for path in self._root.glob(pattern)):
            is_list = path.suffix == ".txt" or (
                path.suffix == ".in" and not path.with_suffix(".txt").exists()
            )
            if is_list and wanted.fullmatch(_AROUND_A_NAME.sub("", path.stem)):
                found[self._name_of(path)] = list(_lines_of(path))
        return {place: named for place, lines in found.items() if (named := self.of_the_index(lines))}

    def _of_tox(self) -> dict[str, list[str]]:
        tox = self._root / "tox.ini"
        deps, extras = (_settings_in(tox).get("testenv", key, fallback="") for key in ("deps", "extras"))
        lines = list(_requirements_among(filter(_IN_TOX.fullmatch, deps.splitlines()), tox))
        lines += [f"{self.name}[{each}]" for each in extras.split() if each in self._extras and self.name]
        return {"tox.ini": lines} if lines else {}

    def _files_beside(self, suite: Path) -> list[Path]:
        folders = (each for each in (suite, *suite.parents) if self._root in each.parents)
        return [path for each in folders if (path := each / "requirements.txt").is_file()]

    def _name_of(self, path: Path) -> str:
        return str(path.relative_to(self._root))

    def _table(self, dotted: str) -> dict[str, Any]:
        table = self._document
        for key in dotted.split("."):
            table = table.get(key, {})
        return table


def _settings_in(path: Path) -> configparser.ConfigParser:
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        settings.read(path, encoding="utf-8-sig")
    except (configparser.Error, ValueError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from None
    return settings


def _by_name(table: dict[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): each for name, each in table.items()}


def _of_poetry(table: dict[str, Any]) -> list[str]:
    """Its own syntax for versions is left out. One from a path, a URL or a named source is not pip's."""
    return [
        name
        for name, each in table.items()
        if isinstance(each, str) or ("version" in each and "source" not in each)
    ]


def _lines_of(path: Path, within: tuple[Path, ...] = ()) -> Iterator[str]:
    """The named requirements of a file, and of those that it includes."""
    is_new = path.is_file() and path.resolve() not in within
    text = path.read_text(encoding="utf-8-sig", errors="replace") if is_new else ""
    return _requirements_among(text.replace("\\\n", " ").splitlines(), path, within)


def _requirements_among(lines: Iterable[str], path: Path, within: tuple[Path, ...] = ()) -> Iterator[str]:
    for line in lines:
        if included := _INCLUDE.match(line):
            yield from _lines_of(path.parent / included[1], (*within, path.resolve()))
        else:
            yield from map(str, parsed([_AFTER_A_REQUIREMENT.sub("", line).strip()]))
