"""Reads and checks asv.conf.json, with its optional "kernelwatch" object."""

import contextlib
import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from asv.config import Config
from asv.plugin_manager import plugin_manager
from msgspec import Meta, Struct

from ..errors import UsageError
from .seams import as_usage_error

BUDGET_VARIABLE = "KERNELWATCH_PAIR_BUDGET"
_OUR_PLUGIN = ".kernelwatch.plugin"

Seconds = Annotated[float, Meta(ge=0, le=1e9)]
_Commands = list[str] | str | None


class FrontPage(Struct, frozen=True, forbid_unknown_fields=True):
    """What the site's index.html shows. Whatever is left out is chosen for it."""

    machine: str | None = None
    environment: str | None = None
    branch: str | None = None
    page: Literal["overview", "pictures"] = "overview"


class AsvSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # Installed beside the matrix, where a new entry would rename the environment and split the history.
    requirements: list[str] = []
    # Seconds that `asv run` spends on pairing one commit; 0 turns pairing off, None suits it to the cases.
    pair_budget: Seconds | None = None
    # How many of the largest regressions are profiled unasked.
    explain: Annotated[int, Meta(ge=0)] = 3
    # The charts of the site's Pictures page, which `site.pictures` checks.
    pictures: Any = []
    front_page: FrontPage = FrontPage()


class _AsvSettings(Struct):
    project: str
    repo: str
    repo_subdir: str
    project_url: str | None
    show_commit_url: str | None
    branches: list[str | None]
    pythons: list[str]
    matrix: dict[str, dict[str, list[str | None] | str | None] | list[str | None] | str | None]
    exclude: list[dict[str, Any]]
    include: list[dict[str, Any]]
    env_dir: str
    benchmark_dir: str
    results_dir: str
    html_dir: str
    hash_length: int
    environment_type: str | None
    install_timeout: Seconds
    default_benchmark_timeout: Seconds | None
    dvcs: str | None
    regressions_first_commits: dict[str, str | None]
    regressions_thresholds: dict[str, Seconds]
    plugins: list[str]
    build_command: _Commands
    install_command: _Commands
    uninstall_command: _Commands
    build_cache_size: int = 0
    kernelwatch: AsvSettings = AsvSettings()


def load(path: Path | None) -> Config:
    """From the configuration's own folder. Its plugins are loaded too, but ours is for asv's commands."""
    with as_usage_error():
        try:
            conf = Config.load(path)
        except (ValueError, TypeError, AttributeError) as error:
            raise UsageError(
                f'{path or "asv.conf.json"} is not valid JSON with a number as its "version": {error}'
            ) from None
    check(conf)
    for plugin in conf.plugins:
        if plugin != _OUR_PLUGIN:
            try:
                plugin_manager.import_plugin(plugin)
            except ImportError as error:
                raise UsageError(f"the plugin {plugin} cannot be imported: {error}") from None
    return conf


def check(conf: Config) -> AsvSettings:
    """Also makes numbers of those that were written as text."""
    try:
        checked = msgspec.convert(vars(conf), _AsvSettings, strict=False)
        for pattern in (*checked.regressions_thresholds, *checked.regressions_first_commits):
            re.compile(pattern)
    except (msgspec.ValidationError, re.error) as error:
        raise UsageError(f"asv.conf.json has a wrong value: {error}") from None
    for name in "hash_length", "install_timeout", "default_benchmark_timeout", "regressions_thresholds":
        setattr(conf, name, getattr(checked, name))
    if hasattr(conf, "build_cache_size"):
        conf.build_cache_size = checked.build_cache_size
    if budget := os.environ.get(BUDGET_VARIABLE):
        return msgspec.structs.replace(checked.kernelwatch, pair_budget=_seconds(budget))
    return checked.kernelwatch


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise UsageError(f"{BUDGET_VARIABLE} must be a number of seconds, not {text!r}")
