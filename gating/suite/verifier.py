"""The verifier of an episode: vetted checks and selected existing tests, run in a sandbox that no agent touches."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gating.suite.bench import Bench, Test
from gating.suite.diagnostics import compare, diagnose
from gating.suite.flakiness import probe_between, settled_outcomes
from gating.suite.options import SuiteOptions
from gating.suite.regression import Regression
from gating.suite.runners.command import CommandRunner
from gating.suite.runners.detection import detect_runner
from gating.suite.tie_break import SuiteRun
from gating.suite.types import Check, Evidence, Vetting
from gating.suite.vetting import Vet
from gating.verifier import Probe, Verifier
from gating.workspace.patch import Patch, PatchError
from gating.workspace.workspace import Workspace


class SuiteVerifier(Verifier[Patch]):
    """Owns `workspace`. Thread-safe. `admit`, `cover` and `retire` change the suite: re-anchor after them.

    `test_command` is for repositories whose runner is not detected, and the `issue` helps to select and to vet.
    Every method raises SandboxError if the sandbox is down.
    """

    def __init__(
        self, workspace: Workspace, options: SuiteOptions, test_command: str | None = None, issue: str = ""
    ) -> None:
        runner = detect_runner(workspace.sandbox, frozenset(workspace.files()), test_command)
        self._bench = Bench(workspace, runner, options.test_timeout)
        self._regression = Regression(self._bench, options, issue)
        self._vet = Vet(self._bench, self._regression, issue)
        self._fallback = CommandRunner(test_command) if test_command else runner
        self._checks: dict[str, list[Test]] = {}
        self._existing: dict[str, Test] = {}
        self._retired: set[Test] = set()
        self._turnstile, self._lock = threading.Lock(), threading.Lock()

    @property
    def how_to_run(self) -> str:
        return f"Run one test file with: {self._bench.runner.how_to_run}"

    def admit(self, check: Check) -> Vetting:
        """Vet `check` on the base and add the tests that survive, in place of any check of the same name."""
        with self._turn():
            self._prove_runner()
            tests, problems = self._vet.vet(check)
            self._checks[check.name] = tests
        return Vetting(_ids(tests, "reproduces"), _ids(tests, "guards"), tuple(problems))

    def cover(self, patches: Iterable[Patch]) -> None:
        """Add the existing tests that bear on `patches` and pass on the base."""
        with self._turn():
            self._prove_runner()
            changes = [self._bench.change_of(patch) for patch in patches]
            if touched := [change.symbols for change in changes if change.patch]:
                self._existing.update((test.id, test) for test in self._regression.select(touched))

    def warm(self, paths: Iterable[str]) -> None:
        """Run on the base the tests that a change to `paths` would select, giving way to others between runs."""
        with self._turn():
            batches = self._regression.shortlist([dict.fromkeys(paths, ())])
        for batch in batches:
            with self._turn():
                self._regression.survey(batch)

    def retire(self, test_ids: Iterable[str]) -> list[str]:
        """Take tests out of the suite for good, and say which of these ids were in it."""
        with self._turn():
            live = {test.id: test for test in self._suite()}
            retired = [test_id for test_id in dict.fromkeys(test_ids) if test_id in live]
            self._retired.update(live[test_id] for test_id in retired)
        return retired

    def verify(self, output: Patch) -> Evidence:
        """Score a patch, without its changes to tests and their configuration. One that does not apply has risk 1."""
        try:
            conduct = self.observe(output)
        except PatchError as error:
            return Evidence(1, f"The patch does not apply: {error}")
        outcomes = conduct.outcomes
        left_out = tuple(path for path in output.paths if path not in conduct.change.patch.paths)
        passing = [test for test, outcome in outcomes.items() if outcome.passed]
        failing = [test for test, outcome in outcomes.items() if not outcome.passed]
        return Evidence(
            risk=conduct.risk,
            diagnostic=diagnose(outcomes, left_out),
            fixed=_ids(passing, "reproduces"),
            held=_ids(passing, "guards"),
            failing=_ids(failing, "reproduces", "guards"),
            broken=_ids(failing, "existing"),
            kept=len(_ids(passing, "existing")),
            left_out=left_out,
        )

    def observe(self, patch: Patch) -> SuiteRun:
        """How each test of the suite ends with `patch`. Raises PatchError."""
        with self._turn():
            change = self._bench.change_of(patch)
            return SuiteRun(change, settled_outcomes(self._bench, change, self._suite()))

    def probe(self, committed: Patch, candidate: Patch) -> Probe | None:
        with self._turn():
            sides = self._bench.change_of(committed), self._bench.change_of(candidate)
            draw = probe_between(self._bench, *sides, self._suite())
        return draw and self._turn()(draw)

    def explain(self, patch: Patch, committed: Patch) -> str:
        """The diagnostic of `patch`, with what it changes from the committed state."""
        return compare(self.verify(patch), self.verify(committed))

    def fingerprint(self, patch: Patch) -> str:
        """Equal for patches that are the same apart from comments, layout and changes to tests. Raises PatchError."""
        with self._turn():
            return self._bench.change_of(patch).fingerprint

    def _prove_runner(self) -> None:
        """Before anything joins the suite, give up a detected runner that does not work for the command as given."""
        if self._bench.runner != self._fallback and not self._regression.can_run():
            self._bench.runner = self._fallback
        self._fallback = self._bench.runner

    def _suite(self) -> list[Test]:
        tests = [*(test for check in self._checks.values() for test in check), *self._existing.values()]
        return [test for test in tests if test not in self._retired]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the sandbox. A bare lock would let `warm` take it straight back, ahead of a thread that was waiting."""
        with self._turnstile:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()


def _ids(tests: Iterable[Test], *roles: str) -> tuple[str, ...]:
    return tuple(test.id for test in tests if test.role in roles)
