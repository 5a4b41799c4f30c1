"""Fits an asv configuration to this machine and to the command line, without editing its file."""

import os
import re
import shutil
from pathlib import Path

from asv.config import Config
from asv.environment import EnvironmentUnavailable, get_environment_class_by_name

from ..digests import digest_of
from ..projects.interpreters import choose_python
from ..projects.needs import Needs
from ..projects.repositories import is_clone_of, repository_of
from ..projects.settings import Choices


def fit(conf: Config, choices: Choices, here: Path) -> str:
    """Call it from the configuration's folder. Returns the environment type that it replaced, if any."""
    if choices.repo:
        conf.repo, conf.dvcs = str(choices.repo), None
    elif not os.path.isdir(conf.repo):
        clones = filter(None, map(repository_of, [here, Path.cwd()]))
        conf.repo = str(next((each for each in clones if is_clone_of(each, conf.repo)), conf.repo))
    conf.env_dir = str(choices.env_dir or conf.env_dir)
    needs = Needs(Path(conf.repo, conf.repo_subdir).absolute())
    _add_requirements(conf, choices, needs)
    if choices.environment:
        return ""

    missing = "" if _is_at_hand(conf.environment_type or "virtualenv") else conf.environment_type
    conf.environment_type = "virtualenv" if missing else conf.environment_type or "virtualenv"
    if choices.python:
        conf.pythons = [choices.python]
    elif conf.environment_type == "virtualenv" and all(map(is_version, conf.pythons[:1])):
        conf.pythons = [choose_python(needs.pythons, list(filter(is_version, conf.pythons)))]
    return missing


def is_version(python: str) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+t?", python))


def _add_requirements(conf: Config, choices: Choices, needs: Needs) -> None:
    """In an environment of their own, or they would stay in the one that the history is measured in."""
    listed = [*map(needs.group, choices.groups), *map(needs.extra, choices.extras)]
    lines, _ = needs.without_itself(line for each in listed for line in each)
    if lines := [*lines, *choices.requirements]:
        settings = getattr(conf, "kernelwatch", {})
        conf.kernelwatch = settings | {"requirements": [*settings.get("requirements", []), *lines]}
        conf.env_dir = os.path.join(conf.env_dir, f"with-{digest_of(sorted(lines))[:8]}")
        conf.results_dir = os.path.join(conf.env_dir, "results")


def _is_at_hand(kind: str) -> bool:
    try:
        get_environment_class_by_name(kind)
    except EnvironmentUnavailable:
        return kind not in ("conda", "mamba", "rattler", "uv")  # any other is a slip, which asv will name
    return kind != "conda" or bool(os.environ.get("CONDA_EXE") or shutil.which("conda"))
