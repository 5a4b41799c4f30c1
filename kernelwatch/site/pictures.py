"""The charts that a project declares in asv.conf.json, and the roofline, as data for static/pictures.js."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from typing import Any

from ..errors import UsageError
from ..formatting import value_text
from ..limits import Limits
from .model import Case, Testbed
from .standings import Standing, varying_axes

# What a picture can show, and the field of a case's work that it needs.
_QUANTITIES = {
    "value": "",
    "time per item": "items",
    "items/s": "items",
    "B/s": "bytes_moved",
    "FLOP/s": "flops",
}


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


def figures(pictures: list[Picture], testbed: Testbed, standings: list[Standing]) -> list[dict[str, Any]]:
    declared = [_figure(picture, testbed, standings) for picture in pictures]
    return declared + _rooflines(testbed, standings)


def _figure(picture: Picture, testbed: Testbed, standings: list[Standing]) -> dict[str, Any]:
    needed, is_rate = _QUANTITIES[picture.y], picture.y.endswith("/s")

    def quantity(case: Case, value: float) -> float:
        amount = getattr(case.work, needed) if needed else 1
        return amount / value if is_rate else value / amount

    matching = [
        standing
        for standing in standings
        if re.search(picture.cases, standing.case.name) and picture.x in standing.case.settings
    ]
    shown = [row for row in matching if row.is_sound and (not needed or getattr(row.case.work, needed))]
    figure = {"title": picture.title, "note": picture.note, "style": picture.style, "log": picture.log}
    if not shown:
        why = "None of its cases has a result on this machine yet."
        if not matching:
            why = f"No case matches {picture.cases} and has a parameter named {picture.x}."
        elif any(row.is_sound for row in matching):
            why = f"Its cases do not state their {needed}."
        return {**figure, "empty": why, "series": []}
    shown = [row for row in shown if row.case.benchmark.unit == shown[0].case.benchmark.unit]

    name_of = _series_namer([row.case for row in shown], picture.x)
    ours, peers = defaultdict(list), defaultdict(list)
    limits: dict[str, float] = {}
    for row in shown:
        x, name = row.case.settings[picture.x], name_of(row.case)
        ours[name].append(
            {"x": x, "y": quantity(row.case, row.value), "link": testbed.case_link(row.case), "age": row.age}
        )
        for peer, (value, _) in row.peers.items():
            peers[peer, name].append({"x": x, "y": quantity(row.case, value)})
        if row.limit_seconds and is_rate and picture.limit:
            limits[x] = max(limits.get(x, 0), quantity(row.case, row.limit_seconds))

    series: list[dict[str, Any]] = [
        {"role": "ours", "name": name, "points": points} for name, points in ours.items()
    ]
    for (peer, name), points in peers.items():
        namesakes = [beside for other, beside in peers if other == peer]
        label = f"{peer} ({name})" if len(namesakes) > 1 else peer
        series.append(
            {"role": "peer", "name": label, "peer": peer, "repeat": namesakes.index(name), "points": points}
        )
    if limits:
        points = [{"x": x, "y": y} for x, y in limits.items()]
        series.append({"role": "limit", "name": "hardware limit", "points": points})
    categories = dict.fromkeys(row.case.settings[picture.x] for row in matching)
    used = {row.case.settings[picture.x] for row in shown}
    return {
        **figure,
        "xTitle": picture.x,
        "categories": [x for x in categories if x in used],
        "unit": picture.y if is_rate else shown[0].case.benchmark.unit,
        "perItem": picture.y == "time per item",
        "series": series,
    }


def _series_namer(cases: list[Case], x: str) -> Callable[[Case], str]:
    axes = [name for name in varying_axes(cases) if name != x]
    several = len({case.benchmark for case in cases}) > 1

    def name_of(case: Case) -> str:
        label = case.label([name for name in axes if name in case.settings])
        return ", ".join(filter(None, [case.benchmark.title if several else "", label])) or "ours"

    return name_of


def _rooflines(testbed: Testbed, standings: list[Standing]) -> list[dict[str, Any]]:
    """One for each device, of the cases that state both their FLOPs and their bytes."""
    devices: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for row in standings:
        work = row.case.work
        if row.is_sound and work.flops and work.bytes_moved:
            devices[work.device][row.case.benchmark.family].append(
                {
                    "x": work.flops / work.bytes_moved,
                    "y": work.flops / row.value,
                    "title": row.case.title,
                    "link": testbed.case_link(row.case),
                    "age": row.age,
                }
            )
    return [
        {
            "title": f"Roofline ({device})" if len(devices) > 1 else "Roofline",
            "note": "Every case that states its FLOPs and bytes. Under a slope, memory is the limit; "
            "under the flat part, arithmetic is.",
            "style": "roofline",
            "unit": "FLOP/s",
            "series": [{"role": "ours", "name": name, "points": points} for name, points in by_family.items()]
            + _roof_lines(
                testbed.limits.get(device), [p["x"] for points in by_family.values() for p in points]
            ),
        }
        for device, by_family in devices.items()
    ]


def _roof_lines(limits: Limits | None, intensities: list[float]) -> list[dict[str, Any]]:
    if limits is None:
        return []
    bandwidths = {"memory": limits.memory_bandwidth}
    if (cached := max(*limits.read, *limits.copy)) > 1.2 * limits.memory_bandwidth:
        bandwidths["fastest cache"] = cached
    ridges = [limits.flops / bandwidth for bandwidth in bandwidths.values()]
    left, right = min(intensities + ridges) / 2, max(intensities + ridges) * 2
    return [
        {
            "role": "limit",
            "name": f"{name} {value_text(bandwidth, 'B/s')}, up to {value_text(limits.flops, 'FLOP/s')}",
            "points": [{"x": x, "y": min(limits.flops, x * bandwidth)} for x in (left, ridge, right)],
        }
        for (name, bandwidth), ridge in zip(bandwidths.items(), ridges, strict=True)
    ]
