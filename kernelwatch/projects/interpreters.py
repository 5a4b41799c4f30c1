"""Finds a version of Python where asv would not: it looks only on the PATH, and trusts what is there."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion
from uv import find_uv_bin

from ..errors import UsageError

_MINORS = range(8, 20)
_PRINT_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"


@contextlib.contextmanager
def on_path(version: str) -> Iterator[None]:
    """Meanwhile `python{version}` is an interpreter that runs."""
    before = os.environ.get("PATH", os.defpath)
    os.environ["PATH"] = os.pathsep.join([str(find_interpreter(version).parent), before])
    try:
        yield
    finally:
        os.environ["PATH"] = before


def find_interpreter(version: str) -> Path:
    """pyenv's stand-in is on the PATH even for a version that is not selected, and then fails."""
    for path in _candidates(version):
        if path.is_file() and _output(str(path), "-I", "-c", _PRINT_VERSION) == version.removesuffix("t"):
            return path
    raise UsageError(
        f"there is no interpreter python{version} on the PATH, nor among those of pyenv or uv. "
        f"`uv python install {version}` gets one."
    )


def choose_python(required: str, preferred: Sequence[str] = ()) -> str:
    """The first of `preferred` that fits and runs, or else the nearest to our own."""
    ours = sys.version_info.minor
    others = [f"3.{minor}" for minor in sorted(_MINORS, key=lambda minor: (abs(minor - ours), -minor))]
    fitting = [each for each in [*preferred, *others] if fits(each, required)]
    for version in fitting:
        with contextlib.suppress(UsageError):
            find_interpreter(version)
            return version
    hint = f"Get one with `uv python install {fitting[0]}`" if fitting else "Name one with --python"
    raise UsageError(f"the project requires Python {required}, and none is installed. {hint}.")


def fits(version: str, required: str) -> bool:
    try:
        return any(f"{version.removesuffix('t')}.{patch}" in SpecifierSet(required) for patch in (0, 99))
    except (InvalidSpecifier, InvalidVersion):
        return True


def _candidates(version: str) -> Iterator[Path]:
    name = f"python{version}"
    yield from (Path(folder, name).absolute() for folder in os.get_exec_path())
    yield Path(sys.executable).with_name(name)
    yield from map(Path, reversed(_output("pyenv", "whence", "--path", name).splitlines()))
    if found := _output(find_uv_bin(), "python", "find", "--system", version):
        yield Path(found).with_name(name)


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout.strip()
