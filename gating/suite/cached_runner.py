"""Runs tests on patched trees in the verifier's sandbox, and remembers each run."""

from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from gating.common.progress import running
from gating.suite.building.rebuild import Rebuilder
from gating.suite.changes import BASE, Change
from gating.suite.edits.inline_tests import combine
from gating.suite.edits.tampering import adds_a_clean_exit
from gating.suite.options import SuiteOptions
from gating.suite.outcomes import MISSING, Outcome, RunnerReport, RunRequest, Target, Targets, file_of, targets_of
from gating.suite.runners.choose import RunnerTrial
from gating.suite.runners.command import by_status
from gating.suite.runners.framework import FrameworkRunner
from gating.suite.runners.protocol import PYTHON
from gating.suite.runners.python import SCRIPT, PythonRunner
from gating.suite.stable_ids import cases_by_function, with_known_ids
from gating.suite.types import Overlay
from gating.workspace.workspace import Workspace

NO_OVERLAY = Overlay()
SCRIPT_FILE = "srma_check.py"
LONGEST_OUTPUT = 20_000
ATTEMPTS_PER_ROUND = 100
UNTRUSTED = Outcome("failed", message="The patch adds an exit with status 0, so an exit status proves nothing.")


def base_request(options: SuiteOptions, suite_seconds: float) -> RunRequest:
    """The deadline leaves room for a machine that is ten times slower than when the suite was measured."""
    timeout = options.test_timeout
    return RunRequest(timeout=timeout, loading_timeout=5 * timeout, deadline=10 * (timeout + suite_seconds))


class CachedRunner:
    """Owns `workspace`. Not thread-safe. A run is reused only for the very same tree, tests and attempt.

    `request` holds the limits of every run, and the baseline adjusts it to what it finds.
    """

    def __init__(self, workspace: Workspace, trial: RunnerTrial, options: SuiteOptions) -> None:
        self.workspace, self.runner = workspace, trial.runner
        self.request = base_request(options, options.test_budget)
        modules = trial.report.modules if isinstance(trial.runner, FrameworkRunner) else ()
        suffixes = tuple({PurePosixPath(path).suffix for path in modules})
        self.rebuilder = Rebuilder(
            workspace, options.build_command, trial.runner.python, self._trial_tests_fail, suffixes
        )
        self._trial_tests = [test for test, outcome in trial.report.outcomes.items() if outcome.passed]
        self._tests_by_file = Counter(map(file_of, trial.report.collected))
        self._known_cases = cases_by_function(trial.report.collected)
        self._reports: dict[tuple[str, Overlay, Targets, int], RunnerReport] = {}
        self._round = 0

    def run(self, change: Change, targets: Targets, attempt: int = 0, overlay: Overlay = NO_OVERLAY) -> RunnerReport:
        """An `attempt` above 0 is an independent rerun, with another hash seed. Raises PatchError."""
        key = (*self._key(change, targets, overlay), attempt)
        if targets == ():
            return RunnerReport()
        if key not in self._reports:
            seed = attempt and attempt + self._round * ATTEMPTS_PER_ROUND
            ignored = self.request.ignored_warnings if overlay == NO_OVERLAY else ()
            request = replace(self.request, targets=targets, seed=seed, ignored_warnings=ignored)
            self._reports[key] = self.run_uncached(request, change, overlay)
        return self._reports[key]

    def runs_so_far(self, change: Change, targets: Targets, overlay: Overlay) -> list[RunnerReport]:
        key = self._key(change, targets, overlay)
        return [report for known, report in self._reports.items() if known[:3] == key]

    def forget_reruns(self) -> None:
        """Later reruns are made afresh, so that two chance failures in a row do not stand for good.

        A check's runs on the base stay, since vetting has shown that they agree.
        """
        self._round += 1
        self._reports = {
            (patch, overlay, targets, attempt): report
            for (patch, overlay, targets, attempt), report in self._reports.items()
            if attempt == 0 or (not patch and overlay != NO_OVERLAY)
        }

    def run_uncached(self, request: RunRequest, change: Change = BASE, overlay: Overlay = NO_OVERLAY) -> RunnerReport:
        tests, total = ("existing tests", self._count(request.targets)) if overlay == NO_OVERLAY else ("checks", 0)
        with running(f"{tests} on {'a patch' if change.patch else 'the base'}", total):
            return self._run(request, change, overlay)

    def _run(self, request: RunRequest, change: Change, overlay: Overlay) -> RunnerReport:
        if failed_build := self.rebuilder.lay_out(*combine(change.patch, overlay.tests, self.workspace)):
            return RunnerReport(log=f"The build failed:\n{failed_build.text}")
        if overlay.script:
            report = RunnerReport({SCRIPT_FILE: self._run_script(overlay.script, request)})
        else:
            deleted = set(change.patch.paths) - change.after.keys()
            files = {*self.workspace.files(), *change.patch.paths, *overlay.tests.paths} - deleted
            report = with_known_ids(self.runner.run(self.workspace.sandbox, request, files), self._known_cases)
        if overlay != NO_OVERLAY and adds_a_clean_exit(change):
            doubted = {test: UNTRUSTED for test, outcome in report.outcomes.items() if outcome.by_status}
            return replace(report, outcomes={**report.outcomes, **doubted})
        return report

    def _count(self, targets: Targets) -> int:
        if targets is None or not self.runner.runs_files:
            return self._tests_by_file.total()
        return sum(len(target.names) if target.names else self._tests_by_file[target.path] for target in targets)

    def _key(self, change: Change, targets: Targets, overlay: Overlay) -> tuple[str, Overlay, Targets]:
        """What all attempts at one run have in common."""
        return change.patch.text, overlay, targets if self.runner.runs_files else None

    def _run_script(self, script: str, request: RunRequest) -> Outcome:
        sandbox = self.workspace.sandbox
        sandbox.run(f"cat > {SCRIPT_FILE} && chmod +x {SCRIPT_FILE}", stdin=script.encode(errors="replace"))
        if script.startswith("#!") and "python" not in script.partition("\n")[0]:
            command = f"PYTHONHASHSEED={request.seed} PYTHONIOENCODING=utf-8 ./{SCRIPT_FILE}"
            return by_status(sandbox.run(command, timeout=request.timeout, limit=LONGEST_OUTPUT))
        runner = replace(SCRIPT, python=self.runner.python if isinstance(self.runner, PythonRunner) else PYTHON)
        report = runner.run(sandbox, replace(request, targets=(Target(SCRIPT_FILE),)), ())
        return replace(report.outcomes.get(SCRIPT_FILE, MISSING), output=report.log)

    def _trial_tests_fail(self) -> bool:
        request = replace(self.request, targets=targets_of(self._trial_tests))
        report = self.runner.run(self.workspace.sandbox, request, self.workspace.files())
        report = with_known_ids(report, self._known_cases)
        return not all(report.outcome_of(test).passed for test in self._trial_tests)
