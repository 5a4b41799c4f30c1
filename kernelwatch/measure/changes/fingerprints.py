"""What, besides the builds, decides a measurement. Earlier ones count only while all of it is the same."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ...digests import digest_of, digest_of_path
from ...model import Contender, Suite
from ...quotas import usable_cpus
from ...variables import variables_that_count

_ONLY_HOW_LONG = ("timeout", "rounds", "repeat")
_NO_INPUTS = {
    *("__pycache__", ".git", ".hg", ".asv", ".tox", ".nox", ".idea", ".vscode", ".ipynb_checkpoints"),
    *(".benchmarks", ".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
}
ELSEWHERE = ".."  # stands for inputs that a shared record may not name, and is never the same twice
_MOST_INPUTS = 200


def circumstances(suite: Suite, suite_digest: str, contender: Contender) -> str:
    # Identical builds lie in other folders and have other commits. A suite that asks for those has none.
    home = str(contender.installation.home) if contender.installation else ""
    variables = {
        name: value.replace(home, "")
        for name, value in variables_that_count(contender.environ).items()
        if name not in ("ASV_COMMIT", "ASV_BUILD_CACHE_DIR")
    }
    extra_path = contender.environ.get("ASV_PYTHONPATH", "").split(os.pathsep)
    helpers = [digest_of_folder(Path(each), suite.excluded) for each in extra_path if each]
    build = contender.installation.digest if contender.installation else None
    attributes = {name: value for name, value in suite.attributes.items() if name not in _ONLY_HOW_LONG}
    return digest_of(build, suite_digest, suite.arguments, attributes, variables, helpers, usable_cpus())


def digest_of_suite(suite: Suite) -> str:
    settings = ("conftest.py", "pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
    above = [each for each in suite.folder.parents if each.is_relative_to(suite.root)]
    read_first = [
        digest_of_path(each / name) for each in above for name in settings if suite.kind == "pytest"
    ]
    return digest_of(digest_of_folder(suite.folder, suite.excluded), read_first)


def digest_of_folder(folder: Path, excluded: Iterable[Path]) -> str:
    return digest_of(
        {str(path.relative_to(folder)): digest_of_path(path) for path in files_in(folder, excluded)}
    )


def files_in(folder: Path, excluded: Iterable[Path]) -> Iterator[Path]:
    if folder.is_file():
        yield folder
    seen = {os.path.realpath(each) for each in excluded}
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen or "pyvenv.cfg" in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name not in _NO_INPUTS)
        yield from (Path(parent, name) for name in names)


def digests_of_inputs(paths: Iterable[str], root: Path) -> dict[str, str]:
    """By path from `root`: helper modules and data that lie outside the suite."""
    root = root.resolve()
    found: dict[str, str] = {}
    for path in map(Path, paths):
        if path.is_relative_to(root) and len(found) < _MOST_INPUTS:
            found[str(path.relative_to(root))] = digest_of_path(path)
        elif path.exists():
            found[ELSEWHERE] = ""
    return found


def are_unchanged(inputs: Mapping[str, str], root: Path) -> bool:
    return all(name != ELSEWHERE and digest_of_path(root / name) == digest for name, digest in inputs.items())
