"""Mends the parts of an asv configuration that its project has left behind. Each returns what it has done."""

import contextlib
import re
from pathlib import Path

from asv.config import Config
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ..building.declarations import parsed
from ..projects.interpreters import fits
from ..projects.needs import ProjectNeeds
from ..projects.suites import is_installable
from .builds import BUILD_WHEEL

_SCRIPT = re.compile(r"(?:.*pip install .*\n)*python3? +([\w./-]+\.py)\b")


def replace_outdated_build(conf: Config, root: Path) -> list[str]:
    """Only if nothing before the script could have made it, and the install takes any wheel."""
    build, install = (
        "\n".join([each] if isinstance(each, str) else each or [])
        for each in (conf.build_command, conf.install_command)
    )
    script = _SCRIPT.match(build)
    if not script or (root / script[1]).exists() or not is_installable(root):
        return []
    if install and "{wheel_file}" not in install:
        return []
    conf.build_command = [BUILD_WHEEL]
    return [f"Building plain wheels, since build_command runs {script[1]}, which the project no longer has."]


def unpin_outdated(conf: Config, needs: ProjectNeeds) -> list[str]:
    """Only in a matrix for Pythons that the project has dropped. Elsewhere the base may need its pin."""
    if any(fits(python, needs.pythons) for python in conf.pythons):
        return []
    required = {canonicalize_name(each.name): each for each in parsed(needs.dependencies) if not each.marker}
    matrix, notes = conf.matrix.get("req", conf.matrix), []
    for key, listed in matrix.items():
        pins = listed if isinstance(listed, list) else [listed]
        requirement = required.get(canonicalize_name(key.removeprefix("pip+")))
        if requirement and (refused := [pin for pin in pins if _is_refused(pin, requirement)]):
            matrix[key] = [pin for pin in pins if pin not in refused] or [""]
            notes.append(f"Leaving out {key} {', '.join(refused)}, since the project requires {requirement}.")
    return notes


def _is_refused(pin: object, requirement: Requirement) -> bool:
    """For conda, 1.2 stands for any 1.2.x."""
    with contextlib.suppress(InvalidVersion):
        versions = Version(f"{pin}"), Version(f"{pin}.99")
        return not any(requirement.specifier.contains(each, prereleases=True) for each in versions)
    return False
