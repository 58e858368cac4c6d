"""What the verifier needs from a test runner."""

from collections.abc import Collection
from typing import Protocol

from gating.suite.outcomes import RunnerReport, RunRequest
from gating.workspace.sandbox import Sandbox

ALL_TESTS = "all tests"
"""Stands for the file in the test ids of a runner that cannot run single files."""

PYTHON = '"$(command -v python || command -v python3)"'
LONGEST_LOG = 4000
LONGEST_RESULTS = 1 << 27


class Runner(Protocol):
    @property
    def how_to_run(self) -> str:
        """One line that tells an agent how to run one test file."""

    @property
    def python(self) -> str:
        """The shell words that start the Python of these tests. Scripts and builds use the same Python."""

    @property
    def runs_files(self) -> bool:
        """Whether the runner can run single files. If not, it runs the whole suite whatever the targets."""

    @property
    def is_large(self) -> bool:
        """Whether the suite is known to take too long to run whole."""

    def run(self, sandbox: Sandbox, request: RunRequest, files: Collection[str]) -> RunnerReport:
        """Run tests on the sandbox's tree, whose paths are `files`. Raises SandboxError only if the sandbox is down.

        A command that fails, or finds no test, gives a report with no passing outcome and with its `log`.
        """
