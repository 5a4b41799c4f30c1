"""The data of the History and Compare pages, cut so that a view loads only its own share."""

import base64
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..formatting import counted
from ..limits import rate
from ..model import Benchmark
from ..store.between import CHAINED, UNPAIRED
from ..store.ledger import REVERSED, SUITE_EDITED, VERDICTS, Ledger, Pair
from ..verdict import DEFAULT_THRESHOLD
from ..verdict.intervals import WIDEST_INTERVAL
from ..verdict.judgement import judge_problems
from ..verdict.rules import SAME_WITHIN_THRESHOLDS
from .causes import cause_texts, flame_page
from .model import Site, Testbed
from .names import (
    axes_of,
    benchmark_title,
    case_label,
    case_link,
    case_title,
    family_of,
    parameter_text,
    varying_axes,
)
from .standings import Standing, limit_name

VALUES_PER_FILE = 4000  # commits times cases
_LEFT_OUT = {"axes": "other axes of parameters", "version": "another version"}


def data_files(
    site: Site, standings: Mapping[Testbed, list[Standing]], history_links: Mapping[Testbed, str]
) -> Iterator[tuple[str, Any]]:
    """Each file's name and content."""
    cases = site.history.cases
    per_file = max(1, VALUES_PER_FILE // max(1, len(cases)))
    yield "catalog", _catalog(site, per_file, standings, history_links)
    yield "cases", _cases(site)
    columns = {
        key: list(found)
        for key, found in itertools.groupby(range(len(cases)), lambda at: cases[at].benchmark)
    }
    problems = {testbed: _problems_by_column(testbed) for testbed in site.testbeds}
    for position, benchmark in enumerate(site.history.benchmarks.values()):
        rows = [found[column] for column in columns.get(benchmark, []) for found in standings.values()]
        content = {"code": benchmark.listing["code"], "leftOut": left_out_text(site, benchmark)}
        yield f"benchmark-{position}", {**content, "lines": _lines(site, rows, problems)}
    for number, ledger in enumerate(site.ledgers):
        commits = _commits(ledger, {commit.hash for commit in site.commits})
        for position, start in enumerate(range(0, len(commits), per_file)):
            yield f"commits-{number}-{position}", commits[start : start + per_file]


def as_script(name: str, content: Any) -> str:
    return f"siteData[{json.dumps(name)}] = {json.dumps(content, separators=(',', ':'), allow_nan=False)};\n"


def left_out_text(site: Site, benchmark: Benchmark) -> str:
    reasons = site.left_out.get(benchmark.name, {}).items()
    return " ".join(
        f"The results of {counted(count, 'commit')} are left out: the benchmark had {_LEFT_OUT[reason]} then."
        for reason, count in reasons
    )


def _packed(rows: ArrayLike, kind: str = "<f8") -> str:
    """As `unpackRows` in static/common.js reads it: far quicker to write than decimals, and exact."""
    return base64.b64encode(np.asarray(rows, dtype=kind).tobytes()).decode()


def _catalog(
    site: Site,
    per_file: int,
    standings: Mapping[Testbed, list[Standing]],
    history_links: Mapping[Testbed, str],
) -> dict[str, Any]:
    measured = [
        {
            row.case.benchmark
            for row in standings[testbed]
            if row.row is not None or row.races or row.has_failed
        }
        for testbed in site.testbeds
    ]
    positions = {commit.hash: position for position, commit in enumerate(site.commits)}
    return {
        "project": site.project,
        "tool": site.tool,
        "commitUrl": site.commit_url,
        "commitsPerFile": per_file,
        "commits": [
            {name: getattr(commit, name) for name in ("hash", "short", "subject", "date", "tags")}
            for commit in site.commits
        ],
        "testbeds": [
            {
                "view": testbed.view,
                "label": testbed.label,
                "machineLabel": testbed.machine_label,
                "historyPage": history_links[testbed],
                "ledger": site.ledgers.index(testbed.ledger),
                "overviewPage": testbed.page("overview"),
                "picturesPage": testbed.page("pictures"),
                "commits": [positions[commit.hash] for commit in testbed.commits],
                "rows": testbed.rows.tolist(),
            }
            for testbed in site.testbeds
        ],
        "benchmarks": [
            {
                "name": benchmark.name,
                "title": benchmark_title(benchmark),
                "family": family_of(benchmark),
                "unit": benchmark.unit,
                "testbeds": [at for at, found in enumerate(measured) if benchmark in found],
                "axes": [
                    {
                        "name": name,
                        "values": [(value, parameter_text(value)) for value in dict.fromkeys(values)],
                    }
                    for name, values in zip(axes_of(benchmark), benchmark.params, strict=True)
                ],
            }
            for benchmark in site.history.benchmarks.values()
        ],
    }


def _cases(site: Site) -> dict[str, Any]:
    """What static/between.js needs besides the commits."""
    return {
        "verdicts": VERDICTS,
        "reversed": REVERSED,
        "reasons": {"chained": CHAINED, "unpaired": UNPAIRED, "edited": SUITE_EDITED},
        "sameWithinThresholds": SAME_WITHIN_THRESHOLDS,
        "widestInterval": WIDEST_INTERVAL,
        "widening": [_packed(ledger.fit.widening) for ledger in site.ledgers],
        "cases": [
            {
                "name": case.name,
                "title": case_title(case),
                "family": family_of(case.benchmark),
                "unit": case.benchmark.unit,
                "link": case_link(case, {}),
                "threshold": threshold or DEFAULT_THRESHOLD,
                "higherIsBetter": case.benchmark.higher_is_better,
            }
            for case, threshold in zip(site.history.cases, site.history.thresholds, strict=True)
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
    site: Site, rows: list[Standing], problems: dict[Testbed, dict[int, list[Any]]]
) -> list[dict[str, Any]]:
    def has_data(row: Standing) -> bool:
        is_paired = np.isfinite(row.testbed.level[:, row.column]).any()
        return bool(row.row is not None or row.column in problems[row.testbed] or row.races or is_paired)

    shown = set(filter(has_data, rows))
    axes = varying_axes([row.case for row in rows if row in shown])
    lines = []
    for row in rows:
        testbed, column, case = row.testbed, row.column, row.case
        fit, level = testbed.ledger.fit, testbed.level[:, column]
        line = {
            "name": case.name,
            "label": case_label(case, axes or axes_of(case.benchmark)),
            "params": case.values,
            "testbed": site.testbeds.index(testbed),
            "figures": row.figures(),
        }
        if row in shown:
            line |= {
                "numbers": _packed([testbed.measured[:, column], level]),
                "fit": _packed([fit.band[testbed.rows, column], testbed.chains[:, column]], "<f4"),
                "problems": problems[testbed].get(column, []),
                "edited": np.flatnonzero(testbed.ledger.is_edited[testbed.rows, column]).tolist(),
                "rate": case.benchmark.unit == "seconds" and rate(case.work, seconds=1),
                "references": _references(row),
            }
        lines.append(line)
    return lines


def _references(row: Standing) -> list[dict[str, Any]]:
    """The peers and the limit, and our own value in each run that they are from."""
    marks = [("peer", rival.name, rival.result.value, rival.race) for rival in row.rivals]
    if row.bounded and row.share:
        marks.append(
            ("limit", f"limit of {limit_name(row.bounded)}", row.bounded.value * row.share, row.bounded)
        )
    marks += [
        ("ours", "ours", race.value, race) for race in {id(mark[3]): mark[3] for mark in marks}.values()
    ]
    return [
        {"role": role, "name": name, "value": value, **row.source(race)} for role, name, value, race in marks
    ]


def _commits(ledger: Ledger, shown: set[str]) -> list[dict[str, Any]]:
    """One for each row. The way from one commit to another may lead through those that no page shows."""
    fit, commits = ledger.fit, []
    for row, commit in enumerate(ledger.commits):
        rank, neighbours, shares, variance = fit.network.nodes[row]
        found: dict[str, Any] = {
            "rank": rank,
            "neighbours": neighbours,
            "network": _packed([variance, *shares]),
        }
        if commit in shown:
            problems = defaultdict(list)
            for column, problem in ledger.problems[row].items():
                problems[problem].append(column)
            found |= {
                "numbers": _packed([ledger.measured[row], ledger.level[row], fit.change[row]]),
                "chains": _packed(fit.chains[row], "<f4"),
                "problems": [
                    (columns, judge_problems(each, None), judge_problems(None, each))
                    for each, columns in problems.items()
                ],
                "edited": np.flatnonzero(ledger.is_edited[row]).tolist(),
                "pairs": {},
            }
        commits.append(found)
    for pair in ledger.pairs.values():
        if "pairs" in commits[pair.base] and "pairs" in commits[pair.head]:
            commits[pair.head]["pairs"][pair.base] = _pair(ledger, pair)
    return commits


def _pair(ledger: Ledger, pair: Pair) -> dict[str, Any]:
    base, head = ledger.commits[pair.base], ledger.commits[pair.head]
    reasons = {reason: at for at, reason in enumerate(dict.fromkeys(pair.reasons))}
    return {
        "verdicts": (pair.verdicts + ord("0")).tobytes().decode(),
        "numbers": _packed(pair.numbers[:5]),
        "reasons": list(reasons),
        "reasonOf": list(map(reasons.__getitem__, pair.reasons)) if len(reasons) > 1 else [],
        "edited": np.flatnonzero(pair.is_edited).tolist(),
        "causes": {
            column: {
                "functions": list(map(cause_texts, functions)),
                "flame": flame_page(ledger, base, head, ledger.cases[column].name),
            }
            for column, functions in pair.causes.items()
            if functions
        },
    }
