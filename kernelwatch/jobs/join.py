"""Joins the comparisons of several shards into one."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..errors import UsageError
from ..model import Gap, Unmeasured
from ..report.documents import read_json
from ..verdict import Comparison
from ..verdict.groups import Group, Sums, judge_groups


def join(paths: Sequence[Path]) -> Comparison:
    """Refuses whatever could hide a case: a shard that is missing, or that comes from another run."""
    parts = list(map(read_json, paths))
    first = parts[0]
    for path, part in zip(paths, parts, strict=True):
        if _question(part) != _question(first):
            raise UsageError(f"{path} and {paths[0]} differ in their commits, threshold, shards or cases")
        if part.origin and first.origin and not part.origin.is_like(first.origin):
            raise UsageError(
                f"{path} and {paths[0]} measured other builds: they differ in their edits, options, "
                "dependencies or variables"
            )
    if first.shard and (
        missing := set(range(1, first.shard.count + 1)) - {p.shard.index for p in parts if p.shard}
    ):
        raise UsageError(f"shard {min(missing)}/{first.shard.count} is missing")
    everything = sorted((found for part in parts for found in part.judgements), key=lambda f: f.verdict.rank)
    # A case that only the base's suite has is in no shard's share, so several may have measured it.
    shared = {found.name: found for found in reversed(everything) if found.is_of_bases_suite}
    judgements = [*(found for found in everything if not found.is_of_bases_suite), *shared.values()]
    for name, count in Counter(found.name for found in judgements).most_common(1):
        if count > 1:
            raise UsageError(f"the case {name} is in more than one of the files")
    imports = [each for part in parts for each in part.imports]
    return Comparison(
        first.base,
        first.head,
        ", ".join(dict.fromkeys(part.machine for part in parts)),
        judgements,
        first.threshold,
        list(dict.fromkeys(line for part in parts for line in part.differences)),
        interruption=max(part.interruption for part in parts),
        changed_functions=first.changed_functions,
        unmeasured=_in_all([part.unmeasured for part in parts]),
        origin=first.origin,
        groups=judge_groups(_added(parts), first.shard.cases) if first.shard else _worst_groups(parts),
        imports=list(
            {each.name: each for each in sorted(imports, key=lambda each: each.rank)[::-1]}.values()
        ),
    )


def _worst_groups(parts: Sequence[Comparison]) -> list[Group]:
    """Runs that are no shards have no sums to add, so each group keeps the verdict that matters most."""
    by_name: dict[str, Group] = {}
    for each in sorted((group for part in parts for group in part.groups), key=lambda group: group.rank):
        by_name.setdefault(each.name, each)
    return list(by_name.values())


def _added(parts: Sequence[Comparison]) -> dict[str, Sums]:
    names = {name for part in parts for name in part.group_sums}
    return {name: sum((part.group_sums.get(name, Sums()) for part in parts), Sums()) for name in names}


def _in_all(lists: list[list[Unmeasured]]) -> list[Unmeasured]:
    """What no shard has measured, each with the reason that says most."""
    by_place = [{(each.file, each.function): each for each in found} for found in lists]
    places = (place for place in by_place[0] if all(place in each for each in by_place))
    return [
        max((each[place] for each in by_place), key=lambda each: list(Gap).index(each.reason))
        for place in places
    ]


def _question(part: Comparison) -> tuple[object, ...]:
    return part.base, part.head, part.threshold, part.shard and (part.shard.count, part.shard.digest)
