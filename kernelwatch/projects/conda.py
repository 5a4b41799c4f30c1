"""What pip can install in place of a conda environment."""

import re
from pathlib import Path

import yaml

from ..building.members import parsed
from ..errors import UsageError
from .needs import Needs

_PACKAGE = re.compile(r"(?:\S+::)?([\w.-]+?)(?:-core|-base)?(?![\w.-]) *(.*)")
_PREFIX = re.compile(r"^=?(\d[\d.]*\d|\d)(\.?\*)?$")
_NEEDLESS = {"python", "pip", "wheel", "setuptools", "asv", "conda", "mamba", "py-rattler"}


def requirements_for(environment_file: Path, needs: Needs) -> tuple[list[str], list[str]]:
    """Also returns the packages that are left out.

    conda's name may be a stranger's in pip's index, so it counts only if the project lists it for pip too.
    """
    if not environment_file.is_file():
        return needs.for_building, []
    try:
        entries = yaml.safe_load(environment_file.read_bytes()).get("dependencies") or []
    except (yaml.YAMLError, AttributeError) as error:
        raise UsageError(f"{environment_file} cannot be read: {error}") from None
    lines, left_out = [*needs.for_building, *needs.dependencies], []
    known = {"build", *(each.name.lower() for each in parsed(lines))}
    for entry in entries:
        if isinstance(entry, dict):
            lines += map(str, parsed(entry.get("pip") or []))
        elif (found := _PACKAGE.fullmatch(str(entry))) and (name := found[1].lower()) not in _NEEDLESS:
            if name in known or needs.listed([name]):
                lines += map(str, parsed([name + _PREFIX.sub(r"==\1.*", found[2]), name])[:1])
            else:
                left_out.append(name)
    return needs.without_itself(lines)[0], left_out
