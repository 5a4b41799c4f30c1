"""Made-up histories in the real file formats, for the site's tests and its benchmark."""

import json
import math
import subprocess
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
from kernelwatch.bench.results import BenchRun, CaseResult, PeerResult
from kernelwatch.project import Machine

from kernelwatch.store.bench import save_bench
from kernelwatch.store.pairs import save_pairs
from kernelwatch.store.runs import save_run
from kernelwatch.store.work import case_names
from kernelwatch.verdict import Measurement, Pair, Problem

from ..scratch_project import ScratchProject

ENVIRONMENT = "virtualenv-py3.11"
FIRST_DAY = int(datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp())


def benchmark(name, unit="seconds", work=None, pretty_name=None, code="pass", **axes):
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
    }


class History(ScratchProject):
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

    def short(self, position):
        return self.hashes[position][:8]

    def machine(self, name, cpu="Test CPU"):
        if name not in self.machines:
            self.machines[name] = Machine(name, {"machine": name, "cpu": cpu, "num_cpu": "2"})
            self.machines[name].save(self.results)
        return self.machines[name]

    def add_result(self, position, values, machine="desk"):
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
            "env_name": ENVIRONMENT,
            "params": self.machine(machine).details,
            "python": "3.11",
            "requirements": {},
            "result_columns": ["result", "params", "version"],
            "results": {
                name: [list(map(stored, cases)), self.benchmarks[name]["params"], "1"]
                for name, cases in self.cases.items()
                if not values.keys().isdisjoint(cases)
            },
        }
        (self.results / machine / f"{self.short(position)}-{ENVIRONMENT}.json").write_text(json.dumps(result))
        if problems := {case: value for case, value in values.items() if isinstance(value, Problem)}:
            save_run(self._project(machine), self.hashes[position], {}, problems)

    def add_pair(self, base, head, values, machine="desk", noise=0.001):
        """`values` maps a case's name to its true (base, head) values, either of which may be a `Problem`."""
        random = np.random.default_rng([base, head])
        measurements = []
        for case, sides in values.items():
            unit = self.benchmarks[case.partition("(")[0]]["unit"]
            problems = [side if isinstance(side, Problem) else None for side in sides]
            spread = noise if unit == "seconds" else 0
            samples = [] if any(problems) else np.exp(random.normal(0, spread, (12, 3, 2))) * sides
            pairs = [Pair(*process_pair.T.tolist()) for process_pair in samples]
            measurements.append(Measurement(case, "1", unit, pairs, *problems))
        builds = [SimpleNamespace(commit=self.hashes[position], versions={}) for position in (base, head)]
        save_pairs(self._project(machine), *builds, measurements)

    def add_bench(self, position, limits, cases, machine="desk"):
        """A run just after the commit at `position`. `cases` maps a name to (seconds, {peer: seconds})."""
        results = []
        for name, (ours, peers) in cases.items():
            ratios = {peer: PeerResult(seconds, seconds / ours) for peer, seconds in peers.items()}
            results.append(CaseResult(name, "1", "seconds", None, value=ours, peers=ratios))
        date = datetime.fromtimestamp(self.time(position) + 60, UTC).isoformat()
        save_bench(self.results, self.machine(machine), BenchRun(date, {}, 2, {}, {"cpu": limits}, results))

    def _project(self, machine):
        return SimpleNamespace(results_dir=self.results, machine=self.machine(machine), env_name=ENVIRONMENT)
