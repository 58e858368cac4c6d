"""The tests that an earlier change broke. The base of a revision holds that change, so they fail on the base."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gating.suite.cached_runner import CachedRunner
from gating.suite.changes import Change
from gating.suite.diagnostics import diagnose
from gating.suite.existing.selection import ExistingTests
from gating.suite.outcomes import Outcome, RunnerReport, file_of, targets_of
from gating.suite.reruns import is_worse, status_of
from gating.suite.revision.concealed import ConcealedFailures
from gating.suite.risk import risk_of
from gating.suite.run_suite import PatchScorer, SuiteRun
from gating.suite.suite import Suite
from gating.suite.types import Evidence, SuiteTest
from gating.workspace.patch import Patch

GROUP = "earlier"
"""Takes the place of a check's name in the id of a test that a revision mends."""


@dataclass(frozen=True)
class InheritedFailures:
    """`original` undoes the earlier change, and `on_original` is how the failing files' tests end without it."""

    runs: CachedRunner
    existing: ExistingTests
    original: Change
    on_original: RunnerReport
    concealed: ConcealedFailures

    @classmethod
    def measure(
        cls,
        runs: CachedRunner,
        existing: ExistingTests,
        scorer: PatchScorer,
        original: Change,
        undos: Mapping[str, Patch],
    ) -> "InheritedFailures":
        """The baseline must be complete. `undos` are those of `ConcealedFailures`."""
        existing.select(original)  # In a large suite, this adds the files that bear on the change to the baseline.
        failing = (file_of(test) for test, outcome in existing.baseline.outcomes.items() if outcome.status == "failed")
        files = [path for path in failing if not _is_added(path, original)]
        request = replace(runs.request, targets=targets_of(files), skip=frozenset())
        on_original = runs.run_uncached(request, original) if files else RunnerReport()
        targets = None if existing.is_quick else targets_of(map(file_of, undos))
        inherited = cls(runs, existing, original, on_original, ConcealedFailures(runs, scorer, undos, targets))
        runs.request = replace(runs.request, skip=runs.request.skip.difference(inherited.tests))  # Those that hang.
        return inherited

    @cached_property
    def tests(self) -> tuple[str, ...]:
        """The concealed ones, and those that fail on the base and passed before the earlier change or came with it."""
        before, on_base = self.on_original.outcomes, self.existing.baseline.outcomes
        passed = [test for test, outcome in before.items() if outcome.passed]
        files = {*map(file_of, before), *(path for path in self.original.before if _is_added(path, self.original))}
        added = [test for test in on_base if file_of(test) in files and not status_of(test, before)]
        failing = (test for test in passed + added if status_of(test, on_base) == "failed")
        return tuple(dict.fromkeys([*failing, *self.concealed.tests]))

    def judged(self, run: SuiteRun, suite: Suite) -> SuiteRun:
        """`run`, in which each inherited test is either fixed or broken, by the rules for any existing test."""
        in_force = [test for test in suite.inherited if test not in suite.retired]
        by_source = self._failing(run.source, in_force, self.concealed.by_source)
        broken = by_source | self._failing(run.whole, suite.inherited, self.concealed.as_delivered)
        passing = (t for t in suite.inherited if t in self.concealed.tests or self._run(run.whole).outcome_of(t).passed)
        mended = [test for test in passing if test not in broken]
        outcomes = {
            **run.outcomes,
            **{SuiteTest(test, test, "existing", file_of(test)): outcome for test, outcome in broken.items()},
        }
        run = replace(run, outcomes=outcomes, broken_by_source=run.broken_by_source.union(by_source))
        all_broken = tuple(dict.fromkeys([*run.evidence.broken, *broken]))
        evidence = replace(
            run.evidence,
            risk=risk_of(run.passed),
            fixed=(*run.evidence.fixed, *(f"{GROUP}::{test}" for test in mended)),
            broken=all_broken,
            outdated=tuple(test for test in all_broken if test in suite.retired),
        )
        return replace(run, evidence=self.counted(replace(evidence, diagnostic=diagnose(outcomes, evidence))))

    def counted(self, evidence: Evidence) -> Evidence:
        """`evidence`, with the mended tests among the existing tests that pass."""
        mended = (test for test in self.tests if f"{GROUP}::{test}" in evidence.fixed)
        baseline = self.existing.baseline
        uncounted = (test for test in mended if status_of(test, baseline.outcomes) == "failed")
        return replace(evidence, kept=evidence.kept + sum(test in baseline.tests for test in uncounted))

    def _failing(
        self, change: Change, tests: Sequence[str], judge_concealed: Callable[[str, Change], Outcome | None]
    ) -> dict[str, Outcome]:
        """Those of `tests` that fail twice on `change`."""

        def failure(test: str) -> Outcome | None:
            if test in self.concealed.tests:
                return judge_concealed(test, change)
            fails = all(is_worse(test, self.on_original.outcomes, self._run(change, attempt)) for attempt in (0, 1))
            return self._run(change).outcome_of(test) if fails else None

        return {test: outcome for test in tests if (outcome := failure(test))}

    def _run(self, change: Change, attempt: int = 0) -> RunnerReport:
        return self.runs.run(change, None if self.existing.is_quick else targets_of(self.tests), attempt)


def _is_added(path: str, original: Change) -> bool:
    return path in original.before and path not in original.after
