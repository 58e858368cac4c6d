"""Which tests of a check may join the suite: those that fail on the base for a sound reason, or pass there."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from gating.suite.cached_runner import SCRIPT_FILE, CachedRunner
from gating.suite.changes import BASE, Change
from gating.suite.diagnostics import describe
from gating.suite.edits.layout import SuiteLayout
from gating.suite.edits.weakening import only_adds
from gating.suite.existing.selection import LIKELIEST_FILES, ExistingTests
from gating.suite.outcomes import COMPILE_ERROR, Outcome, Target, Targets, file_of, targets_of
from gating.suite.runners.framework import FrameworkRunner
from gating.suite.symbols import changed_definitions
from gating.suite.types import Check, Overlay, SuiteTest, VettedCheck
from gating.workspace.patch import PatchError

_NO_NETWORK = re.compile(r"Network is unreachable|Name or service not known|in name resolution|nodename nor servname")
_CONNECTION_ERROR = re.compile(
    r"Connect(ion(Refused)?)?(Error|Timeout)|NewConnectionError|MaxRetryError|URLError|gaierror"
)
_WEAKENS = "removes or changes lines that were there. Restore them, and only add: old tests are updated separately"


@dataclass(frozen=True)
class CheckVetter:
    """With `is_delivered`, checks become part of the user's patch, so a check must leave existing tests as they are.

    `complete_baseline` is called before anything that needs the baseline.
    """

    runs: CachedRunner
    existing: ExistingTests
    layout: SuiteLayout
    issue: str
    is_delivered: bool
    complete_baseline: Callable[[], None]

    def vet(self, check: Check) -> VettedCheck:
        try:
            change = self._test_changes(check) if check.kind == "patch" else BASE
        except PatchError as error:
            return VettedCheck(check, problems=(f"{check.name} does not apply: {error}",))
        overlay = Overlay(change.patch, check.content if check.kind == "script" and check.content.strip() else "")
        found = self._first_run(change, overlay)
        if not found:
            problem = f"{check.name} adds or changes no test that runs. Tests run with: {self.runs.runner.how_to_run}"
            return VettedCheck(check, problems=(problem,))
        faults = {name: fault for name, outcome in found.items() if (fault := self._fault(name, outcome))}
        sound = [name for name in found if name not in faults]
        for attempt in (0, 1):
            report = self.runs.run(BASE, targets_of(sound), attempt, overlay)
            unstable = (name for name in sound if report.outcome_of(name).status != found[name].status)
            faults |= dict.fromkeys(unstable, "is unstable: it both passed and failed on the unchanged code")
        tests = {name: _suite_test(check, name, outcome) for name, outcome in found.items()}
        weakens = [p for p, old in change.before.items() if not only_adds(old, change.after.get(p, b""))]
        problems = [describe(f"{tests[name].id} {fault}", found[name]) for name, fault in faults.items()]
        problems += [f"{path} {_WEAKENS}." for path in weakens if self.is_delivered]
        admitted = tuple(test for name, test in tests.items() if name not in faults)
        return VettedCheck(check, overlay, admitted, tuple(faults), tuple(weakens), tuple(problems))

    def _test_changes(self, check: Check) -> Change:
        workspace = self.runs.workspace
        patch = workspace.adopt(check.content, keep_scratch=True)
        return Change.read(workspace, replace(self.layout.only_tests(patch, workspace), dropped=()))

    def _first_run(self, change: Change, overlay: Overlay) -> dict[str, Outcome]:
        """The tests that the check adds or changes, with their outcomes on the base."""
        if overlay.script:
            return dict(self.runs.run(BASE, targets_of([SCRIPT_FILE]), overlay=overlay).outcomes)
        if not change.patch:
            return {}
        if not self.runs.runner.runs_files:
            return self._new_or_changed(None, overlay)
        runner = self.runs.runner
        if isinstance(runner, FrameworkRunner):
            found = self._in_compiled_files(runner, change, overlay)
        else:
            found = self._in_modules(change, overlay)
        data = [path for path in change.after if path not in set(map(file_of, found))]
        if data and not any(outcome.status == "failed" for outcome in found.values()):
            found |= self._new_or_changed(self._readers_of(data, overlay), overlay)
        return found

    def _in_compiled_files(self, runner: FrameworkRunner, change: Change, overlay: Overlay) -> dict[str, Outcome]:
        """If a file does not compile, the tests that the check writes in it have failed, and no others."""
        found: dict[str, Outcome] = {}
        for test, outcome in self._new_or_changed(targets_of(runner.test_files(change.after)), overlay).items():
            if test in change.after:
                names = runner.written_tests(change.before.get(test, b""), change.after[test])
                found |= dict.fromkeys([f"{test}::{name}" for name in names] or [test], outcome)
            elif file_of(test) in change.after:
                found[test] = outcome
        return found

    def _in_modules(self, change: Change, overlay: Overlay) -> dict[str, Outcome]:
        modules = [path for path, content in change.after.items() if self.layout.is_module(path, content)]
        named = {path: _changed_tests(change, path) for path in modules if path in change.before}
        whole = [Target(path) for path in modules if path not in change.before]
        targets = (*whole, *(Target(path, names) for path, names in named.items() if names))
        report = self.runs.run(BASE, targets, overlay=overlay)
        found = {target.path: report.outcome_of(target.path) for target in targets if not report.outcomes}
        found |= report.outcomes
        return found | self._new_or_changed(tuple(Target(path) for path, names in named.items() if not names), overlay)

    def _readers_of(self, data: list[str], overlay: Overlay) -> Targets:
        """The tests that may read the files `data`: cases that are new or named after one, or else the likeliest."""
        self.complete_baseline()
        if self.existing.is_quick:
            return None
        collected = self.runs.run_uncached(replace(self.runs.request, budget=0), overlay=overlay).collected
        stems = {PurePosixPath(path).stem for path in data}
        known = {*self.existing.baseline.tests, *self.existing.baseline.files}
        cases = [t for t in collected if t not in known or t.partition("[")[2][:-1] in stems]
        return targets_of(cases or self.existing.rank_files(dict.fromkeys(data, ()))[:LIKELIEST_FILES])

    def _new_or_changed(self, targets: Targets, overlay: Overlay) -> dict[str, Outcome]:
        before, after = (self.runs.run(BASE, targets, overlay=each).outcomes for each in (Overlay(), overlay))
        return {name: outcome for name, outcome in after.items() if _is_news(outcome, name, before)}

    def _fault(self, name: str, outcome: Outcome) -> str | None:
        if outcome.status != "failed":
            return None if outcome.passed else "is skipped"
        if outcome.error == COMPILE_ERROR and name != file_of(name):
            unasked = [each for each in outcome.unknown_names if self.issue and each.lower() not in self.issue.lower()]
            return f"uses {unasked[0]}, which does not exist and which the issue does not name" if unasked else None
        if outcome.phase == "load" and outcome.error == "SyntaxError" and not file_of(name).endswith(".py"):
            return "does not compile, for a mistake of its own"
        if outcome.phase == "load" and not outcome.error:
            return f"did not run. Tests run with: {self.runs.runner.how_to_run}"
        if outcome.phase == "load":
            return "cannot be collected (import what does not exist yet inside the test that uses it)"
        if outcome.error == "FixtureLookupError" or (outcome.own and outcome.phase == "setup"):
            return "fails in its set-up"
        is_connection_error = _CONNECTION_ERROR.fullmatch(outcome.error) and outcome.error not in self.issue
        if is_connection_error or _NO_NETWORK.search(outcome.message):
            return "needs a network or a server, and there is none"
        return "fails for a mistake of its own, not for the issue's reason" if self._is_mistake(outcome) else None

    def _is_mistake(self, outcome: Outcome) -> bool:
        if module := re.match(r"No module named '(\w+)'", outcome.message):
            return module[1] not in self.issue and (outcome.own or bool(self.issue))
        if outcome.error in ("SyntaxError", "IndentationError", "TabError"):
            return not outcome.trace  # With a trace the test itself did compile, and the error is about other code.
        return outcome.error in ("NameError", "UnboundLocalError") and outcome.own


def _changed_tests(change: Change, path: str) -> frozenset[str]:
    """The bare names of the test functions that were added or changed in `path`."""
    changed = changed_definitions(change.before[path], change.after[path])
    names = (each.name.rpartition(".")[2] for each in changed if each.kind == "function")
    return frozenset(name for name in names if name.lower().startswith("test"))


def _is_news(outcome: Outcome, name: str, before: Mapping[str, Outcome]) -> bool:
    """Whether the outcome is new or changed. Exit status 0 counts too: it is the only sign that the check passes."""
    return name not in before or before[name].status != outcome.status or (outcome.by_status and outcome.passed)


def _suite_test(check: Check, name: str, on_base: Outcome) -> SuiteTest:
    test_id = check.name if check.kind == "script" else f"{check.name}::{name}"
    return SuiteTest(test_id, name, "guards" if on_base.passed else "reproduces", check.name, check.is_secondary)
