"""A made-up machine, on which the scheduler and the rules that ship measure made-up cases in no time."""

import heapq
import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kernelwatch.measure.rounds.sampling import FEWEST_TURNS, SECONDS_FOR_A_MEDIAN
from kernelwatch.measure.schedule.batches import Batch
from kernelwatch.measure.schedule.long_rounds import affordable_calls
from kernelwatch.measure.schedule.loop import Budget, Loop
from kernelwatch.measure.schedule.state import CaseState, Cost, Outcome, Plan, Sampled, Seen
from kernelwatch.measure.schedule.verdicts import Verdicts
from kernelwatch.model import BASE, HEAD, SIDES, Benchmark, Case, Measurement, Samples
from kernelwatch.verdict import DEFAULT_THRESHOLD, Comparison, judge_all
from kernelwatch.verdict.groups import judge_groups, sum_groups

Bias = Callable[[random.Random], float]  # of one process, as a log ratio


def normal(spread: float) -> Bias:
    return lambda chance: chance.gauss(0, spread)


@dataclass(frozen=True)
class Workload:
    seconds: float = 1e-4  # of a call on the base
    ratio: float = 1.0
    rare_cost: float = 0.0  # the seconds that the head pays on one call in `period`
    period: int = 500
    is_random: bool = False  # or the cost falls on every `period`th call
    is_untouched: bool = False
    set_up_seconds: float = 0.0
    bias: Bias = normal(0.003)  # noqa: RUF009
    module: str = "module"


@dataclass(frozen=True)
class Machine:
    lanes: int = 1
    round_seconds: float = 0.005  # besides set-ups and calls
    import_seconds: float = 0.1
    import_bias: Bias = normal(0.001)  # noqa: RUF009
    turn_noise: float = 0.01


class SimulatedLanes:
    def __init__(self, workloads: Callable[[str], Workload], machine: Machine, chance: random.Random) -> None:
        self.count, self.imports, self.order = machine.lanes, 0, list[str]()
        self._workloads, self._machine, self._chance = workloads, machine, chance
        self._now = 0.0
        self._imports: dict[int, tuple[Batch, int, float]] = {}  # by lane: with its layout and its bias
        self._ends: list[tuple[float, int, Outcome]] = []

    def now(self) -> float:
        return self._now

    def start(self, lane: int, batch: Batch, state: CaseState, plan: Plan) -> None:
        machine, end = self._machine, self._now
        if lane not in self._imports or self._imports[lane][0] is not batch:
            self.imports, end = self.imports + 1, end + machine.import_seconds
            self._imports[lane] = batch, self.imports, self._difference(machine.import_bias)
        outcome = self._round(state, plan, *self._imports[lane])
        self.order.append(state.name)
        heapq.heappush(self._ends, (end + outcome.cost.own, lane, outcome))

    def wait(self) -> tuple[int, Outcome]:
        self._now, lane, outcome = heapq.heappop(self._ends)
        return lane, outcome

    def _difference(self, bias: Bias) -> float:
        return bias(self._chance) - bias(self._chance)

    def _round(self, state: CaseState, plan: Plan, batch: Batch, layout: int, bias: float) -> Sampled:
        work, machine, chance = self._workloads(state.name), self._machine, self._chance
        call = work.seconds * (1 + work.ratio)
        planned = plan.calls if state.seen or work.is_untouched else 1
        calls = affordable_calls(planned, plan.seconds_for_calls, call, work.seconds)
        sampled = int(plan.seconds / call)
        if plan.precision:
            exact = 2 * max(FEWEST_TURNS, math.ceil((machine.turn_noise / plan.precision) ** 2))
            sampled = max(min(exact, sampled), min(6, int(SECONDS_FOR_A_MEDIAN / call)))
        calls = max(calls, sampled)
        turns = max(1, calls // 2)
        error = machine.turn_noise / math.sqrt(turns)
        change = math.log(work.ratio) + bias + self._difference(work.bias) + chance.gauss(0, error)
        paid = calls // work.period
        if work.rare_cost and work.is_random:
            paid = sum(chance.random() < 1 / work.period for _ in range(calls))
        typical = work.seconds * math.exp(change)
        mean = typical * math.exp(chance.gauss(0, error)) + paid * work.rare_cost / calls
        samples = {
            BASE: Samples([work.seconds], 0, None, work.seconds if calls > 1 else None, calls, 1, layout),
            HEAD: Samples([typical], change, error if turns > 1 else None, mean, calls, 1, layout),
        }
        sampling = calls * call + paid * work.rare_cost
        own = machine.round_seconds + work.set_up_seconds + call + sampling
        return Sampled(
            samples,
            Cost(own, sampling, call, machine.import_seconds, machine.import_seconds / len(batch)),
            is_long=plan.is_long,
            seen=Seen(is_untouched=work.is_untouched) if plan.is_watched else None,
        )


@dataclass(frozen=True)
class Result:
    comparison: Comparison
    states: Mapping[str, CaseState]
    lanes: SimulatedLanes

    def verdicts(self) -> list[str]:
        """In the order of the workloads."""
        by_name = {found.name: found.verdict for found in self.comparison.judgements}
        return [by_name[name] for name in self.states]


def states_of(workloads: Sequence[Workload]) -> list[CaseState]:
    """Cases are named by their place."""
    cases = (Case(str(at), Benchmark(str(at), work.module), ()) for at, work in enumerate(workloads))
    return [CaseState(Measurement(case.name), dict.fromkeys(SIDES, case)) for case in cases]


def simulate(
    workloads: Sequence[Workload],
    machine: Machine | None = None,
    budget: float | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    seed: int = 0,
) -> Result:
    """A comparison, with `kernelwatch compare`'s options of those names."""
    states = states_of(workloads)
    lanes = SimulatedLanes(lambda name: workloads[int(name)], machine or Machine(), random.Random(seed))
    loop = Loop(states, Verdicts(threshold, budget is not None), Budget.of(budget, len(states)), lanes, seed)
    loop.run()
    measurements = [state.measurement for state in loop.states.values()]
    judgements = judge_all(measurements, threshold)
    groups_of = {state.name: state.benchmark.groups for state in states}
    sums = sum_groups(zip(measurements, judgements, strict=True), groups_of, threshold, len(states))
    groups = judge_groups(sums, len(states))
    return Result(Comparison(BASE, HEAD, "", judgements, threshold, groups=groups), loop.states, lanes)
