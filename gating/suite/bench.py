"""Runs tests on patched trees in the verifier's sandbox, and never the same test on the same tree twice."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from gating.suite.changes import Change, read_files
from gating.suite.outcomes import MISSING, Outcome, Outcomes, Target, file_of, outcome_of
from gating.suite.runners.command import by_status
from gating.suite.runners.protocol import Runner
from gating.suite.runners.python import SCRIPT
from gating.suite.tampering import adds_a_clean_exit, tampered_paths
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace

BASE = Change()
SCRIPT_FILE = "srma_check.py"
LONGEST_OUTPUT = 20_000
UNTRUSTED = Outcome("failed", message="The patch adds an exit with status 0, so an exit status proves nothing.")


@dataclass(frozen=True)
class Overlay:
    """What a check lays over a tree: changes to its tests, or a script. Existing tests need neither."""

    tests: Patch = field(default_factory=Patch)
    script: str = ""


@dataclass(frozen=True)
class Test:
    """A member of the suite. The runner knows it by `name`, and it shares a vote with the rest of its `group`."""

    id: str
    name: str
    role: Literal["reproduces", "guards", "existing"]
    group: str
    overlay: Overlay = field(default_factory=Overlay)


class Bench:
    """Owns `workspace`. Not thread-safe. An `attempt` above 0 asks for an independent run, to settle flakiness."""

    def __init__(self, workspace: Workspace, runner: Runner, timeout: float) -> None:
        self.workspace, self.runner, self._timeout = workspace, runner, timeout
        self.files = frozenset(workspace.files())
        self._base: dict[str, bytes] = {}
        self._changes: dict[str, Change] = {"": BASE}
        self._outcomes: dict[tuple[str, Overlay, str, int], Outcome] = {}

    def change_of(self, patch: Patch) -> Change:
        """What is verified of `patch`: no tests and no runner configuration. Raises PatchError."""
        if patch.text not in self._changes:
            change = self.read(self.workspace.adopt(patch.text, "source"))
            if tampered := tampered_paths(change, self.files, self.runner.how_to_run):
                change = self.read(self._without(change.patch, tampered))
            self._changes[patch.text] = change
        return self._changes[patch.text]

    def read(self, patch: Patch) -> Change:
        before = self.read_base(patch.paths)
        self.workspace.reset(patch)
        return Change(patch, before, read_files(self.workspace.sandbox, patch.paths))

    def read_base(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Those of `paths` that the snapshot has."""
        wanted = [path for path in paths if path in self.files]
        if unread := [path for path in wanted if path not in self._base]:
            self.workspace.reset()
            self._base |= read_files(self.workspace.sandbox, unread)
        return {path: self._base[path] for path in wanted if path in self._base}

    def outcomes(self, change: Change, tests: Sequence[Test], attempt: int = 0) -> dict[Test, Outcome]:
        keys = {test: (change.fingerprint, test.overlay, test.name, attempt) for test in tests}
        unknown = defaultdict(list)
        for test in tests:
            if keys[test] not in self._outcomes:
                unknown[test.overlay].append(test.name)
        for overlay, names in unknown.items():
            found = self._run_named(change, overlay, names, attempt)
            self._remember(change, overlay, {name: outcome_of(name, found) for name in names}, attempt)
        return {test: self._outcomes[keys[test]] for test in tests}

    def discover(self, overlay: Overlay, targets: Sequence[Target]) -> Outcomes:
        """Find out which tests `targets` hold, and how they end on the base."""
        found = self._run(BASE, overlay, targets, 0)
        self._remember(BASE, overlay, found, 0)
        return found

    def _remember(self, change: Change, overlay: Overlay, found: Outcomes, attempt: int) -> None:
        doubted = adds_a_clean_exit(change)
        for name, outcome in found.items():
            trusted = UNTRUSTED if doubted and outcome.by_status and outcome.passed else outcome
            self._outcomes[change.fingerprint, overlay, name, attempt] = trusted

    def _run_named(self, change: Change, overlay: Overlay, names: Sequence[str], attempt: int) -> Outcomes:
        by_file = defaultdict(set)
        for name in names:
            by_file[file_of(name)].add(name)
        return self._run(change, overlay, [Target(path, frozenset(own)) for path, own in by_file.items()], attempt)

    def _run(self, change: Change, overlay: Overlay, targets: Sequence[Target], attempt: int) -> Outcomes:
        self.workspace.reset(change.patch, overlay.tests)
        if overlay.script:
            return {SCRIPT_FILE: self._judge(overlay.script, attempt)}
        return self.runner.run(self.workspace.sandbox, targets, self._timeout, attempt)

    def _judge(self, script: str, attempt: int) -> Outcome:
        sandbox = self.workspace.sandbox
        sandbox.run(f"cat > {SCRIPT_FILE} && chmod +x {SCRIPT_FILE}", stdin=script.encode(errors="replace"))
        if not _is_python(script):
            command = f"PYTHONHASHSEED=0 PYTHONIOENCODING=utf-8 ./{SCRIPT_FILE}"
            return by_status(sandbox.run(command, timeout=self._timeout, limit=LONGEST_OUTPUT))
        runner = replace(SCRIPT, python=self.runner.python)
        found, log = runner.run_with_log(sandbox, [Target(SCRIPT_FILE)], self._timeout, attempt)
        return replace(found.get(SCRIPT_FILE, MISSING), output=log)

    def _without(self, patch: Patch, paths: Sequence[str]) -> Patch:
        self.workspace.reset()
        excluded = shlex.join("--exclude=" + re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in paths)
        self.workspace.sandbox.run(f"git apply {excluded}", stdin=patch.text.encode())
        return self.workspace.diff("source")


def _is_python(script: str) -> bool:
    return not script.startswith("#!") or "python" in script.partition("\n")[0]
