"""Which tests of a check may join the suite: those that fail on the base for a sound reason, or pass there."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from gating.suite.bench import BASE, SCRIPT_FILE, Bench, Overlay, Test
from gating.suite.changes import Change
from gating.suite.diagnostics import describe
from gating.suite.outcomes import Outcome, Outcomes, Target, file_of
from gating.suite.regression import Regression
from gating.suite.runners.protocol import EVERYTHING
from gating.suite.symbols import new_functions
from gating.suite.types import Check
from gating.workspace.patch import PatchError

MISTAKES = ("NameError", "UnboundLocalError", "SyntaxError", "IndentationError", "TabError")


class Vet:
    def __init__(self, bench: Bench, regression: Regression, issue: str) -> None:
        self._bench, self._regression, self._issue = bench, regression, issue

    def vet(self, check: Check) -> tuple[list[Test], list[str]]:
        """The tests that survive, and for each of the others why it did not."""
        try:
            overlay, found = self._first_run(check)
        except PatchError as error:
            return [], [f"{check.name} does not apply: {error}"]
        if not found:
            return [], [f"{check.name} adds or changes no test that runs. Tests run with: {self._how_to_run}"]
        tests = [_test(check, overlay, name, outcome) for name, outcome in found.items()]
        faults = {test: fault for test in tests if (fault := self._fault(found[test.name]))}
        again = self._bench.outcomes(BASE, [test for test in tests if test not in faults], attempt=1)
        for test, outcome in again.items():
            if outcome.status != found[test.name].status:
                faults[test] = "is unstable: it both passed and failed on the unchanged code"
        problems = [describe(f"{test.id} {fault}", found[test.name]) for test, fault in faults.items()]
        return [test for test in tests if test not in faults], problems

    @property
    def _how_to_run(self) -> str:
        return self._bench.runner.how_to_run

    def _first_run(self, check: Check) -> tuple[Overlay, Outcomes]:
        if not check.content.strip():
            return Overlay(), {}
        if check.kind == "script":
            overlay = Overlay(script=check.content)
            return overlay, self._bench.discover(overlay, [Target(SCRIPT_FILE)])
        change = self._bench.read(self._bench.workspace.adopt(check.content, "tests"))
        overlay = Overlay(change.patch)
        targets = list(self._targets(change)) if change.patch else []
        found = self._bench.discover(overlay, targets) if targets else {}
        whole = {target.path for target in targets if target.names is None and self._existed(target.path)}
        return overlay, {
            name: outcome
            for name, outcome in found.items()
            if file_of(name) not in whole or self._is_news(name, outcome)
        }

    def _targets(self, change: Change) -> Iterator[Target]:
        runner = self._bench.runner
        if not runner.runs_files:
            yield Target(EVERYTHING)
            return
        files = [path for path in change.after if runner.collects(path)]
        for path in files:
            functions = new_functions(change.before.get(path, b""), change.after[path])
            names = frozenset(name for name in functions if name.lower().startswith("test"))
            yield Target(path, names if names and path in change.before else None)
        if not files:
            # Only data changed, as in pylint's functional tests, where a file's stem is the parameter of some test.
            stems = frozenset(PurePosixPath(path).stem for path in change.after)
            for batch in self._regression.shortlist([dict.fromkeys(change.after, ())])[:1]:
                yield from (Target(path, stems) for path in batch)

    def _existed(self, path: str) -> bool:
        return path == EVERYTHING or path in self._bench.files

    def _is_news(self, name: str, outcome: Outcome) -> bool:
        """Whether the check added this test or changed its result, where the source does not say."""
        earlier = self._regression.baseline(file_of(name)).get(name)
        return earlier is None or earlier.status != outcome.status or (outcome.by_status and outcome.passed)

    def _fault(self, outcome: Outcome) -> str | None:
        if outcome.status == "skipped":
            return "is skipped"
        if outcome.passed:
            return None
        if outcome.phase == "load" and not outcome.error:
            return f"did not run. Tests run with: {self._how_to_run}"
        if outcome.phase == "load":
            return "cannot be collected (import what does not exist yet inside the test that uses it)"
        if outcome.error == "FixtureLookupError" or (outcome.own and outcome.phase == "setup"):
            return "fails in its set-up"
        if self._is_mistake(outcome):
            return "fails for a mistake of its own, not for the issue's reason"
        return None

    def _is_mistake(self, outcome: Outcome) -> bool:
        if module := re.match(r"No module named '(\w+)'", outcome.message):
            return module[1] not in self._issue and (outcome.own or bool(self._issue))
        return outcome.error in MISTAKES and (outcome.own or not outcome.trace)


def _test(check: Check, overlay: Overlay, name: str, on_base: Outcome) -> Test:
    test_id = check.name if overlay.script else f"{check.name}::{name}"
    return Test(test_id, name, "guards" if on_base.passed else "reproduces", check.name, overlay)
