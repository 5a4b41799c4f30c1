"""What pip can install in place of a conda environment."""

import re
from pathlib import Path

import yaml
from packaging.utils import canonicalize_name

from ..building.declarations import parsed
from ..errors import UsageError
from .needs import ProjectNeeds

_PACKAGE = re.compile(r"(?:\S+::)?([\w.-]+) *(.*)")
_PART = re.compile(r"-(core|base)$")  # conda's way to leave out optional dependencies
_PREFIX = re.compile(r"^=?(\d[\d.]*\d|\d)(\.?\*)?$")
_NEEDLESS = {"python", "pip", "wheel", "setuptools", "asv", "conda", "mamba", "py-rattler"}


def requirements_for(environment_file: Path, needs: ProjectNeeds) -> tuple[list[str], list[str]]:
    """Also returns the packages that are left out.

    conda's name may be a stranger's in pip's index, so it counts only if the project lists it for pip too.
    """
    if not environment_file.is_file():
        return needs.for_building, []
    try:
        entries = yaml.safe_load(environment_file.read_bytes()).get("dependencies") or []
    except (yaml.YAMLError, AttributeError) as error:
        raise UsageError(f"{environment_file} cannot be read: {error}") from None
    lines, left_out, known = [*needs.for_building, *needs.dependencies], [], {"build", *needs.names}
    for entry in entries:
        if isinstance(entry, dict):
            lines += (listed := list(map(str, entry.get("pip") or [])))
            left_out += [each for each in listed if not parsed([each])]
        elif (found := _PACKAGE.fullmatch(str(entry))) and found[1] not in _NEEDLESS:
            names = map(canonicalize_name, [found[1], _PART.sub("", found[1])])
            if name := next((each for each in names if each in known), None):
                lines += map(str, parsed([name + _PREFIX.sub(r"==\1.*", found[2]), name])[:1])
            else:
                left_out.append(found[1])
    unwanted = {needs.name, *needs.with_a_source}
    return [str(each) for each in parsed(lines) if canonicalize_name(each.name) not in unwanted], left_out
