"""The optional "kernelwatch" object of asv.conf.json."""

import math
import os
from dataclasses import dataclass, field, fields

from asv.config import Config

from ..errors import UsageError

BUDGET_VARIABLE = "KERNELWATCH_PAIR_BUDGET"


@dataclass(frozen=True)
class Settings:
    # Installed beside the matrix, where a new entry would rename the environment and split the history.
    requirements: list[str] = field(default_factory=list)
    # Seconds that `asv run` spends on pairing one commit; 0 turns pairing off, None suits it to the cases.
    pair_budget: float | None = None
    # The charts of the site's Pictures page, which `site.pictures` checks.
    pictures: object = field(default_factory=list)

    @classmethod
    def of(cls, conf: Config) -> "Settings":
        given = getattr(conf, "kernelwatch", {})
        names = [setting.name for setting in fields(cls)]
        if not isinstance(given, dict) or not set(given) <= set(names):
            raise UsageError(f'"kernelwatch" in asv.conf.json may hold only {names}, but is {given!r}')
        requirements = given.get("requirements", [])
        if not isinstance(requirements, list) or not all(isinstance(item, str) for item in requirements):
            raise UsageError(f'"requirements" must be a list of strings, but is {requirements!r}')
        budget = _seconds(os.environ.get(BUDGET_VARIABLE) or given.get("pair_budget"))
        return cls(requirements, budget, given.get("pictures", []))


def _seconds(budget: str | float | None) -> float | None:
    if budget is None:
        return None
    try:
        seconds = float(budget)
    except (TypeError, ValueError):
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise UsageError(f'{BUDGET_VARIABLE} or "pair_budget" must be a number of seconds, not {budget!r}')
    return seconds
