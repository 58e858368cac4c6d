"""The verifier of an episode: vetted checks and the repository's own tests, in a sandbox that no agent touches."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from gating.suite.building.rebuild import BUILD_TIMEOUT, command_for_missing_modules
from gating.suite.cached_runner import CachedRunner, base_request
from gating.suite.changes import BASE, Change
from gating.suite.conformance import Conformance
from gating.suite.delivery import attach_checks
from gating.suite.edits.layout import USUAL_PATTERNS, SuiteLayout
from gating.suite.existing.relevance import interleave
from gating.suite.existing.selection import ExistingTests
from gating.suite.options import SuiteOptions
from gating.suite.other_suites import RepositoryScorer
from gating.suite.outcomes import RunnerReport, Targets, file_of, targets_of
from gating.suite.reruns import probe_between
from gating.suite.revision.inherited import InheritedFailures
from gating.suite.run_suite import SuiteRun
from gating.suite.runners.choose import RunnerTrial, candidate_runners, choose_runner, runners_for, try_briefly
from gating.suite.runners.protocol import Runner
from gating.suite.suite import Suite
from gating.suite.types import Check, Delivery, Evidence, Overlay, Vetting
from gating.suite.unexecuted import LineTracer
from gating.suite.vetting import CheckVetter
from gating.verifier import Probe, Verifier
from gating.workspace.patch import Patch, PatchError
from gating.workspace.workspace import Workspace


class SuiteVerifier(Verifier[Patch]):
    """Owns `workspace`. Thread-safe. Every method raises SandboxError if the sandbox is down.

    Making one chooses and proves the runner: `test_command` if it can run a test, or else a detected runner. The
    `issue` helps to select and vet tests. With `keep_tests`, the user gets the patch's test changes and the checks.

    Verdicts compare only while `suite` is unchanged, so re-anchor after every method that changes it.
    """

    def __init__(
        self,
        workspace: Workspace,
        options: SuiteOptions,
        test_command: str | None = None,
        issue: str = "",
        keep_tests: bool = False,
    ) -> None:
        options = replace(options, build_command=options.build_command or command_for_missing_modules(workspace))
        self._workspace, self._options, self._issue, self._keep_tests = workspace, options, issue, keep_tests
        self._queue, self._lock = threading.Lock(), threading.Lock()
        self._scores: dict[Patch, tuple[Suite, SuiteRun]] = {}
        self._inherited: list[InheritedFailures] = []
        self._gaps: tuple[str, ...] = ()
        self.suite = Suite()
        self._use(choose_runner(candidate_runners(workspace.sandbox, workspace.files(), test_command), self._try))

    @property
    def how_to_run(self) -> str:
        return f"Run one test file with: {self.trial.runner.how_to_run}"

    @property
    def has_tests(self) -> bool:
        """Whether any check or existing test can judge a patch. Ask once existing tests have been added."""
        passing = any(outcome.passed for outcome in self._existing.baseline.outcomes.values())
        return bool(self.suite.check_tests or self.suite.inherited) or (passing and self._options.test_files != 0)

    @property
    def why_no_tests(self) -> str:
        if self._options.test_files == 0:
            return "--test-files is 0, and no check was admitted."
        return f"`{self.trial.runner.how_to_run}` passes no test on the base: {self.trial.last_words}"

    @property
    def failing_on_base(self) -> list[str]:
        """The existing tests that are known by now to fail without any patch. This does not wait for the baseline."""
        outcomes = self._existing.baseline.outcomes.copy()
        return [
            test
            for test, outcome in outcomes.items()
            if outcome.status == "failed" and test not in self.suite.inherited
        ]

    def suggest_runner(self, command: str | None) -> bool:
        """Switch to a model's `command` if it runs a test and no other runner did. Call this before `admit`."""
        if not command or self.trial.ran_a_test:
            return False
        with self._sandbox():
            trial = choose_runner(runners_for(command, self._workspace.sandbox, self._workspace.files()), self._try)
            if trial.ran_a_test:
                self._use(trial)
        return trial.ran_a_test

    def run_baseline(self) -> None:
        """Run the existing tests on the base. Other threads can use the verifier between two runs."""
        while self.trial.ran_a_test:
            with self._sandbox():
                if next(self._existing.baseline.steps, "complete"):
                    return

    def answer_for_earlier_change(self, undo: str, broken: Mapping[str, str]) -> None:
        """Count against every patch the tests that an earlier change broke, and the complaints that it added.

        The base holds that change, and the diff `undo` takes it out. For each test that is known to be `broken`, there
        is the diff that leads back to before it broke.
        """
        with self._sandbox():
            try:
                undos = {text: self._workspace.adopt(text, keep_scratch=True) for text in {undo, *broken.values()}}
            except PatchError:  # Building the environment has rewritten or removed one of its files.
                self._gaps = ("The earlier change could not be taken out, so tests that it broke are not known",)
                return
            self._conformance.compare_with(undos[undo])
            self._complete_baseline()
            self._scorer.earlier = earlier = self._scorer.whole_change(undos[undo])
            before = {test: undos[text] for test, text in broken.items()}
            for other in self._scorer.running(earlier.patch):
                own = {test: before.pop(test) for test in list(before) if other.project.has_source(file_of(test))}
                self._inherited.append(
                    InheritedFailures.measure(other.runs, other.existing, other.scorer, earlier, own)
                )
            self._inherited.append(InheritedFailures.measure(self._runs, self._existing, self._scorer, earlier, before))
            self.suite = replace(self.suite, inherited=tuple(test for each in self._inherited for test in each.tests))

    def admit(self, check: Check) -> Vetting:
        """Vet `check` on the base and add the tests that pass vetting, in place of any check of the same name."""
        with self._sandbox():
            vetted = self._conformance.vet(check, partial(self._scorer.vet, vet_in_main=self._vetter.vet))
            self.suite = self.suite.with_check(vetted)
        return vetted.vetting

    def withdraw(self, check_name: str) -> None:
        with self._sandbox():
            self.suite = self.suite.without_check(check_name)

    def apply_ruling(self, retired: Iterable[str], upheld: Iterable[str], reason: str) -> None:
        with self._sandbox():
            self.suite = self.suite.with_ruling(retired, upheld, reason)

    def add_existing_tests(self, patches: Iterable[Patch]) -> None:
        """Begin a round: add the existing tests that `patches` should all face, and rerun earlier failures afresh."""
        with self._sandbox():
            self._complete_baseline()
            self._scorer.forget_reruns()
            self._scores.clear()
            selections = [self._existing.select(self._scorer.whole_change(patch)).first for patch in patches]
            tests = self._existing.within(interleave(selections), self._options.test_budget)
            self.suite = self.suite.with_existing(None if self._existing.is_quick else tests)

    def format(self, patch: Patch) -> Patch:
        """`patch` with the lines that it changes in the project's format. Verify and deliver what this returns."""
        if not self._conformance.has_formatters:
            return patch
        with self._sandbox(), suppress(PatchError):
            patch = self._conformance.format(patch)
        return patch

    def verify(self, output: Patch) -> Evidence:
        """Score a patch on the suite as it stands. A patch that does not apply has risk 1."""
        try:
            with self._sandbox():
                return self._score(output).evidence
        except PatchError as error:
            return Evidence(1, f"The patch does not apply: {error}")

    def run_suite(self, patch: Patch) -> SuiteRun:
        """Each test's outcome, with the evidence from `verify`, which a subclass may override. Raises PatchError."""
        evidence = self.verify(patch)
        with self._sandbox():
            return replace(self._score(patch), evidence=evidence)

    def confirm(self, patch: Patch) -> bool:
        """Run the full selection of existing tests on `patch` as delivered, unless it already breaks a test.

        If one of them breaks, they all join the suite, and this returns True. Raises PatchError.
        """
        with self._sandbox():
            full = self._with_all_tests_for(patch)
            if full is self.suite:
                return False
            changes_tests = self._scorer.source_change(patch).patch.text != patch.text
            delivered, _ = self._attach_checks(patch)
            if self._scorer.broken_as_delivered(delivered, full) or (
                changes_tests and self._scorer.broken_by_source(patch, full)
            ):
                self.suite = full
            return full is self.suite

    def deliver(self, patch: Patch) -> Delivery:
        """`patch` as the user gets it, with the evidence on exactly that tree. This can change the suite."""
        self.confirm(patch)
        evidence = self.verify(patch)
        with self._sandbox():
            full = self._with_all_tests_for(patch)
            delivered, undelivered = self._attach_checks(patch)
            if delivered.text != patch.text and (
                spoilt := self._scorer.broken_as_delivered(delivered, full).keys() - evidence.broken
            ):
                delivered, undelivered = patch, [f"with the checks in the project's suite, {min(spoilt)} fails"]
            evidence = self._scorer.with_counts(evidence, delivered, full, selected_for=patch)
            for inherited in self._inherited:
                evidence = inherited.counted(evidence)
            evidence = self._conformance.as_delivered(evidence, delivered)
            gaps = evidence.gaps + self._gaps
            return Delivery(delivered, replace(evidence, undelivered=tuple(undelivered), gaps=gaps))

    def unexecuted_lines(self, patch: Patch) -> tuple[str, ...]:
        """The lines that `patch` adds to the source, and that no check and no relevant existing test executes."""
        with self._sandbox():
            source = self._scorer.source_change(patch)
            return self._lines.unexecuted(source, self._runs_that_may_execute(source))

    def probe(self, committed: Patch, candidate: Patch) -> Probe | None:
        with self._sandbox():
            before, after = self._score(committed), self._score(candidate)
            checks = list(self.suite.checks.values())
            changes, passed = (before.source, after.source), (before.passed, after.passed)
            draw = probe_between(self._scorer.runs_for, changes, passed, checks)
        if draw is None:
            return None

        def probe() -> tuple[float, float]:
            with self._sandbox():
                self._scores.pop(candidate, None)  # The new runs may show that a check does not pass steadily.
                return draw()

        return probe

    def _runs_that_may_execute(self, source: Change) -> Iterator[tuple[Targets, Overlay]]:
        """The checks usually execute every new line, and then no existing tests need be chosen."""
        for check in self.suite.checks.values():
            if not check.overlay.script:
                yield targets_of(test.name for test in check.tests), check.overlay
        yield targets_of(self._existing.related_to(source)), Overlay()

    def _try(self, runner: Runner) -> RunnerReport:
        self._workspace.reset()
        if self._options.build_command:
            self._workspace.sandbox.run(self._options.build_command, timeout=BUILD_TIMEOUT)
        request = base_request(self._options, self._options.test_budget)
        return try_briefly(runner, self._workspace.sandbox, self._workspace.files(), request)

    def _use(self, trial: RunnerTrial) -> None:
        self.trial = trial
        self.layout = SuiteLayout(trial.report.modules, trial.report.patterns or USUAL_PATTERNS)
        self._runs = CachedRunner(self._workspace, trial, self._options)
        self._existing = ExistingTests(self._runs, trial.report, self._options, self._issue)
        self._conformance = Conformance(self._workspace, self._options, self._keep_tests, self._runs.rebuilder)
        self._lines = LineTracer(self._runs)
        self._scorer = RepositoryScorer(
            self._runs, self._existing, self.layout, self._keep_tests, self._options, self._issue
        )
        self._vetter = CheckVetter(
            self._runs, self._existing, self.layout, self._issue, self._keep_tests, self._complete_baseline
        )

    def _complete_baseline(self) -> None:
        for _ in self._existing.baseline.steps:
            pass

    def _score(self, patch: Patch) -> SuiteRun:
        if not (patch or self.suite.checks or self.suite.inherited):
            return SuiteRun(BASE)  # An episode asks this at its start, and must not wait for the baseline.
        if patch not in self._scores or self._scores[patch][0] is not self.suite:
            run = self._scorer.score(patch, self.suite)
            for inherited in self._inherited:
                run = inherited.judged(run, replace(self.suite, inherited=inherited.tests))
            evidence = self._conformance.judged(run.evidence, patch, run.passed)
            self._scores[patch] = self.suite, replace(run, evidence=evidence)
        return self._scores[patch][1]

    def _with_all_tests_for(self, patch: Patch) -> Suite:
        self._complete_baseline()
        if self._score(patch).evidence.broken:
            return self.suite
        return self.suite.with_existing(self._existing.select(self._scorer.whole_change(patch)).all)

    def _attach_checks(self, patch: Patch) -> tuple[Patch, list[str]]:
        if not self._keep_tests:
            return patch, []
        evidence = self._score(patch).evidence
        attach = partial(attach_checks, patch, passing={*evidence.fixed, *evidence.held}, workspace=self._workspace)
        return self._conformance.attach(patch, list(self.suite.checks.values()), attach)

    @contextmanager
    def _sandbox(self) -> Iterator[None]:
        """Hold the sandbox. The second lock keeps `run_baseline` from starving a waiting thread."""
        with self._queue:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()
