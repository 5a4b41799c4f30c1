"""Gives each register a place, and writes the tuples from which program.cpp reads code.h's structs."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.native import extension
from .steps import Call, Filter, Gather, Input, LookUp, Lowered, Register, Step, reads

_STRIP_BYTES = 8 << 10  # of one register. A few of them, and the input and output, stay in the L1 cache.
_TILE_BYTES = 32 << 10  # of the widest register, if that takes several strips
_LONGEST_STRIP = 4096
_CACHE_LINE = 64
_SCRATCH, _CONSTANTS, _FIRST_COLUMN = range(3)  # `Area`
_ALL_SIGNALS = 31
_NANOSECONDS_A_BYTE = 0.01  # to copy it, or to bring it from a further cache
_NANOSECONDS_A_RUN = 0.3


class _Place(NamedTuple):
    area: int
    offset: int
    scratch_bytes: int = 0  # that it takes
    is_one_strip: bool = False  # whether it holds the current strip only


def assemble(lowered: Lowered) -> tuple[Any, int]:
    """The machine's `Program`, and the bytes that it holds for each element between its two phases."""
    inputs = lowered.inputs
    steps, outputs = _with_late_inputs(lowered)
    end = max((index + 1 for index, step in enumerate(steps) if isinstance(step, Filter)), default=0)
    constants, positions = bytearray(), Register(1, 4)
    select, staged = None, inputs
    if end:
        later = steps[end:]
        made = {step.result for step in later if not isinstance(step, Filter)}
        read = [each for step in later if not _is_by_position(step) for each in reads(step)]
        staged = [positions, *(each for each in dict.fromkeys(read + outputs) if each not in made)]
        select = _Phase(steps[:end], inputs, staged, inputs, positions, constants).encoded
    finish = _Phase(steps[end:], staged, outputs, inputs, positions, constants).encoded
    program = extension("data").Program(select, finish, any(map(_is_by_position, steps)), bytes(constants))
    return program, sum(each.nbytes for each in staged) if end else 0


def _is_by_position(step: Step) -> bool:
    return isinstance(step, Gather) and step.by_position


def _with_late_inputs(lowered: Lowered) -> tuple[list[Step], list[Register]]:
    """A filter does not move an input that is an array. Its rows are fetched where they are next needed."""
    wide = {each for each in lowered.inputs if each.nbytes > 8}
    if not wide:
        return lowered.steps, lowered.outputs
    steps: list[Step] = []
    fetched: dict[Register, Register] | None = None  # since the last filter, if there was one

    def at_hand(value: Any) -> Any:
        if fetched is None or type(value) is not Register or value not in wide:
            return value
        if value not in fetched:
            fetched[value] = Register(value.size, value.item_bytes)
            steps.append(Gather(value, fetched[value], value.nbytes, None, by_position=True))
        return fetched[value]

    for step in lowered.steps:
        if isinstance(step, Filter):
            fetched = {}
        elif isinstance(step, Gather):
            step = step._replace(by_position=fetched is not None and step.source in wide)
        elif isinstance(step, Call):
            step = step._replace(inputs=tuple(map(at_hand, step.inputs)))
        steps.append(step)
    return steps, list(map(at_hand, lowered.outputs))


class _Phase:
    def __init__(
        self,
        steps: Sequence[Step],
        sources: list[Register],
        targets: list[Register],
        inputs: list[Register],
        positions: Register,
        constants: bytearray,
    ) -> None:
        self._positions, self._constants = positions, constants
        areas = self._areas = itertools.count(_FIRST_COLUMN)
        self._places = {each: _Place(next(areas), 0) for each in sources}
        target_places = [_Place(next(areas), 0) for _ in targets]
        self._inputs = {each: _Place(next(areas), 0) for each in inputs}
        self._targets = dict(zip(targets, target_places, strict=True))
        self._last_reads = {
            each: i for i, step in enumerate(steps) if not _is_by_position(step) for each in reads(step)
        }
        self._last_reads |= dict.fromkeys([*targets, positions], len(steps))
        self._choose_lengths(steps)
        self._free: defaultdict[int, list[int]] = defaultdict(list)  # offsets in the scratch area, by size
        self._scratch_bytes = 0
        self._steps: list[tuple] = []
        self._nanoseconds = 0.01 + _NANOSECONDS_A_BYTE * sum(each.nbytes for each in targets)
        self._selects = bool(steps) and isinstance(steps[-1], Filter)
        if self._selects:
            self._steps.append(("number", self._rows(positions, self._allocate(positions))))

        for size, group in itertools.groupby(enumerate(steps), lambda pair: _strip_size(pair[1])):
            if size:
                self._add_strips(size, list(group))  # type: ignore[arg-type]
            for index, step in () if size else group:
                self._add(index, step, is_last=index == len(steps) - 1)
        for register, place in zip(targets, target_places, strict=True):
            if register.nbytes and self._places[register] != place:
                self._add_gather(Gather(register, register, register.nbytes, None), place)
        sizes = ([each.nbytes for each in registers] for registers in (sources, targets))
        layout = self._tile, self._strip, self._scratch_bytes, next(areas)
        self.encoded = *sizes, *layout, self._nanoseconds, self._steps

    def _choose_lengths(self, steps: Sequence[Step]) -> None:
        made = [step.result for step in steps if not isinstance(step, Filter)]
        touched = made + [each for step in steps if isinstance(step, Call) for each in reads(step)]
        self._strip = min(
            _LONGEST_STRIP, _STRIP_BYTES // max([1, *(min(8, each.item_bytes) for each in touched)])
        )
        widest = max([1, *(each.nbytes for each in (*touched, *self._targets))])
        self._tile = max(1, min(self._strip, _TILE_BYTES // widest))

    def _allocate(self, register: Register, *, is_one_strip: bool = False, is_final: bool = False) -> _Place:
        if is_final and register in self._targets:
            place = self._targets[register]
        else:
            size = self._strip * register.item_bytes if is_one_strip else self._tile * register.nbytes
            size += -size % _CACHE_LINE
            if not self._free[size]:
                self._free[size].append(self._scratch_bytes)
                self._scratch_bytes += size
            place = _Place(_SCRATCH, self._free[size].pop(), size, is_one_strip)
        self._places[register] = place
        return place

    def _expired(self, index: int, step: Step) -> list[_Place]:
        """The places of the registers that no step after this one reads."""
        touched = [] if _is_by_position(step) else reads(step)
        touched += [] if isinstance(step, Filter) else [step.result]
        dead = [
            each
            for each in dict.fromkeys(touched)
            if each.size and self._last_reads.get(each, index) == index
        ]
        return [self._places.pop(each) for each in dead]

    def _release(self, places: Sequence[_Place]) -> None:
        for place in places:
            if place.area == _SCRATCH:
                self._free[place.scratch_bytes].append(place.offset)

    def _add_strips(self, size: int, group: list[tuple[int, Call]]) -> None:
        """All calls run on one strip before the next, so what outlasts a strip must not share its place."""
        end, has_strips = group[-1][0], self._tile * size > self._strip
        lasting = [
            call.result for _, call in group if has_strips and self._last_reads.get(call.result, 0) > end
        ]
        for register in lasting:
            self._allocate(register, is_final=not self._selects)
        instructions, held = [], []
        for index, call in group:
            if call.result not in self._places:
                self._allocate(call.result, is_one_strip=has_strips, is_final=not self._selects)
            operands = [self._items(each) for each in (*call.inputs, call.result)]
            instructions.append(self._instruction(call, operands))
            expired = self._expired(index, call)
            held += [place for place in expired if has_strips and not place.is_one_strip]
            self._release([place for place in expired if not has_strips or place.is_one_strip])
        self._release(held)
        self._steps.append(("strips", size, instructions))

    def _add(self, index: int, step: Step, *, is_last: bool) -> None:
        if isinstance(step, Filter):
            condition, expired = self._rows(step.condition), self._expired(index, step)
            moves = {}
            for register, place in list(self._places.items()):
                if register.nbytes and self._last_reads.get(register, -1) > index:
                    expired.append(place)
                    moved = self._allocate(register, is_final=is_last)
                    moves[register] = self._rows(register, place), self._rows(register, moved)
                    self._nanoseconds += _NANOSECONDS_A_BYTE * register.nbytes
            self._steps.append(("keep", condition, moves.pop(self._positions), list(moves.values())))
            self._release(expired)
            return
        if isinstance(step, Gather) and step.by_position and step.starts is None and self._is_row(step):
            place = self._places[step.result] = _Place(next(self._areas), 0)
            source = self._rows(step.source, self._inputs[step.source])
            self._steps.append(("point", source, self._rows(self._positions), place.area))
            return
        place = self._allocate(step.result, is_final=not self._selects)
        if isinstance(step, Gather):
            self._add_gather(step, place)
        elif isinstance(step, LookUp):
            table = self._constant(step.table, step.table[0].nbytes, 0)
            self._steps.append(("look up", table, self._rows(step.rows), self._rows(step.result)))
            self._nanoseconds += (
                _NANOSECONDS_A_BYTE * step.result.nbytes + _NANOSECONDS_A_RUN * step.rows.size
            )
        else:
            values = (*step.inputs, step.result)
            operands = [
                self._rows(each) if type(each) is Register else self._constant(each, 0, 0) for each in values
            ]
            strides = [each.item_bytes * (each.size > 1) if type(each) is Register else 0 for each in values]
            self._steps.append(("one by one", step.result.size, self._instruction(step, operands), strides))
        self._release(self._expired(index, step))

    def _is_row(self, step: Gather) -> bool:
        """Whether all that it makes for a tile is a copy of one element."""
        return self._tile == 1 and step.result.nbytes == step.source.nbytes

    def _add_gather(self, step: Gather, place: _Place) -> None:
        source = self._rows(step.source, self._inputs[step.source] if step.by_position else None)
        starts = (_CONSTANTS, 0, 0, 0) if step.starts is None else self._constant(step.starts, 4, 0)
        positions = self._rows(self._positions) if step.by_position else None
        self._steps.append(
            ("gather", source, self._rows(step.result, place), step.run_bytes, starts, positions)
        )
        runs = step.result.nbytes // step.run_bytes
        self._nanoseconds += _NANOSECONDS_A_BYTE * step.result.nbytes + _NANOSECONDS_A_RUN * (runs - 1)

    def _instruction(self, call: Call, operands: list[tuple]) -> tuple:
        self._nanoseconds += call.nanoseconds * call.result.size
        when = call.when and self._rows(call.when)
        return (
            call.ufunc,
            call.loop,
            operands,
            call.parameters,
            _ALL_SIGNALS * call.reports,
            call.sets_flags,
            when,
        )

    def _rows(self, register: Register, place: _Place | None = None) -> tuple:
        """An `Operand` that counts in elements."""
        place = place or self._places[register]
        return place.area, place.offset, register.nbytes, 0

    def _items(self, value: Input) -> tuple:
        """An `Operand` that counts in items."""
        if isinstance(value, Register):
            place = self._places[value]
            return place.area, place.offset, value.item_bytes, int(place.is_one_strip)
        if isinstance(value, np.generic):
            return self._constant(value, 0, 0)
        repeats = -(-(len(value) + self._strip) // len(value))
        return self._constant(value, value.itemsize, len(value), repeats, len(value) + self._strip)

    def _constant(
        self, value: Any, step: int, period: int, repeats: int = 1, items: int | None = None
    ) -> tuple:
        offset = len(self._constants)
        self._constants += (value.tobytes() * repeats)[: items and items * value.itemsize]
        self._constants += bytes(-len(self._constants) % _CACHE_LINE)
        return _CONSTANTS, offset, step, period


def _strip_size(step: Step) -> int:
    """Neighbours for which this is the same, and not 0, run strip by strip."""
    return step.result.size if isinstance(step, Call) and not step.one_by_one else 0
