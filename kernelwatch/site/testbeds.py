"""Sorts the ledgers' commits into branches."""

import bisect
import functools
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from ..asv_adapter.lineage import Lineage, Plateaus
from ..asv_adapter.project import Project
from ..formatting import counted
from ..store.bench import BenchRun
from ..store.blame import Step
from ..store.ledger import Ledger, Measured
from ..terminal import say
from ..verdict.turns import sample_change
from .model import TAGS, Commit, PlacedRun, Site, Testbed

_TRADE_WORDS = re.compile(r"\((R|TM)\)|@.*|\b\d+-Core\b|\b(CPU|Processor)\b")


def add_testbeds(
    site: Site, project: Project, ledgers: Sequence[Ledger], lineage: Lineage, plateaus: Plateaus
) -> None:
    describe = _describer(ledgers, lineage, project.conf.hash_length)
    _add_commits(site, ledgers, lineage, describe)
    commits = {commit.hash: commit for commit in site.commits}
    on_branches = set(itertools.chain(*lineage.branches.values()))
    lines = {**lineage.branches, TAGS: [commit.hash for commit in site.commits if commit.tags]}
    bench_runs = functools.cache(site.history.bench_runs)
    for (branch, line), ledger in itertools.product(lines.items(), ledgers):
        depths = [depth for depth, commit in enumerate(line) if commit in commits and commit in ledger.row_of]
        measured = {line[depth] for depth in depths} & ledger.files.keys()
        # Tags get a line of their own only where a branch cannot show them.
        if measured - on_branches if branch == TAGS else measured:
            names = [f"{case.name}@{branch}" for case in ledger.cases]
            thresholds = [
                case.benchmark.threshold or project.threshold_for(name) or own
                for case, name, own in zip(ledger.cases, names, ledger.thresholds, strict=True)
            ]
            runs = list(_runs(bench_runs(ledger.machine), ledger, lineage, on_branches - set(line)))
            starts = [_start(name, lineage) for name in names]
            testbed = Testbed(ledger, branch, _along(line, describe), depths, runs, thresholds, starts)
            # asv draws a tag that is on no branch into the graphs of all of them.
            testbed.steps = list(
                _steps(site, testbed, plateaus, next(iter(lines)) if branch == TAGS else branch)
            )
            site.testbeds.append(testbed)
    _label(site.testbeds)
    _put_front_page_first(site.testbeds, project, list(lines))
    site.commits = sorted(
        {commit for each in site.testbeds for commit in each.commits}, key=lambda c: c.order
    )
    files = [file for ledger in ledgers for file in ledger.files.values() if file.commit in commits]
    for _, name, reason in sorted({(file.commit, *each) for file in files for each in file.left_out.items()}):
        site.left_out.setdefault(name, Counter())[reason] += 1


def _describer(ledgers: Sequence[Ledger], lineage: Lineage, least_length: int) -> Callable[[str], Commit]:
    known = {commit for ledger in ledgers for commit in ledger.commits}
    length = next(n for n in itertools.count(least_length) if len({each[:n] for each in known}) == len(known))
    dates = {file.commit: file.date / 1000 for ledger in ledgers for file in ledger.files.values()}

    @functools.cache
    def describe(commit: str) -> Commit:
        subject, date = lineage.subjects.get(commit, ""), lineage.dates.get(commit, dates.get(commit))
        tags = tuple(lineage.tags.get(commit, ()))
        return Commit(commit, commit[:length], subject, date, tags, lineage.order.get(commit, -1))

    return describe


def _along(line: list[str], describe: Callable[[str], Commit]) -> Callable[[int], Commit]:
    return lambda depth: describe(line[depth])


def _add_commits(
    site: Site, ledgers: Sequence[Ledger], lineage: Lineage, describe: Callable[[str], Commit]
) -> None:
    known = {commit for ledger in ledgers for commit in ledger.commits}
    wanted = known if lineage.within is None else known & lineage.within
    placed = wanted & lineage.order.keys() & {*lineage.tags, *itertools.chain(*lineage.branches.values())}
    measured = {commit for ledger in ledgers for commit in ledger.files}
    site.unplaced = sorted(describe(commit).short for commit in wanted & measured - placed)
    site.is_cut_off = lineage.is_shallow and bool(site.unplaced)
    site.commits = list(map(describe, sorted(placed, key=lineage.order.__getitem__)))


def _runs(
    runs: Sequence[BenchRun], ledger: Ledger, lineage: Lineage, elsewhere: set[str]
) -> Iterator[PlacedRun]:
    """All but those of another branch, or from outside the range."""
    dated = sorted((file.date / 1000, file.commit) for file in ledger.files.values())
    for number, run in enumerate(runs):
        seconds = lineage.dates.get(run.commit) or datetime.fromisoformat(run.date).timestamp()
        # A run that names no commit is taken to be of the last one that was measured before it.
        commit = run.commit or max((each for each in dated if each[0] <= seconds), default=(0, ""))[1]
        if run.commit not in elsewhere and (lineage.within is None or commit in lineage.within):
            yield PlacedRun(run, number, seconds)


def _start(name: str, lineage: Lineage) -> float:
    firsts = [commit for pattern, commit in lineage.first_commits.items() if re.match(pattern, name)]
    return max((lineage.order.get(commit, -1) if commit else math.inf for commit in firsts), default=-1)


def _steps(site: Site, testbed: Testbed, plateaus: Plateaus, branch: str) -> Iterator[Step]:
    files = testbed.ledger.files
    rows_by_key: dict[frozenset[tuple[str, str]], list[int]] = {}
    for row, commit in enumerate(testbed.commits):
        if commit.hash in files:
            key = frozenset({**files[commit.hash].details, "branch": branch}.items())
            rows_by_key.setdefault(key, []).append(row)
    for key, rows in rows_by_key.items():
        for case, found in plateaus.get(key, {}).items():
            column = site.history.column_of[case]
            values = testbed.measured[:, column].tolist()
            valued = [row for row in rows if not math.isnan(values[row])]
            orders = [testbed.commits[row].order for row in valued]
            stretches = []
            for start, stop, value in found:
                if inside := valued[bisect.bisect_left(orders, start) : bisect.bisect_left(orders, stop)]:
                    stretches.append((inside, value))
            for (earlier, before), (later, after) in itertools.pairwise(stretches):
                yield Step(earlier[-1], later[0], column, sample_change(before, after))


def _label(testbeds: Sequence[Testbed]) -> None:
    has_branches = len({testbed.branch for testbed in testbeds}) > 1
    files: dict[str, list[Measured]] = defaultdict(list)
    for ledger in {testbed.ledger for testbed in testbeds}:
        files[ledger.machine] += ledger.files.values()
    names = {machine: _machine_text(machine, own) for machine, own in files.items()}
    for testbed in testbeds:
        machine, environment, branch = testbed.view.values()
        has_siblings = any(
            each.ledger.machine == machine and each.ledger is not testbed.ledger for each in testbeds
        )
        has_twin = list(names.values()).count(names[machine]) > 1
        testbed.machine_label = names[machine] + f" ({machine})" * has_twin
        testbed.label = " · ".join(
            [testbed.machine_label, *[environment] * has_siblings, *[branch] * has_branches]
        )


def _machine_text(machine: str, files: list[Measured]) -> str:
    """With the day on which it last measured."""
    last = max(files, key=lambda file: file.measured_at or file.date)
    cpu = " ".join(_TRADE_WORDS.sub("", last.details.get("cpu", "")).split())
    cores = last.details.get("num_cpu", "")
    day = datetime.fromtimestamp((last.measured_at or last.date) / 1000, UTC).date()
    parts = cpu or machine, cores.isdecimal() and counted(int(cores), "core"), last.details.get("gpu"), day
    return ", ".join(map(str, filter(None, parts)))


def _put_front_page_first(testbeds: list[Testbed], project: Project, branches: list[str]) -> None:
    """By default the first branch, on the machine that measured its newest commit."""
    chosen = project.settings.front_page
    wanted = {
        name: value for name in ("machine", "environment", "branch") if (value := getattr(chosen, name))
    }
    testbeds.sort(
        key=lambda each: (branches.index(each.branch), -each.depths[each.newest], -len(each.commits))
    )
    if front := next((each for each in testbeds if wanted.items() <= each.view.items()), None):
        testbeds.sort(key=lambda each: each is not front)
    elif testbeds:
        say(f'No results match "front_page" in asv.conf.json, so the front page shows {testbeds[0].label}.')
