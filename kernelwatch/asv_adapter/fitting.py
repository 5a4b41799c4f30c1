"""Fits an asv configuration to this machine and to the command line, without editing its file."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from asv.config import Config
from asv.environment import EnvironmentUnavailable, get_environment_class_by_name

from ..digests import digest_of
from ..model import PYTHON_VERSION
from ..projects.conda import requirements_for
from ..projects.interpreters import choose_python
from ..projects.needs import ProjectNeeds
from ..projects.repositories import is_checkout_of, repository_of
from ..projects.settings import Choices
from .outdated import replace_outdated_build, unpin_outdated


@dataclass
class Fitting:
    replaced_type: str = ""  # of environment, which this machine lacks
    notes: list[str] = field(default_factory=list)  # on what else was changed


def fit(conf: Config, choices: Choices, here: Path) -> Fitting:
    """Call it from the configuration's folder."""
    fitting = Fitting(notes=fit_repository(conf, choices, here))
    conf.env_dir = str(choices.env_dir or conf.env_dir)
    root = Path(conf.repo, conf.repo_subdir).absolute()
    needs = ProjectNeeds(root)
    _add_chosen(conf, choices, needs)
    fitting.notes += [*replace_outdated_build(conf, root), *unpin_outdated(conf, needs)]
    if choices.environment:
        return fitting

    if not _is_at_hand(kind := conf.environment_type or "virtualenv"):
        fitting.replaced_type, kind = kind, "virtualenv"
        lines, left_out = requirements_for(Path(conf.conda_environment_file or "environment.yml"), needs)
        _require(conf, lines)
        if left_out:
            fitting.notes.append(
                f"Leaving out conda's {', '.join(left_out)}; --with adds a package of pip's."
            )
    conf.environment_type = kind
    if choices.python:
        conf.pythons = [choices.python]
    elif kind == "virtualenv" and all(map(is_version, conf.pythons[:1])):
        conf.pythons = [choose_python(needs.pythons, list(filter(is_version, conf.pythons)))]
    return fitting


def fit_repository(conf: Config, choices: Choices, here: Path) -> list[str]:
    """Returns notes on what was changed."""
    if choices.repo:
        conf.repo, conf.dvcs = str(choices.repo), None
    elif not os.path.isdir(conf.repo):
        near = filter(None, map(repository_of, [here, Path.cwd()]))
        if checkout := next((each for each in near if is_checkout_of(each, conf.repo)), None):
            conf.repo = str(checkout)
            return [f"Project: the checkout in {checkout}, in place of asv's `repo` (--repo)."]
    return []


def is_version(python: str) -> bool:
    return bool(re.fullmatch(PYTHON_VERSION, python))


def _add_chosen(conf: Config, choices: Choices, needs: ProjectNeeds) -> None:
    """In an environment of their own, or they would stay in the one that the history is measured in."""
    listed = [*map(needs.group, choices.groups), *map(needs.extra, choices.extras)]
    lines, _ = needs.without_itself(line for each in listed for line in each)
    lines += [*choices.requirements, *(needs.dependencies if choices.as_of else ())]
    if lines or choices.as_of:
        _require(conf, lines)
        conf.env_dir = os.path.join(conf.env_dir, f"with-{digest_of(sorted(lines), str(choices.as_of))[:8]}")
        conf.results_dir = os.path.join(conf.env_dir, "results")


def _require(conf: Config, lines: list[str]) -> None:
    settings = getattr(conf, "kernelwatch", {})
    conf.kernelwatch = settings | {"requirements": [*settings.get("requirements", []), *lines]}


def _is_at_hand(kind: str) -> bool:
    try:
        get_environment_class_by_name(kind)
    except EnvironmentUnavailable:
        return kind not in ("conda", "mamba", "rattler", "uv")  # any other is a slip, which asv will name
    return kind != "conda" or bool(os.environ.get("CONDA_EXE") or shutil.which("conda"))
