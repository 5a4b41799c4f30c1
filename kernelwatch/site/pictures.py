"""The charts that a project declares in asv.conf.json, as data for static/pictures.js."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any

from ..errors import UsageError
from ..formatting import value_text
from ..model import Case, Work
from ..store.races import Race
from .names import benchmark_title, case_label, settings_of, varying_axes
from .standings import Standing, limit_name, share_words

# What a picture can show, and the field of a case's work that it needs.
_QUANTITIES = {
    "value": "",
    "time per item": "items",
    "items/s": "items",
    "B/s": "bytes_moved",
    "FLOP/s": "flops",
}
_ROLES = ["ours", "peer", "limit"]


@dataclass(frozen=True)
class Picture:
    title: str
    cases: str  # a regular expression, as for asv's `-b`
    x: str  # a parameter's name; the other parameters tell the series apart
    y: str = "value"
    style: str = "bars"
    log: bool = False
    limit: bool = True  # whether a picture of rates marks the hardware's
    note: str = ""


def declared_pictures(declarations: Any) -> list[Picture]:
    if not isinstance(declarations, list):
        raise UsageError(f'"pictures" in asv.conf.json must be a list, but is {declarations!r}')
    return [_checked(declaration) for declaration in declarations]


def _checked(declaration: Any) -> Picture:
    def refuse(why: str) -> UsageError:
        return UsageError(f"A picture in asv.conf.json {why}: {declaration!r}")

    if not isinstance(declaration, dict):
        raise refuse("is not an object")
    types: dict[str, Any] = {setting.name: setting.type for setting in fields(Picture)}
    for setting in fields(Picture):
        if setting.default is MISSING and setting.name not in declaration:
            raise refuse(f'lacks "{setting.name}"')
    for name, value in declaration.items():
        if name not in types:
            raise refuse(f'has "{name}", but may have only {list(types)}')
        if not isinstance(value, types[name]):
            raise refuse(f'needs a {types[name].__name__} for "{name}"')
    picture = Picture(**declaration)
    for name, allowed in (("y", list(_QUANTITIES)), ("style", ["bars", "lines"])):
        if getattr(picture, name) not in allowed:
            raise refuse(f'needs one of {allowed} for "{name}"')
    try:
        re.compile(picture.cases)
    except re.error as error:
        raise refuse(f'has no regular expression for "cases" ({error})') from error
    return picture


def figure(picture: Picture, standings: list[Standing]) -> dict[str, Any]:
    """Where a case was run beside its peers, all its marks are from that run, ours included."""
    matching = [
        row
        for row in standings
        if re.search(picture.cases, row.case.name) and picture.x in settings_of(row.case)
    ]
    needed = _QUANTITIES[picture.y]
    known = [row for row in matching if row.races or (row.is_sound and math.isfinite(row.value))]
    shown = [row for row in known if not needed or _amount(row.case.work, needed)]
    shown = [row for row in shown if not needed or row.case.benchmark.unit == "seconds"]
    found = {"title": picture.title, "note": picture.note, "style": picture.style, "log": picture.log}
    if not shown:
        # Cases that were only not measured here are no fault of the declaration.
        why = f"Its cases do not state their {needed}." * bool(known)
        why = why if matching else f"No case matches {picture.cases} and has a parameter named {picture.x}."
        return {**found, "empty": why, "series": []}
    unit = shown[0].case.benchmark.unit
    shown = [row for row in shown if row.case.benchmark.unit == unit]
    races = _races(shown)
    name_of = _series_namer([row.case for row in shown], picture.x)
    points: dict[tuple[str, str, str], list[dict[str, Any]]] = defaultdict(list)
    for row, race in zip(shown, races, strict=True):
        for role, peer, point in _marks(picture, row, race):
            points[role, peer, name_of(row.case)].append(point)
    used = {settings_of(row.case)[picture.x] for row in shown}
    return {
        **found,
        "xTitle": picture.x,
        "categories": [
            x for x in dict.fromkeys(settings_of(row.case)[picture.x] for row in matching) if x in used
        ],
        "unit": picture.y if picture.y.endswith("/s") else unit,
        "perItem": picture.y == "time per item",
        "series": _series(points),
        "sources": sources(shown, races),
    }


def sources(rows: list[Standing], races: Sequence[Race | None]) -> list[str]:
    placed = {each.number: each for race in races if race for each in [rows[0].testbed.placed(race.run)]}
    found = [placed[number].description for number in sorted(placed)]
    return found + ["As measured at the newest commit, for a case that no run has"] * (None in races)


def _races(rows: list[Standing]) -> list[Race | None]:
    """For each case, the newest run with peers. One that has none keeps to the runs of its neighbours."""
    raced = [next((race for race in row.races if race.result.peers), None) for row in rows]
    runs = {id(race.run) for race in raced if race}
    return [
        race or min(row.races, key=lambda race: id(race.run) not in runs, default=None)
        for row, race in zip(rows, raced, strict=True)
    ]


def _amount(work: Work | None, field: str) -> float:
    return getattr(work, field) if work else 0


def _marks(picture: Picture, row: Standing, race: Race | None) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each with its role, and the peer's name."""
    needed, is_rate = _QUANTITIES[picture.y], picture.y.endswith("/s")
    amount = (race and _amount(race.result.work, needed)) or _amount(row.case.work, needed) if needed else 1
    unit = picture.y if is_rate else row.case.benchmark.unit

    def point(value: float, *notes: str) -> dict[str, Any]:
        y = amount / value if is_rate else value / amount
        text = value_text(y, unit) + " per item" * (picture.y == "time per item")
        return {
            "x": settings_of(row.case)[picture.x],
            "y": y,
            "text": text,
            "notes": list(filter(None, notes)),
        }

    ours = race.value if race else row.value
    if is_rate and ours <= 0:
        return
    run = f"run {row.source(race)['run']}" if race else row.note
    yield (
        "ours",
        "",
        point(ours, *(share_words(race) if race else ()), run) | {"link": row.testbed.case_link(row.case)},
    )
    for rival in row.rivals:
        words = f"ours: {rival.words}"
        if rival.race is race:
            yield "peer", rival.name, point(rival.result.value, words, run)
        else:  # its time is from another run, so only its ratio can stand beside ours
            source = f"by its ratio in run {row.source(rival.race)['run']}"
            yield "peer", rival.name, point(ours * rival.result.ratio, words, source)
    if race and race.share and is_rate and picture.limit:
        yield (
            "limit",
            "",
            point(ours * race.share, limit_name(race), f"run {row.testbed.placed(race.run).mark}"),
        )


def _series(points: dict[tuple[str, str, str], list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """From the points by role, peer, and our series that they stand beside."""
    series: list[dict[str, Any]] = []
    for (role, peer, name), found in sorted(points.items(), key=lambda each: _ROLES.index(each[0][0])):
        namesakes = [name] if role == "ours" else [key[2] for key in points if key[:2] == (role, peer)]
        if role == "limit":
            label = f"hardware limit for {'our work' if name == 'ours' else name}"
        else:
            label = (peer or name) + f" ({name})" * (len(namesakes) > 1)
        series.append(
            {"role": role, "name": label, "peer": peer, "repeat": namesakes.index(name), "points": found}
        )
    return series


def _series_namer(cases: list[Case], x: str) -> Callable[[Case], str]:
    axes = [name for name in varying_axes(cases) if name != x]
    several = len({case.benchmark for case in cases}) > 1

    def name_of(case: Case) -> str:
        label = case_label(case, [name for name in axes if name in settings_of(case)])
        return ", ".join(filter(None, [benchmark_title(case.benchmark) if several else "", label])) or "ours"

    return name_of
