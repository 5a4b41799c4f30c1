"""Runs a function along each of its paths, and joins their results into one set of values."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..elements import Element, Structure, unflatten
from ..specs import MOST_VARIANTS, TAG, Leaf, Spec, Variant, promotions
from .operations import Traced, is_traceable, sample_of
from .program import Operand, Value, dtype_of, key_of
from .recorder import BOOL, Decision, Path, Recorder
from .stand_ins import Formatted, stand_in

_MOST_PATHS = 64


class Elements(NamedTuple):
    """What the steps so far give."""

    spec: Spec
    values: tuple[Value, ...]  # for each leaf of `spec`
    samples: tuple[Any, ...]
    # Whether some arrays overlap or are strided. A block's never do, and later functions could tell.
    has_views: bool = False


class Result(NamedTuple):
    """What a function gives on one path."""

    structure: Structure
    operands: Sequence[Operand]
    samples: Sequence[Any]


def element_of(recorder: Recorder, elements: Elements) -> Element:
    """Stand-ins for one run. Which variant they have is the run's first decision."""
    spec, values, samples, _ = elements
    traced = list(map(Traced, values, samples))
    if spec.variants:
        tag, dtypes = traced.pop().value, spec.variants[-1]
        for index, variant in enumerate(spec.variants[:-1]):
            if recorder.decide(recorder.apply(np.equal, tag, np.uint8(1 << index))):
                dtypes = variant
                break
        for index, dtype in enumerate(dtypes):
            value = recorder.cast(values[index], dtype, is_exact=True)
            traced[index] = Traced(value, sample_of(value.leaf))
    return unflatten(spec.structure, [stand_in(recorder, each, is_shared=True) for each in traced])


def explore(recorder: Recorder, run: Callable[[], Result]) -> list[tuple[Path, Result]]:
    """The paths that give a result. An element that takes one of the others makes its block fail."""
    results: list[tuple[Path, Result]] = []
    failures: list[tuple[Path, type]] = []
    pending: list[Path] = [()]
    while pending:
        if len(results) + len(failures) == _MOST_PATHS:
            recorder.refuse("it has too many branches")
        planned = pending.pop()
        outcome = _run_path(recorder, run, planned)
        path = recorder.path
        if len(path) < len(planned):
            recorder.refuse("it does not do the same on each call")
        pending += [
            (*path[:depth], Decision(path[depth].condition, False))
            for depth in range(len(planned), len(path))
        ]
        if isinstance(outcome, Result):
            results.append((path, outcome))
        else:
            failures.append((path, outcome))
    if not results:
        error = failures[0][1]
        recorder.refuse("it converts a value" if error is Formatted else f"it raised {error.__name__}")
    recorder.start_path(())
    for path, _ in failures:
        recorder.record("fail", [recorder.condition_of(path)], BOOL, reports=True)
    return results


def _run_path(recorder: Recorder, run: Callable[[], Result], planned: Path) -> Result | type:
    """The result, or the type of the function's own error, which a call will raise again at its element."""
    outcomes: list[Result | Exception] = []
    for _ in range(3):
        try:
            recorder.start_path(planned)
            outcomes.append(run())
        except Exception as error:
            outcomes.append(error)
        if recorder.refusal:
            recorder.refuse(recorder.refusal)
        if isinstance(outcomes[-1], Result):
            break
    for outcome in outcomes:
        if isinstance(outcome, Exception) and sum(type(other) is type(outcome) for other in outcomes) == 1:
            raise outcome  # it does not recur, so it came from a signal's handler, and is the consumer's
    return outcomes[-1] if isinstance(outcomes[-1], Result) else type(outcomes[-1])


def join(recorder: Recorder, results: Sequence[tuple[Path, Result]], on_device: bool) -> Elements:
    structure, _, samples = results[0][1]
    shapes = [sample.shape for sample in samples]
    for _, result in results:
        if result.structure != structure or [sample.shape for sample in result.samples] != shapes:
            recorder.refuse("its branches give different shapes")
    variants = list(dict.fromkeys(_dtypes(result) for _, result in results))
    dtypes = _common_dtypes(recorder, variants)
    branches = []
    for path, result in results:
        recorder.path = path
        operands = [
            _widened(recorder, each, dtype) for each, dtype in zip(result.operands, dtypes, strict=True)
        ]
        tag = [np.uint8(1 << variants.index(_dtypes(result)))] if len(variants) > 1 else []
        branches.append((path, operands + tag))
    recorder.path = ()
    leaves = (*map(Leaf, dtypes, shapes), *([TAG] if len(variants) > 1 else []))
    values = tuple(map(recorder.as_value, _choose(recorder, branches, leaves, depth=0)))
    spec = Spec(structure, leaves, on_device)
    has_views = any(_has_views(result.samples) for _, result in results)
    if len(results) == 1:
        return Elements(spec, values, tuple(samples), has_views)
    recorder.knows_layouts &= not has_views
    spec = replace(spec, variants=tuple(variants)) if len(variants) > 1 else spec
    return Elements(spec, values, tuple(map(sample_of, leaves)), has_views)


def _dtypes(result: Result) -> Variant:
    return tuple(map(dtype_of, result.operands))


def _has_views(samples: Sequence[Any]) -> bool:
    arrays = [sample for sample in samples if type(sample) is np.ndarray]
    return not all(array.flags.c_contiguous for array in arrays) or any(
        itertools.starmap(np.may_share_memory, itertools.combinations(arrays, 2))
    )


def _common_dtypes(recorder: Recorder, variants: Sequence[Variant]) -> Variant:
    if len(variants) == 1:
        return variants[0]
    choices = [set(dtypes) for dtypes in zip(*variants, strict=True)]
    if not all(is_traceable(dtype) for dtypes in choices for dtype in dtypes):
        recorder.refuse("its branches give different types")
    # Promotion can depend on the order of three types, and so a batch's dtype on that of its elements.
    is_orderly = all(
        np.promote_types(np.promote_types(a, b), c) == np.promote_types(a, np.promote_types(b, c))
        for dtypes in choices
        for a, b, c in itertools.permutations(dtypes, 3)
    )
    if not is_orderly or len(promotions(variants)) > MOST_VARIANTS:
        recorder.refuse("its branches give too many different types")
    return tuple(np.result_type(*dtypes) for dtypes in choices)


def _widened(recorder: Recorder, operand: Operand, dtype: np.dtype) -> Operand:
    source = dtype_of(operand)
    may_round = source.kind in "iu" and source.itemsize == 8 and dtype.kind == "f"
    if not isinstance(operand, Value):
        if may_round and abs(int(operand)) > 2**53:
            recorder.refuse("its branches give a float and an integer that no float holds")
        return operand.astype(dtype)
    if may_round:
        shape = operand.leaf.shape
        for compare, bound in [(np.greater, 2**53), (np.less, -(2**53))][: 2 if source.kind == "i" else 1]:
            outside = recorder.apply(compare, operand, source.type(bound), shape=shape)
            recorder.record("fail", [outside], outside.leaf, reports=True)
    return recorder.cast(operand, dtype, is_exact=source.kind != "f")  # a signalling NaN would change


def _choose(
    recorder: Recorder, branches: Sequence[tuple[Path, list[Operand]]], leaves: Sequence[Leaf], depth: int
) -> list[Operand]:
    """The results of paths whose first `depth` decisions are the same."""
    if len(branches) == 1:
        return branches[0][1]
    sides = [[branch for branch in branches if branch[0][depth].is_true == side] for side in (True, False)]
    chosen = [_choose(recorder, side, leaves, depth + 1) for side in sides if side]
    if len(chosen) == 1:
        return chosen[0]
    condition = branches[0][0][depth].condition
    return [_where(recorder, condition, *each) for each in zip(*chosen, leaves, strict=True)]


def _where(recorder: Recorder, condition: Value, if_true: Operand, if_false: Operand, leaf: Leaf) -> Operand:
    if key_of(if_true) == key_of(if_false):
        return if_true
    if not is_traceable(leaf.dtype):
        recorder.refuse(f"it chooses between values of {leaf.dtype}")
    if if_true is np.True_ and if_false is np.False_:
        return condition
    return recorder.record("where", [condition, if_true, if_false], leaf)
