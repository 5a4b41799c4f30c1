"""Times a case and its peers in turn, each in a process of its own that is suspended while the others run."""

import random
import statistics
import time
from dataclasses import dataclass, field
from typing import Self

from ..measure import Case, Failed, PeerMissing, Skipped, Target, Worker
from ..measure.placement import last_cpu
from .results import CaseResult, PeerResult

SAMPLE_SECONDS = 0.02  # long enough for a library's threads to be awake for nearly all of it
FEWEST_SAMPLES, MOST_SAMPLES = 3, 40


@dataclass
class _Contender:
    worker: Worker
    number: int
    samples: list[float] = field(default_factory=list)
    spent: float = 0.0

    def sample(self) -> None:
        start = time.perf_counter()
        self.samples.append(self.worker.sample(cpu=last_cpu(self.worker.process.pid)))
        self.spent += time.perf_counter() - start

    def wants_more(self, seconds: float) -> bool:
        return len(self.samples) < (MOST_SAMPLES if self.spent < seconds else FEWEST_SAMPLES)


class Contest:
    """`seconds` is the sampling time that each contender gets in each case."""

    def __init__(self, target: Target, seconds: float, with_peers: bool) -> None:
        self.target, self.seconds, self.with_peers = target, seconds, with_peers
        self.missing_peers: dict[str, str] = {}
        self._peer_workers: dict[str, Worker] = {}  # kept within a module: a peer takes seconds to import
        self._module = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._dismiss(*self._peer_workers)

    def run(self, case: Case) -> CaseResult:
        result = CaseResult(case.name, case.version, case.unit, case.work)
        try:
            with Worker(self.target) as worker:
                worker.prepare(case)
                worker.check_answer()
                self._compete(case, self._enter(worker), result)
                worker.release()
        except Skipped as error:
            result.status, result.reason, result.value = "skipped", str(error), None
        except Failed as error:
            result.fail(str(error))
            self._dismiss(*self._peer_workers)
        return result

    def _compete(self, case: Case, ours: _Contender, result: CaseResult) -> None:
        is_timed = case.type == "time"
        seconds = self.seconds if is_timed else 0.0
        module, last_module = case.benchmark.rsplit(".", 2)[0], self._module
        self._module = module
        # Another module may have changed a library's global settings, and kept memory would flatter a peer.
        if module != last_module or (not is_timed and case.peers):
            self._dismiss(*self._peer_workers)
        peers = self._enter_peers(case, result)

        while (rivals := [name for name in peers if peers[name].wants_more(seconds)]) or ours.wants_more(
            seconds
        ):
            for name in random.sample([None, *rivals], len(rivals) + 1):
                try:
                    (ours if name is None else peers[name]).sample()
                except (Failed, Skipped) as error:
                    if name is None:
                        raise
                    result.peer_problems[name] = str(error)
                    del peers[name]
                    self._dismiss(name)

        result.samples, result.number, result.value = (
            ours.samples,
            ours.number,
            statistics.median(ours.samples),
        )
        for name, peer in peers.items():
            ratios = [theirs / own for theirs, own in zip(peer.samples, ours.samples, strict=False) if own]
            if ratios:
                result.peers[name] = PeerResult(statistics.median(peer.samples), statistics.median(ratios))
            try:
                peer.worker.release()
            except Failed:
                self._dismiss(name)

    def _enter_peers(self, case: Case, result: CaseResult) -> dict[str, _Contender]:
        peers = {}
        for name in case.peers if self.with_peers else ():
            if name not in self._peer_workers:
                self._peer_workers[name] = Worker(self.target)
            worker = self._peer_workers[name]
            try:
                worker.prepare(case, name)
                peers[name] = self._enter(worker)
            except PeerMissing as error:
                self.missing_peers[name] = str(error)
            except Skipped:
                pass  # this peer has nothing to set against this case
            except Failed as error:
                result.peer_problems[name] = str(error)
                self._dismiss(name)
        return peers

    @staticmethod
    def _enter(worker: Worker) -> _Contender:
        return _Contender(worker, worker.calibrate(SAMPLE_SECONDS).number)

    def _dismiss(self, *names: str) -> None:
        for name in names:
            self._peer_workers.pop(name).close()
