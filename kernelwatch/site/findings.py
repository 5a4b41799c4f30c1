"""One line of the overview's news: what became of a case or a package, and why."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..formatting import value_text
from ..model import Case
from ..store.blame import Step
from ..verdict import Judgement, Verdict
from ..verdict.comparison import OtherCost
from .causes import cause_texts, flame_page, part_texts
from .model import ShownProblem, Testbed
from .words import Words, change_words

KINDS = ("failed", "lost", "slower", "faster", "unconfirmed")
_COSTS = {"memory": "memory", "import": "", "first-call": "first call"}


class Finding(NamedTuple):
    kind: str  # one of KINDS
    case: Case | None
    name: str = ""  # of what is no case
    badge: str = ""  # where the words do not say its kind
    words: Words = Words("")
    evidence: str = ""  # the page that has the same figures
    remark: str = ""
    others: int = 0  # further cases with the same problem
    causes: Sequence[dict[str, str]] = ()
    flame: str = ""
    command: str = ""  # that finds the cause, if none is stored


def of_step(
    testbed: Testbed, step: Step, kind: str, found: Judgement, remarks: list[str], **view: str
) -> Finding:
    case = testbed.ledger.cases[step.column]
    base, head = testbed.commits[step.base], testbed.commits[step.head]
    words, values = change_words(found.ratio, found.low, found.high, found.unit, found.verdict), ""
    if found.base_value is not None and found.head_value is not None:
        values = _values(found.base_value, found.head_value, found.unit)
    if kind == "unconfirmed":
        badge = kind
    else:
        badge = (
            "" if found.unit == "seconds" and words.text else {"slower": "worse", "faster": "better"}[kind]
        )
    finding = Finding(
        kind,
        case,
        badge=badge,
        words=words if words.text else Words(values),
        evidence=testbed.comparison_link(step.base, step.head, case=case.name, **view),
        remark=", ".join(filter(None, [words.text and values, *remarks])),
    )
    if found.causes:
        flame = flame_page(testbed.ledger, base.hash, head.hash, case.name)
        return finding._replace(causes=list(map(cause_texts, found.causes)), flame=flame)
    if kind == "slower" and (options := _options_to_explain(case)):
        return finding._replace(
            command=shlex.join(["kernelwatch", "explain", base.short, head.short, *options])
        )
    return finding


def of_other_cost(cost: OtherCost, case: Case | None, remarks: list[str]) -> Finding:
    words = change_words(cost.base and cost.head / cost.base, None, None, cost.unit, cost.verdict)
    size = words.text or ("higher" if cost.verdict is Verdict.SLOWER else "lower")
    return Finding(
        cost.verdict.value,
        case,
        cost.name,
        _COSTS[cost.kind],
        Words(size),
        remark=", ".join([_values(cost.base, cost.head, cost.unit), *remarks]),
        causes=[part_texts(each, cost.unit) for each in cost.causes],
    )


def of_problems(problems: Iterable[tuple[Case, ShownProblem]]) -> list[Finding]:
    """One for each reason, since a failed build gives every case the same one."""
    cases = defaultdict(list)
    for case, problem in problems:
        cases[problem].append(case)
    return [
        Finding(verdict, first, badge=verdict, remark=reason, others=len(others))
        for (verdict, reason), (first, *others) in sorted(cases.items(), key=lambda each: each[0].verdict)
    ]


def _values(base: float, head: float, unit: str) -> str:
    return f"{value_text(base, unit)} → {value_text(head, unit)}"


def _options_to_explain(case: Case) -> list[str]:
    """None unless it times a call in its own process."""
    benchmark = case.benchmark
    is_raw = not benchmark.module and benchmark.name.rpartition(".")[2].lower().startswith("timeraw")
    is_foreign = benchmark.module == "commands" and not case.name.startswith("$ python")
    if benchmark.type != "time" or is_raw or is_foreign:
        return []
    suite = ["--pytest", benchmark.module] if benchmark.module.endswith(".py") else ["--listed"]
    return [*suite * bool(benchmark.module), "-b", "^" + re.escape(case.name).replace("\\ ", " ") + "$"]
