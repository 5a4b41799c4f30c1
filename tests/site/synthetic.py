"""Made-up histories in the real file formats, for the site's tests and its benchmark."""

import contextlib
import io
import json
import math
import subprocess
from datetime import UTC, datetime

import numpy as np

from kernelwatch.asv_adapter.project import Project
from kernelwatch.jobs.publish import publish
from kernelwatch.model import BASE, HEAD, Machine, Measurement, Problem, Samples, Work, case_names
from kernelwatch.store.bench import BenchRun, CaseResult, PeerResult, save_bench
from kernelwatch.store.pairs import save_pairs
from kernelwatch.store.records import Destination, RecordedBuild, save_machine
from kernelwatch.store.runs import save_run
from kernelwatch.verdict import judge_all
from kernelwatch.verdict.turns import sample_change

from ..scratch_project import ScratchProject

ENVIRONMENT = "virtualenv-py3.11"
FIRST_DAY = int(datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp())


def benchmark(name, unit="seconds", work=None, pretty_name=None, code="pass", settings=(), **axes):
    """An entry of benchmarks.json. `work` is a list, with a dict for each case."""
    return {
        "name": name,
        "unit": unit,
        "type": "time" if unit == "seconds" else "track",
        "version": "1",
        "code": code,
        "pretty_name": pretty_name,
        "param_names": list(axes),
        "params": [list(map(repr, values)) for values in axes.values()],
        "work": work or [],
        **dict(settings),
    }


def measurement(name, rounds, unit="seconds", version="1", **fields):
    """From the (base, head) values of each round."""
    rounds = [{BASE: Samples([old]), HEAD: Samples([new], sample_change(old, new))} for old, new in rounds]
    return Measurement(name, version, unit, rounds, **fields)


class MadeUp(ScratchProject):
    """A repository with one commit a day for each of `subjects`, which are addressed by position."""

    def __init__(self, folder, benchmarks, subjects, **conf):
        super().__init__(folder, folder / "env", **conf)
        self.benchmarks = {entry["name"]: entry for entry in benchmarks}
        self.cases = {name: case_names(name, entry["params"]) for name, entry in self.benchmarks.items()}
        self.machines = {}
        script = "".join(
            f"commit refs/heads/made-up\ncommitter Test <test@example.invalid> {self.time(day)} +0000\n"
            f"data {len(subject.encode())}\n{subject}\n"
            for day, subject in enumerate(subjects)
        )
        importer = ["git", "fast-import", "--quiet"]
        subprocess.run(importer, input=script.encode(), cwd=self.root, env=self.environ, check=True)
        self.git("symbolic-ref", "HEAD", "refs/heads/made-up")
        self.hashes = self.git("rev-list", "--reverse", "HEAD").split()
        self.results.mkdir()
        (self.results / "benchmarks.json").write_text(json.dumps({**self.benchmarks, "version": 2}))

    @staticmethod
    def time(position):
        return FIRST_DAY + 86400 * position

    def branch_off(self, name, position, subject):
        """Adds a commit on top of the one at `position`, as a branch of its own, and returns its position."""
        date = f"{self.time(len(self.hashes))} +0000"
        parent, dates = self.hashes[position], {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        made = self.run("git", "commit-tree", "-p", parent, "-m", subject, f"{parent}^{{tree}}", env=dates)
        self.hashes.append(made.stdout.strip())
        self.git("update-ref", name, self.hashes[-1])
        return len(self.hashes) - 1

    def configure(self, **changes):
        conf = json.loads((self.root / "asv.conf.json").read_text())
        self.write({"asv.conf.json": json.dumps(conf | changes)})

    def publish(self, range_spec=None, root=None):
        """As `asv publish`, without the start of a process. Returns its messages."""
        with contextlib.chdir(root or self.root), contextlib.redirect_stderr(io.StringIO()) as said:
            project = Project.load()
            publish(project, project.html_dir, range_spec)
        return said.getvalue()

    def short(self, position):
        return self.hashes[position][:8]

    def machine(self, name, cpu=None):
        if name not in self.machines:
            self.machines[name] = Machine(name, {"machine": name, "cpu": cpu or name.title(), "num_cpu": "2"})
            save_machine(self.results, self.machines[name])
        return self.machines[name]

    def add_result(self, position, values, machine="desk", environment=ENVIRONMENT, is_edited=False):
        """`values` maps a case's name to a number, a `Problem`, or None for a failure with no reason."""

        def stored(case):
            value = values.get(case, math.nan)
            if isinstance(value, Problem):
                return math.nan if value.kind == "skipped" else None
            return value

        result = {
            "version": 2,
            "commit_hash": self.hashes[position],
            "date": 1000 * self.time(position),
            "env_name": environment,
            "params": {**self.machine(machine).details, "python": environment.partition("-py")[2]},
            "python": "3.11",
            "requirements": {},
            "result_columns": ["result", "params", "version"],
            "results": {
                name: [list(map(stored, cases)), self.benchmarks[name]["params"], "1"]
                for name, cases in self.cases.items()
                if not values.keys().isdisjoint(cases)
            },
        }
        (self.results / machine / f"{self.short(position)}-{environment}.json").write_text(json.dumps(result))
        outcomes = {case: value if isinstance(value, Problem) else [value] for case, value in values.items()}
        if is_edited or any(isinstance(value, Problem) for value in values.values()):
            outcomes = {case: outcome for case, outcome in outcomes.items() if outcome != [None]}
            destination = Destination(self.results, self.machine(machine), environment, is_edited)
            save_run(destination, RecordedBuild(self.hashes[position], {}), outcomes)

    def add_pair(self, base, head, values, machine="desk", noise=0.001, explanations=(), is_edited=False):
        """`values` maps a case's name to a `Measurement`, or to its (base, head) values or `Problem`s."""
        random = np.random.default_rng([base, head])
        measurements = []
        for case, sides in values.items():
            if isinstance(sides, Measurement):
                measurements.append(sides)
                continue
            unit = self.benchmarks[case.partition("(")[0]]["unit"]
            named = zip((BASE, HEAD), sides, strict=True)
            problems = {name: side for name, side in named if isinstance(side, Problem)}
            spread = noise if unit == "seconds" else 0
            rounds = [] if problems else (np.exp(random.normal(0, spread, (12, 2))) * sides).tolist()
            measurements.append(measurement(case, rounds, unit, problems=problems))
        destination = Destination(self.results, self.machine(machine), ENVIRONMENT, is_edited)
        ends = [RecordedBuild(self.hashes[position], {}) for position in (base, head)]
        judged = list(zip(measurements, judge_all(measurements), strict=True))
        save_pairs(destination, *ends, judged, {each.case: each for each in explanations})

    def add_bench(self, position, limits, cases, machine="desk", threads=2):
        """A run just after the commit at `position`. `cases` maps a name to (seconds, {peer: seconds})."""
        results = []
        for name, (ours, peers) in cases.items():
            entry = self.benchmarks[name.partition("(")[0]]
            work = Work(**entry["work"][self.cases[entry["name"]].index(name)]) if entry["work"] else None
            ratios = {
                peer: PeerResult(seconds, *(factor * seconds / ours for factor in (1, 0.9, 1.1)))
                for peer, seconds in peers.items()
            }
            results.append(CaseResult(name, "1", "seconds", work, value=ours, peers=ratios))
        date = datetime.fromtimestamp(self.time(position) + 60, UTC).isoformat()
        run = BenchRun(
            date=date,
            machine={},
            threads=threads,
            versions={},
            limits={"cpu": limits},
            cases=results,
            commit=self.hashes[position],
        )
        save_bench(self.results, self.machine(machine), run)
