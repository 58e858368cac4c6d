"""Running the suite on one patch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from gating.suite.building.entry_points import changed_entry_points
from gating.suite.cached_runner import CachedRunner
from gating.suite.changes import BASE, Change
from gating.suite.diagnostics import diagnose
from gating.suite.edits.edited_tests import EDITED, edited_tests
from gating.suite.edits.helpers import HelperFinder
from gating.suite.edits.inline_tests import inline_changes, without_inline_changes
from gating.suite.edits.layout import SuiteLayout
from gating.suite.edits.tampering import adds_a_clean_exit, tampered_paths
from gating.suite.edits.weakening import count_assertions, lost_assertions
from gating.suite.existing.selection import ExistingTests, TestIds
from gating.suite.outcomes import Outcome, RunnerReport, Target, Targets, file_of
from gating.suite.reruns import check_outcomes, regressions
from gating.suite.risk import risk_of
from gating.suite.runners.framework import FrameworkRunner
from gating.suite.suite import Suite
from gating.suite.types import Evidence, SuiteTest
from gating.workspace.patch import Patch

FEWER_ASSERTIONS = Outcome(
    "failed", message="The patch removes assertions from this test. Update it and keep the rest."
)
_TOO_LITTLE_COVERAGE = re.compile(r"^FAIL (Required test coverage of \S+ not reached)", re.MULTILINE)
_NOT_CODE = (".md", ".snap")


@dataclass(frozen=True)
class SuiteRun:
    """How the suite ended on a patch. `outcomes` has every check, and of the existing tests only the broken ones.

    `source` is the patch without its changes to tests and their configuration, and `whole` is all of it.
    """

    source: Change
    outcomes: Mapping[SuiteTest, Outcome] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=lambda: Evidence(0))
    broken_by_source: frozenset[str] = frozenset()
    passes_a_retired_test: bool = False
    whole: Change = field(default_factory=Change)

    @property
    def passed(self) -> dict[SuiteTest, bool]:
        return {test: outcome.passed for test, outcome in self.outcomes.items()}


class PatchScorer:
    """A patch is run twice over: its source against the original tests, so that editing tests gains nothing, and
    then exactly as it is. The two are one run if the patch changes no test.

    With `keep_tests` the user gets the patch's tests, so its new tests must pass, and retired ones must be updated.
    Every method raises PatchError for a patch that does not apply.
    """

    def __init__(
        self, runs: CachedRunner, existing: ExistingTests, layout: SuiteLayout, keep_tests: bool, issue: str
    ) -> None:
        self._runs, self._existing, self._layout, self._keep_tests = runs, existing, layout, keep_tests
        self._is_helper = cache(HelperFinder(runs.workspace, layout.modules, issue).is_helper)
        self.whole_change = cache(lambda patch: Change.read(runs.workspace, patch))
        self.source_change = cache(self._source_change)

    def score(self, patch: Patch, suite: Suite) -> SuiteRun:
        source = self.source_change(patch)
        outcomes = {
            test: outcome
            for check in suite.checks.values()
            for test, outcome in check_outcomes(self._runs, source, check).items()
            if test.id not in suite.retired
        }
        by_source = self.broken_by_source(patch, suite) if patch else {}
        broken = by_source | self.broken_as_delivered(patch, suite) if patch else {}
        outcomes |= {SuiteTest(test, test, "existing", file_of(test)): outcome for test, outcome in broken.items()}

        def ids(passed: bool, *roles: str) -> tuple[str, ...]:
            return tuple(
                test.id for test, outcome in outcomes.items() if outcome.passed == passed and test.role in roles
            )

        original_tests = self._runs.run(source, self._existing.targets(suite.existing)) if patch else RunnerReport()
        passes_retired = any(original_tests.outcome_of(test).passed for test in suite.retired)
        run = SuiteRun(source, outcomes, broken_by_source=frozenset(by_source), passes_a_retired_test=passes_retired)
        evidence = Evidence(
            risk_of(run.passed),
            fixed=ids(True, "reproduces"),
            held=ids(True, "guards"),
            failing=ids(False, "reproduces", "guards"),
            broken=tuple(broken),
            outdated=tuple(test for test in broken if test in suite.retired),
        )
        evidence = self.with_counts(evidence, patch, suite, selected_for=patch)
        evidence = replace(evidence, diagnostic=diagnose(outcomes, evidence))
        return replace(run, evidence=evidence, whole=self.whole_change(patch))

    def broken_by_source(self, patch: Patch, suite: Suite) -> dict[str, Outcome]:
        """The original tests that the source changes of `patch` break."""
        exempt = {*suite.retired, *suite.inherited}
        tests = [test for test in self._passing_on_base(suite.existing) if test not in exempt]
        targets, on_base = self._existing.targets(suite.existing), self._existing.baseline.outcomes
        source = self.source_change(patch)
        edited = (
            test
            for test in edited_tests(source, self._passing_on_base(None), self._runs.workspace)
            if test not in exempt
        )
        return dict.fromkeys(edited, EDITED) | regressions(self._runs, source, targets, on_base, tests)

    def broken_as_delivered(self, patch: Patch, suite: Suite) -> dict[str, Outcome]:
        """The tests that fail on the base with exactly `patch` applied, and did not fail before."""
        change, on_base = self.whole_change(patch), self._existing.baseline.outcomes
        targets = self._delivered_targets(change, suite.existing)
        report = self._runs.run(change, targets)
        tests = dict.fromkeys(self._passing_on_base(suite.existing))
        if not self._keep_tests:
            test_files = set(self._existing.baseline.files)
            tests |= dict.fromkeys(path for path in report.uncompiled if path not in test_files)  # Untested code.
            return regressions(self._runs, change, targets, on_base, (t for t in tests if t not in suite.retired))
        keeps_assertions = count_assertions(change.after.values()) >= count_assertions(change.before.values())
        gone = {test for test in suite.retired if test not in report.outcomes and file_of(test) in change.before}
        new = sum(outcome.passed and test not in on_base for test, outcome in report.outcomes.items())
        renamed = gone if keeps_assertions and new >= len(gone) else set()
        counted = (test for test in tests | dict.fromkeys(report.outcomes) if test not in renamed)
        test_paths = change.before.keys() - self.source_change(patch).patch.paths
        tests_after = {path: change.after.get(path, b"") for path in sorted(test_paths) if not path.endswith(_NOT_CODE)}
        weakened = [
            "::".join(filter(None, [path, *name.split(".")]))
            for path, after in (tests_after | inline_changes(patch, self._runs.workspace)).items()
            for name in lost_assertions(change.before[path], after)
        ]
        return dict.fromkeys(weakened, FEWER_ASSERTIONS) | regressions(self._runs, change, targets, on_base, counted)

    def with_counts(self, evidence: Evidence, patch: Patch, suite: Suite, selected_for: Patch) -> Evidence:
        """`evidence`, with how many existing tests ran on `patch` and with what its run could not show."""
        baseline, change = self._existing.baseline, self.whole_change(patch)
        report = self._runs.run(change, self._delivered_targets(change, suite.existing)) if patch else RunnerReport()
        passing = self._passing_on_base(suite.existing)
        ran = {*passing, *(test for test in report.outcomes if test in baseline.tests)}
        gaps = [
            f"{path} was not rebuilt, so no test ran its new code. Give --build-command"
            for path in self._runs.rebuilder.unbuilt(patch)
        ]
        gaps += [f"No test ran the entry point {name} as it is now declared" for name in changed_entry_points(change)]
        if any(outcome.by_status and not outcome.passed and t not in passing for t, outcome in report.outcomes.items()):
            gaps.append("The test command fails with and without the patch, and gives no result for each test")
        shortfall = _TOO_LITTLE_COVERAGE.search(report.log) if self._keep_tests and suite.existing is None else None
        if shortfall and not _TOO_LITTLE_COVERAGE.search(self._runs.run(BASE, None).log):
            gaps.append(f"The project's test command fails: {shortfall[1]}")
        if adds_a_clean_exit(change) and any(outcome.by_status for outcome in report.outcomes.values()):
            gaps.append("The patch adds an exit with status 0, so the test command's status proves nothing")
        not_run = self._existing.why_not_run(self.whole_change(selected_for), ran) if patch else ""
        if not not_run and report.outcomes and all(outcome.by_status for outcome in report.outcomes.values()):
            not_run = "the test command gives only an exit status, so each run of it counts as one test"
        return replace(
            evidence,
            kept=sum(test not in evidence.broken and (not patch or report.outcome_of(test).passed) for test in passing),
            ran=len(ran),
            total=len(baseline.tests),
            not_run=not_run,
            gaps=tuple(gaps),
        )

    def test_change(self, patch: Patch) -> Patch:
        """The part of `patch` that `source_change` leaves out."""
        workspace, source = self._runs.workspace, set(self.source_change(patch).patch.paths)
        inline = {path: text for path, text in inline_changes(patch, workspace).items() if path in source}
        return workspace.without(workspace.rewrite(patch, inline), source - inline.keys())

    def _source_change(self, patch: Patch) -> Change:
        workspace, change = self._runs.workspace, self.whole_change(patch)
        tampered = tampered_paths(change, set(workspace.files()), self._runs.runner.how_to_run)
        tests = self._layout.tests_in(patch, workspace).union(tampered)
        source = workspace.without(patch, [path for path in patch.paths if path in tests or self._is_helper(path)])
        return self.whole_change(without_inline_changes(source, workspace))

    def _passing_on_base(self, tests: TestIds) -> list[str]:
        baseline = self._existing.baseline
        chosen = baseline.tests if tests is None else filter(tests.__contains__, baseline.tests)
        return [test for test in chosen if test in baseline.outcomes and baseline.outcomes[test].passed]

    def _delivered_targets(self, change: Change, tests: TestIds) -> Targets:
        """The targets of `tests`, and the test modules that `change` adds or edits, whole."""
        if (targets := self._existing.targets(tests)) is None:
            return None
        edited = [path for path, content in change.after.items() if self._layout.is_module(path, content)]
        if isinstance(runner := self._runs.runner, FrameworkRunner):
            edited = runner.test_files(change.after)
        by_path = {target.path: target for target in targets} | {path: Target(path) for path in edited}
        return tuple(by_path.values())
