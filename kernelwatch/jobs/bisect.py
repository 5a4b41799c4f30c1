"""Searches a line of commits for the one that changed a case."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from ..asv_adapter.project import Project
from ..building.build import BuildFailed
from ..errors import UsageError
from ..interruption import Interrupted
from ..measure.finding.selection import Selection
from ..report.wording import CHANGES, causes_of, outcome_text
from ..verdict import Judgement, Verdict
from ..verdict.bisection import Standing, Suspects, bisect, classify
from .compare import compare_sides
from .options import Options
from .sides import side_of_commit, up_to_date


@dataclass(frozen=True)
class Search:
    project: Project
    options: Options
    tell: Callable[[str], None]
    wanted: Collection[Verdict] = CHANGES

    def run(self, good: str, bad: str) -> Suspects | None:
        """The commits that a confirmed change came with, if there is one."""
        repository = self.project.repository
        older, newer = repository.resolve(good), repository.resolve(bad)
        commits = repository.commits_between(older, newer)
        if not commits or repository.commits_between(newer, older):
            raise UsageError(f"{good} must be an ancestor of {bad}{repository.shallow_hint()}")
        with self.project.lock(stores=self.options.stores):
            judgements = self._judged(older, newer, replace(self.options, explains=False))
            picked = [found for found in judgements if self.options.selection.picks(found.name)]
            if not picked:
                raise UsageError(f"no case matches {self.options.selection}")
            overall = next((found for found in picked if found.verdict in self.wanted), picked[0])
            self.tell(f"{overall.name} from {older[:8]} to {newer[:8]}: {outcome_text(overall)}")
            if overall.verdict not in self.wanted:
                self.tell("There is no confirmed change to look for.")
                return None
            suspects = bisect(older, commits, lambda commit: self._test(older, commit, overall))
            return suspects if self._confirm(suspects, overall) else None

    def _judged(self, base: str, head: str, options: Options) -> list[Judgement]:
        old, new = up_to_date([side_of_commit(self.project, base), side_of_commit(self.project, head)])
        comparison = compare_sides(old, new, replace(options, judges_imports=False)).comparison
        if comparison.interruption:
            raise Interrupted(comparison.interruption)
        return comparison.judgements

    def _judged_case(self, base: str, head: str, case: str, options: Options) -> Judgement | None:
        judgements = self._judged(base, head, replace(options, selection=Selection(names={case})))
        return next((found for found in judgements if found.name == case), None)

    def _test(self, good: str, commit: str, overall: Judgement) -> Standing:
        # A large change is told from none with few pairs.
        threshold = max(self.options.threshold, math.expm1(abs(math.log(overall.ratio or 1)) / 4))
        try:
            options = replace(self.options, threshold=threshold, explains=False)
            step = self._judged_case(good, commit, overall.name, options)
        except BuildFailed:
            self.tell(f"{commit[:8]} skipped: it does not build")
            return Standing.UNTESTABLE
        standing = classify(step, overall) if step else Standing.UNTESTABLE
        self.tell(f"{commit[:8]} {standing.value}: {outcome_text(step) if step else 'no such case'}")
        return standing

    def _confirm(self, suspects: Suspects, overall: Judgement) -> bool:
        """Noise or a gradual creep can lead the search anywhere, so its answer is measured on its own."""
        last = self._judged_case(suspects.last_good, suspects.commits[-1], overall.name, self.options)
        is_confirmed = last is not None and last.verdict is overall.verdict
        self.tell("")
        if not is_confirmed:
            self.tell(
                "The change may be gradual, or too small for the budget. The search ended, unconfirmed, at:"
            )
        elif len(suspects.commits) > 1:
            self.tell("The change came with one of these, which cannot be told apart:")
        else:
            self.tell("The change came with:")
        for commit in suspects.commits:
            self.tell(f"{commit[:8]} {self.project.repository.subject(commit)}")
        if last:
            self.tell(f"Against {suspects.last_good[:8]}: {outcome_text(last)}")
            for line in causes_of(last):
                self.tell(f"  {line}")
        return is_confirmed
