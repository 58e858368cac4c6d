"""Tests that an earlier patch broke, and may have edited, removed or deselected so that they no longer fail."""

from collections.abc import Mapping
from functools import cache

from gating.suite.cached_runner import CachedRunner
from gating.suite.changes import BASE, Change
from gating.suite.edits.edited_tests import EDITED, edited_tests
from gating.suite.edits.weakening import lost_assertions
from gating.suite.outcomes import Outcome, Targets, file_of, function_of
from gating.suite.reruns import is_worse, status_of
from gating.suite.run_suite import FEWER_ASSERTIONS, PatchScorer
from gating.workspace.patch import Patch


class ConcealedFailures:
    """Judges each test as it was before it broke. `undos` has the patch that takes the base back to then.

    `tests` are those that are still broken on the base. The `targets` include them.
    """

    def __init__(self, runs: CachedRunner, scorer: PatchScorer, undos: Mapping[str, Patch], targets: Targets) -> None:
        self._runs, self._scorer, self._undos, self._targets = runs, scorer, undos, targets
        self._with_old_tests, self._contents = cache(self._restore_tests), cache(runs.workspace.contents)
        self.tests = tuple(test for test in undos if self.by_source(test, BASE) or self.as_delivered(test, BASE))

    def by_source(self, test: str, source: Change) -> Outcome | None:
        """How the old version of `test` fails on `source`, if it does."""
        undo = self._undos[test]
        paths = self._scorer.source_change(undo).patch.paths
        since = Change(before=self._contents(paths, undo), after=self._contents(paths, source.patch))
        if any(edited_tests(since, [test], self._runs.workspace)):
            return EDITED
        return self._failure(test, self._with_old_tests(source.patch, undo))

    def as_delivered(self, test: str, change: Change) -> Outcome | None:
        path = file_of(test)
        before, after = (self._contents((path,), tree).get(path, b"") for tree in (self._undos[test], change.patch))
        return FEWER_ASSERTIONS if function_of(test) in lost_assertions(before, after) else self._failure(test, change)

    def _failure(self, test: str, change: Change) -> Outcome | None:
        before = self._runs.run(self._scorer.whole_change(self._undos[test]), self._targets).outcomes
        attempts = (self._runs.run(change, self._targets, attempt) for attempt in (0, 1))
        if status_of(test, before) == "passed" and all(is_worse(test, before, report) for report in attempts):
            return self._runs.run(change, self._targets).outcome_of(test)
        return None

    def _restore_tests(self, source: Patch, undo: Patch) -> Change:
        return self._scorer.whole_change(self._runs.workspace.merge(Patch(), source, self._scorer.test_change(undo)))
