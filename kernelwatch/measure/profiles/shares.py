"""Shares the wall time of a case's calls among stacks, so that their parts add up to the whole.

Each tick goes to the threads that were working at that moment, in equal parts. A thread that spins or sleeps
beside them delays nobody. Only when none works is the tick one of waiting.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .frames import Frame, Place
from .recording import Sample, State

WAITING = " (waiting)"
OTHER_THREADS = Frame("(other threads)")
# A function that is mostly caught on a spin loop's pause is such a loop, wherever else it is caught.
_SPINNING_SHARE = 0.4
# OpenBLAS and Eigen spin with no pause.
_SPIN_LOOPS = re.compile(
    r"(blas_thread_server|exec_blas|exec_blas_async_wait|inner_thread) .*blas.*"
    r"|.*ThreadPoolTempl::(WorkerLoop|WaitForWork) .*"
)
_YIELD = re.compile(r"sched_yield")
_WAIT_FOR_A_THREAD = re.compile(r"futex|pthread_(cond|join|mutex|barrier)|sem_|PyThread_|^syscall$")
_SLEEP = re.compile(r"sleep|^_*select$|fsync|fdatasync")
# A thread that is on its way into or out of one of these is not working either.
_WAIT = re.compile(rf"{_SLEEP.pattern}|(pthread|sem)_\w*(wait|join)|^_*p?poll$|epoll_p?wait")

Frames = tuple[Frame, ...]


@dataclass(frozen=True)
class Profile:
    """Of one process."""

    ticks: dict[Frames, float]
    lines: Mapping[Frame, int] = field(default_factory=dict)

    @property
    def total(self) -> float:
        return sum(self.ticks.values())


def share_out(samples: Sequence[Sample], places: Sequence[Place]) -> dict[Frames, float]:
    spin_loops = _spin_loops(samples, places)
    working: dict[int, list[Place]] = defaultdict(list)
    sleeping: dict[int, list[Place]] = defaultdict(list)
    starved: set[int] = set()  # a thread could have run, but another process had the core
    callers_ticks: list[tuple[int, Place, State]] = []
    for sample in samples:
        place = places[sample.stack]
        state = _state(sample, place)
        if state is State.WORKING and place.frames[-1] in spin_loops:
            state = State.SPINNING
        present = sample.span if state is State.BLOCKED else sample.span[: sample.ticks_on_core]
        starved.update(sample.span[len(present) :])
        if sample.is_caller and not place.is_harness:
            callers_ticks += [
                (tick, place, state if tick in present else State.SPINNING) for tick in sample.span
            ]
        is_helper = not sample.is_caller and bool(place.python or place.native)
        if is_helper and (state is State.WORKING or _calls(place, _SLEEP)):
            for tick in present:
                (working if state is State.WORKING else sleeping)[tick].append(place)

    ticks: dict[Frames, float] = defaultdict(float)
    for tick, own, state in callers_ticks:
        stacks = [own.frames] if state is State.WORKING else []
        stacks += [_beside(own, other) for other in working.get(tick, ())]
        if not stacks and tick not in starved:
            waits_for_thread = state is State.SPINNING or _calls(own, _WAIT_FOR_A_THREAD)
            sleepers = [_beside(own, other) for other in sleeping.get(tick, ()) if waits_for_thread]
            stacks = list(map(_as_waiting, sleepers or [own.frames]))
        for stack in stacks:
            ticks[stack] += 1 / len(stacks)
    return dict(ticks)


def _calls(place: Place, names: re.Pattern[str]) -> bool:
    return any(map(names.search, place.runtime))


def _state(sample: Sample, place: Place) -> State:
    if _calls(place, _YIELD):
        return State.SPINNING
    return State.BLOCKED if _calls(place, _WAIT) else sample.state


def _spin_loops(samples: Sequence[Sample], places: Sequence[Place]) -> set[Frame]:
    seen: Counter[Frame] = Counter()
    spinning: Counter[Frame] = Counter()
    for sample in samples:
        if (place := places[sample.stack]).native and _state(sample, place) is not State.BLOCKED:
            seen[place.native[-1]] += 1
            spinning[place.native[-1]] += _state(sample, place) is State.SPINNING
    return {
        frame
        for frame, count in seen.items()
        if spinning[frame] > _SPINNING_SHARE * count or _SPIN_LOOPS.fullmatch(f"{frame.name} {frame.file}")
    }


def _beside(caller: Place, other: Place) -> Frames:
    """Another thread's work stands under the Python code that the calling thread is in."""
    return (*caller.python, OTHER_THREADS, *other.frames)


def _as_waiting(stack: Frames) -> Frames:
    return (*stack, stack[-1]._replace(name=stack[-1].name + WAITING))
