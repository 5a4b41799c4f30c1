"""The roofline of each device, as data for static/pictures.js."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..formatting import number_text, value_text
from ..model import Work
from ..store.races import Race
from .names import case_title, family_of
from .pictures import sources
from .standings import Standing, share_words

NOTE = (
    "Every case that states its FLOPs and bytes. The dash at each point is that case's own limit, for its "
    "reads, its writes and the size of its data: a cache can lift it over the slopes, which are memory's."
)


class _Mark(NamedTuple):
    row: Standing
    race: Race | None
    work: Work
    seconds: float


def rooflines(standings: list[Standing]) -> list[dict[str, Any]]:
    devices = defaultdict(list)
    for row in standings:
        race = row.bounded or next(iter(row.races), None)
        work, seconds = (race.result.work, race.value) if race else (row.case.work, row.value)
        is_timed = row.is_sound and row.case.benchmark.unit == "seconds" and seconds > 0
        if is_timed and work and work.flops and work.bytes_moved:
            devices[work.device].append(_Mark(row, race, work, seconds))
    return [
        {
            "title": f"Roofline ({device})" if len(devices) > 1 else "Roofline",
            "note": NOTE,
            "style": "roofline",
            "unit": "FLOP/s",
            "series": [*_families(marks), *_roofs(marks)],
            "sources": sources(standings, [mark.race for mark in marks]),
        }
        for device, marks in devices.items()
    ]


def _families(marks: list[_Mark]) -> list[dict[str, Any]]:
    points = defaultdict(list)
    for row, race, work, seconds in marks:
        x, y, share = work.flops / work.bytes_moved, work.flops / seconds, race.share if race else None
        notes = [
            *(share_words(race) if race else ()),
            f"run {row.source(race)['run']}" if race else row.note,
        ]
        points[family_of(row.case.benchmark)].append(
            {
                "x": x,
                "y": y,
                "ceiling": share and y / share,
                "title": case_title(row.case),
                "text": f"{value_text(y, 'FLOP/s')} at {number_text(x)} FLOP/byte",
                "notes": list(filter(None, notes)),
                "link": row.testbed.case_link(row.case),
            }
        )
    return [{"role": "ours", "name": name, "points": found} for name, found in points.items()]


def _roofs(marks: list[_Mark]) -> Iterator[dict[str, Any]]:
    """From the run that most points are from, for the kinds of traffic that the cases have."""
    raced = [(mark.race.run, mark) for mark in marks if mark.race and mark.race.run.limits_for(mark.work)]
    if not raced:
        return
    counts = Counter(id(run) for run, _ in raced)
    run, first = max(raced, key=lambda each: counts[id(each[0])])
    limits, mark = run.limits[first.work.device], first.row.testbed.placed(run).mark
    by_kind = {"reading": limits.read[-1], "copying": limits.copy[-1], "writing": limits.write[-1]}
    kinds = {
        list(by_kind)[min(2, round(2 * work.bytes_written / work.bytes_moved))] for _, _, work, _ in marks
    }
    bandwidths = {kind: bandwidth for kind, bandwidth in by_kind.items() if kind in kinds}
    xs = [work.flops / work.bytes_moved for _, _, work, _ in marks]
    xs += [limits.flops / bandwidth for bandwidth in bandwidths.values()]
    for kind, bandwidth in bandwidths.items():
        name = f"{kind} memory at {value_text(bandwidth, 'B/s')}, up to {value_text(limits.flops, 'FLOP/s')}"
        corners = min(xs) / 2, limits.flops / bandwidth, max(xs) * 2
        points = [{"x": x, "y": min(limits.flops, x * bandwidth), "text": "", "notes": []} for x in corners]
        yield {"role": "limit", "name": f"{name} (run {mark})", "points": points}
