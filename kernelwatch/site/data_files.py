"""The data of the pages that are drawn in the browser, cut so that a view loads only its own share."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..formatting import factor_text
from ..limits import rate
from .model import VERDICTS, Benchmark, Site, Testbed, parameter_text
from .standings import Standing, varying_axes

COMMITS_PER_FILE = 50


def data_files(site: Site, standings: dict[Testbed, list[Standing]]) -> Iterator[tuple[str, Any]]:
    """Each file's name and content."""
    yield "catalog", _catalog(site)
    problems = {testbed: _problems_by_column(testbed) for testbed in site.testbeds}
    for position, benchmark in enumerate(site.benchmarks):
        yield (
            f"benchmark-{position}",
            {"code": benchmark.code, "lines": _lines(benchmark, standings, problems)},
        )
    for testbed in site.testbeds:
        commits = _commits(testbed)
        for position, start in enumerate(range(0, len(commits), COMMITS_PER_FILE)):
            yield f"commits-{testbed.number}-{position}", commits[start : start + COMMITS_PER_FILE]


def as_script(name: str, content: Any) -> str:
    return f"siteData[{json.dumps(name)}] = {json.dumps(content, separators=(',', ':'), allow_nan=False)};\n"


def _packed(rows: ArrayLike) -> str:
    """As `unpackRows` in static/common.js reads it: far quicker to write than decimals, and smaller."""
    with np.errstate(over="ignore"):
        return base64.b64encode(np.asarray(rows, dtype="<f4").tobytes()).decode()


def _catalog(site: Site) -> dict[str, Any]:
    positions = {commit.hash: position for position, commit in enumerate(site.commits)}
    return {
        "project": site.project,
        "commitUrl": site.commit_url,
        "commitsPerFile": COMMITS_PER_FILE,
        "verdicts": VERDICTS,
        "commits": [
            {name: getattr(commit, name) for name in ("hash", "short", "subject", "date", "tags")}
            for commit in site.commits
        ],
        "testbeds": [
            {
                "label": testbed.label,
                "overviewPage": testbed.overview_page,
                "picturesPage": testbed.pictures_page,
                "commits": [positions[commit.hash] for commit in testbed.commits],
            }
            for testbed in site.testbeds
        ],
        "benchmarks": [
            {
                "name": benchmark.name,
                "title": benchmark.title,
                "family": benchmark.family,
                "unit": benchmark.unit,
                "axes": [
                    {"name": name, "values": [(value, parameter_text(value)) for value in values]}
                    for name, values in benchmark.axes.items()
                ],
            }
            for benchmark in site.benchmarks
        ],
        "cases": [
            {
                "title": case.title,
                "family": case.benchmark.family,
                "unit": case.benchmark.unit,
                "link": case.link(),
            }
            for case in site.cases
        ],
    }


def _problems_by_column(testbed: Testbed) -> dict[int, list[Any]]:
    found = defaultdict(list)
    for row, problems in enumerate(testbed.problems):
        for column, problem in problems.items():
            if problem.verdict != "skipped":
                found[column].append((row, problem._asdict()))
    return found


def _lines(
    benchmark: Benchmark,
    standings: dict[Testbed, list[Standing]],
    problems: dict[Testbed, dict[int, list[Any]]],
) -> list[dict[str, Any]]:
    def has_data(case_column: int, testbed: Testbed) -> bool:
        return standings[testbed][case_column].row is not None or case_column in problems[testbed]

    shown = [case for case in benchmark.cases if any(has_data(case.column, testbed) for testbed in standings)]
    axes = varying_axes(shown) or list(benchmark.axes)
    lines = []
    for case in benchmark.cases:
        for testbed, all_standings in standings.items():
            standing, column = all_standings[case.column], case.column
            series = (testbed.measured, testbed.level, testbed.low, testbed.high, testbed.chains)
            lines.append(
                {
                    "name": case.name,
                    "label": case.label(axes),
                    "params": case.params,
                    "testbed": testbed.number,
                    "numbers": has_data(column, testbed) and _packed([array[:, column] for array in series]),
                    "problems": problems[testbed].get(column, []),
                    "rate": rate(case.work, seconds=1),
                    "peers": [(name, peer.value) for name, peer in standing.peers.items()],
                    "limit": standing.limit_seconds,
                    "figures": {
                        "value": standing.value_text,
                        "rate": standing.rate_text,
                        "share": standing.share_text,
                        "peer": standing.best_peer
                        and f"{factor_text(standing.speedup)} {standing.best_peer}",
                        "note": standing.note,
                    },
                }
            )
    return lines


def _commits(testbed: Testbed) -> list[dict[str, Any]]:
    commits: list[dict[str, Any]] = [
        {
            "numbers": _packed([testbed.measured[row], testbed.level[row], testbed.chains[row]]),
            "problems": {
                column: problem._asdict()
                for column, problem in problems.items()
                if problem.verdict != "skipped"
            },
            "pairs": {},
        }
        for row, problems in enumerate(testbed.problems)
    ]
    for pair in testbed.pairs:
        commits[pair.head]["pairs"][pair.base] = {
            "verdicts": (pair.verdicts + ord("0")).tobytes().decode(),
            "numbers": _packed(pair.numbers),
            "reasons": pair.reasons,
        }
    return commits
