"""The three fusions and their switches."""

from dataclasses import dataclass, field

from ...rewrite import check_switch, dependency_order, rewrite
from .stages import Apply, Filter, Map, MapAndFilter, Stage


def fuse_maps(stage: Stage) -> Stage | None:
    match stage:
        case Map(source=Map() as earlier):
            return Map(earlier.source, (earlier, stage))
    return None


def fuse_filters(stage: Stage) -> Stage | None:
    match stage:
        case Filter(source=Filter() as earlier):
            return Filter(earlier.source, (earlier, stage))
    return None


def fuse_maps_with_filters(stage: Stage) -> Stage | None:
    """Join two neighbours that have both a map and a filter between them."""
    match stage:
        case Map(source=Map()) | Filter(source=Filter()):
            return None
        case Apply(source=Apply() as earlier):
            return MapAndFilter(earlier.source, (earlier, stage))
    return None


PASSES = {
    "map_fusion": fuse_maps,
    "filter_fusion": fuse_filters,
    "map_and_filter_fusion": fuse_maps_with_filters,
}


@dataclass(frozen=True, init=False)
class Options:
    """Which fusions run. A field that is left out is on, unless an earlier `with_options` turned it off.

    With all three off, a pipeline has no optimisation at all: nothing is traced either.
    """

    map_fusion: bool = True
    filter_fusion: bool = True
    map_and_filter_fusion: bool = True
    _given: dict[str, bool] = field(init=False, repr=False, compare=False, default_factory=dict)

    def __init__(
        self,
        map_fusion: bool | None = None,
        filter_fusion: bool | None = None,
        map_and_filter_fusion: bool | None = None,
    ) -> None:
        values = zip(PASSES, (map_fusion, filter_fusion, map_and_filter_fusion), strict=True)
        given = {name: value for name, value in values if value is not None}
        for name, value in given.items():
            check_switch(name, value)
        vars(self).update(given, _given=given)

    def merge(self, later: "Options") -> "Options":
        """These options, but for the fields that were given to `later`."""
        return Options(**self._given | later._given)

    @property
    def any_fusion(self) -> bool:
        return any(getattr(self, name) for name in PASSES)


def plan(last: Stage, options: Options) -> list[Stage]:
    """The stages after fusion, source first."""
    return dependency_order(rewrite([last], PASSES, options))
